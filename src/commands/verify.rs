//! `verify`

use std::process::ExitCode;

use console::style;
use kubewright_cluster::Check;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::Common;
use crate::ui::{Failure, Output};

pub async fn run(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.refuse_limit()?;
    let checks = common.connect(&spec, output).await?.verify(interrupted()).await?;
    let passed = checks.iter().all(|check| check.passed);
    output.result(&json!({"passed": passed, "checks": checks}), &checks.iter().map(line).collect::<String>());
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn interrupted() {
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
}

fn line(check: &Check) -> String {
    match check.passed {
        true => format!("{} {} {}\n", style("ok    ").green(), check.name, style(format!("({})", check.detail)).dim()),
        false => format!(
            "{} {}\n         {}\n",
            style("FAILED").red(),
            check.name,
            check.detail.replace('\n', "\n         ")
        ),
    }
}
