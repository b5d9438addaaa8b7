//! `apply`

use std::process::ExitCode;
use std::time::Instant;

use crate::arguments::Common;
use crate::ui::{Failure, Output, count};

#[derive(clap::Args)]
pub struct Arguments {
    /// Take back a host that was reinstalled or has lost its etcd data; may be repeated
    #[arg(long, value_name = "HOST")]
    replace: Vec<String>,
    /// Take over a running cluster that kubeadm, k3s's install script or a playbook has set up
    #[arg(long)]
    adopt: bool,
}

pub async fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let (spec, started) = (common.spec()?, Instant::now());
    common.require_consent()?;
    if !own.replace.is_empty() {
        common.refuse_limit()?;
    }
    let session = common.connect(&spec, output).await?.adopting(own.adopt);
    let confirm = async |summary: &_| common.confirm(output, summary, "Apply these changes?").await;
    let summary = session.apply(&own.replace, confirm).await?;
    let done = match summary.changes.len() {
        0 => {
            output.warn(&summary.warnings);
            "Nothing to do".to_owned()
        }
        changes => format!("Made {} in {:.1} s", count(changes, "change"), started.elapsed().as_secs_f32()),
    };
    Ok(output.conclude(&summary, &done, &format!("cluster {} is ready", spec.name)))
}
