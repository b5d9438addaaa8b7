//! What components read from a networking spec.

use std::path::Path;

use serde_json::json;

use crate::{DsrDispatch, Encapsulation, KubeProxyMode, Location, Secret, Spec, TunnelProtocol};

const HEAD: &str = "apiVersion: kubewright/v1
name: home
kubernetes: {distribution: kubeadm}
hosts: [{address: 10.77.0.11, role: control-plane}]";
const BGP: &str = "bgp: {asn: 64513, peers: [{address: 10.77.0.1, asn: 64512, password: {file: bgp.txt}}]}";
const POOLS: &str = "pools: [{name: a, addresses: [10.77.0.80-10.77.0.90]}]";

fn parse(text: &str) -> Spec {
    Spec::parse(text, Path::new("/clusters/cluster.yaml")).unwrap_or_else(|invalid| panic!("{invalid}\n{text}"))
}

/// The spec with these blocks, which must also read back the same once serialized.
fn spec(blocks: &str) -> Spec {
    let spec = parse(&format!("{HEAD}\n{blocks}"));
    assert_eq!(parse(&serde_json::to_string(&spec).unwrap()), spec);
    spec
}

#[test]
fn only_a_component_that_is_told_to_speaks_bgp() {
    let quiet = spec(&format!("{BGP}\napi: {{address: 10.77.0.10, provider: kube-vip}}\nnetwork: {{cni: calico}}"));
    assert_eq!((quiet.api_bgp(), quiet.balancer_bgp(), quiet.cni_bgp()), (None, None, None));
    assert!(matches!(&quiet.warnings()[..], [only] if only.contains("`bgp` is not used")));
}

#[test]
fn a_component_overrides_bgp_key_by_key() {
    let spec = spec(&format!(
        "{BGP}\napi: {{address: 10.77.0.10, provider: kube-vip, announce: bgp, bgp: {{asn: 4200000000}}}}
loadBalancer: {{provider: metallb, announce: bgp, bgp: {{peers: []}}, {POOLS}}}"
    ));
    let (api, balancer) = (spec.api_bgp().unwrap(), spec.balancer_bgp().unwrap());
    assert_eq!((api.asn, api.peers[0].object_name().as_str()), (4_200_000_000, "peer-10-77-0-1"));
    assert_eq!(api.peers[0].password, Some(Secret::File("/clusters/bgp.txt".into())));
    assert_eq!((balancer.asn, balancer.peers), (64513, vec![]));
    assert!(matches!(&spec.warnings()[..], [only] if only.contains("MetalLB has no BGP peers")));
}

#[test]
fn one_program_has_one_set_of_sessions() {
    let balancer = |provider| format!("{BGP}\nloadBalancer: {{provider: {provider}, announce: bgp, {POOLS}}}");
    let cilium = spec(&format!("{}\nnetwork: {{cni: cilium, cilium: {{bgp: {{asn: 7}}}}}}", balancer("cilium")));
    assert_eq!((cilium.cni_bgp(), cilium.cni_bgp().unwrap().asn), (cilium.balancer_bgp(), 7));
    assert!(!cilium.cilium_exports_pod_cidr());
    let api = "api: {address: 10.77.0.10, provider: kube-vip, announce: bgp}";
    assert!(spec(&format!("{}\n{api}", balancer("kube-vip"))).kube_vip_shares_sessions());
    assert!(!spec(&balancer("kube-vip")).kube_vip_shares_sessions());
}

#[test]
fn calico_has_a_pool_for_each_family() {
    let spec = spec(
        "network: {cni: calico, pods: [10.244.0.0/16, 'fd00:244::/56'], services: [10.96.0.0/16, 'fd00:96::/112'],
  calico: {pools: {ipv6: {encapsulation: none, nat: false}}}}",
    );
    let pools =
        Vec::from_iter(spec.network.calico_pools().iter().map(|pool| (pool.block_size, pool.encapsulation, pool.nat)));
    assert_eq!(pools, [(26, Encapsulation::VxlanCrossSubnet, true), (122, Encapsulation::None, false)]);
    assert_eq!(spec.cni_bgp().unwrap().asn, 64512);
    assert!(spec.warnings().is_empty());
}

