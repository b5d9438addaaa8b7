//! The steps of a running host's turn to be changed.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kubewright_resources::api::ApiError;
use kubewright_resources::host::{Watchdog, Work, forget_previous};
use kubewright_resources::wait::{Unmet, until};

use super::gate::Worked;
use super::{Drain, Run, Unmanaged};
use crate::Problem;
use crate::decide::{kubelet_version, release};
use crate::observe::Server;

const REPORT_DEADLINE: Duration = Duration::from_secs(180);

impl Run<'_> {
    fn name(&self, node: usize) -> &str {
        &self.cluster.nodes[node].peer.name
    }

    /// Moves the pods away, unless the gate would turn the host down afterwards.
    pub(super) async fn drain(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        self.gate(node).await?;
        Drain::new(self.session, entry, self.name(node)).run(Unmanaged::Keep).await
    }

    /// Drops the copies of files that a turn has kept.
    pub(super) async fn forget_previous(&self, node: usize) -> Result<(), Problem> {
        forget_previous(&**self.remote(node)?).await.map_err(Problem::new)
    }

    /// Does `work` behind the gate. If that leaves the host unhealthy and it `rolls_back`, it gets its previous files.
    pub(super) async fn change(
        &self,
        node: usize,
        work: &Work,
        rolls_back: bool,
        entry: &Server,
    ) -> Result<(), Problem> {
        let remote = &**self.remote(node)?;
        let mut worked = if work.interrupts() { self.gate(node).await? } else { Worked::default() };
        // It served before its turn, even if it is still getting over an earlier step of that.
        worked.api |= rolls_back && self.cluster.nodes[node].is_control_plane();
        work.keep_previous(remote).await.map_err(Problem::new)?;
        let units = self.cluster.units(&self.cluster.nodes[node]);
        let watchdog = Watchdog::new(remote, &units);
        let watchdog = if work.interrupts() { watchdog.primed(work).await } else { watchdog };
        let change = async {
            work.perform(remote, &self.session.store).await.map_err(Problem::new)?;
            self.await_return_under(watchdog, node, worked).await?;
            match self.cluster.spec.is_k3s() && work.interrupts() {
                true => self.await_embedded_kubelet(node).await,
                false => Ok(()),
            }
        };
        let Err(problem) = change.await else { return Ok(()) };
        if !rolls_back {
            return Err(problem);
        }

        let name = self.name(node);
        self.session
            .progress
            .notice(&format!("{name}: {}: the change does not work, and is being rolled back", work.part));
        let back = async {
            work.roll_back(remote).await.map_err(Problem::new)?;
            self.await_return(node, worked).await?;
            Drain::new(self.session, entry, name).uncordon().await
        };
        let (outcome, remedy) = match back.await {
            Ok(()) => (
                "the change was rolled back, and this host works again".to_owned(),
                "correct the cluster file, then run `kubewright apply` again",
            ),
            Err(worse) => (
                format!("rolling it back failed too: {}", worse.message),
                "put the cluster file back as it was, then run `kubewright apply`, which repairs this host first",
            ),
        };
        Err(Problem { message: format!("{}\n{outcome}", problem.message), ..problem }.hint(remedy))
    }

    /// Reboots a host behind the gate. Its Node goes on looking ready meanwhile, so a report from after that is awaited.
    pub(super) async fn reboot(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        let nodes = Api::<Node>::all(entry.api.kube());
        let heartbeat = async || {
            let live = nodes.get(self.name(node)).await.map_err(ApiError::from)?;
            let mut conditions = live.status.into_iter().flat_map(|status| status.conditions).flatten();
            Ok::<_, Unmet>(
                conditions.find(|condition| condition.type_ == "Ready").and_then(|ready| ready.last_heartbeat_time),
            )
        };
        let before = until("its Node to be read", REPORT_DEADLINE, &heartbeat).await.map_err(Problem::new)?;
        self.behind_gate(node, self.session.reboot_host(self.cluster.nodes[node].host)).await?;
        let is_fresh = async || if heartbeat().await? == before { Err(Unmet::yet("it has not")) } else { Ok(()) };
        self.watching(node, "its kubelet to report", REPORT_DEADLINE, is_fresh).await
    }

    /// Waits until the Node is as it should be, then lets pods back.
    pub(super) async fn release(&self, node: usize, awaits: bool, entry: &Server) -> Result<(), Problem> {
        if awaits {
            self.await_node(node, entry).await?;
        }
        Drain::new(self.session, entry, self.name(node)).uncordon().await?;
        self.forget_previous(node).await
    }

    /// A Node goes on looking ready with its old kubelet's report.
    pub(super) async fn await_version(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        let (nodes, wanted) = (Api::<Node>::all(entry.api.kube()), &self.cluster.versions.kubernetes);
        let reports = async || match kubelet_version(&nodes.get(self.name(node)).await.map_err(ApiError::from)?) {
            Some(version) if release(&version) == release(wanted) => Ok(()),
            version => Err(Unmet::Yet(version.map_or("it reports none".into(), |it| format!("it reports v{it}")))),
        };
        self.watching(node, &format!("its kubelet to report v{wanted}"), REPORT_DEADLINE, reports).await
    }
}
