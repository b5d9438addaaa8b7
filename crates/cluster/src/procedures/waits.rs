//! Waiting for hosts to serve.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kubewright_components::distribution::kubeadm::KUBELET_HEALTH_PORT;
use kubewright_resources::api::ApiError;
use kubewright_resources::host::{Key, Kind, Watchdog, check_health};
use kubewright_resources::wait::{Unmet, until};
use kubewright_spec::{ApiProvider, Cni};

use super::Run;
use crate::observe::Server;
use crate::pki::Signer;
use crate::{Problem, tunnel};

const SERVER_DEADLINE: Duration = Duration::from_secs(240);
const ENDPOINT_DEADLINE: Duration = Duration::from_secs(90);
const REGISTRATION_GRACE: Duration = Duration::from_secs(45);
/// Long enough for a CNI's images to be pulled.
const NODE_DEADLINE: Duration = Duration::from_secs(600);

impl Run<'_> {
    /// Waits on a host, and gives up early, with their logs, if its processes keep dying.
    pub(super) async fn watching(
        &self,
        node: usize,
        what: &str,
        deadline: Duration,
        look: impl AsyncFnMut() -> Result<(), Unmet>,
    ) -> Result<(), Problem> {
        Watchdog::new(&**self.remote(node)?, &self.cluster.units(&self.cluster.nodes[node]))
            .until(what, deadline, look)
            .await
            .map_err(Problem::new)
    }

    pub(super) async fn await_server(&self, node: usize) -> Result<(), Problem> {
        let api = self.server(node)?.api.kube();
        self.watching(node, "it to be ready", SERVER_DEADLINE, async || tunnel::ready(&api).await.map_err(Unmet::Yet))
            .await
    }

    pub(super) async fn await_endpoint(&self) -> Result<(), Problem> {
        let (spec, nodes) = (self.cluster.spec, &self.cluster.nodes);
        let what = format!("the API at {}", self.cluster.settled.endpoint());
        let answers = self.endpoint_answers(self.entry)?;
        if spec.api.as_ref().is_some_and(|api| api.provider == ApiProvider::External) {
            let remedy = "make the load balancer there pass TCP on to port 6443 of the control-plane hosts";
            return until(what, ENDPOINT_DEADLINE, answers).await.map_err(|error| Problem::new(error).hint(remedy));
        }
        self.watching(self.entry, &what, ENDPOINT_DEADLINE, answers).await?;

        // The holder reaches its own address whether or not any router has heard of it.
        let others = nodes.iter().enumerate().filter(|(index, _)| *index != self.entry && spec.api_bgp().is_some());
        let Some((index, node)) = others.min_by_key(|(_, node)| node.is_control_plane()) else { return Ok(()) };
        let remedy = "have the routers accept a BGP session from each control-plane host, and route the address";
        let routed = until(format!("{what} from {}", node.peer.name), ENDPOINT_DEADLINE, self.endpoint_answers(index)?);
        routed.await.map_err(|error| Problem::new(error).hint(remedy))
    }

    /// A look at the API's address from one host.
    fn endpoint_answers(&self, node: usize) -> Result<impl AsyncFnMut() -> Result<(), Unmet>, Problem> {
        let settled = &self.cluster.settled;
        let credentials = self.authority.operator(Signer::Kubernetes)?;
        let api = tunnel::client(self.remote(node)?, &settled.address, settled.port, &credentials)?;
        // A connection that is made before the address is announced waits out ARP's retries, so the first looks are brief.
        let mut patience = Duration::from_millis(500);
        Ok(async move || {
            patience += Duration::from_millis(500);
            let answer = tokio::time::timeout(patience, tunnel::ready(&api)).await;
            answer.unwrap_or_else(|_| Err("no answer".into())).map_err(Unmet::Yet)
        })
    }

    /// Waits for k3s to make its Node. In one that was made for it, it would find no room for its static pods, and never
    /// look again. Only a Node that has been deleted under a running k3s is left to be made.
    pub(super) async fn await_registration(&self, name: &str, entry: &Server) -> Result<(), Problem> {
        let mut own = self.cluster.nodes.iter().enumerate().filter(|_| self.cluster.spec.is_k3s());
        let Some((index, node)) = own.find(|(_, node)| node.peer.name == name) else { return Ok(()) };
        let unit = Key::new(Kind::Unit, self.cluster.layout().kubelet_unit(node.peer.role));
        let has_run = self.survey.facts(node.host).is_some_and(|facts| facts.state.receipt.claims(&unit));
        let nodes = Api::<Node>::all(entry.api.kube());
        let exists = async || Ok(nodes.get(name).await.map(drop).map_err(ApiError::from)?);
        let deadline = if has_run { REGISTRATION_GRACE } else { NODE_DEADLINE };
        let registered = self.watching(index, "it to register", deadline, exists).await;
        registered.or_else(|problem| if has_run { Ok(()) } else { Err(problem) })
    }

    /// k3s's kubelet starts last, and a setting that it rejects ends the whole process.
    pub(super) async fn await_embedded_kubelet(&self, node: usize) -> Result<(), Problem> {
        let remote = self.remote(node)?;
        let is_up = async || check_health(&**remote, "the kubelet", KUBELET_HEALTH_PORT).await;
        self.watching(node, "its kubelet to start", SERVER_DEADLINE, is_up).await
    }

    pub(super) async fn await_node(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        let (nodes, remote) = (Api::<Node>::all(entry.api.kube()), self.remote(node)?);
        let is_ready = async || {
            let live = nodes.get(&self.cluster.nodes[node].peer.name).await.map_err(ApiError::from)?;
            readiness(&live, self.cluster.spec.network.cni).map_err(Unmet::Yet)?;
            // A Node goes on looking ready for most of a minute after its kubelet has died.
            check_health(&**remote, "the kubelet", KUBELET_HEALTH_PORT).await
        };
        self.watching(node, "it to be Ready", NODE_DEADLINE, is_ready).await
    }
}

/// Whether a Node is as ready as it can be: without a CNI, that is once its kubelet reports.
pub(crate) fn readiness(node: &Node, cni: Cni) -> Result<(), String> {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    match conditions.find(|condition| condition.type_ == "Ready") {
        Some(ready) if ready.status == "True" || (cni == Cni::None && ready.status == "False") => Ok(()),
        Some(ready) => Err(ready.message.clone().unwrap_or_default()),
        None => Err("its kubelet has not reported".into()),
    }
}
