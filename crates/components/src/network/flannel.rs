//! Flannel, from its own manifest.

use kubewright_artifacts::catalog::networks;
use kubewright_resources::api;
use kubewright_resources::host::{Leftover, Part, Resource};
use kubewright_spec::FlannelBackend;
use semver::Version;
use serde_json::{Value, json};

use super::{HOST_PART, NETWORK, follow_settings};
use crate::manifest::{Manifest, merge};
use crate::{Cluster, Error, Input, Node, stage};

const PODS: &str = "kube-flannel-ds";
const SETTINGS: &str = "kube-flannel-cfg";

fn version(cluster: &Cluster<'_>) -> Version {
    cluster.version_of(NETWORK, cluster.spec.network.flannel.version.as_ref(), networks::FLANNEL)
}

pub(super) fn input(cluster: &Cluster<'_>) -> Input {
    Input::Document(networks::flannel_manifest(&version(cluster)))
}

pub(super) fn api_part(cluster: &Cluster<'_>) -> Result<api::Part, Error> {
    let flannel = &cluster.spec.network.flannel;
    let mut manifest = Manifest::read(cluster, &input(cluster))?;
    manifest.retag("/flannel", &version(cluster));
    manifest.edit("ConfigMap", SETTINGS, &json!({"data": {"net-conf.json": format!("{:#}\n", net_conf(cluster))}}))?;
    if let Some(interface) = &flannel.interface {
        let env = json!([{"name": "FLANNELD_IFACE", "value": interface.replace('$', "$$")}]);
        let pod = json!({"containers": [{"name": "kube-flannel", "env": env}]});
        manifest.edit("DaemonSet", PODS, &json!({"spec": {"template": {"spec": pod}}}))?;
    }
    // Upstream's pace adds up to 15 s to each node's turn.
    for probe in manifest.containers().filter_map(|container| container.get_mut("readinessProbe")) {
        merge(probe, &json!({"initialDelaySeconds": 1, "periodSeconds": 2}));
    }
    manifest.patch("network.flannel.patches", &flannel.patches)?;
    follow_settings(&mut manifest, PODS, SETTINGS)?;
    Ok(api::Part { version: Some(version(cluster).to_string()), ..api::Part::new(NETWORK, manifest.items()) })
}

fn net_conf(cluster: &Cluster<'_>) -> Value {
    let network = &cluster.spec.network;
    let mut conf = json!({
        "EnableIPv4": false,
        "EnableNFTables": false,
        "Backend": {"Type": network.flannel.backend.to_string()},
    });
    for pods in &network.pods {
        let family = match pods.addr().is_ipv4() {
            true => json!({"EnableIPv4": true, "Network": pods}),
            false => json!({"EnableIPv6": true, "IPv6Network": pods}),
        };
        merge(&mut conf, &family);
    }
    conf
}

/// Tell Flannel the node's addresses, and so their interface. Left to itself it takes the default route's
/// interface and any address on that, which may be a shared one. An empty value leaves the choice to it.
pub(super) fn annotations(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<(String, String)> {
    let is_own = cluster.spec.network.flannel.interface.as_ref().is_none_or(|chosen| *chosen == node.interface);
    let annotation = |address: &std::net::IpAddr| {
        let key = format!("flannel.alpha.coreos.com/node-public-ip{}", if address.is_ipv4() { "" } else { "v6" });
        (key, if is_own { address.to_string() } else { String::new() })
    };
    node.peer.addresses.iter().map(annotation).collect()
}

pub(super) fn host_part(cluster: &Cluster<'_>) -> Part {
    let module = match cluster.spec.network.flannel.backend {
        FlannelBackend::Vxlan | FlannelBackend::HostGw => None,
        FlannelBackend::Wireguard => Some(Resource::module("wireguard")),
    };
    let leftovers = [
        Leftover::Link("cni0"),
        Leftover::Link("flannel[.-]*"),
        Leftover::Chains("FLANNEL-"),
        Leftover::Tree("/run/flannel".into()),
    ];
    let pods = cluster.spec.network.pods.iter().copied().map(Leftover::Network);
    Part::new(HOST_PART, leftovers.into_iter().chain(pods).map(Resource::Leftover).chain(module)).after([stage::SYSTEM])
}
