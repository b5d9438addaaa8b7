//! The `k8s_network` role, which installs Calico. Its variables count in any project's inventory; alone, they describe
//! a kubeadm cluster whose groups have the usual names.

use serde_json::json;

use super::common::{self, ON_OFF};
use super::{Groups, Project};
use crate::translate::table::{Section, always, copy, harmless, lost, read, when};
use crate::translate::values::Kind::{self, Choice, Number, Text};
use crate::translate::{Draft, values};

pub const PROJECT: Project = Project {
    title: "the `k8s_network` role",
    distribution: "kubeadm",
    cluster: "kubernetes",
    control_plane: Groups {
        names: "control_plane controlplane control master masters k8s_control_plane k8s_control k8s_master k8s_masters",
        variable: None,
    },
    workers: Groups { names: "worker workers node nodes k8s_worker k8s_workers k8s_node k8s_nodes", variable: None },
    signs: "k8s_network_* k8s_v4_pod_cidr k8s_v6_pod_cidr",
    derived: &[],
    table: TABLE,
    translate: alone,
};

const TABLE: &[Section] = &[
    always(&[
        copy("calico_version", "network.calico.version", Text),
        read("k8s_v4_pod_cidr k8s_v6_pod_cidr", "network.pods").vital(),
        read("k8s_v4_service_cidr k8s_v6_service_cidr", "network.services").vital(),
        copy("k8s_network_bgp", "network.calico.bgp.enabled", ON_OFF),
        copy("k8s_network_dataplane", "network.calico.dataplane", DATAPLANE),
        copy("k8s_network_hostports", "network.calico.hostPorts", ON_OFF),
        read("k8s_network_bgp_peer_*", "network.calico.bgp.peers"),
        read("k8s_network_encapsulation k8s_network_nat", "network.calico.pools"),
        read("k8s_address k8s_api_port", "api"),
        harmless("k8s_network_packages"),
        lost("k8s_network_*"),
    ]),
    when(
        "k8s_v4_pod_cidr is defined",
        &[copy("k8s_v4_network_blocksize", "network.calico.pools.ipv4.blockSize", Number)],
    ),
    when(
        "k8s_v6_pod_cidr is defined",
        &[copy("k8s_v6_network_blocksize", "network.calico.pools.ipv6.blockSize", Number)],
    ),
];

const DATAPLANE: Kind = Choice(&[("Iptables", "iptables"), ("Nftables", "nftables"), ("BPF", "ebpf")]);

fn alone(draft: &mut Draft) {
    draft.set("loadBalancer.provider", "none", "");
    if let Some(address) = draft.text("k8s_address").filter(|address| !common::is_control_plane_address(draft, address))
    {
        let port = draft.get_as("k8s_api_port", Number).filter(|port| *port != 6443);
        draft.set(
            "api",
            values::compact(json!({"address": address, "provider": "external", "port": port})),
            "k8s_address",
        );
    }
}

pub fn translate(draft: &mut Draft) {
    if !draft.evaluator.names().any(|name| crate::translate::table::names(PROJECT.signs, name)) {
        return;
    }
    draft.set("network.cni", "calico", "");
    let known = values::list(draft.setting("network.services"));
    let (mut pods, mut services) = (Vec::new(), Vec::new());
    for (family, usual) in [("v4", "10.96.0.0/12"), ("v6", "fd00:96::/112")] {
        let Some(cidr) = draft.text(&format!("k8s_{family}_pod_cidr")) else { continue };
        let of_project = known.iter().find(|known| known.contains(':') == cidr.contains(':')).cloned();
        let variable = format!("k8s_{family}_service_cidr");
        services.push(draft.text(&variable).or(of_project).unwrap_or_else(|| {
            draft.note(&variable, &format!("is not set, so Services get {usual}"));
            usual.into()
        }));
        pods.push(cidr);
        for (variable, key, kind) in
            [("k8s_network_encapsulation", "encapsulation", Text), ("k8s_network_nat", "nat", ON_OFF)]
        {
            let value = draft.get_as(variable, kind);
            draft.set(&format!("network.calico.pools.ip{family}.{key}"), value, variable);
        }
    }
    draft.set("network.pods", pods, "k8s_v4_pod_cidr");
    draft.set("network.services", services, "k8s_v4_service_cidr");
    let peer = common::single_peer(draft, "k8s_network_bgp_peer_address", "k8s_network_bgp_peer_as");
    if let Some(mut peer) = peer.filter(|_| *draft.setting("network.calico.bgp.enabled") != false) {
        peer["name"] = draft.text("k8s_network_bgp_peer_name").into();
        // The role leaves Calico's own AS number in place.
        draft.set("network.calico.bgp.asn", 64512, "k8s_network_bgp");
        draft.push("network.calico.bgp.peers", values::compact(peer), "k8s_network_bgp_peer_address");
    }
}
