//! Resolution and preflight for hosts that the lab can't imitate.

use std::path::Path;

use kubewright_artifacts::{Sources, Store};
use kubewright_components::Platform;
use kubewright_spec::Spec;
use serde_json::json;

use crate::decide::{file_for_flags, preflight, resolve, warnings};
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

/// Each node as `name address interface`, and each problem as `host: message`, or else each warning.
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
    let is_fine = problems.clone().next().is_none();
    let warned = nodes.iter().flat_map(|node| warnings(&resolved.cluster, node, survey.facts(node.host).unwrap()));
    let warned = warned.filter(|_| is_fine).map(|warning| format!("warning: {warning}"));
    (
        nodes.iter().map(|node| format!("{} {} {}", node.peer.name, node.address, node.interface)).collect(),
        problems.map(|problem| format!("{}: {}", problem.host.unwrap(), problem.message)).chain(warned).collect(),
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

#[test]
fn a_disk_on_which_the_kubelet_would_evict_is_refused_unless_its_thresholds_are_set() {
    let hosts = || {
        [("one", 11, 17_047), ("two", 21, 17_048)].map(|(name, last, free_disk_mib)| {
            let mut facts = Facts { free_disk_mib, ..host(name, "192.168.1", last) };
            facts.condition.disk_mib = 100_000;
            facts
        })
    };
    let expected = "a: has 17047 of 100000 MiB free in /var/lib, and needs 17048 to keep 15 % free, \
        so the kubelet would evict pods and delete images";
    assert_eq!(checked(API, hosts()).1, [expected]);
    let tuned = format!("{API}\nkubelet: {{config: {{evictionHard: {{nodefs.available: 1Gi}}}}}}");
    assert_eq!(checked(&tuned, hosts()).1, [""; 0]);
}

#[test]
fn a_raspberry_pi_is_judged_by_its_running_kernel_and_is_mended_rather_than_refused() {
    let mut pi = host("one", "192.168.1", 11);
    pi.condition.boot_file = Some("/boot/firmware/cmdline.txt".into());
    assert_eq!(file_for_flags(&pi), None);
    pi.cgroup_controllers.retain(|controller| controller != "memory");
    assert_eq!(file_for_flags(&pi), Some("/boot/firmware/cmdline.txt"));
    let mut narrow = host("two", "192.168.1", 21);
    narrow.condition.is_32_bit = true;
    assert_eq!(checked(API, [pi, narrow]).1, ["b: has a 32-bit system on its 64-bit kernel"]);
}

#[test]
fn the_flags_belong_in_the_file_that_the_firmware_reads() {
    let root = tempfile::tempdir().unwrap();
    let chosen = |file: &str, text: &str| {
        let path = root.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        let script = format!("{}\nboot_file \"$1\"", include_str!("../../observe/os.sh"));
        let output = std::process::Command::new("sh").args(["-euc", &script, "sh"]).arg(root.path()).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(chosen("boot/cmdline.txt", "DO NOT EDIT THIS FILE\n"), "");
    assert_eq!(chosen("boot/cmdline.txt", "root=/dev/mmcblk0p2\n"), "/boot/cmdline.txt\n");
    assert_eq!(chosen("boot/firmware/cmdline.txt", "root=PARTUUID=1\n"), "/boot/firmware/cmdline.txt\n");
    assert_eq!(chosen("boot/firmware/current/cmdline.txt", "root=LABEL=w\n"), "/boot/firmware/current/cmdline.txt\n");
}

#[test]
fn a_confined_container_needs_its_hypervisor_in_the_file() {
    let hosts = || {
        let mut guest = host("one", "192.168.1", 11);
        (guest.quirks.os.platform, guest.condition.has_read_only_sysctls) = (Platform::Lxc, true);
        guest.quirks.os.absent_modules.push("br_netfilter".into());
        [guest, host("two", "192.168.1", 21)]
    };
    let expected = [
        "a: has no kernel module `br_netfilter`",
        "a: is an LXC container in which the kubelet can't change the kernel's settings",
    ];
    assert_eq!(checked(API, hosts()).1, expected);
    assert_eq!(checked(&format!("{API}\nproxmox: [{{address: pve}}]"), hosts()).1, [""; 0]);
}

#[test]
fn a_clock_that_drifts_and_a_resolver_on_the_loopback_are_warned_about() {
    let mut adrift = host("one", "192.168.1", 11);
    (adrift.condition.is_adrift, adrift.condition.has_loopback_resolver) = (true, true);
    let mut resolved = host("two", "192.168.1", 21);
    (resolved.condition.has_loopback_resolver, resolved.quirks.resolved) = (true, true);
    let found = checked(API, [adrift, resolved]).1;
    let starts = ["warning: one: no time server keeps its clock", "warning: one: its name server is on the loopback"];
    assert!(found.len() == 2 && found.iter().zip(starts).all(|(found, start)| found.starts_with(start)), "{found:?}");
}
