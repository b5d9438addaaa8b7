//! `backup`, `restore`, `certs renew` and `support`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use kubewright_cluster::{Backup, Destination, Error, Summary};
use serde_json::json;

use crate::arguments::Common;
use crate::manual::Example;
use crate::ui::{Detail, Failure, Output, count, describe};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Restore {
    /// A file that `backup` wrote, or a copy of a scheduled backup
    #[arg(id = "backup", value_name = "FILE")]
    backup: Option<PathBuf>,
    /// Once etcd has lost its quorum for good: go on with the newest data on the hosts that are left
    #[arg(long)]
    survivor: bool,
}

#[derive(clap::Subcommand)]
pub enum Certs {
    /// Give every host new certificates for a year, also when they have expired
    #[command(example = "kubewright certs renew")]
    Renew,
}

pub async fn backup(common: &Common, path: &Path, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.refuse_limit()?;
    let destination = Destination::new(path, common.yes).map_err(Error::from)?;
    let taken = common.connect(&spec, output).await?.backup(destination).await?;
    let (shown, size) = (path.display().to_string(), indicatif::HumanBytes(taken.bytes));
    let text =
        format!("Wrote and checked {shown} ({size}, from {}).\nIt holds the cluster's keys and Secrets.\n", taken.host);
    let mut document = json!(taken);
    document["file"] = shown.into();
    output.result(&document, &text);
    Ok(ExitCode::SUCCESS)
}

pub async fn restore(common: &Common, own: &Restore, output: &Output) -> Result<ExitCode, Failure> {
    let (spec, started) = (common.spec()?, Instant::now());
    common.refuse_limit()?;
    let backup = own.backup.as_deref().map(Backup::open).transpose().map_err(Error::from)?;
    common.require_consent()?;
    let confirm = async |summary: &Summary| {
        output.preview(summary, &describe(summary, common.detail(Detail::Lines)));
        common.yes || output.ask(&format!("Type `{}` to go ahead: ", spec.name), |answer| answer == spec.name).await
    };
    let summary = common.connect(&spec, output).await?.restore(backup, confirm).await?;
    let done = format!("Restored in {:.1} s", started.elapsed().as_secs_f32());
    Ok(output.conclude(&summary, &done, &format!("cluster {} is ready", spec.name)))
}

pub async fn renew(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.require_consent()?;
    let confirm = async |summary: &Summary| common.confirm(output, summary, "Renew them?").await;
    let summary = common.connect(&spec, output).await?.renew_certificates(confirm).await?;
    let done = format!("Renewed the certificates of {}", count(summary.changes.len(), "host"));
    Ok(output.conclude(&summary, &done, "`kubewright kubeconfig` now gives a new one too"))
}

pub async fn support(common: &Common, path: &Path, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    let destination = Destination::new(path, common.yes).map_err(Error::from)?;
    let missing = common.connect(&spec, output).await?.support(destination).await?;
    let shown = path.display().to_string();
    output.result(&json!({"file": shown, "unreachable": missing}), &format!("Wrote {shown}, with secrets removed.\n"));
    output.problems(&missing);
    Ok(if missing.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
