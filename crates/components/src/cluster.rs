//! The cluster file with every blank filled in from the hosts: the input of every component.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use kubewright_artifacts::{Arch, ImageRef};
use kubewright_resources::api::Inventory;
use kubewright_spec::{Datastore, Host, Role, Spec};
use semver::Version;

use crate::distribution::{Layout, layout};
use crate::{Inputs, Settled, Versions};

/// The port of each host's own API server.
pub const API_PORT: u16 = 6443;

/// `address:port`, with brackets for IPv6.
pub fn socket(address: IpAddr, port: u16) -> String {
    SocketAddr::new(address, port).to_string()
}

/// A cluster, resolved.
#[derive(Clone, Debug)]
pub struct Cluster<'a> {
    /// The cluster file.
    pub spec: &'a Spec,
    /// What can't change once the cluster runs.
    pub settled: Settled,
    /// What runs.
    pub versions: Versions,
    /// Where the objects are kept, or will be once this run is done.
    pub datastore: Datastore,
    /// How k3s's new servers get in.
    pub joining: Joining,
    /// The hosts of the file that answer, in its order.
    pub nodes: Vec<Node<'a>>,
    /// Every node, by name: also those that are down or have been dropped from the file. Unknown
    /// while the API of an existing cluster is down; a part that depends on it is then deferred.
    pub peers: Option<Vec<Peer>>,
    /// The quirks that the other Nodes had when they were last reached.
    pub absent_quirks: Vec<Quirks>,
    /// What is in the API from earlier runs. Empty on a new cluster, and while the API is down.
    pub installed: Inventory,
    /// The texts that the components asked for.
    pub inputs: Inputs,
    /// The add-ons' images that the bundle holds. They are sent to every host; hosts pull the rest themselves.
    pub bundled_images: Vec<ImageRef>,
    /// Those of them that are not built for an architecture, whose hosts go without.
    pub foreign_images: Vec<(ImageRef, Arch)>,
}

/// What k3s's servers need to know at their first start, and never again.
#[derive(Clone, Debug, Default)]
pub struct Joining {
    /// The server that new ones join through: one that is ready, or else the founder.
    pub through: Option<IpAddr>,
    /// That server is on SQLite, and moves to etcd first.
    pub from_sqlite: bool,
}

impl Cluster<'_> {
    /// Whether an add-on that the cluster had when it was taken over does this job, so that no component does.
    pub fn keeps(&self, job: crate::Job) -> bool {
        self.settled.kept.contains_key(&job)
    }

    /// The distribution's units and paths.
    pub fn layout(&self) -> &'static Layout {
        layout(self.spec.kubernetes.distribution)
    }

    /// Every node's quirks. A setting that all share must not change because one of them is down.
    pub(crate) fn quirks(&self) -> impl Iterator<Item = &Quirks> {
        self.nodes.iter().map(|node| &node.quirks).chain(&self.absent_quirks)
    }

    /// An add-on's version: the one `given` in the file, else the one that its `part` runs, else the `default`.
    pub fn version_of(&self, part: &str, given: Option<&Version>, default: Version) -> Version {
        given.cloned().or_else(|| self.installed.version(part)?.parse().ok()).unwrap_or(default)
    }
}

/// What the other nodes need to know of a node.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Peer {
    /// Its name in Kubernetes.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// One for each family of the pod network, in that order.
    pub addresses: Vec<IpAddr>,
    /// Its pods' subnets, where Kubewright assigns them.
    pub pod_subnets: Vec<IpNet>,
}

/// A host that answers.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    /// Its entry in the cluster file.
    pub host: &'a Host,
    /// Its name, addresses and subnets.
    pub peer: Peer,
    /// The first of its addresses.
    pub address: IpAddr,
    /// The interface that holds that address.
    pub interface: String,
    /// That interface's MTU.
    pub mtu: u32,
    /// The interface on the segment of `api.address`, on a control-plane host that has one.
    pub api_interface: Option<String>,
    /// Its processor.
    pub arch: Arch,
    /// How it differs from a plain machine.
    pub quirks: Quirks,
    /// How its etcd member starts, on a control-plane host.
    pub etcd: Option<EtcdStart>,
}

impl Node<'_> {
    /// Whether it is a control-plane host.
    pub fn is_control_plane(&self) -> bool {
        self.peer.role == Role::ControlPlane
    }
}

/// How a host differs from a plain machine.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Quirks {
    /// It has cgroup v1.
    pub cgroup_v1: bool,
    /// It has swap, whether or not that is turned on.
    pub swap: bool,
    /// Its root may not raise limits, as in a container.
    pub fixed_limits: bool,
    /// The size of its connection tracking table can't be set, as in a container.
    pub fixed_conntrack: bool,
    /// systemd-resolved runs, and its stub is of no use inside pods.
    pub resolved: bool,
    /// It had a container runtime before Kubewright came, which must be left to its owner.
    #[serde(skip)]
    pub brought_runtime: bool,
    /// That runtime ran the pods of a cluster which was taken over.
    #[serde(skip)]
    pub runtime_had_pods: bool,
    /// A package has given the kubelet's unit a command of its own, which an empty file of the same name takes back.
    #[serde(skip)]
    pub kubeadm_drop_in: bool,
    /// The interfaces whose IPv6 routes the kernel learns from router advertisements.
    pub advertised_links: Vec<String>,
    /// Its operating system, which concerns no other node.
    #[serde(skip)]
    pub os: crate::Os,
}

/// How an etcd member starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdStart {
    /// Whether it forms the cluster together with the others, rather than joining one that has formed.
    pub founder: bool,
    /// The member list that it first starts with, as `name=URL`.
    pub members: Vec<String>,
    /// Whether it has run before, and so ignores that list.
    pub has_data: bool,
}
