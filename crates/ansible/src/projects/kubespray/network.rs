//! Kubespray's pod network.

use serde_json::json;

use crate::projects::common;
use crate::translate::values::Kind::{Flag, Number};
use crate::translate::{Draft, values};

/// The variables of an address family.
pub struct Family {
    name: &'static str,
    suffix: &'static str,
    pub ip: &'static str,
    pub access_ip: &'static str,
    block_size: u64,
}

const FAMILIES: [Family; 2] = [
    Family { name: "ipv4", suffix: "", ip: "ip", access_ip: "access_ip", block_size: 26 },
    Family { name: "ipv6", suffix: "_ipv6", ip: "ip6", access_ip: "access_ip6", block_size: 122 },
];

/// Gives the cluster's families.
pub fn translate(draft: &mut Draft) -> Vec<Family> {
    let families: Vec<_> =
        FAMILIES.into_iter().filter(|family| draft.is_on(&format!("{}_stack", family.name))).collect();
    for (setting, variable) in [("network.pods", "kube_pods_subnet"), ("network.services", "kube_service_addresses")] {
        let cidrs = families.iter().filter_map(|family| draft.text(&format!("{variable}{}", family.suffix))).collect();
        draft.set(setting, values::one_or_all(cidrs), variable);
    }
    let plugin = draft.text("kube_network_plugin").unwrap_or_default();
    let cni = match &*plugin {
        "calico" | "cilium" | "flannel" | "bridge" | "none" => &plugin,
        "cni" => "none",
        _ => {
            draft.lose("kube_network_plugin", &format!("`{plugin}` is not supported, so `network.cni` is `none`"));
            "none"
        }
    };
    draft.set("network.cni", cni, "kube_network_plugin");
    match cni {
        "calico" => calico(draft, &families),
        "cilium" => cilium(draft),
        _ => {}
    }
    match draft.setting("network.kubeProxy.mode").as_str() {
        None => draft.set("network.kubeProxy.mode", "none", "kube_proxy_remove"),
        Some("ipvs") => {
            let strict = draft.is_on("kube_proxy_strict_arp").then_some(true);
            let scheduler = draft.text("kube_proxy_scheduler").filter(|name| name != "rr");
            let ipvs = values::compact(json!({"strictARP": strict, "scheduler": scheduler}));
            draft.set("network.kubeProxy.config.ipvs", ipvs, "kube_proxy_strict_arp");
        }
        Some(_) => {}
    }
    families
}

fn calico(draft: &mut Draft, families: &[Family]) {
    for Family { name, suffix, block_size, .. } in families {
        let [vxlan, ipip, size, cidr, nat] =
            ["calico_vxlan_mode", "calico_ipip_mode", "calico_pool_blocksize", "calico_pool_cidr", "nat_outgoing"]
                .map(|variable| format!("{variable}{suffix}"));
        // An inventory that asks for IPIP alone is from before VXLAN became the default.
        let has_vxlan = draft.is_written(&vxlan) || draft.text(&ipip).is_none_or(|mode| mode == "Never");
        let encapsulation = match (draft.text(&vxlan).filter(|_| has_vxlan).as_deref(), draft.text(&ipip).as_deref()) {
            (Some("Always"), _) => "VXLAN",
            (Some("CrossSubnet"), _) => "VXLANCrossSubnet",
            (_, Some("Always")) => "IPIP",
            (_, Some("CrossSubnet")) => "IPIPCrossSubnet",
            _ => "None",
        };
        let pool = json!({
            "encapsulation": encapsulation,
            "blockSize": draft.get_as(&size, Number).filter(|size| size != block_size),
            "cidr": draft.text(&cidr),
            "nat": draft.get_as(&nat, Flag).filter(|nat| *nat == false),
        });
        draft.set(&format!("network.calico.pools.{name}"), values::compact(pool), &vxlan);
    }
    if draft.text("calico_network_backend").as_deref() == Some("bird") {
        let asn = draft.get_as("global_as_num", Number);
        draft.set(
            "network.calico.bgp",
            values::compact(json!({"enabled": true, "asn": asn})),
            "calico_network_backend",
        );
    }
    if draft.is_on("peer_with_router") {
        for peer in values::items(&draft.get("peers").unwrap_or_default()) {
            draft.push("network.calico.bgp.peers", common::peer(&peer["router_id"], &peer["as"]), "peers");
            let asn = draft.get_as("global_as_num", Number);
            draft.set("network.calico.bgp", json!({"asn": asn, "nodeToNodeMesh": false}), "peer_with_router");
            draft.lose_others("peers", peer, "router_id as scope name");
        }
    }
    if let Some(method) = draft.text("calico_ip_auto_method") {
        let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        match method.strip_prefix("interface=").filter(is_name) {
            Some(name) => draft.set("network.calico.interface", name, "calico_ip_auto_method"),
            None => draft.note("calico_ip_auto_method", "Calico uses each node's own address"),
        }
    }
}

fn cilium(draft: &mut Draft) {
    match draft.text("cilium_tunnel_mode").as_deref() {
        None | Some("vxlan") => {}
        Some("disabled") => draft.set("network.cilium.routing", "native", "cilium_tunnel_mode"),
        Some(protocol) => draft.set("network.cilium.tunnelProtocol", protocol, "cilium_tunnel_mode"),
    }
    let has_ui = !draft.is_written("cilium_enable_hubble_ui") || draft.is_on("cilium_enable_hubble_ui");
    let hubble = if draft.is_on("cilium_enable_hubble") {
        json!({"relay": true, "ui": has_ui})
    } else {
        json!({"enabled": false})
    };
    draft.set("network.cilium.hubble", hubble, "cilium_enable_hubble");
    if draft.is_on("cilium_encryption_enabled") {
        match draft.text("cilium_encryption_type").as_deref() {
            Some("wireguard") => {
                let encryption = json!({"enabled": true, "type": "wireguard"});
                draft.set("network.cilium.values.encryption", encryption, "cilium_encryption_enabled");
            }
            _ => draft.lose("cilium_encryption_enabled", "IPsec needs a key that the cluster file has no place for"),
        }
    }
}
