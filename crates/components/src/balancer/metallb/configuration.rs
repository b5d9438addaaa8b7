//! MetalLB's peers, pools and advertisements.

use kubewright_spec::{Announce, BgpPeer, LoadBalancer, MetallbMode, Pool};
use serde_json::{Value, json};

use crate::manifest::merge;
use crate::{Cluster, Error, Input};

const NAMESPACE: &str = "metallb-system";

/// The objects, each after those that it names.
pub(super) fn objects(cluster: &Cluster<'_>) -> Result<Vec<Value>, Error> {
    let balancer = &cluster.spec.load_balancer;
    let mut objects = Vec::new();
    if let Some(bgp) = cluster.spec.balancer_bgp() {
        for peer in &bgp.peers {
            objects.extend(password(cluster, peer)?);
            objects.push(bgp_peer(peer, bgp.asn, balancer.metallb.mode));
        }
    }
    // The pools get the numbers. The names are for advertisements that users add.
    let names = balancer.metallb.communities.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let names = listed(&names.collect::<Vec<_>>());
    objects.extend(names.map(|names| object("v1beta1", "Community", "kubewright", &json!({"communities": names}))));
    objects.extend(balancer.pools.iter().map(address_pool));
    objects.extend(balancer.pools.iter().map(|pool| advertisement(balancer, pool)));
    Ok(objects)
}

/// An object without the fields of `spec` that are null.
fn object(version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "name": name});
    let mut object = json!({"apiVersion": format!("metallb.io/{version}"), "kind": kind, "metadata": metadata});
    merge(&mut object, &json!({"spec": spec}));
    object
}

/// The list, unless it is empty.
fn listed<T: serde::Serialize>(items: &[T]) -> Option<Value> {
    (!items.is_empty()).then(|| json!(items))
}

fn secret_name(peer: &BgpPeer) -> String {
    format!("bgp-{}", peer.object_name())
}

fn password(cluster: &Cluster<'_>, peer: &BgpPeer) -> Result<Option<Value>, Error> {
    let Some(password) = peer.password.clone().map(Input::Secret) else { return Ok(None) };
    Ok(Some(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": NAMESPACE, "name": secret_name(peer)},
        "type": "kubernetes.io/basic-auth",
        "stringData": {"password": cluster.inputs.text(&password)?},
    })))
}

fn bgp_peer(peer: &BgpPeer, asn: u32, mode: MetallbMode) -> Value {
    let seconds = |time: Option<u16>| time.map(|time| format!("{time}s"));
    // FRR has one AS number on a node, and pretends to have another.
    let (asn, pretended) = match mode {
        MetallbMode::Native => (peer.local_asn.unwrap_or(asn), None),
        MetallbMode::Frr | MetallbMode::FrrK8s => (asn, peer.local_asn),
    };
    let spec = json!({
        "myASN": asn,
        "localASN": pretended,
        "peerASN": peer.asn,
        "peerAddress": peer.address,
        "peerPort": peer.port,
        "sourceAddress": peer.source_address,
        "ebgpMultiHop": peer.multihop.then_some(true),
        "holdTime": seconds(peer.hold_time),
        "keepaliveTime": seconds(peer.keepalive_time),
        "nodeSelectors": (!peer.node_selector.is_empty()).then(|| json!([{"matchLabels": peer.node_selector}])),
        "passwordSecret": peer.password.as_ref().map(|_| json!({"namespace": NAMESPACE, "name": secret_name(peer)})),
    });
    object("v1beta2", "BGPPeer", &peer.object_name(), &spec)
}

fn address_pool(pool: &Pool) -> Value {
    let addresses = pool.addresses.iter().map(|range| match range.cidrs()[..] {
        [cidr] => cidr.to_string(),
        _ => range.to_string(),
    });
    let spec = json!({
        "addresses": addresses.collect::<Vec<_>>(),
        "autoAssign": pool.auto_assign,
        "avoidBuggyIPs": pool.avoid_buggy_ips,
        "serviceAllocation": listed(&pool.namespaces).map(|namespaces| json!({"namespaces": namespaces})),
    });
    object("v1beta1", "IPAddressPool", &pool.name, &spec)
}

fn advertisement(balancer: &LoadBalancer, pool: &Pool) -> Value {
    let (kind, mut spec) = match balancer.announce_for(pool) {
        Announce::Layer2 => ("L2Advertisement", json!({"interfaces": listed(balancer.interfaces_for(pool))})),
        Announce::Bgp => {
            let spec = json!({
                "peers": listed(&pool.peers),
                "communities": listed(&balancer.communities_for(pool)),
                "localPref": pool.local_pref,
                "aggregationLength": pool.aggregation_length,
                "aggregationLengthV6": pool.aggregation_length_v6,
            });
            ("BGPAdvertisement", spec)
        }
    };
    merge(&mut spec, &json!({"ipAddressPools": [pool.name]}));
    object("v1beta1", kind, &pool.name, &spec)
}
