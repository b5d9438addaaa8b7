//! `plan`

use std::process::ExitCode;

use crate::arguments::Common;
use crate::ui::{Detail, Failure, Output, describe};

const DRIFT: u8 = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit with status 3 if there is anything to do
    #[arg(long)]
    check: bool,
}

pub async fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    let summary = common.connect(&spec, output).await?.plan().await?;
    output.warn(&summary.warnings);
    output.result(&summary, &describe(&summary, common.detail(Detail::Diffs)));
    output.problems(&summary.unreachable);
    Ok(match (own.check && !summary.changes.is_empty(), summary.deferred || !summary.unreachable.is_empty()) {
        (true, _) => DRIFT.into(),
        (false, true) => ExitCode::FAILURE,
        (false, false) => ExitCode::SUCCESS,
    })
}
