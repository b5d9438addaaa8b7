//! The lock that keeps two runs from changing one cluster. It is held over SSH, as the API may be down.

use std::time::Duration;

use futures::future::join_all;
use kubewright_remote::{Process, Remote, Script};
use kubewright_spec::Role;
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
            for held in join_all(hosts.iter().map(|(address, remote)| take(address, &***remote, &holder))).await {
                beats.spawn(keep(held?));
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

/// Ends when the host no longer confirms the lock.
async fn keep(mut process: Process) {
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
