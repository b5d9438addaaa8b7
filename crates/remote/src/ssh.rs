//! One multiplexed connection to a host, through the system's OpenSSH.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use openssh::{ForwardType, Session, Socket};
use secrecy::SecretString;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::timeout;

use crate::privilege::Privilege;
use crate::{Destination, Error, Process, Remote, Script};

/// sshd allows ten sessions on a connection by default, and frees one a moment after it has ended.
const MOST_SESSIONS: usize = 6;
const LOGIN_DEADLINE: Duration = Duration::from_secs(60);
const MOST_LOG_LINES: usize = 100;

/// A host reached over SSH. The connection ends with this value, or with this process.
pub struct Ssh {
    session: Arc<Session>,
    sessions: Arc<Semaphore>,
    privilege: Privilege,
    /// What the master has written to standard error.
    log: watch::Receiver<Vec<String>>,
    /// The forwardings set up so far. Each one's socket is named after its place here.
    forwarded: Mutex<Vec<(String, u16)>>,
    _master: Child,
    sockets: TempDir,
}

impl Ssh {
    /// Logs in and finds out how to become root.
    pub async fn connect(destination: &Destination, sudo_password: Option<SecretString>) -> Result<Self, Error> {
        let launch = |cause| Error::Launch { program: "ssh", cause };
        let sockets = private_folder().map_err(launch)?;
        let control = sockets.path().join("control");
        // The master's own session reads from this process, so a killed run leaves no connection behind.
        let mut command = Command::new("ssh");
        command.args(["-oControlMaster=yes", "-oControlPersist=no", "-oForwardAgent=no", "-S"]).arg(&control);
        command.args(destination.arguments().await?).arg(Privilege::Root.command());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut master = command.process_group(0).kill_on_drop(true).spawn().map_err(launch)?;
        let mut log = follow(master.stderr.take());

        let login = async {
            if let Some(privilege) = Privilege::find(&mut master, sudo_password).await {
                return privilege;
            }
            while log.changed().await.is_ok() {}
            Err(refusal(&log.borrow()))
        };
        let silent = |_| Error::Unreachable(format!("no shell after {} s", LOGIN_DEADLINE.as_secs()));
        let privilege = timeout(LOGIN_DEADLINE, login).await.map_err(silent)??;
        Ok(Self {
            session: Arc::new(Session::resume_mux(control.into(), None)),
            sessions: Arc::new(Semaphore::new(MOST_SESSIONS)),
            privilege,
            log,
            forwarded: Mutex::default(),
            _master: master,
            sockets,
        })
    }

    /// The fingerprints of the host's keys, if `ssh` has just met the host for the first time.
    pub async fn new_host_key(&self) -> Option<String> {
        let log = self.log.borrow().clone();
        let added = log.iter().rev().find_map(|line| line.strip_prefix("Warning: Permanently added "))?;
        let kind = added.split_once('(')?.1.split_once(')')?.0;
        let file = format!("/etc/ssh/ssh_host_{}_key.pub", kind.to_lowercase());
        let remote: &dyn Remote = self;
        let listed = remote.run(&Script::new("").call("ssh-keygen", ["-l", "-f", &file])).await.unwrap_or_default();
        Some(format!("{kind} {}", listed.split(' ').nth(1).unwrap_or_default()))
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
            sender.send_modify(|log| {
                log.truncate(MOST_LOG_LINES);
                log.push(String::from_utf8_lossy(&line).trim().to_owned());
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

#[async_trait]
impl Remote for Ssh {
    async fn start(&self, script: &Script) -> Result<Process, Error> {
        let permit = Arc::clone(&self.sessions).acquire_owned().await.map_err(Error::lost)?;
        let mut command = Arc::clone(&self.session).arc_raw_command(self.privilege.command());
        command.stdin(openssh::Stdio::piped()).stdout(openssh::Stdio::piped()).stderr(openssh::Stdio::piped());
        let mut child = command.spawn().await.map_err(Error::lost)?;
        let (input, output, errors) = (child.stdin().take(), child.stdout().take(), child.stderr().take());
        let exit = async move {
            let status = child.wait().await;
            drop(permit);
            match status {
                // The library reads the shell's status 127 as a failure of its own.
                Err(openssh::Error::Remote(_)) => Ok(false),
                status => Ok(status.map_err(Error::lost)?.success()),
            }
        };
        Process::open(&self.privilege.input(script), input, output, errors, exit).await
    }

    async fn dial(&self, address: &str, port: u16) -> std::io::Result<UnixStream> {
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

    async fn may_dial(&self) -> bool {
        // Nothing listens on port 1, and sshd's reason for the failure tells whether it tried.
        let mut log = self.log.clone();
        let Ok(_attempt) = self.dial("127.0.0.1", 1).await else { return false };
        let failure = log.wait_for(|log| log.iter().any(|line| line.contains("open failed")));
        let _ = timeout(Duration::from_secs(5), failure).await;
        !self.log.borrow().iter().any(|line| line.contains("administratively prohibited"))
    }
}
