//! `validate`

use std::process::ExitCode;

use serde_json::json;

use crate::arguments::Common;
use crate::ui::{Failure, Output};

pub fn run(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let warnings = common.spec()?.warnings();
    output.warn(&warnings);
    output.result(
        &json!({"valid": true, "problems": [], "warnings": warnings}),
        &format!("{} is valid\n", common.ansible.inventory.first().unwrap_or(&common.path()).display()),
    );
    Ok(ExitCode::SUCCESS)
}
