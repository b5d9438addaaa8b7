//! kube-proxy in each of its modes.
#![cfg(test)]

mod common;

use common::{cluster, files, spec};
use kubewright_components::{api_parts, host_parts};

fn on_a_worker(mode: &str) -> Vec<String> {
    let spec = spec(&format!("network: {{cni: none, kubeProxy: {{mode: {mode}}}}}"));
    let cluster = cluster(&spec);
    let parts = host_parts(&cluster, &cluster.nodes[3]).unwrap().into_iter().filter(|part| part.name == "kube-proxy");
    parts.flat_map(|part| part.resources).map(|resource| resource.key().to_string()).collect()
}

#[test]
fn each_mode_has_its_own_rules_and_the_tools_to_remove_them() {
    assert_eq!(on_a_worker("iptables"), ["packet rules of kube-proxy-iptables"]);
    assert_eq!(on_a_worker("nftables"), ["packet rules of kube-proxy-nftables", "package nftables"]);
    assert!(["package ipset", "module ip_vs"].iter().all(|key| on_a_worker("ipvs").contains(&key.to_string())));
    assert_eq!(on_a_worker("none"), [""; 0]);
}

#[test]
fn the_users_configuration_is_merged_last() {
    let spec = spec("network: {kubeProxy: {mode: ipvs, config: {ipvs: {scheduler: lc}, conntrack: {maxPerCore: 7}}}}");
    let mut cluster = cluster(&spec);
    cluster.nodes[3].quirks.fixed_conntrack = true;
    let file = files(&cluster, 0, &["kubeadm.yaml"]);
    assert!(["mode: ipvs", "scheduler: lc", "maxPerCore: 7"].iter().all(|line| file.contains(line)), "{file}");
}

#[test]
fn with_mode_none_it_has_no_objects_and_kubeadm_is_told() {
    let spec = spec("network: {cni: none, kubeProxy: {mode: none}}");
    let cluster = cluster(&spec);
    assert!(files(&cluster, 0, &["kubeadm.yaml"]).contains("proxy:\n  disabled: true"));
    assert!(api_parts(&cluster).unwrap().iter().any(|part| part.name == "kube-proxy" && part.items.is_empty()));
}
