//! What people and programs see. Results go to standard output, and everything else to standard error.

mod fold;
mod plan;
mod progress;
mod screen;
mod timings;
mod transfers;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use console::{Term, style};
use kubewright_cluster::{Problem, Progress, Summary};
use serde::Serialize;
use serde_json::json;

pub use plan::{Detail, describe};

use crate::arguments::Format;

const REFUSED: u8 = 2;

/// Why a command ends without its result.
pub enum Failure {
    /// The cluster file has problems.
    Invalid(kubewright_spec::Invalid),
    /// The inventory has.
    Inventory(kubewright_ansible::Refused),
    /// The hosts or the cluster have.
    Cluster(kubewright_cluster::Error),
    /// Something on this machine went wrong.
    Local(anyhow::Error),
    /// The user, or a supervisor, has stopped it.
    Interrupted,
}

impl From<kubewright_spec::Invalid> for Failure {
    fn from(invalid: kubewright_spec::Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

impl From<kubewright_cluster::Error> for Failure {
    fn from(error: kubewright_cluster::Error) -> Self {
        Self::Cluster(error)
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Local(error)
    }
}

/// `3 changes`, or `1 change`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes to standard error. A reader that has gone away must not end a run that is changing hosts.
pub fn tell(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Like `tell`, for sentences, which are broken to fit a terminal.
fn say(text: &str) {
    tell(&screen::fit(text, screen::width(&Term::stderr())));
}

/// Sentences for standard output, broken to fit a terminal.
pub fn fitted(text: &str) -> String {
    screen::fit(text, screen::width(&Term::stdout()))
}

/// The program, with help that fits the terminal, or else 80 columns.
pub fn with_fitted_help(program: clap::Command) -> clap::Command {
    screen::fit_help(program, screen::width(&Term::stdout()).unwrap_or(80))
}

/// The terminal, or whatever stands in its place.
pub struct Output {
    format: Format,
    progress: progress::Display,
}

impl Output {
    pub fn new(format: Format, verbose: bool) -> Self {
        Self { format, progress: progress::Display::new(verbose) }
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    pub fn progress(&self) -> &dyn Progress {
        &self.progress
    }

    /// Prints the command's one result, as a document or as text.
    pub fn result(&self, document: &impl Serialize, text: &str) {
        self.progress.finish();
        let text = if self.is_json() { &format!("{:#}\n", json!(document)) } else { text };
        // As for `tell`.
        let _ = std::io::stdout().write_all(text.as_bytes());
    }

    pub fn warn(&self, warnings: &[String]) {
        warnings.iter().for_each(|warning| say(&format!("{} {warning}\n", style("warning:").for_stderr().yellow())));
    }

    pub fn problems(&self, problems: &[Problem]) {
        problems.iter().for_each(|problem| say(&format!("{} {problem}\n", style("error:").for_stderr().red())));
    }

    /// Shows what is about to be done.
    pub fn preview(&self, summary: &Summary, text: &str) {
        self.progress.finish();
        tell(&if console::colors_enabled_stderr() { text.into() } else { console::strip_ansi_codes(text) });
        self.warn(&summary.warnings);
        let unreachable = summary.unreachable.iter().filter_map(|problem| problem.host.as_ref());
        self.warn(&unreachable.map(|host| format!("{host} does not answer, and is left as it is")).collect::<Vec<_>>());
    }

    /// Asks a question on the terminal, while the lock's heartbeat goes on.
    pub async fn ask(&self, question: &str, agrees: impl Fn(&str) -> bool) -> bool {
        tell(question);
        let (sender, answer) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
        matches!(answer.await, Ok(Some(Ok(answer))) if agrees(answer.trim()))
    }

    /// Ends a changing command: with what was `done`, and its `outcome` if every host was reached.
    pub fn conclude(&self, summary: &Summary, done: &str, outcome: &str) -> ExitCode {
        if summary.unreachable.is_empty() {
            self.result(summary, &format!("{done}; {outcome}.\n"));
            return ExitCode::SUCCESS;
        }
        self.result(summary, &format!("{done}; {} did not answer.\n", count(summary.unreachable.len(), "host")));
        self.problems(&summary.unreachable);
        ExitCode::FAILURE
    }

    /// Shows the critical path, and writes the trace of every step to `trace`.
    pub fn timings(&self, trace: &Path) {
        let (table, events) = self.progress.timings();
        tell(&table);
        match std::fs::write(trace, events.to_string()) {
            Ok(()) => tell(&format!("The trace, for Perfetto, is in `{}`.\n", trace.display())),
            Err(error) => self.warn(&[format!("cannot write the trace to `{}`: {error}", trace.display())]),
        }
    }

    /// Reports a failure, and gives its exit status.
    pub fn fail(&self, failure: &Failure) -> ExitCode {
        let unfinished = self.progress.running();
        self.progress.finish();
        let (document, is_refusal) = match failure {
            Failure::Invalid(invalid) => {
                say(&format!("{invalid}\n"));
                (json!({"error": "the cluster file is not valid", "valid": false, "problems": invalid.problems}), true)
            }
            Failure::Inventory(refused) => {
                tell(&format!("{refused}\n"));
                (json!({"error": "the inventory was refused", "valid": false, "problems": refused.0}), true)
            }
            Failure::Cluster(error) => {
                self.problems(error.problems());
                (
                    json!({"error": error.to_string(), "problems": error.problems()}),
                    matches!(error, kubewright_cluster::Error::Refused(_)),
                )
            }
            Failure::Interrupted => {
                // After the terminal's own `^C`.
                tell("\n");
                let during = unfinished.first().map(|step| format!(" at {step}")).unwrap_or_default();
                let problems = [Problem::new(format!("interrupted{during}"))
                    .hint("run the same command again; it keeps what is done, and does the rest")];
                self.problems(&problems);
                (json!({"error": "interrupted", "problems": problems}), false)
            }
            Failure::Local(error) => {
                let problems = [Problem::new(format!("{error:#}"))];
                self.problems(&problems);
                (json!({"error": "failed", "problems": problems}), false)
            }
        };
        if is_refusal && matches!(failure, Failure::Cluster(_)) {
            tell("Nothing was changed.\n");
        }
        self.result(&document, "");
        if is_refusal { REFUSED.into() } else { ExitCode::FAILURE }
    }
}
