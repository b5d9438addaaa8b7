//! Letting a host into the cluster.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, DeleteParams};
use kubewright_components::Node;
use kubewright_components::distribution::K3S_AGENT_TOKEN;
use kubewright_resources::api::ApiError;
use kubewright_resources::host::changing;
use kubewright_resources::wait::{Unmet, until};
use secrecy::ExposeSecret;

use super::Run;
use crate::Problem;
use crate::observe::Server;
use crate::pki::Signer;

/// etcd takes no new member until its present ones have been in touch for five seconds.
const ENROL_DEADLINE: Duration = Duration::from_secs(60);
/// Long enough for a learner to copy a large database.
const CATCH_UP_DEADLINE: Duration = Duration::from_secs(600);
const API_DEADLINE: Duration = Duration::from_secs(240);

impl Run<'_> {
    /// Stores what the node proves its name with, then the authority: all of it on a control-plane host, and on a
    /// worker only its certificate and the token of k3s's agents. kubeadm gets no token, so none can leak.
    pub(super) async fn admit(&self, index: usize, entry: &Server) -> Result<(), Problem> {
        let (node, layout) = (&self.cluster.nodes[index], self.cluster.layout());
        let facts = self.survey.facts(node.host);
        let mut script = changing().with(include_str!("admit.sh"));
        if facts.is_some_and(|facts| facts.has_kubelet_certificate && facts.standing.identity.is_some()) {
            // It has its own already.
        } else if self.cluster.spec.is_k3s() {
            self.forget_password(node, entry).await?;
            let password = self.authority.node_password(&node.peer.name);
            script = script.call("put_file", [layout.node_credential, "600", &format!("{password}\n")]);
        } else {
            let user = format!("system:node:{}", node.peer.name);
            let own = self.authority.issue(Signer::Kubernetes, &user, "system:nodes", time::Duration::days(365))?;
            let pem = [&own.certificate, own.key.expose_secret()].concat();
            script = script.call("put_kubelet_certificate", [layout.node_credential, &pem]);
        }
        let identity = format!("{}.crt", layout.server_ca);
        let mut folder = "/";
        for (path, text) in self.authority.files() {
            let path = match node.is_control_plane() || path == K3S_AGENT_TOKEN {
                true => path,
                false if path == identity => layout.trusted_ca,
                false => continue,
            };
            script = script.call("put_file", [path, if path.ends_with(".crt") { "644" } else { "600" }, text]);
            folder = path.rsplit_once('/').map_or(folder, |(folder, _)| folder);
        }
        self.remote(index)?.run(&script.call("sync", ["-f", folder])).await.map(drop).map_err(Problem::new)
    }

    /// k3s turns a node away if an earlier one of its name had another password. The plan has made sure that the name
    /// is this host's to take.
    async fn forget_password(&self, node: &Node<'_>, entry: &Server) -> Result<(), Problem> {
        if self.survey.running.is_none() {
            return Ok(());
        }
        let secrets = Api::<Secret>::namespaced(entry.api.kube(), "kube-system");
        let name = format!("{}.node-password.k3s", node.peer.name);
        let delete = async || match secrets.delete(&name, &DeleteParams::default()).await.map_err(ApiError::from) {
            Err(error) if error.code != Some(404) => Err(Unmet::yet(error)),
            _ => Ok(()),
        };
        until("the node's old password to be deleted", API_DEADLINE, delete).await.map_err(Problem::new)
    }

    /// A k3s server adds itself as it starts, so it only needs etcd to be there.
    pub(super) async fn enrol(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        let Some(etcd) = &entry.etcd else { return Ok(()) };
        let add = async || match self.cluster.spec.is_k3s() {
            true => etcd.members().await.map(drop).map_err(Unmet::Yet),
            false => etcd.add_learner(self.cluster.nodes[node].address).await.map_err(Unmet::Yet),
        };
        until("etcd to take a learner", ENROL_DEADLINE, add).await.map_err(Problem::new)
    }

    pub(super) async fn promote(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        let Some(etcd) = &entry.etcd else { return Ok(()) };
        let promote = async || etcd.promote(self.cluster.nodes[node].address).await.map_err(Unmet::Yet);
        self.watching(node, "its etcd member to catch up", CATCH_UP_DEADLINE, promote).await
    }
}
