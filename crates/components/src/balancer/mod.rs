//! Addresses for Services of type `LoadBalancer`. Calico and Cilium bring their own.

mod kube_vip;
mod metallb;

use kubewright_resources::{api, host};
use kubewright_spec::BalancerProvider;

pub(crate) use kube_vip::announce_services;

use crate::network::NETWORK;
use crate::{Cluster, Error, Input, Job, Node};

/// The balancer that Kubewright installs.
fn provider(cluster: &Cluster<'_>) -> BalancerProvider {
    if cluster.keeps(Job::Balancer) { BalancerProvider::None } else { cluster.spec.load_balancer.provider }
}

pub(crate) fn inputs(cluster: &Cluster<'_>) -> Vec<Input> {
    let manifest = match provider(cluster) {
        BalancerProvider::Metallb => metallb::input(cluster),
        BalancerProvider::KubeVip => kube_vip::input(cluster),
        _ => return Vec::new(),
    };
    [manifest].into_iter().chain(Input::passwords(cluster.spec.balancer_bgp())).collect()
}

pub(crate) fn api_parts(cluster: &Cluster<'_>) -> Result<Vec<api::Part>, Error> {
    let parts = match provider(cluster) {
        BalancerProvider::Metallb => vec![metallb::part(cluster)?],
        BalancerProvider::KubeVip => kube_vip::api_parts(cluster)?,
        _ => Vec::new(),
    };
    let after = [crate::distribution::kubeadm::addons::KUBE_PROXY, NETWORK];
    Ok(parts.into_iter().map(|part| part.after(after)).collect())
}

pub(crate) fn host_part(cluster: &Cluster<'_>) -> Option<host::Part> {
    let balancer = &cluster.spec.load_balancer;
    (balancer.provider == BalancerProvider::KubeVip).then(|| kube_vip::host_part(balancer))
}

/// The TCP ports that the balancer listens on at a host.
pub(crate) fn ports(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<u16> {
    match provider(cluster) {
        BalancerProvider::Metallb => metallb::ports(cluster, node),
        BalancerProvider::KubeVip => kube_vip::port(cluster, node).into_iter().collect(),
        _ => Vec::new(),
    }
}
