//! The command line.

mod arguments;
mod commands;
mod interruption;
mod manual;
mod ui;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::arguments::{Arguments, Command, Common};
use crate::interruption::Interruption;
use crate::ui::{Failure, Output};

#[tokio::main]
async fn main() -> ExitCode {
    let matches = ui::with_fitted_help(Arguments::command()).get_matches();
    let Arguments { command, common } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let output = Output::new(common.output, common.verbose);
    // The lab's commands block, and the `apply` that it starts speaks for itself.
    let interruption = Interruption::new(matches.subcommand_name() != Some("lab"));
    let result = interruption.unless(run(command, &common, &output, &interruption)).await;
    let status = result.unwrap_or_else(|failure| output.fail(&failure));
    if let Some(trace) = &common.timings {
        output.timings(trace);
    }
    interruption.conclude(status)
}

async fn run(
    command: Command,
    common: &Common,
    output: &Output,
    interruption: &Interruption,
) -> Result<ExitCode, Failure> {
    match command {
        Command::Init(own) => commands::init::run(common, &own, output).await,
        Command::Validate => commands::validate::run(common, output),
        Command::Import(own) => commands::import::run(common, &own, output),
        Command::Plan(own) => commands::plan::run(common, &own, output).await,
        Command::Apply(own) => commands::apply::run(common, &own, output).await,
        Command::Remove(own) => commands::remove::run(common, &own, output).await,
        Command::Reboot => commands::reboot::run(common, output).await,
        Command::Render(own) => commands::render::run(common, &own, output).await,
        Command::Verify => commands::verify::run(common, output, interruption).await,
        Command::Kubeconfig(own) => commands::kubeconfig::run(common, &own, output).await,
        Command::Bundle(own) => commands::bundle::run(common, &own, output).await,
        Command::Status => commands::status::run(common, output).await,
        Command::Backup { path } => commands::recovery::backup(common, &path, output).await,
        Command::Restore(own) => commands::recovery::restore(common, &own, output).await,
        Command::Certs(commands::recovery::Certs::Renew) => commands::recovery::renew(common, output).await,
        Command::Support { path } => commands::recovery::support(common, &path, output).await,
        Command::Reset => commands::reset::run(common, output).await,
        Command::Schema => commands::manual::schema(output),
        Command::Completions { shell } => commands::manual::completions(shell, output),
        Command::Man { folder } => commands::manual::man(&folder, output),
        Command::Reference { folder } => commands::manual::reference(&folder, output),
        #[cfg(target_os = "linux")]
        Command::Lab(own) => {
            commands::lab::run(own, common.file.clone(), output.is_json()).await.map_err(Failure::from)
        }
    }
}
