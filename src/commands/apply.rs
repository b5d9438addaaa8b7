//! `apply`

use std::process::ExitCode;
use std::time::Instant;

use crate::arguments::Common;
use crate::ui::{Detail, Failure, Output, count, describe};

pub async fn run(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let (spec, started) = (common.spec()?, Instant::now());
    common.require_consent()?;
    let session = common.connect(&spec, output).await?;
    let confirm = async |summary: &_| {
        output.preview(
            summary,
            &describe(summary, common.detail(if common.yes { Detail::Lines } else { Detail::Diffs })),
        );
        common.yes
            || output.ask("Apply these changes? [y/N] ", |answer| ["y", "yes"].contains(&&*answer.to_lowercase())).await
    };
    let summary = session.apply(confirm).await?;
    let done = match summary.changes.len() {
        0 => {
            output.warn(&summary.warnings);
            "Nothing to do".to_owned()
        }
        changes => format!("Made {} in {:.1} s", count(changes, "change"), started.elapsed().as_secs_f32()),
    };
    Ok(output.conclude(&summary, &done, &format!("cluster {} is ready", spec.name)))
}
