//! The command line.

mod arguments;
mod commands;
mod manual;
mod ui;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::ui::{Failure, Output};

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { command, common } = Arguments::parse();
    let output = Output::new(common.output);
    let result = match command {
        Command::Validate => commands::validate::run(&common, &output),
        Command::Plan(own) => commands::plan::run(&common, &own, &output).await,
        Command::Apply => commands::apply::run(&common, &output).await,
        Command::Render(own) => commands::render::run(&common, &own, &output).await,
        Command::Verify => commands::verify::run(&common, &output).await,
        Command::Kubeconfig => commands::kubeconfig::run(&common, &output).await,
        Command::Bundle(own) => commands::bundle::run(&common, &own, &output).await,
        Command::Status => commands::status::run(&common, &output).await,
        Command::Backup { path } => commands::recovery::backup(&common, &path, &output).await,
        Command::Restore(own) => commands::recovery::restore(&common, &own, &output).await,
        Command::Certs(commands::recovery::Certs::Renew) => commands::recovery::renew(&common, &output).await,
        Command::Support { path } => commands::recovery::support(&common, &path, &output).await,
        Command::Reset => commands::reset::run(&common, &output).await,
        Command::Schema => commands::manual::schema(&output),
        Command::Completions { shell } => commands::manual::completions(shell, &output),
        Command::Man { folder } => commands::manual::man(&folder, &output),
        Command::Reference { folder } => commands::manual::reference(&folder, &output),
        #[cfg(target_os = "linux")]
        Command::Lab(own) => commands::lab::run(own, common.file, output.is_json()).await.map_err(Failure::from),
    };
    let status = result.unwrap_or_else(|failure| output.fail(&failure));
    if let Some(trace) = &common.timings {
        output.timings(trace);
    }
    status
}
