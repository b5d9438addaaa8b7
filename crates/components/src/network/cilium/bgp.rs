//! Cilium's BGP control plane.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubewright_resources::api::ObjectRef;
use kubewright_resources::fingerprint;
use kubewright_spec::{BalancerProvider, BgpPeer, Labels, Spec};
use serde_json::{Value, json};

use super::object;
use crate::manifest::Manifest;
use crate::{Cluster, Error, Input};

/// Names the BGP instance, the advertisement, and the ClusterConfig for every node.
const NAME: &str = "kubewright";
const LABEL: &str = "kubewright/advertise";
/// Cilium's defaults, in seconds.
const HOLD_TIME: u16 = 90;
const KEEPALIVE_TIME: u16 = 30;

/// Adds the BGP resources, and the passwords' Secrets in the namespace `secrets`.
pub(super) fn add(cluster: &Cluster<'_>, secrets: &str, objects: &mut Manifest) -> Result<(), Error> {
    let spec = cluster.spec;
    let Some(bgp) = spec.cni_bgp() else { return Ok(()) };
    if let Some(advertisement) = advertisement(spec) {
        objects.push(advertisement);
    }
    router_ids(cluster).for_each(|id| objects.push(id));

    let mut groups = BTreeMap::<&Labels, Vec<&BgpPeer>>::new();
    bgp.peers.iter().for_each(|peer| groups.entry(&peer.node_selector).or_default().push(peer));
    for (selector, peers) in groups {
        for peer in &peers {
            let mut settings = peer_settings(spec, peer, &peers);
            if let Some(password) = &peer.password {
                let name = format!("cilium-bgp-{}", peer.object_name());
                let password = BASE64_STANDARD.encode(cluster.inputs.text(&Input::Secret(password.clone()))?);
                let (metadata, data) = (json!({"namespace": secrets, "name": name}), json!({"password": password}));
                objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
                settings["authSecretRef"] = name.into();
            }
            objects.push(object("v2", "CiliumBGPPeerConfig", &peer.object_name(), settings));
        }
        objects.push(cluster_config(bgp.asn, selector, &peers));
    }
    Ok(())
}

/// The policy that k3s-ansible made. While it exists, a Cilium that knows its kind ignores the newer resources.
pub(super) fn legacy_policy(spec: &Spec) -> Option<ObjectRef> {
    spec.cni_bgp().map(|_| ObjectRef::new("cilium.io/v2alpha1", "CiliumBGPPeeringPolicy", "", "01-bgp-peering-policy"))
}

fn advertisement(spec: &Spec) -> Option<Value> {
    let pods = spec.cilium_exports_pod_cidr().then(|| json!({"advertisementType": "PodCIDR"}));
    let is_balancer = spec.load_balancer.provider == BalancerProvider::Cilium && spec.balancer_bgp().is_some();
    // Without a selector no Service is announced. This one matches them all.
    let all = json!({"matchExpressions": [{"key": LABEL, "operator": "NotIn", "values": ["never"]}]});
    let services =
        json!({"advertisementType": "Service", "service": {"addresses": ["LoadBalancerIP"]}, "selector": all});
    let routes: Vec<_> = pods.into_iter().chain(is_balancer.then_some(services)).collect();
    let mut advertisement = object("v2", "CiliumBGPAdvertisement", NAME, json!({"advertisements": routes}));
    advertisement["metadata"]["labels"] = json!({LABEL: "bgp"});
    (!routes.is_empty()).then_some(advertisement)
}

/// Cilium itself takes a node's IPv4 address.
fn router_ids<'a>(cluster: &'a Cluster<'_>) -> impl Iterator<Item = Value> + 'a {
    cluster.spec.hosts.iter().filter_map(|host| {
        let answering = cluster.nodes.iter().find(|node| std::ptr::eq(node.host, host)).map(|node| &node.peer);
        let node = answering.or_else(|| {
            cluster.peers.iter().flatten().find(|peer| {
                let has_address = host.address.parse().is_ok_and(|address| peer.addresses.contains(&address));
                has_address || *host.name.as_ref().unwrap_or(&host.address) == peer.name
            })
        })?;
        let is_needed = host.router_id.is_some() || node.addresses.iter().all(|address| address.is_ipv6());
        let instances = json!({"bgpInstances": [{"name": NAME, "routerID": host.bgp_router_id(&node.addresses)}]});
        is_needed.then(|| object("v2", "CiliumBGPNodeConfigOverride", &node.name, instances))
    })
}

fn peer_settings(spec: &Spec, peer: &BgpPeer, group: &[&BgpPeer]) -> Value {
    // A peer hears of its own family, and of the other unless the same nodes have a peer of that one.
    let hears = |ipv4: &bool| peer.address.is_ipv4() == *ipv4 || group.iter().all(|it| it.address.is_ipv4() != *ipv4);
    let families = spec.network.pods.iter().map(|pods| pods.addr().is_ipv4()).filter(hears).map(|ipv4| {
        let afi = if ipv4 { "ipv4" } else { "ipv6" };
        json!({"afi": afi, "safi": "unicast", "advertisements": {"matchLabels": {LABEL: "bgp"}}})
    });
    let hold = peer.hold_time.unwrap_or(HOLD_TIME);
    let keepalive = peer.keepalive_time.unwrap_or(KEEPALIVE_TIME.min(hold / 3));
    let mut settings = json!({
        "families": families.collect::<Vec<_>>(),
        "transport": {"peerPort": peer.port},
        "ebgpMultihop": if peer.multihop { 255 } else { 1 },
        "timers": {"holdTimeSeconds": hold, "keepAliveTimeSeconds": keepalive},
    });
    if let Some(seconds) = spec.network.cilium.bgp.graceful_restart_time {
        settings["gracefulRestart"] = json!({"enabled": true, "restartTimeSeconds": seconds});
    }
    settings
}

/// It is named for its selector, so that a change of peers does not end the other peers' sessions.
fn cluster_config(asn: u32, selector: &Labels, peers: &[&BgpPeer]) -> Value {
    let peers = peers.iter().map(|peer| {
        let name = peer.object_name();
        json!({"name": name, "peerASN": peer.asn, "peerAddress": peer.address, "peerConfigRef": {"name": name}})
    });
    let mut settings = json!({"bgpInstances": [{"name": NAME, "localASN": asn, "peers": peers.collect::<Vec<_>>()}]});
    let mut name = NAME.to_owned();
    if !selector.is_empty() {
        settings["nodeSelector"] = json!({"matchLabels": selector});
        name = format!("{NAME}-{:.8}", fingerprint([json!(selector).to_string()]));
    }
    object("v2", "CiliumBGPClusterConfig", &name, settings)
}
