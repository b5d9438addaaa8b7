//! `verify`

use std::process::ExitCode;

use console::style;
use kubewright_cluster::Check;
use serde_json::json;

use crate::arguments::Common;
use crate::interruption::Interruption;
use crate::ui::{Failure, Output, fitted};

pub async fn run(common: &Common, output: &Output, interruption: &Interruption) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.refuse_limit()?;
    let session = common.connect(&spec, output).await?;
    let checks = session.verify(interruption.handle()).await?;
    let passed = checks.iter().all(|check| check.passed);
    output.result(&json!({"passed": passed, "checks": checks}), &fitted(&checks.iter().map(line).collect::<String>()));
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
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
