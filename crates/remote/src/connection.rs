//! One login to a host: an OpenSSH master, and the sessions and forwardings on it.

use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use openssh::{ForwardType, Session, Socket};
use secrecy::SecretString;
use tempfile::TempDir;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use crate::gateway::Route;
use crate::master::{CONTROL, LOGIN_DEADLINE, anchor, follow, last_words, private_folder, refusal};
use crate::privilege::ask;
use crate::script::login_command;
use crate::shelf::{Shelf, file_name};
use crate::{Error, Script, askpass};

/// A kept connection that is silent for this long is given up for a new login.
const KEPT_ANSWER: Duration = Duration::from_secs(2);
/// A file beside the sockets, which is there if sshd does not forward.
const NO_FORWARDING: &str = "no-forwarding";

/// Unless it is kept, it ends with this value, or with this process.
pub(crate) struct Connection {
    /// Each running session holds a clone.
    pub(crate) session: Arc<Session>,
    /// What the master has written to standard error.
    pub(crate) log: watch::Receiver<Vec<String>>,
    /// Held while a forwarding is set up. Each one's socket is named after its target.
    forwarding: Mutex<()>,
    anchor: UnixStream,
    /// Absent if an earlier command started it.
    master: std::sync::Mutex<Option<Child>>,
    sockets: TempDir,
}

impl Connection {
    /// Logs in, and returns the answer to `question` too.
    pub(crate) async fn open(
        route: &Route,
        password: Option<&SecretString>,
        question: &Script,
    ) -> Result<(Self, String), Error> {
        let _turn = route.clear(Instant::now()).await?;
        let sockets = private_folder().map_err(Error::no_ssh)?;
        let control = sockets.path().join(CONTROL);
        let mut command = Command::new("ssh");
        if let Some(password) = password {
            askpass::offer(&mut command, password, sockets.path()).map_err(Error::no_ssh)?;
        }
        command.args(["-oControlMaster=yes", "-oControlPersist=no", "-oForwardAgent=no", "-S"]).arg(&control);
        command.args(&route.arguments).arg(login_command());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut master = command.process_group(0).kill_on_drop(true).spawn().map_err(Error::no_ssh)?;
        let log = follow(master.stderr.take());

        let login = async {
            let Some(answer) = ask(master.stdin.as_mut(), master.stdout.as_mut(), question).await else {
                return Err(refusal(&last_words(log.clone()).await));
            };
            Ok((answer, anchor(&control).await.map_err(Error::lost)?))
        };
        let silent = |_| {
            let seconds = LOGIN_DEADLINE.as_secs();
            Error::Unreachable(format!("no shell after {seconds} s; does a start-up file wait for input?"))
        };
        let (answer, anchor) = timeout(LOGIN_DEADLINE, login).await.map_err(silent)??;
        drop(master.stdin.take());
        let session = Arc::new(Session::resume_mux(control.into(), None));
        let master = Some(master).into();
        Ok((Self { session, log, forwarding: Mutex::default(), anchor, master, sockets }, answer))
    }

    /// The connection that an earlier command has kept, its answer to `question`, and whether sshd forwards.
    pub(crate) async fn resume(shelf: &Shelf, question: &Script) -> Option<(Self, String, bool)> {
        let sockets = private_folder().ok()?;
        shelf.take(sockets.path()).ok()?;
        let control = sockets.path().join(CONTROL);
        let session = Session::resume_mux(control.as_path().into(), None);
        let answer = async {
            let (anchor, mut command) = (anchor(&control).await.ok()?, session.raw_command(login_command()));
            command.stdin(openssh::Stdio::piped()).stdout(openssh::Stdio::piped()).stderr(openssh::Stdio::null());
            let mut shell = command.spawn().await.ok()?;
            let (mut input, output) = (shell.stdin().take(), shell.stdout().take());
            Some((anchor, ask(input.as_mut(), output, question).await?))
        };
        let (anchor, answer) = timeout(KEPT_ANSWER, answer).await.ok()??;
        let (forwards, log) = (!sockets.path().join(NO_FORWARDING).exists(), watch::channel(Vec::new()).1);
        let (session, master) = (Arc::new(session), None.into());
        Some((Self { session, log, forwarding: Mutex::default(), anchor, master, sockets }, answer, forwards))
    }

    /// Leaves the connection to the next command, with a note of whether sshd `forwards`.
    pub(crate) fn keep(&self, shelf: &Shelf, forwards: bool) -> std::io::Result<()> {
        if !forwards {
            std::fs::write(self.sockets.path().join(NO_FORWARDING), "")?;
        }
        shelf.put(self.sockets.path(), self.anchor.as_fd())?;
        // Dropping it would kill it.
        std::mem::forget(self.master.lock().ok().and_then(|mut master| master.take()));
        Ok(())
    }

    /// How many sessions it carries.
    pub(crate) fn load(&self) -> usize {
        Arc::strong_count(&self.session) - 1
    }

    /// Has sshd connect to `address`.
    pub(crate) async fn forward(&self, address: &str, port: u16) -> std::io::Result<UnixStream> {
        let socket = self.sockets.path().join(file_name((address, port)));
        let _alone = self.forwarding.lock().await;
        if !socket.exists() {
            let request = self.session.request_port_forward(ForwardType::Local, &*socket, Socket::new(address, port));
            request.await.map_err(std::io::Error::other)?;
        }
        UnixStream::connect(socket).await
    }
}
