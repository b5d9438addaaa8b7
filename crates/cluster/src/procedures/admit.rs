//! Letting a host into the cluster.

use std::time::Duration;

use kubewright_components::distribution::kubeadm::{KUBELET_CERTIFICATE, PKI};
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

impl Run<'_> {
    /// Stores the kubelet's certificate, then the authority: all of it on a control-plane host, and
    /// only its certificate on a worker. No token is made, so none can leak.
    pub(super) async fn admit(&self, index: usize) -> Result<(), Problem> {
        let node = &self.cluster.nodes[index];
        let facts = self.survey.facts(node.host);
        let mut script = changing().with(include_str!("admit.sh"));
        if !facts.is_some_and(|facts| facts.has_kubelet_certificate && facts.standing.identity.is_some()) {
            let user = format!("system:node:{}", node.peer.name);
            let own = self.authority.issue(Signer::Kubernetes, &user, "system:nodes", time::Duration::days(365))?;
            let pem = [&own.certificate, own.key.expose_secret()].concat();
            script = script.call("put_kubelet_certificate", [KUBELET_CERTIFICATE, &pem]);
        }
        for (file, text) in self.authority.files().filter(|(file, _)| node.is_control_plane() || *file == "ca.crt") {
            let mode = if file.ends_with(".crt") { "644" } else { "600" };
            script = script.call("put_file", [&format!("{PKI}/{file}"), mode, text]);
        }
        self.remote(index)?.run(&script.call("sync", ["-f", PKI])).await.map(drop).map_err(Problem::new)
    }

    pub(super) async fn enrol(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        let add = async || entry.etcd.add_learner(self.cluster.nodes[node].address).await.map_err(Unmet::Yet);
        until("etcd to take a learner", ENROL_DEADLINE, add).await.map_err(Problem::new)
    }

    pub(super) async fn promote(&self, node: usize, entry: &Server) -> Result<(), Problem> {
        let promote = async || entry.etcd.promote(self.cluster.nodes[node].address).await.map_err(Unmet::Yet);
        self.watching(node, "its etcd member to catch up", CATCH_UP_DEADLINE, promote).await
    }
}
