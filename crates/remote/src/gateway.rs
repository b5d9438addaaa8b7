//! What lies between here and the hosts. By default sshd drops logins once ten are under way, so all hosts behind a
//! jump host share one login to it, and those behind any other proxy take turns.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;

use tempfile::TempDir;
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::sync::{Mutex, OnceCell, Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::master::{CONTROL, LOGIN_DEADLINE, anchor, follow, last_words, private_folder, refusal};
use crate::script::quote;
use crate::shelf::Shelf;
use crate::{Destination, Error};

const MOST_JUMPS: usize = 8;
const LOGINS_THROUGH_PROXY: usize = 8;

/// The hops up to a jump host, the key that they are offered, and how many hops follow.
type Hops = (String, Option<PathBuf>, usize);

/// The jump hosts and proxies that some logins have in common.
pub struct Gateways {
    jumps: Mutex<HashMap<Hops, Arc<OnceCell<Arc<Jump>>>>>,
    turns: Arc<Semaphore>,
}

impl Default for Gateways {
    fn default() -> Self {
        Self { jumps: Mutex::default(), turns: Arc::new(Semaphore::new(LOGINS_THROUGH_PROXY)) }
    }
}

impl Gateways {
    /// How to reach `destination`, which is `depth` hops before a host.
    pub(crate) async fn route(&self, destination: &Destination, depth: usize) -> Result<Route, Error> {
        if depth > MOST_JUMPS {
            return Err(Error::Unreachable(format!("more than {MOST_JUMPS} jump hosts, or a loop of them")));
        }
        let settings = destination.settings().await?;
        let mut arguments = destination.arguments(&settings);
        let mut way = settings.get("proxycommand").map_or(Way::Direct, |_| Way::Proxy(Arc::clone(&self.turns)));
        // OpenSSH passes no options on to a ProxyJump, so each hop is spelt out to get the same checks.
        if let Some(hops) = settings.get("proxyjump") {
            let jump = self.jump((hops.into(), destination.key.clone(), depth)).await?;
            arguments.insert(0, format!("-oProxyCommand={}", jump.proxy_command()));
            way = Way::Jump(jump);
        }
        let own_control = settings.get("controlpath").map(PathBuf::from);
        let shelf = match &way {
            Way::Direct => Some(Shelf { settings, behind: None }),
            // Where a command of the user's leads may depend on anything.
            Way::Proxy(_) => None,
            Way::Jump(jump) => jump.route.shelf.clone().map(|hop| Shelf { settings, behind: Some(hop.into()) }),
        };
        Ok(Route { arguments, way, own_control, shelf: shelf.filter(|_| destination.may_keep()) })
    }

    async fn jump(&self, hops: Hops) -> Result<Arc<Jump>, Error> {
        let known = Arc::clone(self.jumps.lock().await.entry(hops.clone()).or_default());
        let (hops, key, depth) = hops;
        let (jump, last) = hops.rsplit_once(',').map_or((None, &*hops), |(rest, last)| (Some(rest.into()), last));
        let address = format!("ssh://{}", last.trim_start_matches("ssh://"));
        let hop = Destination { address, jump, key, ..Destination::default() };
        let find = async || Jump::new(Box::pin(self.route(&hop, depth + 1)).await?).map(Arc::new);
        known.get_or_try_init(find).await.cloned()
    }
}

/// How `ssh` gets to a destination.
pub(crate) struct Route {
    /// They end with the destination.
    pub(crate) arguments: Vec<String>,
    way: Way,
    /// Where the user's `ssh_config` keeps a master for the destination.
    own_control: Option<PathBuf>,
    /// Where a connection is kept between commands, if it may be.
    pub(crate) shelf: Option<Shelf>,
}

enum Way {
    Direct,
    Proxy(Arc<Semaphore>),
    Jump(Arc<Jump>),
}

impl Route {
    /// Waits until a login that was `asked` for may start. Hold the result until that is over.
    pub(crate) async fn clear(&self, asked: Instant) -> Result<Option<SemaphorePermit<'_>>, Error> {
        match &self.way {
            Way::Direct => Ok(None),
            Way::Proxy(turns) => turns.acquire().await.map(Some).map_err(Error::lost),
            Way::Jump(jump) => jump.open(asked).await.map(|()| None),
        }
    }
}

/// A jump host, and the master that carries what goes through it. That needs no shell there, and takes no session.
struct Jump {
    route: Route,
    control: PathBuf,
    login: Mutex<Login>,
    _sockets: TempDir,
}

#[derive(Default)]
struct Login {
    anchor: Option<UnixStream>,
    /// When the last attempt failed, and what `ssh` said.
    failure: Option<(Instant, Vec<String>)>,
}

impl Jump {
    fn new(route: Route) -> Result<Self, Error> {
        let sockets = private_folder().map_err(Error::no_ssh)?;
        Ok(Self { route, control: sockets.path().join(CONTROL), login: Mutex::default(), _sockets: sockets })
    }

    /// Should the master be gone, this logs in by itself.
    fn proxy_command(&self) -> String {
        let shared = ["-oControlMaster=no".into(), format!("-S{}", self.control.display())];
        let words = shared.iter().chain(&self.route.arguments).map(|word| quote(word).replace('%', "%%"));
        format!("ssh -W '[%h]:%p' {}", Vec::from_iter(words).join(" "))
    }

    /// Sees to it that there is a master. Those who wait for one attempt share its failure.
    async fn open(&self, asked: Instant) -> Result<(), Error> {
        let mut login = self.login.lock().await;
        if let Some((_, log)) = login.failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(refusal(log));
        }
        if login.anchor.is_some() && anchor(&self.control).await.is_ok() {
            return Ok(());
        }
        let _ = std::fs::remove_file(&self.control);
        // A master that the user has opened may be the only way in, as when the jump host asks for a second factor.
        if let Some(own) = &self.route.own_control
            && let Ok(held) = anchor(own).await
        {
            login.anchor = Some(held);
            return std::os::unix::fs::symlink(own, &self.control).map_err(Error::no_ssh);
        }
        let _turn = Box::pin(self.route.clear(asked)).await?;
        if let Some(log) = self.log_in().await? {
            return Err(refusal(&login.failure.insert((Instant::now(), log)).1));
        }
        login.anchor = Some(anchor(&self.control).await.map_err(Error::lost)?);
        Ok(())
    }

    /// Starts a master, which goes to the background and ends soon after its last client. Returns the log if it fails.
    async fn log_in(&self) -> Result<Option<Vec<String>>, Error> {
        let mut command = Command::new("ssh");
        command.args(["-N", "-oControlMaster=yes", "-oControlPersist=2", "-oForwardAgent=no", "-S"]).arg(&self.control);
        command.args(&self.route.arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut ssh = command.process_group(0).kill_on_drop(true).spawn().map_err(Error::no_ssh)?;
        let log = follow(ssh.stderr.take());
        let login = async {
            if ssh.wait().await.is_ok_and(|status| status.success()) { None } else { Some(last_words(log).await) }
        };
        let silent = |_| Some(vec![format!("no login to the jump host after {} s", LOGIN_DEADLINE.as_secs())]);
        Ok(timeout(LOGIN_DEADLINE, login).await.unwrap_or_else(silent))
    }
}
