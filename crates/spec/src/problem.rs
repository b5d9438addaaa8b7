//! What can be wrong with a cluster file, as its author is told.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

/// A cluster file that was refused, with every problem found in it.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
pub struct Invalid {
    /// The file, as it was named.
    pub path: PathBuf,
    /// The problems, in the file's order. Never empty.
    pub problems: Vec<Problem>,
}

/// One problem, at its place in the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1.
    pub column: usize,
    /// The setting, such as `hosts[2].role`. Empty for a problem with the file as a whole.
    pub key: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub remedy: String,
}

/// What is wrong with a value, wherever it was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {remedy}")]
pub struct Flaw {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub remedy: String,
}

impl Flaw {
    pub(crate) fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: remedy.into() }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Problem { line, column, key, message, remedy }) in self.problems.iter().enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            write!(f, "{}:{line}:{column}: ", self.path.display())?;
            if !key.is_empty() {
                write!(f, "{key}: ")?;
            }
            write!(f, "{message}\n  hint: {remedy}")?;
        }
        Ok(())
    }
}

/// Adds to the `remedy` for a problem at `line` of `text` that a no-break space is on or beside that line, if one is.
///
/// Text from a web page often has them, and they look like the space that they are not.
pub fn mention_no_break_space(remedy: &mut String, text: &str, line: usize) {
    let mut near = (1..).zip(text.lines()).skip(line.saturating_sub(2)).take(3);
    let has_one = |text: &str| text.split('#').next().is_some_and(|code| code.contains('\u{a0}'));
    if let Some((number, _)) = near.find(|(_, text)| has_one(text)) {
        *remedy = format!("replace the no-break space (U+00A0) on line {number} with a plain one; or else {remedy}");
    }
}
