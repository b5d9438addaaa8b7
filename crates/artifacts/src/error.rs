//! What can go wrong, worded as the attempt, the finding and the remedy.

use std::io;
use std::path::{Path, PathBuf};

use semver::Version;

/// A failure to find, fetch or pack an artifact. It is `Clone` because concurrent callers share one attempt.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each field is explained by the message that shows it")]
pub enum Error {
    /// The text is not a SHA-256 digest.
    #[error("`{text}` is not a digest; write `sha256:` and 64 hexadecimal digits")]
    InvalidDigest { text: String },
    /// The text is not an image reference.
    #[error("`{text}` is not an image reference: {finding}; write it like `docker.io/library/haproxy:3.2`")]
    InvalidReference { text: String, finding: &'static str },
    /// The catalog does not know this Kubernetes minor.
    #[error("Kubernetes {version} is not in the catalog; choose a version from 1.{oldest} to 1.{newest}")]
    UnknownKubernetes { version: Version, oldest: u64, newest: u64 },
    /// Upstream publishes no such program.
    #[error("cannot get {program}: {finding}; choose another version, or supply it in a bundle")]
    UnknownProgram { program: String, finding: String },
    /// A local file could not be read or written.
    #[error("cannot {attempt} `{}`: {finding}; check the path, its permissions and the free space", path.display())]
    File { attempt: &'static str, path: PathBuf, finding: String },
    /// A file is not a bundle, or has been damaged.
    #[error("cannot use the bundle `{}`: {finding}; copy it again, or make a new one", path.display())]
    DamagedBundle { path: PathBuf, finding: String },
    /// A bundle comes from a later release.
    #[error(
        "cannot use the bundle `{}`: it has format {format}, and this Kubewright reads up to format {newest}; \
         upgrade Kubewright, or make the bundle with this release",
        path.display()
    )]
    NewerBundle { path: PathBuf, format: u64, newest: u64 },
    /// An offline store lacks something.
    #[error(
        "cannot get {what}: it is not in the bundle `{}`, and nothing is downloaded while a bundle is in use; \
         make a bundle that includes it, or run without one",
        bundle.display()
    )]
    NotInBundle { what: String, bundle: PathBuf },
    /// A server or registry did not deliver.
    #[error("cannot download {what}: {finding}; {remedy}")]
    Download { what: String, finding: String, remedy: &'static str },
    /// An image is not built for the architecture that was asked for.
    #[error("cannot use {what}: it is built only for {offered}; choose one for the hosts' architecture")]
    OtherArchitecture { what: String, offered: String },
    /// Each of several sites failed.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Everywhere(Vec<Error>),
}

impl Error {
    /// Adapts an I/O error on `path`, for `map_err`.
    pub(crate) fn file(attempt: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::File { attempt, path: path.to_owned(), finding: error.to_string() }
    }
}
