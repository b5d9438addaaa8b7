//! What reaches commands, units and configuration files can't carry their syntax.

use serde_json::json;

use crate::{file_with, parse};

/// Names and paths that are written out as they are, each with a valid value. `VALUE` marks its place.
const NAMES: [(&str, &str); 20] = [
    ("name: VALUE", "home"),
    ("hosts: [{address: VALUE, role: control-plane}]", "node"),
    ("hosts: [{address: a, role: control-plane, name: VALUE}]", "node"),
    ("hosts: [{address: a, role: control-plane, interface: VALUE}]", "eth0"),
    ("hosts: [{address: a, role: control-plane, labels: {VALUE: a}}]", "disk"),
    ("hosts: [{address: a, role: control-plane, labels: {a: VALUE}}]", "ssd"),
    ("hosts: [{address: a, role: control-plane, taints: [VALUE]}]", "gpu:NoSchedule"),
    ("controlPlane: {sans: [VALUE]}", "api.example.com"),
    ("controlPlane: {apiServer: {volumes: [{path: VALUE}]}}", "/srv/audit"),
    ("controlPlane: {apiServer: {files: [{path: VALUE, text: a}]}}", "/etc/policy"),
    ("kubelet: {args: {VALUE: a}}", "provider-id"),
    ("dns: {domain: VALUE}", "cluster.local"),
    ("registries: {VALUE: {skipVerify: true}}", "registry.example.com"),
    ("artifacts: {imageRepository: VALUE}", "registry.example.com/own"),
    ("addons: [{name: VALUE, manifest: a.yaml}]", "shop"),
    ("system: {packages: [VALUE]}", "open-iscsi"),
    ("system: {modules: [VALUE]}", "nvme_tcp"),
    ("system: {timeZone: VALUE}", "Europe/Berlin"),
    ("proxy: {http: VALUE}", "proxy.example.com"),
    ("proxy: {http: a, noProxy: [VALUE]}", "example.com"),
];

/// Text that may be anything, but goes into a file of lines.
const LINES: [&str; 6] = [
    "kubelet: {args: {provider-id: VALUE}}",
    "controlPlane: {apiServer: {args: {audit-log-path: VALUE}}}",
    "system: {sysctls: {kernel.core_pattern: VALUE}}",
    "system: {rebootCommand: VALUE}",
    "ssh: {options: {HostKeyAlias: VALUE}}",
    "ssh: {key: VALUE}",
];

fn accepts(blocks: &str, value: &str) -> bool {
    parse(&file_with(&blocks.replace("VALUE", &json!(value).to_string()))).is_ok()
}

#[test]
fn a_name_holds_no_punctuation_of_a_shell_or_a_unit() {
    for (blocks, valid) in NAMES {
        assert!(accepts(blocks, valid), "{blocks}");
        for mark in "'\"`%$;\\# \n\r\0".chars() {
            let mut value = valid.to_owned();
            value.insert(2, mark);
            assert!(!accepts(blocks, &value), "{value:?} in {blocks}");
        }
    }
}

#[test]
fn a_line_holds_anything_but_a_break() {
    for blocks in LINES {
        assert!(accepts(blocks, r#"a 'b' "c" 100% $HOME \n"#), "{blocks}");
        assert!(["a\nb", "a\rb", "a\0b"].iter().all(|value| !accepts(blocks, value)), "{blocks}");
    }
}