#[test]
fn cilium_dispatches_as_its_routing_allows() {
    for (settings, protocol, dispatch) in [
        ("", Some(TunnelProtocol::Vxlan), None),
        ("routing: native, loadBalancer: {mode: hybrid}", None, Some(DsrDispatch::Opt)),
        ("tunnelProtocol: geneve, loadBalancer: {mode: dsr}", Some(TunnelProtocol::Geneve), Some(DsrDispatch::Geneve)),
    ] {
        let spec = spec(&format!("network: {{cni: cilium, kubeProxy: {{mode: none}}, cilium: {{{settings}}}}}"));
        assert_eq!((spec.network.cilium.tunnel_protocol(), spec.network.cilium.dsr_dispatch()), (protocol, dispatch));
    }
}

#[test]
fn kube_proxy_follows_the_cni() {
    for (network, mode) in [
        ("cni: cilium", KubeProxyMode::Iptables),
        ("cni: cilium, cilium: {kubeProxyReplacement: true}", KubeProxyMode::None),
        ("cni: calico, calico: {dataplane: ebpf}", KubeProxyMode::None),
        ("cni: calico, calico: {dataplane: nftables}", KubeProxyMode::Nftables),
        ("kubeProxy: {mode: ipvs}", KubeProxyMode::Ipvs),
    ] {
        let spec = spec(&format!("network: {{{network}}}\nloadBalancer: {{provider: metallb, {POOLS}}}"));
        assert_eq!((spec.kube_proxy_mode(), spec.needs_strict_arp()), (mode, mode == KubeProxyMode::Ipvs));
    }
}

#[test]
fn a_free_form_block_keeps_its_types() {
    let spec = spec(
        "addons: [{name: a, chart: charts/a.tgz, values: {gone: null, list: [], map: {},
  text: ['1', !!str 2, 'true', inf, 1.2.3, ''],
  numbers: [1, -2, 0, 0.5, 0644, 0x10], flags: [true, no], nested: [{a: ~}]}}]",
    );
    let expected = json!({"gone": null, "list": [], "map": {}, "text": ["1", "2", "true", "inf", "1.2.3", ""],
        "numbers": [1, -2, 0, 0.5, 420, 16], "flags": [true, false], "nested": [{"a": null}]});
    assert_eq!(json!(spec.addons[0].values), expected);
    assert_eq!(spec.addons[0].chart, Some(Location::Path("/clusters/charts/a.tgz".into())));
}

#[test]
fn a_cni_config_is_a_block_or_json() {
    let read = |config| {
        let spec =
            spec(&format!("network: {{multus: {{enabled: true, networks: [{{name: lan, config: {config}}}]}}}}"));
        serde_json::from_str::<serde_json::Value>(&spec.network.multus.networks[0].config_json()).unwrap()
    };
    let expected = json!({"cniVersion": "0.3.1", "name": "lan", "type": "macvlan", "mtu": 1500});
    assert_eq!(read("{type: macvlan, mtu: 1500}"), expected);
    assert_eq!(read(r#"'{"type": "macvlan", "mtu": 1500}'"#), expected);
}

#[test]
fn a_range_splits_into_cidrs() {
    let spec = spec(&format!("loadBalancer: {{provider: metallb, {POOLS}}}"));
    let cidrs = spec.load_balancer.pools[0].addresses[0].cidrs();
    assert_eq!(format!("{cidrs:?}"), "[10.77.0.80/29, 10.77.0.88/31, 10.77.0.90/32]");
}

#[test]
fn every_host_has_a_router_id() {
    let host = &spec("").hosts[0];
    let id = |addresses: &[&str]| host.bgp_router_id(&Vec::from_iter(addresses.iter().map(|ip| ip.parse().unwrap())));
    assert_eq!(id(&["fd00::11", "10.77.0.11"]).to_string(), "10.77.0.11");
    assert_ne!(id(&["fd00::11"]), id(&["fd00::12"]));
}
