//! The checks that need no pods.

use futures::future::join_all;
use kube::ResourceExt;
use kubewright_components::{API_PORT, Node};

use super::{Check, Subject};
use crate::pki::Signer;
use crate::procedures::readiness;
use crate::tunnel;

impl Subject<'_> {
    fn control_plane(&self) -> impl Iterator<Item = &Node<'_>> {
        self.cluster.nodes.iter().filter(|node| node.is_control_plane())
    }

    pub(super) fn nodes(&self, strays: &[String]) -> Check {
        let unreachable =
            self.survey.unreachable.iter().map(|(host, problem)| format!("{}: {}", host.address, problem.message));
        let unready = self.cluster.nodes.iter().filter_map(|node| {
            let live = self.running.node(&node.peer.name).ok_or_else(|| "it is not in the cluster".to_owned());
            let finding = live.and_then(|live| readiness(live, self.cluster.spec.network.cni)).err()?;
            Some(format!("{}: {finding}", node.peer.name))
        });
        let strays = strays.iter().map(|name| format!("{name}: it is not in the cluster file"));
        let detail = format!("{} of {} ready", self.cluster.nodes.len(), self.cluster.spec.hosts.len());
        Check::unless("the nodes are those of the file", unreachable.chain(unready).chain(strays), detail)
    }

    pub(super) fn versions(&self) -> Check {
        let wanted = format!("v{}", self.cluster.versions.kubernetes);
        // Other builds than upstream's add to the version after a `+` or `-`.
        let differs = |found: &str| found.split(['+', '-']).next() != wanted.split(['+', '-']).next();
        let kubelets = self.running.nodes.iter().filter_map(|node| {
            let found = &node.status.as_ref()?.node_info.as_ref()?.kubelet_version;
            differs(found).then(|| format!("{}: the kubelet is {found}, not {wanted}", node.name_any()))
        });
        let servers = self.survey.seen.iter().flat_map(|seen| {
            let images = seen.facts.pod_images.iter().filter(|image| image.repository().ends_with("kube-apiserver"));
            let others = images.filter(|image| image.tag().is_none_or(differs));
            others.map(|image| format!("{}: the API server is {image}, not {wanted}", seen.name()))
        });
        let programs = self.survey.seen.iter().filter_map(|seen| {
            let found = seen.facts.k3s_version.as_ref().filter(|found| **found != self.cluster.versions.kubernetes)?;
            self.cluster.spec.is_k3s().then(|| format!("{}: k3s is v{found}, not {wanted}", seen.name()))
        });
        Check::unless("the versions are those of the file", kubelets.chain(servers).chain(programs), wanted.clone())
    }

    pub(super) async fn etcd(&self) -> Option<Check> {
        let name = "etcd is healthy";
        let members = match self.server.etcd.as_ref()?.roll_call().await {
            Ok(members) => members,
            Err(finding) => return Some(Check::new(name, Err(finding))),
        };
        let unhealthy = members.iter().filter_map(|(member, health)| match health {
            _ if member.is_learner => Some(format!("{}: it has no vote yet", member.name)),
            Err(finding) => Some(format!("{}: {finding}", member.name)),
            Ok(()) => None,
        });
        let outside = self
            .control_plane()
            .filter(|node| members.iter().all(|(member, _)| member.address() != Some(node.address)));
        let outside = outside.map(|node| format!("{}: it is not a member", node.peer.name));
        let names: Vec<_> = members.iter().map(|(member, _)| member.name.as_str()).collect();
        Some(Check::unless(name, unhealthy.chain(outside), names.join(", ")))
    }

    /// Asks each API server from its own host, and the shared address from every host.
    pub(super) async fn api(&self) -> Vec<Check> {
        let ask = async |from: &Node<'_>, address: String, port| {
            let client = async {
                tunnel::client(
                    self.session.remote(from.host)?,
                    &address,
                    port,
                    &self.authority.operator(Signer::Kubernetes)?,
                )
            };
            let answer = match client.await {
                Ok(client) => tunnel::ready(&client).await,
                Err(problem) => Err(problem.message),
            };
            answer.err().map(|finding| format!("{}: {finding}", from.peer.name))
        };
        let settled = &self.cluster.settled;
        let (own, shared) = tokio::join!(
            join_all(self.control_plane().map(|node| ask(node, node.address.to_string(), API_PORT))),
            join_all(self.cluster.nodes.iter().map(|node| ask(node, settled.address.clone(), settled.port))),
        );
        let names: Vec<_> = self.control_plane().map(|node| node.peer.name.as_str()).collect();
        vec![
            Check::unless("the API answers on each control-plane host", own.into_iter().flatten(), names.join(", ")),
            Check::unless(
                format!("the API answers at {}", settled.endpoint()),
                shared.into_iter().flatten(),
                "from every host".into(),
            ),
        ]
    }
}
