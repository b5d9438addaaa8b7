//! Values, defaults, and the many ways to write one file.

use std::path::Path;

use kubewright_spec::{ApiProvider, Cni, Secret, Spec};

use crate::{FULL, assert_problems, file_with, parse};

#[test]
fn every_problem_is_reported_at_its_line() {
    let invalid = Spec::parse(include_str!("fixtures/many-problems.yaml"), Path::new("cluster.yaml")).unwrap_err();
    insta::assert_snapshot!(invalid);
}

#[test]
fn a_minimal_file_gets_the_defaults() {
    let spec = parse(&file_with("api: {address: 10.77.0.10}")).unwrap();
    assert_eq!(spec.kubernetes.version, None);
    assert_eq!(spec.network.cni, Cni::Bridge);
    assert_eq!(format!("{:?} {:?}", spec.network.pods, spec.network.services), "[10.244.0.0/16] [10.96.0.0/16]");
    assert!(spec.schedulable());
    assert!(spec.warnings().is_empty());
    let api = spec.api.unwrap();
    assert_eq!((api.provider, api.endpoint().as_str()), (ApiProvider::Keepalived, "10.77.0.10:6443"));
}

#[test]
fn a_full_file_is_read_as_typed() {
    let spec = parse(FULL).unwrap();
    let worker = &spec.hosts[3];
    assert_eq!(spec.kubernetes.version.as_ref().unwrap().to_string(), "1.34.3");
    assert_eq!(Vec::from_iter(worker.labels.values()), ["ssd", "True", "", "1.10"]);
    assert_eq!(Vec::from_iter(worker.taints.iter().map(ToString::to_string)), ["gpu=yes:NoSchedule", "spot:NoExecute"]);
    assert_eq!(spec.artifacts.bundle, Some("/srv/bundle.tar".into()));
    assert!(!spec.schedulable());

    let ssh = spec.ssh_for(worker);
    assert_eq!((ssh.user.as_deref(), ssh.port), (Some("root"), Some(2222)));
    assert_eq!(ssh.key, Some("/clusters/keys/ops".into()));
    assert_eq!(ssh.sudo_password, Some(Secret::File("/clusters/sudo.txt".into())));
}

#[test]
fn a_serialized_spec_reads_back_the_same() {
    let spec = parse(FULL).unwrap();
    assert_eq!(parse(&serde_json::to_string(&spec).unwrap()).unwrap(), spec);
}

#[test]
fn the_documented_example_is_valid() {
    let page = include_str!("../../../../docs/cluster-file.md");
    assert_problems(page.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap(), &[]);
}

#[test]
fn a_tilde_is_the_home_folder() {
    let spec = parse(&file_with("ssh: {key: ~/.ssh/id}")).unwrap();
    assert_eq!(spec.ssh.key, std::env::home_dir().map(|home| home.join(".ssh/id")));
}

#[test]
fn an_endpoint_brackets_ipv6_and_lowers_names() {
    for (address, endpoint) in [("fd00::10", "[fd00::10]:6443"), ("API.Example.com", "api.example.com:6443")] {
        let spec = parse(&file_with(&format!("api: {{address: '{address}', provider: external}}"))).unwrap();
        assert_eq!(spec.api.unwrap().endpoint(), endpoint);
    }
}

#[test]
fn only_plain_localhost_is_local_by_default() {
    for (host, is_local) in [
        ("address: localhost", true),
        ("address: LocalHost", true),
        ("address: localhost, ssh: {port: 2222}", false),
        ("address: localhost, ssh: {jump: gate}", false),
        ("address: localhost, local: false", false),
        ("address: 10.77.0.11", false),
        ("address: 10.77.0.11, local: true", true),
    ] {
        let spec = parse(&file_with(&format!("hosts: [{{role: control-plane, {host}}}]"))).unwrap();
        assert_eq!(spec.is_local(&spec.hosts[0]), is_local, "{host}");
    }
}

#[test]
fn two_control_plane_hosts_with_no_api_are_warned_about() {
    let hosts = "hosts: [{address: a, role: control-plane}, {address: b, role: control-plane}]";
    let warnings = parse(&file_with(hosts)).unwrap().warnings();
    assert!(matches!(&warnings[..], [even, api] if even.contains("odd number") && api.contains("`api.address`")));
}

#[test]
fn other_spellings_give_the_same_spec() {
    let clean = parse(FULL).unwrap();
    for text in [
        FULL.replace('\n', "\r\n"),
        format!("\u{feff}{FULL}"),
        format!("\n# A comment.\n---\n{}\n\n---\n", FULL.replace("\nhosts:\n", "\n\nhosts:  # Ours.\n\n")),
        FULL.replace("kubeadm", "Kubeadm").replace("control-plane", "CONTROL-PLANE").replace("NoExecute", "noexecute"),
        FULL.replace("name: home", "name: Home").replace("name: w1", "name: W1").replace("fd00", "FD00"),
        FULL.replace("v1.34.3", "1.34.3").replace("2222", "'2222'").replace("false", "no"),
        format!("{FULL}loadBalancer:\nbgp:\naddons: []\nproxy: {{}}\n"),
        FULL.replace("- {address: 10.77.0.11", "- &first {address: 10.77.0.11")
            .replace("10.77.0.12, role: control-plane", "10.77.0.12, <<: *first")
            .replace("{address: 10.77.0.13, role: control-plane}", "{<<: [{address: 10.77.0.13}, *first]}"),
    ] {
        assert_eq!(parse(&text).unwrap(), clean, "{text}");
    }
}

#[test]
fn what_is_not_one_yaml_document_gets_a_clear_message() {
    assert_problems("", &["the file is empty"]);
    assert_problems("# Nothing yet.\n---\n", &["the file is empty"]);
    assert_problems("- one\n- two\n", &["a list is not allowed here"]);
    assert_problems("ssh:\n\tuser: ops\n", &["indent with spaces"]);
    assert_problems("hosts: [\n", &["not valid YAML"]);
    assert_problems("hosts: &all [*all]\n", &["an alias refers to the block that contains it"]);
    assert_problems(&format!("{FULL}---\n{FULL}"), &["second YAML document"]);
}

#[test]
fn a_mistake_in_an_anchored_block_is_reported_once() {
    let hosts =
        "hosts: [{address: a, role: control-plane, ssh: &ssh {port: x}}, {address: b, role: worker, ssh: *ssh}]";
    assert_problems(&file_with(hosts), &["hosts[0].ssh.port: `x` is not allowed here"]);
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cluster.yaml");
    assert!(Spec::load(&path).unwrap_err().to_string().contains("cannot read the file"));
    std::fs::write(&path, b"name: \xff").unwrap();
    assert!(Spec::load(&path).unwrap_err().to_string().contains("save it as UTF-8"));
    std::fs::write(&path, FULL).unwrap();
    assert_eq!(Spec::load(&path).unwrap().ssh.key, Some(folder.path().join("keys/ops")));
}

#[test]
fn a_no_break_space_is_named_unless_it_is_in_a_comment() {
    let remedy = |blocks| parse(&file_with(blocks)).unwrap_err().problems.remove(0).remedy;
    for blocks in ["# Ours.\napiVersion:\u{a0}kubewright/v1", "ssh:\n\u{a0}\u{a0}user: ops"] {
        assert!(remedy(blocks).contains("no-break space (U+00A0) on line 2"), "{}", remedy(blocks));
    }
    assert!(!remedy("nme: a # one\u{a0}two").contains("no-break"));
}
