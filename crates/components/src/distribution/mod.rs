//! Kubernetes distributions.

pub(crate) mod k3s;
pub mod kubeadm;
mod layout;

use kubewright_resources::{api, host};
use kubewright_spec::Distribution;

pub use layout::{K3S_AGENT_TOKEN, K3S_SERVER_TOKEN, K3S_SQLITE, LAYOUTS, Layout, layout};

use crate::{Cluster, Error, Node};

/// What the chosen distribution puts on a host.
pub(crate) fn host_parts(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<host::Part>, Error> {
    match cluster.spec.kubernetes.distribution {
        Distribution::Kubeadm => kubeadm::host_parts(cluster, node),
        Distribution::K3s => k3s::host_parts(cluster, node),
    }
}

/// What it needs in the API before the pod network can work.
pub(crate) fn before_network(cluster: &Cluster<'_>) -> Vec<api::Part> {
    match cluster.spec.kubernetes.distribution {
        Distribution::Kubeadm => vec![kubeadm::addons::configuration(cluster), kubeadm::addons::kube_proxy(cluster)],
        Distribution::K3s => Vec::new(),
    }
}

/// Its CoreDNS.
pub(crate) fn coredns(cluster: &Cluster<'_>) -> api::Part {
    match cluster.spec.kubernetes.distribution {
        Distribution::Kubeadm => kubeadm::addons::coredns(cluster),
        Distribution::K3s => k3s::coredns(cluster),
    }
}
