//! One file a command, and what they share.

pub mod apply;
pub mod bundle;
pub mod import;
pub mod init;
pub mod kubeconfig;
#[cfg(target_os = "linux")]
pub mod lab;
pub mod manual;
pub mod plan;
pub mod reboot;
pub mod recovery;
pub mod remove;
pub mod render;
pub mod reset;
pub mod status;
pub mod validate;
pub mod verify;

use std::io::IsTerminal;
use std::path::PathBuf;

use kubewright_artifacts::{Sources, default_cache};
use kubewright_cluster::{Error, Options, Problem, Session, Summary};
use kubewright_spec::Spec;

use crate::arguments::Common;
use crate::ui::{Detail, Failure, Output, describe};

fn from_environment(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

impl Common {
    fn path(&self) -> PathBuf {
        self.file.clone().or_else(|| from_environment("KUBEWRIGHT_FILE")).unwrap_or_else(|| "cluster.yaml".into())
    }

    fn spec(&self) -> Result<Spec, Failure> {
        self.spec_from_inventory().unwrap_or_else(|| Ok(Spec::load(&self.path())?))
    }

    async fn connect<'a>(&self, spec: &'a Spec, output: &'a Output) -> Result<Session<'a>, Failure> {
        let bundle = self
            .bundle
            .clone()
            .or_else(|| spec.artifacts.bundle.clone())
            .or_else(|| from_environment("KUBEWRIGHT_BUNDLE"));
        let sources = Sources { cache: default_cache(), bundle, search: from_environment("KUBEWRIGHT_ARTIFACTS") };
        let drain_deadline = std::time::Duration::from_secs(self.drain_timeout.into());
        let options = Options { limit: self.limit.clone(), parallel: self.parallel, drain_deadline, sources };
        Ok(Session::open(spec, options, output.progress()).await?)
    }

    /// How much of a plan to show, where `usual` is shown without `-v`.
    fn detail(&self, usual: Detail) -> Detail {
        if self.verbose { Detail::Everything } else { usual }
    }

    /// Refuses a changing command that could not ask.
    fn require_consent(&self) -> Result<(), Error> {
        match self.yes || std::io::stdin().is_terminal() {
            true => Ok(()),
            false => Err(Problem::new("there is no terminal to ask on")
                .hint("pass `--yes` to go ahead without asking")
                .into()),
        }
    }

    /// Shows a plan, and asks a question to which the answer is yes or no.
    async fn confirm(&self, output: &Output, summary: &Summary, question: &str) -> bool {
        output.preview(summary, &describe(summary, self.detail(if self.yes { Detail::Lines } else { Detail::Diffs })));
        let agrees = |answer: &str| ["y", "yes"].contains(&&*answer.to_lowercase());
        self.yes || output.ask(&format!("{question} [y/N] "), agrees).await
    }

    /// Refuses `--limit` for a command that takes in the whole cluster.
    fn refuse_limit(&self) -> Result<(), Error> {
        match self.limit.is_empty() {
            true => Ok(()),
            false => Err(Problem::new("this command takes in the whole cluster").hint("drop `--limit`").into()),
        }
    }
}
