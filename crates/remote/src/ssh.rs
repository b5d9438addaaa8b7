//! A host reached through the system's OpenSSH: over one connection, or over more if sshd allows few sessions on each.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use openssh::Session;
use secrecy::SecretString;
use tokio::net::UnixStream;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::connection::Connection;
use crate::gateway::Route;
use crate::privilege::Privilege;
use crate::script::login_command;
use crate::{Destination, Error, Gateways, Process, Remote, Script};

/// sshd allows ten sessions on a connection by default, and frees one a moment after it has ended.
const MOST_SESSIONS: usize = 6;
const MOST_CONNECTIONS: usize = 64;
const MOST_REFUSALS: u32 = 24;
/// After this many refusals, a connection is taken to be held by a session that lingers.
const REFUSALS_ON_ONE: u32 = 6;

/// A host reached over SSH. The connections end with this process, but the first is kept for a while if this value is dropped.
pub struct Ssh {
    route: Route,
    password: Option<SecretString>,
    /// The first carries the forwardings.
    connections: Mutex<Vec<Arc<Connection>>>,
    /// How many sessions sshd has been seen to allow on a connection.
    capacity: AtomicUsize,
    scripts: Arc<Semaphore>,
    privilege: Privilege,
    /// Whether sshd allows forwarding, once that is known.
    forwards: watch::Receiver<Option<bool>>,
}

impl Ssh {
    /// Logs in and finds out how to become root.
    pub async fn connect(
        destination: &Destination,
        sudo_password: Option<SecretString>,
        gateways: &Gateways,
    ) -> Result<Self, Error> {
        let route = gateways.route(destination, 0).await?;
        let question = Privilege::question(sudo_password.as_ref());
        let kept = match &route.shelf {
            Some(shelf) => Connection::resume(shelf, &question).await,
            None => None,
        };
        let (forwards, first, answer) = match kept {
            Some((first, answer, forwards)) => (watch::channel(Some(forwards)).1, first, answer),
            None => {
                let (first, answer) = Connection::open(&route, destination.password.as_ref(), &question).await?;
                (try_forwarding(&first).await, first, answer)
            }
        };
        Ok(Self {
            route,
            password: destination.password.clone(),
            privilege: Privilege::from_answer(&answer, sudo_password)?,
            forwards,
            connections: Mutex::new(vec![Arc::new(first)]),
            capacity: AtomicUsize::new(MOST_SESSIONS),
            scripts: Arc::new(Semaphore::new(MOST_SESSIONS)),
        })
    }

    /// The fingerprints of the host's keys, if `ssh` has just met the host for the first time.
    pub async fn new_host_key(&self) -> Option<String> {
        let log = self.connections.lock().await.first()?.log.borrow().clone();
        let added = log.iter().rev().find_map(|line| line.strip_prefix("Warning: Permanently added "))?;
        let kind = added.split_once('(')?.1.split_once(')')?.0;
        let file = format!("/etc/ssh/ssh_host_{}_key.pub", kind.to_lowercase());
        let remote: &dyn Remote = self;
        let listed = remote.run(&Script::new("").call("ssh-keygen", ["-l", "-f", &file])).await.unwrap_or_default();
        Some(format!("{kind} {}", listed.split(' ').nth(1).unwrap_or_default()))
    }

    async fn log_in(&self) -> Result<Arc<Connection>, Error> {
        Ok(Arc::new(Connection::open(&self.route, self.password.as_ref(), &Privilege::greeting()).await?.0))
    }

    /// A place for a session on a connection after the first `passed`, and how many others that one carries.
    async fn place(&self, passed: usize) -> Result<(Arc<Session>, usize), Error> {
        let mut connections = self.connections.lock().await;
        let has_room = |connection: &&Arc<Connection>| connection.load() < self.capacity.load(Ordering::Relaxed);
        let connection = match connections.iter().filter(has_room).nth(passed) {
            Some(connection) => Arc::clone(connection),
            None if connections.len() >= MOST_CONNECTIONS => return Err(too_few_sessions()),
            None => {
                let connection = self.log_in().await?;
                connections.push(Arc::clone(&connection));
                connection
            }
        };
        let others = connection.load();
        Ok((Arc::clone(&connection.session), others))
    }

