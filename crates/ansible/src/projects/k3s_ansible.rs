//! timothystewart6/k3s-ansible

use serde_json::{Value as Json, json};

use super::common::{self, ON_OFF};
use super::{Groups, Project, k3s_flags, registries};
use crate::translate::table::{Section, always, copy, harmless, lost, only, read, when};
use crate::translate::values::Kind::{Choice, Flag, List, Number, Text};
use crate::translate::{Draft, connection, values};

pub const PROJECT: Project = Project {
    title: "timothystewart6/k3s-ansible",
    distribution: "k3s",
    cluster: "k3s",
    control_plane: Groups { names: "master", variable: Some("group_name_master") },
    workers: Groups { names: "node", variable: None },
    signs: "k3s_* apiserver_endpoint",
    derived: &[],
    table: TABLE,
    translate,
};

const TABLE: &[Section] = &[
    always(&[
        copy("k3s_version", "kubernetes.version", Text).vital(),
        read("k3s_token token", "kubernetes.k3s.token"),
        read("extra_server_args", "kubernetes.k3s.serverArgs"),
        read("extra_agent_args", "kubernetes.k3s.agentArgs"),
        read("apiserver_endpoint kube_vip_endpoint", "api.address").vital(),
        read("calico_iface cilium_iface", "network.cni"),
        read("kube_vip_lb_ip_range", "loadBalancer.provider loadBalancer.pools"),
        read("cilium_bgp", "loadBalancer.provider").or("false").vital(),
        copy("system_timezone", "hosts[].system.timeZone", Text).unless("Your/Timezone"),
        copy("disable_swap", "hosts[].system.swap", Choice(&[("true", "disable"), ("false", "keep")]))
            .unless("disable"),
        copy("custom_reboot_command", "hosts[].system.rebootCommand", Text),
        read("custom_registries custom_registries_yaml", "registries"),
        read("proxy_env", "proxy"),
        read("proxmox_lxc_configure", "proxmox"),
        lost("server_init_args"),
        harmless("flannel_iface k3s_node_ip k3s_master_taint extra_args systemd_dir proxmox_lxc_* k3s_create_*"),
    ]),
    when(
        "apiserver_endpoint is defined",
        &[
            copy("kube_vip_tag_version", "api.kubeVip.version", Text),
            read("kube_vip_iface", "api.kubeVip.interface"),
            read("kube_vip_arp", "api.announce").or("true"),
            read("kube_vip_bgp", "api.announce"),
            read("kube_vip_bgp_as", "api.bgp.asn").or("64513"),
            read("kube_vip_bgp_peeraddress", "api.bgp.peers").or("192.168.30.1"),
            read("kube_vip_bgp_peeras", "api.bgp.peers").or("64512"),
            read("kube_vip_bgp_peers kube_vip_bgp_peers__*", "api.bgp.peers"),
            read("kube_vip_bgp_routerid", "hosts[].routerId"),
        ],
    ),
    when(
        "kube_vip_lb_ip_range is defined",
        &[copy("kube_vip_cloud_provider_tag_version", "loadBalancer.kubeVip.cloudProviderVersion", Text)],
    ),
    when(
        "apiserver_endpoint is defined and kube_vip_lb_ip_range is not defined and not cilium_bgp | bool",
        &[
            read("metal_lb_ip_range", "loadBalancer.pools").or("192.168.30.80-192.168.30.90"),
            copy("metal_lb_mode", "loadBalancer.announce", Text).unless("layer2"),
            copy("metal_lb_type", "loadBalancer.metallb.mode", Text).unless("native"),
            copy("metal_lb_controller_tag_version", "loadBalancer.metallb.version", Text),
            read("metal_lb_interfaces", "loadBalancer.interfaces"),
            read("metal_lb_bgp_my_asn metal_lb_bgp_peer_asn metal_lb_bgp_peer_address", "loadBalancer.bgp"),
        ],
    ),
    when(
        "calico_iface is defined or cilium_iface is defined",
        &[copy("cluster_cidr", "network.pods", List).or("10.52.0.0/16").vital()],
    ),
    when(
        "calico_iface is defined and cilium_iface is not defined",
        &[
            copy("calico_tag", "network.calico.version", Text),
            copy("calico_ebpf", "network.calico.dataplane", Choice(&[("true", "ebpf"), ("false", "iptables")]))
                .unless("iptables"),
            copy("calico_blockSize", "network.calico.pools.ipv4.blockSize", Number).unless("26"),
            copy("calico_encapsulation", "network.calico.pools.ipv4.encapsulation", Text).unless("VXLANCrossSubnet"),
            copy("calico_natOutgoing", "network.calico.pools.ipv4.nat", ON_OFF).unless("true"),
            copy("calico_nodeSelector", "network.calico.pools.ipv4.nodeSelector", Text).unless("all()"),
        ],
    ),
    when(
        "cilium_iface is defined",
        &[
            copy("cilium_tag", "network.cilium.version", Text),
            copy("cilium_mode", "network.cilium.routing", ROUTING).or("native"),
            read("cilium_hubble", "network.cilium.hubble").or("true"),
            copy("cilium_envoy", "network.cilium.envoy", Flag).unless("true"),
            copy("kube_proxy_replacement", "network.cilium.kubeProxyReplacement", Flag).or("true"),
            copy("enable_bpf_masquerade", "network.cilium.values.bpf.masquerade", Flag).or("true"),
        ],
    ),
    when(
        "cilium_iface is defined and kube_proxy_replacement | bool",
        &[
            copy("bpf_lb_algorithm", "network.cilium.loadBalancer.algorithm", Text).or("maglev"),
            copy("bpf_lb_mode", "network.cilium.loadBalancer.mode", Text).or("hybrid"),
        ],
    ),
    when(
        "cilium_iface is defined and cilium_bgp | bool",
        &[
            copy("cilium_bgp_my_asn", "network.cilium.bgp.asn", Number).or("64513"),
            read("cilium_bgp_peer_asn", "network.cilium.bgp.peers").or("64512"),
            read("cilium_bgp_peer_address cilium_bgp_neighbors cilium_bgp_neighbors__*", "network.cilium.bgp.peers"),
            read("cilium_bgp_lb_cidr", "loadBalancer.pools").or("192.168.31.0/24"),
            copy("cilium_exportPodCIDR", "network.cilium.bgp.exportPodCidr", Flag).or("true"),
            only("cilium_bgp_neighbors_groups", "k3s_all"),
        ],
    ),
];

