//! What can go wrong between here and a host.

use std::time::Duration;

/// A failure to reach a host or to run something on it. Callers add the host's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `ssh` or `sh` could not be started on this machine.
    #[error("cannot start `{program}`: {cause}\nhint: install it; Kubewright uses the system's OpenSSH")]
    Launch {
        /// The program.
        program: &'static str,
        /// Why not.
        cause: std::io::Error,
    },
    /// No SSH session came about.
    #[error(
        "cannot connect: {0}\nhint: check that plain `ssh` reaches it without asking (load the key with `ssh-add`)"
    )]
    Unreachable(String),
    /// The host's key is not the known one.
    #[error(
        "its SSH host key is not trusted: {0}\n\
         hint: if the host was reinstalled, drop the old key with `ssh-keygen -R`; otherwise find out who answers"
    )]
    HostKey(String),
    /// The user can't become root.
    #[error(
        "cannot become root: {0}\nhint: connect as root, allow `sudo` without a password, or set `ssh.sudoPassword`"
    )]
    Privilege(String),
    /// The connection broke.
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// What was to be sent could not be read.
    #[error("cannot read what was to be sent: {0}")]
    Input(std::io::Error),
    /// The script ended with an error. Holds the end of what it wrote to standard error.
    #[error("{0}")]
    Failed(String),
    /// The script did not end in time.
    #[error("no result after {} s", .0.as_secs())]
    Deadline(Duration),
}

impl Error {
    pub(crate) fn no_ssh(cause: std::io::Error) -> Self {
        Self::Launch { program: "ssh", cause }
    }

    pub(crate) fn lost(cause: impl std::error::Error) -> Self {
        Self::Lost(cause.source().map_or_else(|| cause.to_string(), ToString::to_string))
    }
}
