//! The record that each host would have, had Kubewright built its cluster. Pure.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kubewright_artifacts::ImageRef;
use kubewright_components::{Job, Member, Peer, Settled, Versions};
use kubewright_spec::{Cni, Distribution, Role, Runtime, Spec};

use super::addons::{self, Addons};
use super::evidence::Evidence;
use super::kubeadm;
use crate::Problem;
use crate::decide::{kubelet_version, peer_of};
use crate::etcd::peer_url;
use crate::observe::Seen;

/// What the cluster's API says of it.
#[derive(Default)]
pub(super) struct Found {
    pub(super) nodes: Vec<Node>,
    pub(super) addons: Addons,
    /// `controlPlaneEndpoint` in kubeadm's stored configuration.
    pub(super) endpoint: Option<String>,
    /// The text of kube-proxy's configuration.
    pub(super) proxy: Option<String>,
    /// The image of a CoreDNS that is laid out as kubeadm does it.
    pub(super) coredns: Option<ImageRef>,
    /// The addresses of the DNS's pods.
    pub(super) pod_addresses: Vec<IpAddr>,
}

impl Found {
    /// The one version that every node runs, which the file must not contradict.
    pub(super) fn version(&self, spec: &Spec) -> Result<semver::Version, Problem> {
        let versions: std::collections::BTreeSet<_> = self.nodes.iter().filter_map(kubelet_version).collect();
        let listed = versions.iter().map(|version| format!("v{version}")).collect::<Vec<_>>().join(" and ");
        let mut versions = versions.into_iter();
        match (versions.next(), versions.next(), &spec.kubernetes.version) {
            (Some(only), None, wanted) if wanted.as_ref().is_none_or(|wanted| *wanted == only) => Ok(only),
            (_, None, _) => {
                Err(Problem::new(format!("the cluster runs {listed}, and `kubernetes.version` is another"))
                    .hint("name that version or none, and upgrade once the cluster has been taken over"))
            }
            _ => Err(Problem::new(format!("the cluster's nodes run {listed}")).hint("finish that upgrade first")),
        }
    }

    /// The `fresh` versions of a new cluster, but for what runs on the `control_plane`.
    pub(super) fn versions(
        &self,
        spec: &Spec,
        fresh: Versions,
        control_plane: &[&Evidence],
    ) -> Result<Versions, Problem> {
        if spec.kubernetes.distribution == Distribution::K3s {
            return Ok(fresh);
        }
        let wanted = format!("v{}", fresh.kubernetes);
        let mut servers = control_plane.iter().filter_map(|evidence| kubeadm::image(evidence, "kube-apiserver"));
        if let Some(other) = servers.find(|image| image.tag() != Some(&wanted)) {
            return Err(Problem::new(format!("an API server runs {other}, and the kubelets {wanted}"))
                .hint("finish that upgrade first"));
        }
        let mut tags =
            control_plane.iter().filter_map(|evidence| Some(kubeadm::image(evidence, "etcd")?.tag()?.to_owned()));
        let etcd = tags.next().unwrap_or_default();
        if tags.any(|tag| tag != etcd) || etcd.is_empty() {
            return Err(Problem::new("etcd's members do not all run one tag").hint("finish that upgrade first"));
        }
        let coredns = self.coredns.as_ref().and_then(ImageRef::tag).ok_or_else(|| {
            Problem::new("the cluster's DNS is not kubeadm's Deployment `coredns` behind the Service `kube-dns`")
                .hint("it can't be taken over; keep using what set it up, or move the workloads to a new cluster")
        })?;
        Ok(Versions { etcd: fresh.etcd.with_tag(&etcd), coredns: fresh.coredns.with_tag(coredns), ..fresh })
    }

