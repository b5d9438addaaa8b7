//! Noticing processes that keep dying, so that no wait sits out its deadline for them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kubewright_remote::{Remote, Script};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Process, Work};
use crate::wait::{GaveUp, Unmet, until};

const HEALTH: &str = concat!(include_str!("health.sh"), include_str!("runtime.sh"), include_str!("k3s.sh"));
const START_DEADLINE: Duration = Duration::from_secs(60);
const BETWEEN_LOOKS: Duration = Duration::from_secs(4);
const SETTLED_AFTER: Duration = Duration::from_secs(3);
/// A process that dies this often during one wait is not going to work.
const MOST_DEATHS: u32 = 3;
/// A pod that has just been changed has all that it needs, and the kubelet would try a third time only a minute later.
const MOST_DEATHS_ONCE_CHANGED: u32 = 2;

/// Waits for conditions on one host while watching some units, and all static pods.
pub struct Watchdog<'a> {
    remote: &'a dyn Remote,
    units: &'a [&'a str],
    /// Each process's count of restarts when it was first seen, and now.
    restarts: HashMap<(String, String), (u32, u32)>,
    /// The static pods that have just been changed.
    changed: Vec<&'a str>,
    looked: Instant,
}

impl<'a> Watchdog<'a> {
    /// Watches `units` on a host.
    pub fn new(remote: &'a dyn Remote, units: &'a [&'a str]) -> Self {
        Self { remote, units, restarts: HashMap::new(), changed: Vec::new(), looked: Instant::now() }
    }

    /// Counts deaths from now on, and so also the first, which follow `work` faster than the kubelet's back-off.
    pub async fn primed(mut self, work: &'a Work) -> Self {
        self.changed = work.restarted().filter(|(_, is_unit)| !is_unit).map(|(pod, _)| &*pod.name).collect();
        // A host that can't be asked now is found out by the wait.
        let _ = self.count().await;
        self
    }

    /// Like [`until`], but gives up early on a process that keeps dying. The error has its last log lines.
    pub async fn until(
        mut self,
        what: &str,
        deadline: Duration,
        mut look: impl AsyncFnMut() -> Result<(), Unmet>,
    ) -> Result<(), GaveUp> {
        let watchful = async || {
            let result = look().await;
            if result.is_err() && self.looked.elapsed() > BETWEEN_LOOKS {
                self.count().await?;
            }
            result
        };
        match until(what, deadline, watchful).await {
            Ok(()) => Ok(()),
            Err(gave_up) => Err(gave_up.explained_by(&self.last_words().await)),
        }
    }

    async fn count(&mut self) -> Result<(), Unmet> {
        self.looked = Instant::now();
        let output = self.remote.run(&Script::new(HEALTH).call("starts", self.units)).await;
        for line in output.map_err(|error| Unmet::Ever(error.to_string()))?.lines() {
            let [kind, name, count] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let count = count.parse().unwrap_or(0);
            let (first, now) = self.restarts.entry((kind.into(), name.into())).or_insert((count, count));
            (*first, *now) = (count.min(*first), count);
            let most = if self.changed.contains(&name) { MOST_DEATHS_ONCE_CHANGED } else { MOST_DEATHS };
            if *now - *first >= most {
                return Err(Unmet::Ever(format!("{name} keeps exiting")));
            }
        }
        Ok(())
    }

    /// The logs of the processes that died, or else of the units.
    async fn last_words(&self) -> String {
        let died = self.restarts.iter().filter(|(_, (first, now))| now > first);
        let mut suspects: Vec<_> = died.map(|((kind, name), _)| [kind.as_str(), name]).collect();
        if suspects.is_empty() {
            suspects.extend(self.units.iter().map(|unit| ["unit", unit]));
        }
        let script =
            suspects.into_iter().fold(Script::new(HEALTH), |script, suspect| script.call("last_words", suspect));
        self.remote.run(&script).await.unwrap_or_default()
    }
}

/// Asks for `/healthz` on one of the host's loopback ports.
pub async fn check_health(remote: &dyn Remote, name: &str, port: u16) -> Result<(), Unmet> {
    let ask = async {
        let mut stream = remote.dial("127.0.0.1", port).await?;
        stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).await?;
        Ok::<_, std::io::Error>(status.ends_with(b" 200"))
    };
    match ask.await {
        Ok(true) => Ok(()),
        _ => Err(Unmet::yet(format!("{name} fails its health check on port {port}"))),
    }
}

/// Waits until a unit that has just been started answers on its health port.
pub(super) async fn await_start(remote: &dyn Remote, unit: &Process) -> Result<(), GaveUp> {
    let Some(port) = unit.health_port else { return Ok(()) };
    let healthy = async || check_health(remote, &unit.name, port).await;
    Watchdog::new(remote, &[&unit.name]).until(&format!("{} to start", unit.name), START_DEADLINE, healthy).await
}

/// Waits until a static pod has kept one container running for a while.
pub(super) async fn await_settling(remote: &dyn Remote, pod: &Process) -> Result<(), GaveUp> {
    let mut seen = (String::new(), Instant::now());
    let settled = async || {
        let running = remote.run(&Script::new(HEALTH).call("running", [&pod.name])).await.map_err(Unmet::yet)?;
        if running != seen.0 {
            seen = (running, Instant::now());
        }
        let is_settled = !seen.0.trim().is_empty() && seen.1.elapsed() > SETTLED_AFTER;
        if is_settled { Ok(()) } else { Err(Unmet::yet("its container does not keep running")) }
    };
    Watchdog::new(remote, &["kubelet"]).until(&format!("{} to stay up", pod.name), START_DEADLINE, settled).await
}
