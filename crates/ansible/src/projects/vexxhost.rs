//! The `vexxhost.kubernetes` collection, which Atmosphere uses too.

use serde_json::json;

use super::{Groups, Project, common, registries};
use crate::translate::Draft;
use crate::translate::table::{Section, always, copy, harmless, lost, noted, only, read, when};
use crate::translate::values::Kind::{Choice, Flag, Number, Pairs, Same, Tag, Text, Texts};

pub const PROJECT: Project = Project {
    title: "vexxhost.kubernetes",
    distribution: "kubeadm",
    cluster: "kubernetes",
    control_plane: Groups { names: "controllers", variable: Some("kubernetes_control_plane_group") },
    workers: Groups { names: "all", variable: Some("kubernetes_group") },
    signs: "kubernetes_hostname kubernetes_keepalived_* kubernetes_control_plane_group",
    derived: &[],
    table: TABLE,
    translate,
};

const TABLE: &[Section] = &[
    always(&[
        copy("kubernetes_version", "kubernetes.version", Text).vital(),
        read("kubernetes_hostname", "controlPlane.sans"),
        read("kube_vip_enabled", "api.provider").or("true").vital(),
        read("kubelet_hostname", "hosts[].name").or("{{ inventory_hostname_short }}"),
        read("kubelet_node_ip kubernetes_node_ip", "hosts[].nodeAddresses"),
        copy("kubelet_sysctls", "hosts[].system.sysctls", Pairs),
        copy("kubernetes_allow_unsafe_swap kubelet_allow_unsafe_swap", "hosts[].system.swap", SWAP).unless("disable"),
        copy("kubernetes_image_repository", "artifacts.imageRepository", Text).unless("registry.k8s.io"),
        copy("kubernetes_coredns_node_selector", "dns.nodeSelector", Texts),
        copy("kubernetes_oidc_issuer_url", "controlPlane.oidc.issuerUrl", Text),
        copy("kubernetes_oidc_client_id", "controlPlane.oidc.clientId", Text),
        copy("kubernetes_oidc_username_claim", "controlPlane.oidc.usernameClaim", Text),
        copy("kubernetes_remove_kube_proxy", "network.kubeProxy.mode", KUBE_PROXY),
        copy("cilium_replace_kube_proxy", "network.cilium.kubeProxyReplacement", Flag).unless("false"),
        copy("cilium_ipv4_cidr", "network.pods", Text).vital(),
        copy("cilium_image_tag", "network.cilium.version", Text),
        copy("cilium_helm_values", "network.cilium.values", Same),
        read("containerd_insecure_registries", "registries"),
        read("http_proxy https_proxy no_proxy", "proxy"),
        noted("containerd_version runc_version cri_tools_* cni_plugins_version", "Kubewright installs its own version"),
        noted("*_download_url", "downloads come from upstream, or from `artifacts.mirrors`"),
        only("kubelet_cri_socket kubernetes_cri_socket", "unix:///run/containerd/containerd.sock"),
        only("containerd_storage_dir", "/var/lib/containerd"),
        harmless("kubernetes_control_plane_group kubernetes_group kubernetes_non_init_namespace kubernetes_custom_*"),
        harmless(
            "kubernetes_keepalived_vrid kube_vip_skip_ha_cleanup kube_vip_control_plane_group *_checksums *_download_dest",
        ),
    ]),
    when(
        "kube_vip_enabled | bool",
        &[
            read("kube_vip_address keepalived_vip kubernetes_keepalived_vip", "api.address").vital(),
            read("kube_vip_interface keepalived_interface kubernetes_keepalived_interface", "api.kubeVip.interface"),
            copy("kube_vip_mode", "api.announce", Choice(&[("arp", "layer2"), ("bgp", "bgp")])).unless("layer2"),
            copy("kube_vip_image_tag", "api.kubeVip.version", Text),
            copy("kube_vip_image", "api.kubeVip.version", Tag),
            read("kube_vip_bgp_as kube_vip_bgp_peer*", "api.bgp"),
            read("kube_vip_bgp_routerid", "hosts[].routerId"),
        ],
    ),
    always(&[lost("kubernetes_* kubelet_* kube_vip_* cilium_* containerd_* envoy_gateway_*")]),
];

const SWAP: crate::translate::values::Kind = Choice(&[("true", "keep"), ("false", "disable")]);
const KUBE_PROXY: crate::translate::values::Kind = Choice(&[("true", "none"), ("false", "iptables")]);

fn translate(draft: &mut Draft) {
    for member in draft.members.clone().iter() {
        let name = draft.text_for(member.host, "kubelet_hostname").unwrap_or_default();
        common::node_name(draft, member, &name, "kubelet_hostname");
        for variable in ["kubelet_node_ip", "kubernetes_node_ip"] {
            let address = draft.text_for(member.host, variable);
            common::node_addresses(draft, member, address.into_iter().collect(), variable);
        }
    }
    if common::has_workers(draft) {
        draft.set("controlPlane.schedulable", true, "");
    }
    api(draft);
    let cilium = json!({"tunnelProtocol": "geneve", "hubble": {"enabled": false}});
    draft.set("network", json!({"cni": "cilium", "services": "10.96.0.0/12", "cilium": cilium}), "");
    if draft.setting("network.cilium.values.tunnelPort").is_null() {
        draft.set("network.cilium.values.tunnelPort", 6082, "");
    }
    if draft.setting("network.pods").is_null() {
        draft.set("network.pods", "10.0.0.0/10", "cilium_ipv4_cidr");
        draft.note(
            "cilium_ipv4_cidr",
            "the default of 10.0.0.0/8 holds the Services' network, so pods get its first quarter",
        );
    }
    draft.set("loadBalancer.provider", "none", "");
    draft.note("envoy_gateway", "Envoy Gateway is not installed; add its chart to `addons` if you use it");
    registries::insecure(draft, "containerd_insecure_registries");
    common::proxy_variables(draft);
}

fn api(draft: &mut Draft) {
    let hostname = draft.text("kubernetes_hostname");
    let first_written = |draft: &Draft, names: [&'static str; 3]| names.into_iter().find(|name| draft.is_written(name));
    let address = first_written(draft, ["kube_vip_address", "keepalived_vip", "kubernetes_keepalived_vip"]);
    match (address.filter(|_| draft.is_on("kube_vip_enabled")), &hostname) {
        (Some(variable), _) => {
            let address = draft.text(variable);
            draft.set("api", json!({"address": address, "provider": "kube-vip"}), variable);
            let interface =
                first_written(draft, ["kube_vip_interface", "keepalived_interface", "kubernetes_keepalived_interface"]);
            common::shared_interface(draft, "api.kubeVip.interface", interface.unwrap_or_default());
        }
        (None, Some(name)) if !common::is_control_plane_address(draft, name) => {
            draft.set("api", json!({"address": name, "provider": "external"}), "kubernetes_hostname");
        }
        _ => {}
    }
    hostname.iter().for_each(|name| common::san(draft, name, "kubernetes_hostname"));
    if *draft.setting("api.announce") == "bgp" {
        let asn = draft.get_as("kube_vip_bgp_as", Number).unwrap_or(65000.into());
        draft.set("api.bgp.asn", asn, "kube_vip_bgp_as");
        common::kube_vip_peers(draft, "api.bgp.peers", "kube_vip_bgp_peers", "kube_vip_bgp_");
        common::router_ids(draft, "kube_vip_bgp_routerid");
    }
}