const ROUTING: values::Kind = Choice(&[("native", "native"), ("tunnel", "tunnel"), ("routed", "tunnel")]);

fn translate(draft: &mut Draft) {
    let cni = ["cilium", "calico"].into_iter().find(|cni| draft.is_written(&format!("{cni}_iface")));
    draft.set("network.cni", cni.unwrap_or("flannel"), "");
    api(draft);
    load_balancer(draft);
    // A lone server is not given the token.
    if common::control_plane(draft).len() > 1 {
        k3s_flags::token(draft, if draft.is_written("k3s_token") { "k3s_token" } else { "token" });
    }
    k3s_flags::translate(draft, false);
    match cni {
        Some("calico") => calico(draft),
        Some(_) => cilium(draft),
        None => {}
    }
    if draft.is_on("custom_registries") {
        registries::k3s(draft, "custom_registries_yaml");
    }
    let proxy = draft.get("proxy_env").unwrap_or_default();
    common::proxy(draft, &proxy, "proxy_env");
    if draft.is_on("proxmox_lxc_configure") {
        for host in draft.evaluator.inventory.members("proxmox") {
            let hypervisor = json!({"address": connection::address(draft, host), "ssh": connection::ssh(draft, host)});
            draft.push("proxmox", values::compact(hypervisor), "proxmox_lxc_configure");
        }
    }
}

/// The older layout has no shared address, and no MetalLB.
fn api(draft: &mut Draft) {
    let Some(endpoint) = draft.text("apiserver_endpoint") else { return };
    let variable = if draft.text("kube_vip_endpoint").is_some() { "kube_vip_endpoint" } else { "apiserver_endpoint" };
    let address = draft.text(variable);
    draft.set("api.address", address, variable);
    draft.set("api.provider", "kube-vip", variable);
    common::san(draft, &endpoint, "apiserver_endpoint");
    common::shared_interface(draft, "api.kubeVip.interface", "kube_vip_iface");
    if draft.is_on("kube_vip_bgp") {
        if draft.is_on("kube_vip_arp") {
            draft.lose("kube_vip_arp", "the address is announced by BGP or on layer 2, not both");
        }
        let peers = peers(draft, "kube_vip_bgp_peers", "kube_vip_bgp_peeraddress", "kube_vip_bgp_peeras");
        let asn = draft.get_as("kube_vip_bgp_as", Number);
        draft.set("api", json!({"announce": "bgp", "bgp": {"asn": asn, "peers": peers}}), "kube_vip_bgp");
        common::router_ids(draft, "kube_vip_bgp_routerid");
    }
}

