//! Reports as hosts give them, and as a broken host might.

use proptest::prelude::*;

use super::*;
use crate::recovery::seeded;

const REPORT: &str = r#"
@@ time
1000
@@ system
Node-1 6.12.48+deb13-amd64 x86_64
@@ memory
MemTotal:        4194304 kB
@@ status
CapBnd:	000001ffffffffff
@@ disk
/dev/sda1 10485760 2097152 8388608 20% /
@@ links
[{"ifname": "eth0", "mtu": 1500, "addr_info": [{"local": "192.0.2.11", "prefixlen": 24, "scope": "global"}]}]
@@ routes4
[{"dst": "default", "gateway": "192.0.2.1", "dev": "eth0"}, {"dst": "192.0.2.0/24", "dev": "eth0"}]
@@ listening
LISTEN 0 128    0.0.0.0:22    0.0.0.0:*
LISTEN 0 4096   127.0.0.53%lo:53    0.0.0.0:*
LISTEN 0 4096   [::1]:2379    [::]:*
LISTEN 0 4096   *:6443    *:*
@@ controllers
cpu memory pids
@@ users
0 0 4294967295
@@ os-release
ID=debian
@@ flags
systemd
@@ pods
    image: registry.k8s.io/etcd:3.6.5-0
@@ k3s
k3s version v1.34.1+k3s1 (24fc436e)
@@ upkeep
900 /var/lib/kubewright/backups/a.tar
@@ gateways
10.244.1.0/24 via 192.0.2.12 dev eth0
@@ receipt
kubewright-receipt 1
file	/etc/a	system	done	.
@@ probe file /etc/a
644 0
@@ texts
L2V0Yy9hAHRleHQA
"#;

fn parse(report: &str) -> Result<Facts, Problem> {
    Facts::parse(&Sections::parse(report), 990, 995)
}

#[test]
fn a_report_gives_the_hosts_facts() {
    let facts = parse(REPORT).unwrap();
    assert_eq!((&*facts.hostname, facts.kernel, facts.clock_skew), ("node-1", Some((6, 12)), 5));
    assert_eq!((facts.memory_mib, facts.free_disk_mib), (4096, 8192));
    assert_eq!(facts.listening, [22, 53, 2379, 6443].into());
    assert_eq!(facts.network.default_link(true).map(|link| link.mtu), Some(1500));
    assert!(facts.missing.is_empty() && !facts.quirks.cgroup_v1 && !facts.quirks.fixed_limits);
}

fn junk() -> impl Strategy<Value = String> {
    let extremes =
        ["", "-9223372036854775808", "18446744073709551616", "/999", "\n@@ member\n", "\n@@ restore\n", "null"];
    prop_oneof![prop::sample::select(extremes.to_vec()).prop_map(String::from), "[ -~\t\n\0é]{1,12}"]
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_damaged_report_is_read_or_refused_with_a_remedy(
        edits in prop::collection::vec((0..REPORT.len(), 0..8usize, junk()), 1..5),
    ) {
        let mut report: Vec<char> = REPORT.chars().collect();
        for (start, length, junk) in edits {
            let start = start.min(report.len());
            report.splice(start..(start + length).min(report.len()), junk.chars());
        }
        match parse(&String::from_iter(report)) {
            Ok(facts) => prop_assert!(facts.network.segments().all(|route| route.to.prefix_len() > 0)),
            Err(problem) => prop_assert!(problem.to_string().contains("upgrade Kubewright"), "{problem}"),
        }
    }
}
