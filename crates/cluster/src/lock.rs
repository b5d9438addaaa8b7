//! The lock that keeps two runs from changing one cluster. It is held over SSH, as the API may be down.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use kubewright_remote::{Process, Remote, Script};
use kubewright_spec::Role;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::{Error, Problem, Session};

const BEAT: Duration = Duration::from_secs(3);
/// A run counts a host as lost well before that host lets the lock lapse.
const ANSWER: Duration = Duration::from_secs(15);
const LAPSE: Duration = Duration::from_secs(30);

/// How many control-plane hosts a command must lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Enough {
    Majority,
    /// For what must work on the remains of a cluster.
    ThoseThatAnswer,
}

/// Tells a heartbeat that its host is about to go down, and where the lock will come from once it is back.
type Absence = oneshot::Receiver<Process>;

/// The heartbeats of the hosts that are locked, by address.
#[derive(Default)]
pub(crate) struct Locks(Mutex<HashMap<String, mpsc::UnboundedSender<Absence>>>);

impl Locks {
    fn heartbeats(&self) -> MutexGuard<'_, HashMap<String, mpsc::UnboundedSender<Absence>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts a host as locked during its `reboot`, and locks it again afterwards.
    pub(crate) async fn across(
        &self,
        address: &str,
        remote: &dyn Remote,
        reboot: impl Future<Output = Result<(), Problem>>,
    ) -> Result<(), Problem> {
        let (back, absence) = oneshot::channel();
        let was_locked = self.heartbeats().get(address).is_some_and(|heartbeat| heartbeat.send(absence).is_ok());
        reboot.await?;
        if was_locked {
            drop(back.send(take(address, remote, &holder()).await?));
        }
        Ok(())
    }
}

impl Session<'_> {
    /// Does `work` while enough of the control-plane hosts are locked, and stops it if they no longer are.
    pub(crate) async fn locked<T>(
        &self,
        enough: Enough,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let hosts = self.spec.hosts.iter().zip(&self.remotes).filter(|(host, _)| host.role == Role::ControlPlane);
        let mut majority = hosts.clone().count() / 2 + 1;
        let mut reached: Vec<_> =
            hosts.filter_map(|(host, remote)| Some((&host.address, remote.as_ref().ok()?))).collect();
        if enough == Enough::ThoseThatAnswer {
            majority = majority.min(reached.len());
        }
        if reached.len() < majority {
            let mut problems: Vec<_> =
                self.remotes.iter().filter_map(|remote| remote.as_ref().err().cloned()).collect();
            let few = format!("changes need {majority} of the control-plane hosts, and {} answer", reached.len());
            problems
                .push(Problem::new(few).hint("bring the others back, or correct their entries in the cluster file"));
            return Err(Error::Refused(problems));
        }

        self.progress.phase("take the lock");
        // Runs that start together meet at the same host first, so that one of them wins.
        reached.sort_by_key(|(address, _)| *address);
        let holder = holder();
        let mut beats = JoinSet::new();
        for hosts in <[_; 2]>::from(reached.split_at(reached.len().min(1))) {
            let taken = join_all(hosts.iter().map(|(address, remote)| take(address, &***remote, &holder))).await;
            for ((address, _), held) in hosts.iter().zip(taken) {
                let (heartbeat, absences) = mpsc::unbounded_channel();
                self.locks.heartbeats().insert(address.to_string(), heartbeat);
                beats.spawn(hold(held?, absences));
            }
        }
        let lost = async {
            while beats.len() >= majority {
                if beats.join_next().await.is_none() {
                    std::future::pending::<()>().await;
                }
            }
        };
        tokio::select! {
            biased;
            () = lost => {
                let problem = Problem::new("stopped, because the lock on the control-plane hosts was lost");
                Err(Error::Failed(vec![problem.hint("run the command again once they answer")]))
            }
            result = work => result,
        }
    }
}

fn holder() -> String {
    let user = std::env::var("USER").unwrap_or_else(|_| format!("user {}", rustix::process::getuid().as_raw()));
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let now = time::OffsetDateTime::now_utc();
    let (hour, minute, second) = now.to_hms();
    format!(
        "{user} on {machine} (process {}, since {} {hour:02}:{minute:02}:{second:02} UTC)",
        std::process::id(),
        now.date()
    )
}

async fn take(address: &str, remote: &dyn Remote, holder: &str) -> Result<Process, Problem> {
    let script = Script::new(include_str!("lock.sh")).call("hold_lock", [holder, &LAPSE.as_secs().to_string()]);
    let ask = async {
        let mut process = remote.start(&script).await?;
        Ok((process.receive("lock ").await?, process))
    };
    let asked = timeout(ANSWER, ask).await.unwrap_or(Err(kubewright_remote::Error::Deadline(ANSWER)));
    match asked.map_err(|error| Problem::new(format!("cannot take the lock: {error}")).on(address))? {
        (answer, process) if answer == "taken" => Ok(process),
        (answer, _) => Err(Problem::new(format!("another run is changing this cluster: the lock is {answer}"))
            .hint(format!("wait for it to end; a dead run's lock lapses within {} s", LAPSE.as_secs()))),
    }
}

/// Ends when the lock on a host is lost, other than to a reboot that it comes back from.
async fn hold(mut process: Process, mut absences: mpsc::UnboundedReceiver<Absence>) {
    loop {
        let mut absence = tokio::select! {
            biased;
            Some(absence) = absences.recv() => absence,
            () = keep(&mut process) => return,
        };
        // The lock is kept for as long as the host takes to go down.
        let back = tokio::select! {
            back = &mut absence => back,
            () = keep(&mut process) => absence.await,
        };
        process = back.unwrap_or(process);
    }
}

/// Ends when the host no longer confirms the lock.
async fn keep(process: &mut Process) {
    loop {
        sleep(BEAT).await;
        let beat = async {
            process.send("\n").await?;
            process.receive("lock kept").await
        };
        if !matches!(timeout(ANSWER, beat).await, Ok(Ok(_))) {
            return;
        }
    }
}
