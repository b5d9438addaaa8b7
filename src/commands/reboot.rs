//! `reboot`

use std::process::ExitCode;

use kubewright_cluster::Summary;

use crate::arguments::Common;
use crate::ui::{Failure, Output, count};

pub async fn run(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.require_consent()?;
    let session = common.connect(&spec, output).await?;
    let confirm = async |summary: &Summary| common.confirm(output, summary, "Reboot these hosts?").await;
    let summary = session.reboot_in_turn(confirm).await?;
    let hosts = summary.changes.iter().filter(|change| change.resource == "reboot").count();
    Ok(output.conclude(
        &summary,
        &format!("Rebooted {}", count(hosts, "host")),
        &format!("cluster {} is ready", spec.name),
    ))
}
