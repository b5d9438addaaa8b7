//! What can be wrong with an inventory, and where.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

/// Where something was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    /// The file, or `-e`.
    #[serde(serialize_with = "as_text")]
    pub file: Arc<str>,
    /// The line, counted from 1. 0 stands for the file as a whole.
    pub line: usize,
}

fn as_text<S: serde::Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}

impl Origin {
    pub(crate) fn of(path: &Path) -> Self {
        Self::named(&path.to_string_lossy())
    }

    pub(crate) fn named(file: &str) -> Self {
        Self { file: file.into(), line: 0 }
    }

    pub(crate) fn at(&self, line: usize) -> Self {
        Self { file: Arc::clone(&self.file), line }
    }

    pub(crate) fn problem(&self, message: impl Into<String>, remedy: impl Into<String>) -> Problem {
        Problem { origin: self.clone(), key: String::new(), message: message.into(), remedy: remedy.into() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

/// One problem, at its place in the inventory. It never quotes a value that may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, thiserror::Error)]
pub struct Problem {
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
    /// The variable or setting, if it concerns one.
    pub key: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it. Empty if there is nothing to do.
    pub remedy: String,
}

impl Problem {
    pub(crate) fn about(self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self }
    }

    /// Adds what the `text` of its file shows of the cause.
    pub(crate) fn found_in(mut self, text: &str) -> Self {
        kubewright_spec::mention_no_break_space(&mut self.remedy, text, self.origin.line);
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.origin)?;
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key)?;
        }
        write!(f, "{}", self.message)?;
        if !self.remedy.is_empty() {
            write!(f, "\n  hint: {}", self.remedy)?;
        }
        Ok(())
    }
}

/// An inventory that was refused, with every problem found in it. Never empty.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Refused(pub Vec<Problem>);

impl From<Problem> for Refused {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}
