//! Calico's BGP sessions, and the Services' addresses that it hands out and announces.

use ipnet::IpNet;
use kubewright_spec::{BGP_PORT, BalancerProvider, BgpPeer, Pool};
use serde_json::{Value, json};

use super::NAMESPACE;
use crate::manifest::merge;
use crate::{Cluster, Error, Input, socket};

/// The group that Calico stores its objects in. Unlike `projectcalico.org/v3`, it needs no Calico API server.
const API: &str = "crd.projectcalico.org/v1";
const RBAC: &str = "rbac.authorization.k8s.io";
const PASSWORDS: &str = "bgp-passwords";
/// The most that TCP MD5 takes.
const LONGEST_PASSWORD: usize = 80;

pub(super) fn inputs(cluster: &Cluster<'_>) -> Vec<Input> {
    let peers = cluster.spec.cni_bgp().into_iter().flat_map(|bgp| bgp.peers);
    peers.filter_map(|peer| peer.password).map(Input::Secret).collect()
}

fn object(kind: &str, name: &str, spec: &Value) -> Value {
    let mut object = json!({"apiVersion": API, "kind": kind, "metadata": {"name": name}});
    merge(&mut object, &json!({"spec": spec}));
    object
}

/// The passwords, the BGPConfiguration and the BGPPeers.
pub(super) fn sessions(cluster: &Cluster<'_>) -> Result<Vec<Value>, Error> {
    let Some(bgp) = cluster.spec.cni_bgp() else { return Ok(Vec::new()) };
    let announced: Vec<_> = service_networks(cluster).map(|(_, cidr)| json!({"cidr": cidr})).collect();
    let tagged = service_networks(cluster).filter(|(pool, _)| !pool.communities.is_empty());
    let tagged: Vec<_> = tagged
        .map(|(pool, cidr)| json!({"cidr": cidr, "communities": cluster.spec.load_balancer.communities_for(pool)}))
        .collect();
    let configuration = json!({
        "asNumber": bgp.asn,
        "nodeToNodeMeshEnabled": cluster.spec.network.calico.bgp.has_mesh(),
        "serviceLoadBalancerIPs": (!announced.is_empty()).then_some(announced),
        "prefixAdvertisements": (!tagged.is_empty()).then_some(tagged),
    });
    let mut objects = passwords(cluster, &bgp.peers)?;
    objects.push(object("BGPConfiguration", "default", &configuration));
    objects.extend(bgp.peers.iter().map(peer));
    Ok(objects)
}

fn peer(peer: &BgpPeer) -> Value {
    let name = peer.object_name();
    let labels: Vec<_> = peer.node_selector.iter().map(|(key, value)| format!("{key} == '{value}'")).collect();
    let spec = json!({
        "peerIP": if peer.port == BGP_PORT { peer.address.to_string() } else { socket(peer.address, peer.port) },
        "asNumber": peer.asn,
        "nodeSelector": (!labels.is_empty()).then(|| labels.join(" && ")),
        "password": peer.password.as_ref().map(|_| json!({"secretKeyRef": {"name": PASSWORDS, "key": name}})),
    });
    object("BGPPeer", &name, &spec)
}

/// A Secret with a key for each peer that has a password, and calico-node's right to read that one Secret.
fn passwords(cluster: &Cluster<'_>, peers: &[BgpPeer]) -> Result<Vec<Value>, Error> {
    let mut passwords = serde_json::Map::new();
    for peer in peers {
        let Some(input) = peer.password.clone().map(Input::Secret) else { continue };
        let password = cluster.inputs.text(&input)?;
        // Calico pastes it between quotes into BIRD's configuration.
        if password.len() > LONGEST_PASSWORD || password.contains(|c: char| c == '"' || c.is_control()) {
            return Err(Error(format!(
                "Calico cannot use the BGP password in {input}\n\
                 hint: use one line of at most {LONGEST_PASSWORD} bytes, without `\"`"
            )));
        }
        passwords.insert(peer.object_name(), password.into());
    }
    if passwords.is_empty() {
        return Ok(Vec::new());
    }
    let (metadata, rbac) = (json!({"namespace": NAMESPACE, "name": PASSWORDS}), format!("{RBAC}/v1"));
    let rule = json!({
        "apiGroups": [""],
        "resources": ["secrets"],
        "resourceNames": [PASSWORDS],
        "verbs": ["get", "list", "watch"],
    });
    Ok(vec![
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": passwords}),
        json!({"apiVersion": rbac, "kind": "Role", "metadata": metadata, "rules": [rule]}),
        json!({
            "apiVersion": rbac,
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": PASSWORDS},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": "calico-node"}],
        }),
    ])
}

/// Each CIDR of each of the load balancer's pools, if Calico is the load balancer.
fn service_networks<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = (&'a Pool, IpNet)> {
    let balancer = &cluster.spec.load_balancer;
    let pools = balancer.pools.iter().filter(|_| balancer.provider == BalancerProvider::Calico);
    pools.flat_map(|pool| pool.addresses.iter().flat_map(|range| range.cidrs()).map(move |cidr| (pool, cidr)))
}

/// An IPPool for each CIDR. They stay out of the Installation, whose pools must lie within the pod network.
pub(super) fn service_pools(cluster: &Cluster<'_>) -> Vec<Value> {
    let pool = |(pool, cidr): (&Pool, IpNet)| {
        let spec = json!({
            "cidr": cidr,
            // Calico's default of 64 addresses, where the pool has as many.
            "blockSize": cidr.prefix_len().max(cidr.max_prefix_len() - 6),
            "allowedUses": ["LoadBalancer"],
            "assignmentMode": if pool.auto_assign { "Automatic" } else { "Manual" },
            "ipipMode": "Never",
            "vxlanMode": "Never",
            "nodeSelector": "all()",
        });
        // A pool's CIDR can't change, so another CIDR must be another object.
        object("IPPool", &format!("{}-{}", pool.name, cidr.to_string().replace(['.', ':', '/'], "-")), &spec)
    };
    service_networks(cluster).map(pool).collect()
}
