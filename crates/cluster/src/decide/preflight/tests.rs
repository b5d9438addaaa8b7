//! Resolution and preflight for hosts that the lab can't imitate.

use std::path::Path;

use kubewright_artifacts::{Sources, Store};
use kubewright_spec::Spec;
use serde_json::json;

use crate::decide::{preflight, resolve};
use crate::observe::{Facts, Network, Seen, Survey};

/// A host with a NAT interface that has the default route, and a second one on `segment`.
pub(in crate::decide) fn host(name: &str, segment: &str, last: u8) -> Facts {
    let address = |local: String, prefixlen| json!({"local": local, "prefixlen": prefixlen, "scope": "global"});
    let links = json!([
        {"ifname": "nat", "mtu": 1500, "addr_info": [address("10.0.2.15".into(), 24)]},
        {"ifname": "lan", "mtu": 9000, "addr_info": [address(format!("{segment}.99"), 32), address(format!("{segment}.{last}"), 24)]},
    ]);
    let routes = json!([
        {"dst": "default", "gateway": "10.0.2.2", "dev": "nat"},
        {"dst": "10.0.0.0/8", "gateway": "10.0.2.2", "dev": "nat"},
        {"dst": "10.0.2.0/24", "dev": "nat"},
        {"dst": format!("{segment}.0/24"), "dev": "lan"},
    ]);
    Facts {
        hostname: name.into(),
        machine: "aarch64".into(),
        memory_mib: 4096,
        free_disk_mib: 20_000,
        cgroup_controllers: ["cpu", "cpuset", "memory", "pids"].map(Into::into).into(),
        network: Network::parse(&links.to_string(), [&routes.to_string(), ""]),
        ..Facts::default()
    }
}

/// Each node as `name address interface`, and each problem as `host: message`.
fn checked(api: &str, hosts: [Facts; 2]) -> (Vec<String>, Vec<String>) {
    let text = format!(
        "apiVersion: kubewright/v1\nname: test\nkubernetes: {{distribution: kubeadm}}\n{api}\n\
         hosts: [{{address: a, role: control-plane}}, {{address: b, role: worker}}]"
    );
    let spec = Spec::parse(&text, Path::new("cluster.yaml")).unwrap();
    let seen = spec.hosts.iter().zip(hosts).map(|(host, facts)| Seen { host, facts }).collect();
    let survey = Survey { seen, unreachable: Vec::new(), running: None };
    let store = Store::open(Sources { cache: "unused".into(), bundle: None, search: None }).unwrap();
    let resolved = resolve(&spec, &survey, &store, |_| true).unwrap();
    let nodes = &resolved.cluster.nodes;
    let found = nodes.iter().flat_map(|node| preflight(&resolved.cluster, node, survey.facts(node.host).unwrap()));
    let problems = resolved.objections.iter().cloned().chain(found);
    (
        nodes.iter().map(|node| format!("{} {} {}", node.peer.name, node.address, node.interface)).collect(),
        problems.map(|problem| format!("{}: {}", problem.host.unwrap(), problem.message)).collect(),
    )
}

const API: &str = "api: {address: 192.168.1.10}";

#[test]
fn the_shared_segment_wins_over_the_default_route_and_a_floating_address_is_passed_over() {
    let (nodes, problems) = checked(API, [host("one", "192.168.1", 11), host("two", "192.168.1", 21)]);
    assert_eq!(nodes, ["one 192.168.1.11 lan", "two 192.168.1.21 lan"]);
    assert_eq!(problems, [""; 0]);
}

#[test]
fn hosts_that_would_share_a_nat_address_are_refused() {
    let (_, problems) = checked("", [host("one", "192.168.1", 11), host("two", "192.168.1", 21)]);
    assert_eq!(problems, ["b: has the node address 10.0.2.15, as a does"]);
}

#[test]
fn a_shared_address_and_a_bridge_need_one_segment() {
    let (_, problems) = checked(API, [host("one", "192.168.0", 11), host("two", "192.168.1", 21)]);
    let expected = [
        "a: `api.address` 192.168.1.10 is on none of its networks; nat is on 10.0.2.0/24",
        "a: `network.cni: bridge` needs all hosts on one segment, and 192.168.1.21 is not on 10.0.2.0/24",
    ];
    assert_eq!(problems, expected);
}

#[test]
fn every_shortcoming_of_every_host_is_named_at_once() {
    let small = Facts {
        clock_skew: -3600,
        memory_mib: 900,
        free_disk_mib: 100,
        cgroup_controllers: ["cpu", "cpuset", "pids"].map(Into::into).into(),
        ..host("one", "192.168.1", 11)
    };
    let (_, problems) = checked(API, [small, Facts { machine: "armv7l".into(), ..host("two", "192.168.1", 21) }]);
    let expected = [
        "b: has the architecture `armv7l`",
        "a: its clock is 3600 s behind this machine's",
        "a: has 900 MiB of memory, and its role needs 1700",
        "a: has 100 MiB free in /var/lib, and needs 2048",
        "a: lacks the cgroup controllers memory",
    ];
    assert_eq!(problems, expected);
}
