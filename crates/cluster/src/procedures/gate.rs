//! The gate before a control-plane host is disturbed. It asks one thing: does quorum survive?

use std::time::Duration;

use futures::future::OptionFuture;
use kubewright_resources::host::Watchdog;
use kubewright_resources::wait::{Unmet, until};

use super::Run;
use crate::decide::can_pause;
use crate::etcd::Etcd;
use crate::{Problem, tunnel};

const GATE_DEADLINE: Duration = Duration::from_secs(20);
const RETURN_DEADLINE: Duration = Duration::from_secs(180);

/// What worked on a host when it passed the gate.
#[derive(Clone, Copy, Default)]
pub(super) struct Worked {
    etcd: bool,
    pub(super) api: bool,
}

impl Run<'_> {
    /// Waits until quorum can spare a host.
    pub(super) async fn gate(&self, node: usize) -> Result<Worked, Problem> {
        if !self.cluster.nodes[node].is_control_plane() {
            return Ok(Worked::default());
        }
        let server = self.server(node)?;
        let api = server.api.kube();
        let (etcd, api) = tokio::join!(OptionFuture::from(server.etcd.as_ref().map(pass)), tunnel::ready(&api));
        Ok(Worked { etcd: etcd.transpose()?.unwrap_or(false), api: api.is_ok() })
    }

    /// Waits until all that `worked` on a host works again.
    pub(super) async fn await_return(&self, node: usize, worked: Worked) -> Result<(), Problem> {
        let units = self.cluster.units(&self.cluster.nodes[node]);
        self.await_return_under(Watchdog::new(&**self.remote(node)?, &units), node, worked).await
    }

    pub(super) async fn await_return_under(
        &self,
        watchdog: Watchdog<'_>,
        node: usize,
        worked: Worked,
    ) -> Result<(), Problem> {
        let server = self.server(node)?;
        let (etcd, api) = (server.etcd.as_ref(), server.api.kube());
        let is_back = async || {
            if let Some(etcd) = etcd.filter(|_| worked.etcd) {
                etcd.health(etcd.address).await.map_err(|finding| Unmet::yet(format!("etcd: {finding}")))?;
            }
            if worked.api {
                tunnel::ready(&api).await.map_err(|finding| Unmet::yet(format!("API server: {finding}")))?;
            }
            Ok(())
        };
        watchdog.until("the host to serve again", RETURN_DEADLINE, is_back).await.map_err(Problem::new)
    }

    /// Does `work` on a host if quorum can spare it, then waits until all that worked there before works again.
    pub(super) async fn behind_gate(
        &self,
        node: usize,
        work: impl Future<Output = Result<(), Problem>>,
    ) -> Result<(), Problem> {
        let worked = self.gate(node).await?;
        work.await?;
        self.await_return(node, worked).await
    }
}

/// Waits until quorum can spare the member that `etcd` asks. Returns whether that member is healthy.
pub(crate) async fn pass(etcd: &Etcd) -> Result<bool, Problem> {
    let mut has_quorum = false;
    let can_spare = async || {
        let roll = match etcd.roll_call().await {
            // A member that does not run can't take quorum with it. One that is merely slow can.
            Err(_) if etcd.is_stopped().await => return Ok(false),
            roll => roll.map_err(Unmet::Yet)?,
        };
        has_quorum = true;
        can_pause(&roll, etcd.address).map_err(Unmet::Yet)?;
        Ok(roll.iter().any(|(member, health)| member.address() == Some(etcd.address) && health.is_ok()))
    };
    match until("etcd to be able to spare this host", GATE_DEADLINE, can_spare).await {
        // All that time it was part of no quorum, so there is none to lose.
        Err(_) if !has_quorum => Ok(false),
        passed => passed
            .map_err(|error| Problem::new(error).hint("bring those members back first; this host was not disturbed")),
    }
}
