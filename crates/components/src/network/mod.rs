//! Pod networks.

mod bridge;
mod calico;
mod cilium;
mod flannel;
pub(crate) mod kube_proxy;
mod multus;

use kubewright_artifacts::Product;
use kubewright_resources::api::{self, NodeFields};
use kubewright_resources::fingerprint;
use kubewright_resources::host::{Leftover, Part, Resource};
use kubewright_spec::Cni;
use serde_json::json;

pub use self::calico::images::operated_images;
use crate::distribution::k3s;
use crate::distribution::kubeadm::addons::{COREDNS, KUBE_PROXY};
use crate::host::binaries;
use crate::manifest::Manifest;
use crate::{Cluster, Error, Input, Job, Node};

/// The API part that connects the pods, whichever CNI it is. Parts with pods on that network come after it.
pub(crate) const NETWORK: &str = "network";
/// The CNI's part on each host.
pub const HOST_PART: &str = "pod network";
const PLUGINS: &str = "CNI plugins";

/// The folder of the addresses that the bridge has given out. Leases under /run end with a reboot, as their pods do.
pub const BRIDGE_LEASES: &str = "/run/cni/networks/pods";

/// The CNI that Kubewright puts in the API.
fn installed_cni(cluster: &Cluster<'_>) -> Cni {
    if cluster.keeps(Job::Network) { Cni::None } else { cluster.spec.network.cni }
}

fn installs_multus(cluster: &Cluster<'_>) -> bool {
    cluster.spec.network.multus.enabled && !cluster.keeps(Job::Multus)
}

pub(crate) fn inputs(cluster: &Cluster<'_>) -> Vec<Input> {
    let mut inputs = match installed_cni(cluster) {
        Cni::Flannel if cluster.spec.is_k3s() => Vec::new(),
        Cni::Flannel => vec![flannel::input(cluster)],
        Cni::Calico => calico::inputs(cluster),
        Cni::Bridge | Cni::None => Vec::new(),
        Cni::Cilium => cilium::inputs(cluster),
    };
    inputs.extend(installs_multus(cluster).then(|| multus::input(cluster)));
    inputs
}

pub(crate) fn api_parts(cluster: &Cluster<'_>) -> Result<Vec<api::Part>, Error> {
    let mut parts = match installed_cni(cluster) {
        Cni::Flannel if cluster.spec.is_k3s() => Vec::new(),
        Cni::Flannel => vec![flannel::api_part(cluster)?],
        Cni::Calico => vec![calico::api_part(cluster)?],
        Cni::Bridge | Cni::None => Vec::new(),
        Cni::Cilium => vec![cilium::api_part(cluster)?],
    };
    if installs_multus(cluster) {
        parts.push(multus::api_part(cluster)?);
    }
    Ok(parts.into_iter().map(|part| part.after([KUBE_PROXY])).collect())
}

/// What a pod network has that is not ready before CoreDNS is.
pub(crate) fn after_dns(cluster: &Cluster<'_>) -> Option<api::Part> {
    (installed_cni(cluster) == Cni::Cilium).then(|| cilium::after_dns().after([COREDNS]))
}

/// Adds what the pod networks read from a Node.
pub(crate) fn mark(cluster: &Cluster<'_>, node: &Node<'_>, fields: &mut NodeFields) {
    // Also without Multus, so that its DaemonSets know their nodes from the start.
    fields.labels.insert(multus::RUNTIME_LABEL.into(), node.host.runtime.to_string());
    if installed_cni(cluster) == Cni::Flannel && !cluster.spec.is_k3s() {
        fields.annotations.extend(flannel::annotations(cluster, node));
    }
}

pub(crate) fn host_parts(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<Part> {
    let folder = if cluster.spec.has_embedded_flannel() { k3s::CNI_PLUGINS } else { "/opt/cni/bin" };
    let mut plugins = binaries(node, Product::CniPlugins, &cluster.versions.cni_plugins, folder);
    plugins.retain(|plugin| {
        plugin.path().and_then(|path| path.rsplit('/').next()).is_some_and(|name| needs(cluster, name))
    });
    plugins.extend(Resource::trees([
        "/etc/cni",
        "/etc/cni/net.d",
        "/opt/cni",
        "/opt/cni/bin",
        "/var/lib/cni",
        "/run/cni",
    ]));
    plugins.push(Resource::Leftover(Leftover::Chains("CNI-")));
    let mut parts = vec![Part::new(PLUGINS, plugins), kube_proxy::host_part(cluster)];
    match cluster.spec.network.cni {
        Cni::Flannel => parts.push(flannel::host_part(cluster)),
        Cni::Calico => parts.push(calico::host_part(cluster)),
        Cni::Bridge => parts.push(bridge::part(cluster, node)),
        Cni::None => {}
        Cni::Cilium => parts.push(cilium::host_part(cluster)),
    }
    parts.extend(cluster.spec.network.multus.enabled.then(|| multus::host_part(cluster, node)));
    parts
}

/// Whether Kubewright installs one of the reference plugins.
fn needs(cluster: &Cluster<'_>, plugin: &str) -> bool {
    let network = &cluster.spec.network;
    match plugin {
        // `verify` tries Multus with it.
        "ptp" => network.multus.enabled,
        _ if cluster.spec.has_embedded_flannel() => network.multus.enabled && !k3s::OWN_PLUGINS.contains(&plugin),
        _ => network.cni != Cni::Calico || !calico::OWN_PLUGINS.contains(&plugin),
    }
}

/// Has a DaemonSet's pods start again whenever a ConfigMap that they read at their start changes.
fn follow_settings(manifest: &mut Manifest, pods: &str, settings: &str) -> Result<(), Error> {
    let settings = fingerprint([manifest.object("ConfigMap", settings)?["data"].to_string()]);
    let metadata = json!({"annotations": {"kubewright/settings": settings}});
    manifest.edit("DaemonSet", pods, &json!({"spec": {"template": {"metadata": metadata}}}))
}
