//! One login to a host: an OpenSSH master, and the sessions and forwardings on it.

use std::process::Stdio;
use std::sync::Arc;

use openssh::{ForwardType, Session, Socket};
use secrecy::SecretString;
use tempfile::TempDir;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use crate::gateway::Route;
use crate::master::{LOGIN_DEADLINE, anchor, follow, last_words, private_folder, refusal};
use crate::privilege::ask;
use crate::script::login_command;
use crate::{Error, Script, askpass};

/// It ends with this value, or with this process.
pub(crate) struct Connection {
    /// Each running session holds a clone.
    pub(crate) session: Arc<Session>,
    /// What the master has written to standard error.
    pub(crate) log: watch::Receiver<Vec<String>>,
    /// The forwardings set up so far. Each one's socket is named after its place here.
    forwarded: Mutex<Vec<(String, u16)>>,
    _anchor: UnixStream,
    _master: Child,
    sockets: TempDir,
}

impl Connection {
    /// Logs in, and returns the answer to `question` too.
    pub(crate) async fn open(
        route: &Route,
        password: Option<&SecretString>,
        question: &Script,
    ) -> Result<(Self, String), Error> {
        let _turn = route.clear().await?;
        let sockets = private_folder().map_err(Error::no_ssh)?;
        let control = sockets.path().join("control");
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
            let Some(answer) = ask(&mut master, question).await else {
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