    /// Starts a shell that reads `opening`.
    async fn spawn(&self, opening: &str, permit: Option<OwnedSemaphorePermit>) -> Result<Process, Error> {
        let mut refusals = 0;
        let mut child = loop {
            let (session, others) = self.place((refusals / REFUSALS_ON_ONE) as usize).await?;
            let mut command = session.arc_raw_command(login_command());
            command.stdin(openssh::Stdio::piped()).stdout(openssh::Stdio::piped()).stderr(openssh::Stdio::piped());
            match command.spawn().await.map_err(Error::lost) {
                Err(error) if error.to_string().contains("refused by peer") => drop(command),
                spawned => break spawned?,
            }
            refusals += 1;
            if refusals == MOST_REFUSALS {
                return Err(too_few_sessions());
            }
            self.capacity.fetch_min(others.max(1), Ordering::Relaxed);
            sleep(Duration::from_millis(10) * refusals).await;
        };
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
        Process::open(opening, input, output, errors, exit).await
    }

    async fn forwards(&self) -> bool {
        self.forwards.clone().wait_for(Option::is_some).await.is_ok_and(|known| *known == Some(true))
    }

    /// Starts a relay on the host. It needs no privilege.
    async fn relay(&self, address: &str, port: u16) -> Result<Process, Error> {
        let script = Script::new(include_str!("relay.sh")).call("relay", [address, &port.to_string()]);
        let mut relay = self.spawn(&script.line(), None).await?;
        relay.receive("relay started").await.map(|_| relay)
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        if let (Some(first), Some(shelf), Some(forwards)) =
            (self.connections.get_mut().first(), &self.route.shelf, *self.forwards.borrow())
        {
            // If it can't be kept, the next command logs in.
            let _ = first.keep(shelf, forwards);
        }
    }
}

fn too_few_sessions() -> Error {
    Error::Lost("sshd allows no more sessions\nhint: raise `MaxSessions` in its settings".into())
}

/// Nothing listens on port 1, and sshd's reason for the failure tells whether it tried. Nobody waits for that yet.
async fn try_forwarding(connection: &Connection) -> watch::Receiver<Option<bool>> {
    let (sender, receiver) = watch::channel(None);
    let (attempt, mut log) = (connection.forward("127.0.0.1", 1).await, connection.log.clone());
    tokio::spawn(async move {
        let failure = log.wait_for(|log| log.iter().any(|line| line.contains("open failed")));
        let _ = timeout(Duration::from_secs(5), failure).await;
        let is_forbidden = log.borrow().iter().any(|line| line.contains("administratively prohibited"));
        sender.send_replace(Some(attempt.is_ok() && !is_forbidden));
    });
    receiver
}

#[async_trait]
impl Remote for Ssh {
    async fn start(&self, script: &Script) -> Result<Process, Error> {
        let permit = Arc::clone(&self.scripts).acquire_owned().await.map_err(Error::lost)?;
        self.spawn(&self.privilege.input(script), Some(permit)).await
    }

    async fn dial(&self, address: &str, port: u16) -> std::io::Result<UnixStream> {
        let first = self.connections.lock().await.first().cloned();
        if let Some(first) = first
            && self.forwards().await
        {
            return first.forward(address, port).await;
        }
        // SSH's own words for its failure could be taken for those of the connection that was asked for.
        let relay = self.relay(address, port).await.map_err(|_| std::io::Error::other("no relay starts over SSH"))?;
        let (near, far) = UnixStream::pair()?;
        tokio::spawn(relay.splice("relay open", far));
        Ok(near)
    }

    async fn may_dial(&self) -> bool {
        let remote: &dyn Remote = self;
        self.forwards().await || remote.run(&Script::new("").call("command", ["-v", "bash"])).await.is_ok()
    }

    async fn reconnect(&self) -> Result<(), Error> {
        let connection = self.log_in().await?;
        *self.connections.lock().await = vec![connection];
        Ok(())
    }
}
