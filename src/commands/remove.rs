//! `remove`

use std::process::ExitCode;

use kubewright_cluster::Summary;

use crate::arguments::Common;
use crate::ui::{Failure, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// Its address or node name; it may be dead, or already dropped from the cluster file
    host: String,
}

pub async fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let (mut spec, word) = (common.spec()?, &own.host);
    common.require_consent()?;
    common.refuse_limit()?;
    let confirm = async |summary: &Summary| common.confirm(output, summary, &format!("Remove {word}?")).await;
    let session = common.connect(&spec, output).await?;
    let (summary, next) = match session.dropped_host(word).await? {
        None => (session.remove(word, confirm).await?, "see that the cluster file lacks it, then run"),
        Some(host) => {
            drop(session);
            spec.hosts.push(host);
            (common.connect(&spec, output).await?.remove(word, confirm).await?, "now run")
        }
    };
    let done =
        if summary.changes.is_empty() { format!("{word} is not in the cluster") } else { format!("Removed {word}") };
    Ok(output.conclude(&summary, &done, &format!("{next} `kubewright apply`, so that the other hosts forget it")))
}
