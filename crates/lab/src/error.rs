//! What can go wrong in the lab.

use std::io;
use std::path::{Path, PathBuf};

/// The result of a lab operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a lab operation did not happen, or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be honoured, and nothing was changed.
    #[error("{finding}\nhint: {remedy}")]
    Refused {
        /// What stands in the way.
        finding: String,
        /// What to do about it.
        remedy: String,
    },
    /// The cluster file is not valid, and nothing was changed.
    #[error(transparent)]
    ClusterFile(#[from] kubewright_spec::Invalid),
    /// A step was tried and did not work.
    #[error("could not {attempt}: {finding}\nhint: {remedy}")]
    Failed {
        /// What was tried.
        attempt: String,
        /// What came of it.
        finding: String,
        /// What to do about it.
        remedy: String,
    },
    /// A file or folder could not be used.
    #[error("could not {attempt} `{}`", path.display())]
    File {
        /// What was tried.
        attempt: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// An artifact could not be fetched or packed.
    #[error("could not build the lab's bundle")]
    Artifacts(#[from] kubewright_artifacts::Error),
}

impl Error {
    /// Whether the input was bad or the request refused, as opposed to a failure on the way.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::ClusterFile(_))
    }

    pub(crate) fn refused(finding: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Refused { finding: finding.into(), remedy: remedy.into() }
    }

    pub(crate) fn failed(attempt: impl Into<String>, finding: impl ToString, remedy: impl Into<String>) -> Self {
        Self::Failed { attempt: attempt.into(), finding: finding.to_string(), remedy: remedy.into() }
    }
}

/// Names the attempt and the path in an I/O error.
pub(crate) trait At<T> {
    fn at(self, attempt: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for std::result::Result<T, E> {
    fn at(self, attempt: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::File { attempt, path: path.to_owned(), source: source.into() })
    }
}