    /// What the file's defaults would change: the pod network, which only the CNI may know, and where pods may run.
    pub(super) fn losses(&self, spec: &Spec) -> Vec<Problem> {
        let stray =
            self.pod_addresses.iter().find(|address| spec.network.pods.iter().all(|pods| !pods.contains(*address)));
        let stray = stray.map(|address| {
            Problem::new(format!("a pod has the address {address}, outside `network.pods`"))
                .hint("give the range that the CNI uses")
        });
        let is_open = |node: &&Node| {
            node.spec
                .iter()
                .flat_map(|spec| spec.taints.iter().flatten())
                .all(|taint| taint.effect == "PreferNoSchedule")
        };
        let open = self.nodes.iter().filter(|node| peer_of(node, spec).role == Role::ControlPlane).find(is_open);
        let open = open.filter(|_| spec.control_plane.schedulable.is_none() && !spec.schedulable()).map(|node| {
            Problem::new(format!(
                "its control-plane node {} takes ordinary pods, and by default would not",
                node.name_any()
            ))
            .hint("set `controlPlane.schedulable`")
        });
        stray.into_iter().chain(open).collect()
    }

    pub(super) fn settled(&self, spec: &Spec) -> Result<Settled, Problem> {
        let peers = self.nodes.iter().map(|node| peer_of(node, spec)).filter(|peer| peer.role == Role::ControlPlane);
        let servers: Vec<IpAddr> = peers.filter_map(|peer| peer.addresses.first().copied()).collect();
        let settled = match spec.kubernetes.distribution {
            Distribution::Kubeadm => kubeadm::settled(spec, self.endpoint.as_deref(), &servers)?,
            // An agent learns of every server from whichever it reaches first.
            Distribution::K3s => Settled::new(spec, &servers.first().map(ToString::to_string).unwrap_or_default()),
        };
        Ok(Settled { kept: addons::kept(spec, &self.addons), ..settled })
    }

    /// The record of one host of a cluster that has `settled` and runs `versions`.
    pub(super) fn record(
        &self,
        spec: &Spec,
        (settled, versions): (&Settled, &Versions),
        (seen, evidence): (&Seen<'_>, &Evidence),
    ) -> Result<Member, Problem> {
        let shared = spec.api.as_ref().and_then(|api| api.address.ip());
        let is_own = |address: &IpAddr| Some(*address) != shared && seen.facts.network.link_holding(*address).is_some();
        let mut nodes = self.nodes.iter().map(|node| (node, peer_of(node, spec)));
        let (node, mut peer) = nodes.find(|(_, peer)| peer.addresses.first().is_some_and(is_own)).ok_or_else(|| {
            Problem::new("runs Kubernetes, but no Node of the cluster has one of its own addresses")
                .hint("give its kubelet a `--node-ip`, or clean the host with the tool that set it up")
        })?;
        // k3s labelled its servers otherwise before 1.20, and anyone can take a label off.
        let is_server = seen.facts.standing.has_etcd_data || evidence.k3s_unit() == Some("k3s");
        peer.role = if is_server { Role::ControlPlane } else { Role::Worker };
        let advertised = kubeadm::server_flag(evidence, "advertise-address");
        if let Some(other) = advertised.filter(|other| other.parse().ok() != peer.addresses.first().copied()) {
            let message =
                format!("its API server is at {other}, which is not the address of its Node {}", node.name_any());
            return Err(Problem::new(message).hint(format!("give its kubelet `--node-ip={other}` first")));
        }
        if seen.host.runtime != Runtime::Containerd {
            return Err(Problem::new("runs its pods in containerd").hint("leave its `runtime` out"));
        }
        if spec.network.cni == Cni::Bridge {
            peer.pod_subnets = addons::bridge(evidence, &peer.pod_subnets)?.subnets;
        }
        let entry = |Peer { name, addresses, .. }: &Peer| Some(format!("{name}={}", peer_url(*addresses.first()?)));
        let members = entry(&peer).filter(|_| is_server).into_iter().collect();
        Ok(Member::joined(settled.clone(), versions.clone(), peer, members))
    }

    /// What was found, for people.
    pub(super) fn describe(&self, record: &Member, maker: &str) -> String {
        let settled = &record.cluster;
        let kept = self.addons.iter().filter(|(job, _)| settled.kept.contains_key(job) || *job == Job::Network);
        let kept: Vec<_> = kept.map(|(_, addon)| *addon).collect();
        let kept = if kept.is_empty() { String::new() } else { format!("; {} will be left as found", kept.join(", ")) };
        format!(
            "found {} v{} with {} nodes at {}, set up by {maker}{kept}",
            settled.distribution,
            record.versions.kubernetes,
            self.nodes.len(),
            settled.endpoint()
        )
    }
}
