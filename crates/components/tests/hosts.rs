//! What kubeadm, containerd, keepalived and the bridge put on hosts.
#![cfg(test)]

mod common;

use common::{assert_sound, cluster, files, spec};
use kubewright_components::{Member, Quirks, host_parts};

const KEEPALIVED: &str = "api: {address: 10.77.0.10, provider: keepalived}";

#[test]
fn a_founder() {
    let wanted =
        ["kubeadm", "kubelet/", "kubelet.conf", "haproxy", "keepalived", "config.toml", "cni", "routes", "sysctl"];
    insta::assert_snapshot!(files(&cluster(&spec(KEEPALIVED)), 0, &wanted));
}

#[test]
fn a_dual_stack_worker_in_a_container() {
    let spec = spec("network: {pods: ['fd00:244::/56', 10.244.0.0/16], services: ['fd00:96::/112', 10.96.0.0/16]}");
    let mut cluster = cluster(&spec);
    let advertised_links = vec!["eth0.7".into()];
    let quirks = Quirks {
        cgroup_v1: true,
        swap: true,
        fixed_limits: true,
        resolved: true,
        advertised_links,
        ..Quirks::default()
    };
    cluster.nodes[3].quirks = quirks;
    insta::assert_snapshot!(files(
        &cluster,
        3,
        &["kubelet/", "kubelet.conf", "config.toml", "cni", "routes", "sysctl"]
    ));
}

#[test]
fn each_part_follows_what_it_needs_and_no_thing_is_in_two() {
    let spec = spec(KEEPALIVED);
    let mut cluster = cluster(&spec);
    cluster.nodes[1].etcd.as_mut().unwrap().has_data = true;
    for node in &cluster.nodes {
        assert_sound(&host_parts(&cluster, node).unwrap());
    }
}

#[test]
fn what_depends_on_other_nodes_is_deferred_while_they_are_unknown() {
    let spec = spec(KEEPALIVED);
    let mut cluster = cluster(&spec);
    cluster.peers = None;
    let parts = host_parts(&cluster, &cluster.nodes[0]).unwrap();
    let deferred: Vec<_> = parts.iter().filter(|part| part.deferred).map(|part| part.name).collect();
    assert_eq!(deferred, ["pod network", "API address"]);
}

#[test]
fn a_member_record_of_format_1_opens_and_a_newer_one_is_refused() {
    let text = include_str!("member-1.json");
    let member = Member::parse(text).unwrap();
    assert_eq!((member.cluster.endpoint().as_str(), member.node.name.as_str()), ("10.77.0.10:6443", "cp1"));
    assert_eq!((member.founder, member.etcd_members.len()), (true, 3));
    assert!(Member::parse(&text.replace("\"format\": 1", "\"format\": 2")).unwrap_err().contains("newer"));
}
