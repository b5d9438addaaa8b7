//! One login to a host: an OpenSSH master, and the sessions and forwardings on it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use openssh::{ForwardType, Session, Socket};
use secrecy::SecretString;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use crate::privilege::ask;
use crate::script::login_command;
use crate::{Error, Script, askpass};

const LOGIN_DEADLINE: Duration = Duration::from_secs(60);
const MOST_LOG_LINES: usize = 100;

/// It ends with this value, or with this process.
pub(crate) struct Connection {
    /// Each running session holds a clone.
    pub(crate) session: Arc<Session>,
    /// What the master has written to standard error.
    pub(crate) log: watch::Receiver<Vec<String>>,
    /// The forwardings set up so far. Each one's socket is named after its place here.
    forwarded: Mutex<Vec<(String, u16)>>,
    /// The master lasts while it has a client. This one takes none of sshd's sessions, and dies with this process.
    _anchor: UnixStream,
    _master: Child,
    sockets: TempDir,
}

impl Connection {
    /// Logs in with `ssh`'s `arguments`, and returns the answer to `question` too.
    pub(crate) async fn open(
        arguments: &[String],
        password: Option<&SecretString>,
        question: &Script,
    ) -> Result<(Self, String), Error> {
        let launch = |cause| Error::Launch { program: "ssh", cause };
        let sockets = private_folder().map_err(launch)?;
        let control = sockets.path().join("control");
        let mut command = Command::new("ssh");
        password.map_or(Ok(()), |password| askpass::offer(&mut command, password, sockets.path())).map_err(launch)?;
        command.args(["-oControlMaster=yes", "-oControlPersist=no", "-oForwardAgent=no", "-S"]).arg(&control);
        command.args(arguments).arg(login_command());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut master = command.process_group(0).kill_on_drop(true).spawn().map_err(launch)?;
        let mut log = follow(master.stderr.take());

        let login = async {
            let Some(answer) = ask(&mut master, question).await else {
                while log.changed().await.is_ok() {}
                return Err(refusal(&log.borrow()));
            };
            let mut anchor = UnixStream::connect(&control).await.map_err(Error::lost)?;
            anchor.read_u8().await.map_err(Error::lost)?;
            Ok((answer, anchor))
        };
        let silent = |_| {
            let seconds = LOGIN_DEADLINE.as_secs();
            Error::Unreachable(format!("no shell after {seconds} s; does a start-up file wait for input?"))
        };
        let (answer, anchor) = timeout(LOGIN_DEADLINE, login).await.map_err(silent)??;
        drop(master.stdin.take());
        let session = Arc::new(Session::resume_mux(control.into(), None));
        Ok((Self { session, log, forwarded: Mutex::default(), _anchor: anchor, _master: master, sockets }, answer))
    }

    /// How many sessions it carries.
    pub(crate) fn load(&self) -> usize {
        Arc::strong_count(&self.session) - 1
    }

    /// Has sshd connect to `address`.
    pub(crate) async fn forward(&self, address: &str, port: u16) -> std::io::Result<UnixStream> {
        let target = (address.to_owned(), port);
        let mut forwarded = self.forwarded.lock().await;
        let known = forwarded.iter().position(|other| *other == target);
        let socket = self.sockets.path().join(known.unwrap_or(forwarded.len()).to_string());
        if known.is_none() {
            let request = self.session.request_port_forward(ForwardType::Local, &*socket, Socket::new(address, port));
            request.await.map_err(std::io::Error::other)?;
            forwarded.push(target);
        }
        UnixStream::connect(socket).await
    }
}

fn private_folder() -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix("kubewright-").permissions(Permissions::from_mode(0o700)).tempdir()
}

fn follow(errors: Option<ChildStderr>) -> watch::Receiver<Vec<String>> {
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

fn refusal(log: &[String]) -> Error {
    if log.iter().any(|line| line == "Host key verification failed.") {
        let reasons = log.iter().filter(|line| line.contains("strict checking") || line.starts_with("Offending"));
        return Error::HostKey(reasons.cloned().collect::<Vec<_>>().join("; "));
    }
    let reasons = log.iter().filter(|line| !line.is_empty() && !line.starts_with("Warning: Permanently added"));
    Error::Unreachable(reasons.cloned().collect::<Vec<_>>().join("; "))
}
