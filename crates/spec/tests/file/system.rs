//! `system`, `proxy` and `proxmox`.

use kubewright_spec::Swap;

use crate::{assert_problems, file_with, parse};

#[test]
fn a_hosts_own_system_wins_and_adds_to_the_lists() {
    let spec = parse(&file_with(
        "system: {swap: keep, timeZone: UTC, packages: [a], sysctls: {vm.a: 1, vm.b: 2}}
hosts: [{address: one, role: control-plane, system: {timeZone: Etc/GMT+1, packages: [g++], sysctls: {vm.b: 3}}}]",
    ))
    .unwrap();
    let system = spec.system_for(&spec.hosts[0]);
    assert_eq!((system.swap, system.time_zone.as_deref()), (Some(Swap::Keep), Some("Etc/GMT+1")));
    assert_eq!(format!("{:?} {:?}", system.packages, system.sysctls), r#"["a", "g++"] {"vm.a": "1", "vm.b": "3"}"#);
}

#[test]
fn what_would_not_stay_a_name_or_would_not_hold_is_refused() {
    let cases: &[(&str, &[&str])] = &[
        ("system: {timeZone: ../../etc/shadow}", &["is not a time zone"]),
        ("system: {packages: [--purge, sudo-, 'a b']}", &["packages[0]", "packages[1]", "packages[2]"]),
        ("system: {sysctls: {vm/../../x: 1, vm.a: \"1\\nvm.b = 2\"}}", &["setting's name", "not one line"]),
        ("system: {sysctls: {net.ipv4.ip_forward: 0, kernel.panic: 0}}", &["cut the pods off", "by the kubelet"]),
        ("system: {sysctls: {net.ipv6.conf.all.forwarding: 0, kernel.panic: 10}}", &[]),
        ("proxy: {noProxy: [a]}", &["names no proxy"]),
        ("proxy: {http: '[fd00::1]:3128', password: {env: A}}", &["no effect without `proxy.user`"]),
        ("proxy: {http: 'http://a:0', https: \"http://a'b\", noProxy: ['a,b']}", &["http:", "https:", "noProxy[0]"]),
        ("proxmox: [{address: pve}, {address: PVE}]", &["same machine"]),
    ];
    for (blocks, expected) in cases {
        assert_problems(&file_with(blocks), expected);
    }
}

#[test]
fn a_password_in_a_proxys_url_is_refused_and_not_shown() {
    let said = parse(&file_with("proxy: {http: 'http://me:hunter2@proxy:3128'}")).unwrap_err().to_string();
    assert!(said.contains("`proxy.password`") && !said.contains("hunter2"), "{said}");
}
