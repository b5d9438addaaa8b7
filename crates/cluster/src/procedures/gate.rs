//! The gate before a control-plane host is disturbed. It asks one thing: does quorum survive?

use std::time::Duration;

use futures::future::OptionFuture;
use kubewright_resources::wait::{Unmet, until};

use super::Run;
use crate::decide::quorum_survives;
use crate::etcd::Etcd;
use crate::{Problem, tunnel};

const GATE_DEADLINE: Duration = Duration::from_secs(20);
const RETURN_DEADLINE: Duration = Duration::from_secs(180);

impl Run<'_> {
    /// Does `work` on a host if quorum can spare it, then waits until all that worked there before works again.
    pub(super) async fn behind_gate(
        &self,
        node: usize,
        work: impl Future<Output = Result<(), Problem>>,
    ) -> Result<(), Problem> {
        let server = self.server(node)?;
        let (etcd, api) = (server.etcd.as_ref(), server.api.kube());
        let (had_etcd, had_api) = tokio::join!(OptionFuture::from(etcd.map(pass)), tunnel::ready(&api));
        let had_etcd = had_etcd.transpose()?.unwrap_or(false);
        work.await?;
        let is_back = async || {
            if let Some(etcd) = etcd.filter(|_| had_etcd) {
                etcd.health(etcd.address).await.map_err(|finding| Unmet::yet(format!("etcd: {finding}")))?;
            }
            if had_api.is_ok() {
                tunnel::ready(&api).await.map_err(|finding| Unmet::yet(format!("API server: {finding}")))?;
            }
            Ok(())
        };
        self.watching(node, "the host to serve again", RETURN_DEADLINE, is_back).await
    }
}

/// Waits until quorum can spare the member that `etcd` asks. Returns whether that member is healthy.
pub(crate) async fn pass(etcd: &Etcd) -> Result<bool, Problem> {
    let mut has_quorum = false;
    let can_spare = async || {
        let members = match etcd.roll_call().await {
            // A member that does not run can't take quorum with it. One that is merely slow can.
            Err(finding) if finding == tunnel::NOTHING_LISTENS => return Ok(false),
            members => members.map_err(Unmet::Yet)?,
        };
        has_quorum = true;
        let voters = members.iter().filter(|(member, _)| !member.is_learner);
        let (own, others): (Vec<_>, Vec<_>) = voters.partition(|(member, _)| member.address() == Some(etcd.address));
        let down: Vec<_> =
            others.iter().filter(|(_, health)| health.is_err()).map(|(member, _)| &*member.name).collect();
        let voters = own.len() + others.len();
        // With one or two members it never can. The plan has said so, and was agreed to.
        match voters <= 2 || quorum_survives(voters, others.len() - down.len()) {
            true => Ok(own.iter().any(|(_, health)| health.is_ok())),
            false => Err(Unmet::yet(format!("{} of {voters} members are down: {}", down.len(), down.join(", ")))),
        }
    };
    match until("etcd to be able to spare this host", GATE_DEADLINE, can_spare).await {
        // All that time it was part of no quorum, so there is none to lose.
        Err(_) if !has_quorum => Ok(false),
        passed => passed
            .map_err(|error| Problem::new(error).hint("bring those members back first; this host was not disturbed")),
    }
}
