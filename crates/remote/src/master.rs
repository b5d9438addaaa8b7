//! What every OpenSSH master needs: a place for its socket, a client that keeps it alive, and a reader of its log.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::ChildStderr;
use tokio::sync::watch;

use crate::Error;

pub(crate) const LOGIN_DEADLINE: Duration = Duration::from_secs(60);
/// The name of a master's socket, in its folder.
pub(crate) const CONTROL: &str = "control";
const MOST_LOG_LINES: usize = 100;

/// A master lasts while it has a client. This one takes none of sshd's sessions, and dies with this process.
pub(crate) async fn anchor(control: &Path) -> std::io::Result<UnixStream> {
    let mut anchor = UnixStream::connect(control).await?;
    anchor.read_u8().await?;
    Ok(anchor)
}

pub(crate) fn private_folder() -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix("kubewright-").permissions(Permissions::from_mode(0o700)).tempdir()
}

pub(crate) fn follow(errors: Option<ChildStderr>) -> watch::Receiver<Vec<String>> {
    let (sender, receiver) = watch::channel(Vec::new());
    tokio::spawn(async move {
        let mut lines = BufReader::new(errors?).split(b'\n');
        while let Some(line) = lines.next_segment().await.ok()? {
            let line = String::from_utf8_lossy(&line).trim().to_owned();
            sender.send_modify(|log| {
                // A long banner must not crowd out what sshd says of forwarding.
                if log.len() > MOST_LOG_LINES {
                    log.drain(MOST_LOG_LINES / 4..MOST_LOG_LINES / 2);
                }
                log.push(line);
            });
        }
        Some(())
    });
    receiver
}

/// The whole log of a master that is ending.
pub(crate) async fn last_words(mut log: watch::Receiver<Vec<String>>) -> Vec<String> {
    while log.changed().await.is_ok() {}
    log.borrow().clone()
}

pub(crate) fn refusal(log: &[String]) -> Error {
    if log.iter().any(|line| line.starts_with("Stdio forwarding request failed")) {
        return Error::Unreachable("the jump host cannot reach it, or does not forward to it".into());
    }
    if log.iter().any(|line| line == "Host key verification failed.") {
        let reasons = log.iter().filter(|line| line.contains("strict checking") || line.starts_with("Offending"));
        return Error::HostKey(reasons.cloned().collect::<Vec<_>>().join("; "));
    }
    let reasons = log.iter().filter(|line| !line.is_empty() && !line.starts_with("Warning: Permanently added"));
    Error::Unreachable(reasons.cloned().collect::<Vec<_>>().join("; "))
}
