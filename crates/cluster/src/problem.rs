//! What stops a command.

use std::fmt;

use serde::Serialize;

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The host, unless it concerns the cluster as a whole.
    pub host: Option<String>,
    /// What was tried and what was found.
    pub message: String,
    /// What to do about it.
    pub remedy: Option<String>,
}

impl Problem {
    /// A problem from a message or an error. Errors give their remedy on a last line that starts with `hint:`.
    pub fn new(error: impl ToString) -> Self {
        let text = error.to_string();
        let (message, remedy) = text.rsplit_once("\nhint: ").map_or((&*text, None), |(text, hint)| (text, Some(hint)));
        Self { host: None, message: message.into(), remedy: remedy.map(Into::into) }
    }

    /// Names the host.
    #[must_use]
    pub fn on(self, host: &str) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Gives the remedy, unless there is a more specific one already.
    #[must_use]
    pub fn hint(self, remedy: impl Into<String>) -> Self {
        Self { remedy: self.remedy.or_else(|| Some(remedy.into())), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = &self.host {
            write!(formatter, "{host}: ")?;
        }
        write!(formatter, "{}", self.message.replace('\n', "\n  "))?;
        self.remedy.iter().try_for_each(|remedy| write!(formatter, "\n  hint: {remedy}"))
    }
}

/// Why a command did not do its job.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It stopped before it changed anything.
    #[error("refused; nothing was changed")]
    Refused(Vec<Problem>),
    /// It may have done a part of the job.
    #[error("failed")]
    Failed(Vec<Problem>),
}

impl Error {
    /// Everything that is wrong.
    pub fn problems(&self) -> &[Problem] {
        let (Self::Refused(problems) | Self::Failed(problems)) = self;
        problems
    }

    /// Refuses if there is any problem.
    pub(crate) fn refuse(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self::Refused(problems)) }
    }

    /// Fails if there is any problem.
    pub(crate) fn fail(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self::Failed(problems)) }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Refused(vec![problem])
    }
}
