//! The connections to a cluster's hosts.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use kubewright_artifacts::{Sources, Store, Transfer};
use kubewright_engine::Event;
use kubewright_remote::{Destination, Gateways, Local, Remote, Ssh};
use kubewright_spec::{Host, Spec};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::Semaphore;

use crate::{Error, Problem};

/// How many may be under way at once.
const LOGINS: usize = 64;
/// The most that macOS grants.
const OPEN_FILES: u64 = 10240;

/// Where a command reports how it is getting on.
pub trait Progress {
    /// Something that the user should know.
    fn notice(&self, text: &str);
    /// The command turns to something that is no step. It lasts until the next phase or step starts.
    fn phase(&self, title: &str);
    /// A step has started or ended.
    fn step(&self, event: Event<'_>);
    /// These downloads are under way, or have just ended.
    fn transfers(&self, _transfers: &[Transfer]) {}
}

/// How to run a command.
pub struct Options {
    /// The hosts to change, by address or node name; empty for all.
    pub limit: Vec<String>,
    /// How many hosts to work on at once.
    pub parallel: NonZeroUsize,
    /// How long a node's pods may take to leave it.
    pub drain_deadline: Duration,
    /// Where artifacts come from.
    pub sources: Sources,
}

/// A cluster file, and a connection to each of its hosts that answers.
pub struct Session<'a> {
    pub(crate) spec: &'a Spec,
    /// One for each host of the file, in its order.
    pub(crate) remotes: Vec<Result<Arc<dyn Remote>, Problem>>,
    pub(crate) locks: crate::lock::Locks,
    pub(crate) store: Store,
    pub(crate) limit: Vec<String>,
    pub(crate) may_adopt: bool,
    pub(crate) parallel: NonZeroUsize,
    pub(crate) progress: &'a dyn Progress,
    pub(crate) drain_deadline: Duration,
}

impl<'a> Session<'a> {
    /// Connects to every host. One that does not answer is noted; one that can't be trusted or used is refused.
    pub async fn open(spec: &'a Spec, options: Options, progress: &'a dyn Progress) -> Result<Self, Error> {
        progress.phase("connect");
        // Each host takes several descriptors. Where the limit can't be raised, it may still do.
        let limit = getrlimit(Resource::Nofile);
        let most = limit.maximum.unwrap_or(u64::MAX).min(OPEN_FILES).max(limit.current.unwrap_or(0));
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..limit });
        let store = crate::offline::open_store(spec, options.sources)?;
        let (gateways, turns) = (Gateways::default(), Semaphore::new(LOGINS));
        let logins = spec.hosts.iter().map(|host| async {
            let _turn = turns.acquire().await;
            connect(spec, host, &gateways, progress).await
        });
        let results = join_all(logins).await;
        if results.iter().any(|result| matches!(result, Err(Login::Refused(_)))) {
            return Err(Error::Refused(results.into_iter().filter_map(Result::err).map(Login::problem).collect()));
        }
        let remotes = results.into_iter().map(|result| result.map_err(Login::problem)).collect();
        Ok(Self {
            may_adopt: false,
            spec,
            remotes,
            locks: Default::default(),
            store,
            limit: options.limit,
            parallel: options.parallel,
            progress,
            drain_deadline: options.drain_deadline,
        })
    }
}

enum Login {
    Unanswered(Problem),
    Refused(Problem),
}

impl Login {
    fn problem(self) -> Problem {
        let (Self::Unanswered(problem) | Self::Refused(problem)) = self;
        problem
    }
}

async fn connect(
    spec: &Spec,
    host: &Host,
    gateways: &Gateways,
    progress: &dyn Progress,
) -> Result<Arc<dyn Remote>, Login> {
    let ssh = spec.ssh_for(host);
    let passwords = Passwords::of(&ssh).map_err(|error| Login::Refused(Problem::new(error).on(&host.address)))?;
    let failed = |error| match error {
        kubewright_remote::Error::Unreachable(_) => Login::Unanswered(Problem::new(error).on(&host.address)),
        _ => Login::Refused(Problem::new(error).on(&host.address)),
    };
    if spec.is_local(host) {
        return Ok(Arc::new(Local::connect(passwords.sudo).await.map_err(failed)?));
    }
    log_in(&host.address, ssh, passwords, gateways, progress).await.map_err(failed)
}

pub(crate) struct Passwords {
    login: Option<secrecy::SecretString>,
    sudo: Option<secrecy::SecretString>,
}

impl Passwords {
    pub(crate) fn of(ssh: &kubewright_spec::Ssh) -> Result<Self, kubewright_spec::SecretError> {
        let [login, sudo] =
            [&ssh.password, &ssh.sudo_password].map(|secret| secret.as_ref().map(|secret| secret.reveal()));
        Ok(Self { login: login.transpose()?, sudo: sudo.transpose()? })
    }
}

pub(crate) async fn log_in(
    address: &str,
    ssh: kubewright_spec::Ssh,
    passwords: Passwords,
    gateways: &Gateways,
    progress: &dyn Progress,
) -> Result<Arc<dyn Remote>, kubewright_remote::Error> {
    let destination = Destination {
        address: address.into(),
        user: ssh.user,
        port: ssh.port,
        key: ssh.key,
        jump: ssh.jump,
        password: passwords.login,
        options: ssh.options,
    };
    let remote = Ssh::connect(&destination, passwords.sudo, gateways).await?;
    if let Some(key) = remote.new_host_key().await {
        progress.notice(&format!("{address}: accepted its new host key, {key}"));
    }
    Ok(Arc::new(remote))
}
