//! `schema`, `completions`, `man` and `reference`: what Kubewright says of itself.

use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::render::write;
use crate::arguments::Arguments;
use crate::manual::{self, Page};
use crate::ui::{Failure, Output, count};

pub fn schema(output: &Output) -> Result<ExitCode, Failure> {
    let schema = kubewright_spec::manual::json_schema();
    output.result(&schema, &format!("{schema:#}\n"));
    Ok(ExitCode::SUCCESS)
}

pub fn completions(shell: Shell, output: &Output) -> Result<ExitCode, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), env!("CARGO_PKG_NAME"), &mut script);
    let script = String::from_utf8_lossy(&script);
    output.result(&json!({"shell": shell.to_string(), "script": script}), &script);
    Ok(ExitCode::SUCCESS)
}

pub fn man(folder: &Path, output: &Output) -> Result<ExitCode, Failure> {
    publish(&manual::man_pages()?, folder, output)
}

pub fn reference(folder: &Path, output: &Output) -> Result<ExitCode, Failure> {
    publish(&manual::reference(), folder, output)
}

fn publish(pages: &[Page], folder: &Path, output: &Output) -> Result<ExitCode, Failure> {
    pages.iter().try_for_each(|page| write(&folder.join(&page.name), &page.text))?;
    let names: Vec<_> = pages.iter().map(|page| &page.name).collect();
    output.result(
        &json!({"folder": folder.display().to_string(), "files": names}),
        &format!("Wrote {} to {}\n", count(pages.len(), "page"), folder.display()),
    );
    Ok(ExitCode::SUCCESS)
}
