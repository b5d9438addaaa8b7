//! `reset`

use std::collections::BTreeSet;
use std::process::ExitCode;

use kubewright_cluster::Summary;

use crate::arguments::Common;
use crate::ui::{Failure, Output};

pub async fn run(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.require_consent()?;
    let session = common.connect(&spec, output).await?;
    let confirm = async |summary: &Summary| {
        let loss =
            format!("This removes Kubernetes from {}, with every pod and all etcd data there.\n", hosts(summary));
        output.preview(summary, &loss);
        common.yes || output.ask(&format!("Type `{}` to go ahead: ", spec.name), |answer| answer == spec.name).await
    };
    let summary = session.reset(confirm).await?;
    let done = if summary.changes.is_empty() { "Nothing to do".into() } else { format!("Reset {}", hosts(&summary)) };
    Ok(output.conclude(&summary, &done, "nothing of Kubewright's is left there"))
}

fn hosts(summary: &Summary) -> String {
    let hosts: BTreeSet<_> = summary.changes.iter().filter_map(|change| change.host.as_deref()).collect();
    Vec::from_iter(hosts).join(", ")
}
