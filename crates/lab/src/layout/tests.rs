//! Layouts from cluster files.

use std::path::Path;

use super::*;
use crate::cluster_file::DEFAULT;

fn spec(text: &str) -> Spec {
    Spec::parse(text, Path::new("cluster.yaml")).unwrap()
}

/// A file with `hosts`, each the inside of a flow mapping, and nothing else but what is required.
fn file(hosts: &[&str]) -> String {
    let hosts: String = hosts.iter().map(|host| format!("  - {{{host}}}\n")).collect();
    format!("apiVersion: kubewright/v1\nname: test\nkubernetes: {{distribution: kubeadm}}\nhosts:\n{hosts}")
}

fn layout(text: &str) -> Layout {
    Layout::default().extended(&spec(text)).unwrap()
}

fn summary(layout: &Layout) -> Vec<String> {
    let line = |host: &Machine| format!("{} {:?} via {:?}", host.name, host.addresses, host.gateways);
    layout.machines.iter().map(line).collect()
}

#[track_caller]
fn assert_refused(layout: Layout, text: &str, finding: &str) {
    let error = layout.extended(&spec(text)).unwrap_err();
    assert!(error.is_refusal() && error.to_string().contains(finding), "{error}");
}

#[test]
fn the_default_lab_has_four_dual_stack_hosts() {
    assert_eq!(
        summary(&layout(DEFAULT)),
        [
            "cp1 [10.77.0.11/24, fd00:77::11/64] via [10.77.0.1, fd00:77::1]",
            "cp2 [10.77.0.12/24, fd00:77::12/64] via [10.77.0.1, fd00:77::1]",
            "cp3 [10.77.0.13/24, fd00:77::13/64] via [10.77.0.1, fd00:77::1]",
            "w1 [10.77.0.21/24, fd00:77::21/64] via [10.77.0.1, fd00:77::1]",
        ]
    );
}

#[test]
fn each_subnet_gets_a_gateway_that_nothing_else_uses() {
    let hosts = file(&["address: 192.168.1.1, role: control-plane", "address: 192.168.2.200, role: worker"]);
    assert_eq!(
        summary(&layout(&format!("{hosts}api: {{address: 192.168.1.2, provider: keepalived}}\n"))),
        [
            "cp1 [192.168.1.1/24, fd00:168:1::1/64] via [192.168.1.3, fd00:168:1::2]",
            "w1 [192.168.2.200/24, fd00:168:2::200/64] via [192.168.2.1, fd00:168:2::1]",
        ]
    );
}

#[test]
fn an_ipv6_host_has_no_ipv4() {
    let hosts = file(&["address: 'fd12::5', role: control-plane"]);
    assert_eq!(summary(&layout(&hosts)), ["cp1 [fd12::5/64] via [fd12::1]"]);
}

#[test]
fn a_hosts_own_settings_are_honoured() {
    let layout = layout(&file(&[
        "address: 10.1.0.5, role: control-plane",
        "address: 10.1.0.6, role: worker, name: cp1, interface: ens3, nodeAddresses: [10.2.0.6], \
         ssh: {user: admin, port: 2222}",
    ]));
    assert_eq!(layout.find("10.1.0.5").unwrap().name, "cp2");
    let worker = layout.find("cp1").unwrap();
    assert_eq!((worker.interface.as_str(), worker.user.as_str(), worker.port), ("ens3", "admin", 2222));
    assert_eq!(layout.find("10.2.0.6").unwrap(), worker);
    assert!(layout.gateways.contains(&"10.2.0.1/24".parse().unwrap()));
}

#[test]
fn what_the_lab_cannot_stand_in_for_is_refused() {
    for (host, finding) in [
        ("address: nas.example.org", "has no DNS"),
        ("address: localhost", "is this machine"),
        ("address: 10.1.0.5, local: true", "is this machine"),
        ("address: 10.1.0.255", "not a host's address in 10.1.0.0/24"),
        ("address: 10.1.0.5, ssh: {user: me@corp}", "cannot make an account"),
    ] {
        assert_refused(Layout::default(), &file(&[&format!("{host}, role: control-plane")]), finding);
    }
}

#[test]
fn a_running_lab_grows_and_keeps_its_hosts() {
    let before = layout(DEFAULT);
    assert_eq!(before.clone().extended(&spec(DEFAULT)).unwrap(), before);
    let after = before.clone().extended(&spec(&DEFAULT.replace("10.77.0.21", "10.77.0.22"))).unwrap();
    assert_eq!(after.machines[..4], before.machines);
    assert_eq!(after.find("w2").unwrap().number, 5);
}

#[test]
fn a_running_lab_is_never_rearranged() {
    for (old, new, finding) in [
        ("role: worker", "role: worker, name: other", "`w1` was installed with another `name`"),
        ("user: ops", "port: 2222", "another `ssh.port`"),
        ("10.77.0.21,", "10.77.0.22, name: w1,", "a host `w1` at another address"),
        ("10.77.0.21", "10.77.0.1", "an address of the lab's switch"),
    ] {
        assert_refused(layout(DEFAULT), &DEFAULT.replace(old, new), finding);
    }
}