/// The list `list` with every `list__*`, or else the one peer of two variables.
fn peers(draft: &mut Draft, list: &str, address: &str, asn: &str) -> Vec<Json> {
    let names = draft
        .evaluator
        .names()
        .filter(|name| name.strip_prefix(list).is_some_and(|rest| rest.is_empty() || rest.starts_with("__")));
    let names: std::collections::BTreeSet<_> = names.cloned().collect();
    let lists: Vec<_> = names.iter().filter_map(|name| draft.get(name)).collect();
    let listed =
        lists.iter().flat_map(values::items).map(|peer| common::peer(&peer["peer_address"], &peer["peer_asn"]));
    let listed: Vec<_> = listed.collect();
    if listed.is_empty() { common::single_peer(draft, address, asn).into_iter().collect() } else { listed }
}

fn load_balancer(draft: &mut Draft) {
    let (provider, pool, variable) = if draft.is_written("kube_vip_lb_ip_range") {
        let (announce, bgp) = (draft.setting("api.announce").clone(), draft.setting("api.bgp").clone());
        draft.set("loadBalancer", values::compact(json!({"announce": announce, "bgp": bgp})), "kube_vip_bgp");
        ("kube-vip", "default", "kube_vip_lb_ip_range")
    } else if draft.is_on("cilium_bgp") {
        if !draft.is_written("cilium_iface") {
            return;
        }
        draft.set("loadBalancer.announce", "bgp", "cilium_bgp");
        ("cilium", "01-lb-pool", "cilium_bgp_lb_cidr")
    } else if draft.is_written("apiserver_endpoint") {
        if *draft.setting("loadBalancer.announce") == "bgp" {
            let peer = common::single_peer(draft, "metal_lb_bgp_peer_address", "metal_lb_bgp_peer_asn");
            let bgp = json!({"asn": draft.get_as("metal_lb_bgp_my_asn", Number), "peers": Vec::from_iter(peer)});
            draft.set("loadBalancer.bgp", values::compact(bgp), "metal_lb_bgp_peer_address");
        } else {
            let interfaces = draft.list("metal_lb_interfaces");
            draft.set("loadBalancer.interfaces", interfaces, "metal_lb_interfaces");
        }
        ("metallb", "first-pool", "metal_lb_ip_range")
    } else {
        return;
    };
    draft.set("loadBalancer.provider", provider, variable);
    if let Some(ranges) = draft.get(variable) {
        draft.push("loadBalancer.pools", common::pool(pool, &ranges), variable);
    }
}

/// Whether a variable names, on every host, the interface that its node has anyway.
fn is_nodes_interface(draft: &mut Draft, variable: &str) -> bool {
    draft.members.clone().iter().all(|member| {
        let name = draft.text_for(member.host, variable).filter(|name| !crate::jinja::facts::is_in(name));
        name.is_none_or(|name| draft.host(member)["interface"] == name)
    })
}

fn calico(draft: &mut Draft) {
    if !is_nodes_interface(draft, "calico_iface") {
        let interface = draft.text("calico_iface");
        draft.set("network.calico.interface", interface, "calico_iface");
    }
}

fn cilium(draft: &mut Draft) {
    for member in draft.members.clone().iter() {
        let device = draft.text_for(member.host, "cilium_iface");
        if let Some(device) = device.filter(|name| name != "auto" && !crate::jinja::facts::is_in(name)) {
            draft.push("network.cilium.devices", device, "cilium_iface");
        }
    }
    let hubble =
        if draft.is_on("cilium_hubble") { json!({"relay": true, "ui": true}) } else { json!({"enabled": false}) };
    draft.set("network.cilium.hubble", hubble, "cilium_hubble");
    if draft.is_on("cilium_bgp") {
        let mut peers = peers(draft, "cilium_bgp_neighbors", "cilium_bgp_peer_address", "cilium_bgp_peer_asn");
        peers.iter_mut().for_each(|peer| peer["multihop"] = true.into());
        draft.set("network.cilium.bgp", json!({"peers": peers, "gracefulRestartTime": 120}), "cilium_bgp");
    }
}
