//! What needs no host.
#![cfg(test)]

mod support;

use std::fs;
use std::process::Command;

use support::{KUBEWRIGHT, Ran};

const VALID: &str = "apiVersion: kubewright/v1
name: home
kubernetes: {distribution: kubeadm}
hosts: [{address: 127.0.0.1, role: control-plane, ssh: {port: 1}}]
";

fn run(file: &str, arguments: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cluster.yaml"), file).unwrap();
    Ran::of(Command::new(KUBEWRIGHT).current_dir(&folder).env_remove("KUBEWRIGHT_FILE").args(arguments.split(' ')))
}

#[test]
fn a_valid_file_says_so_in_text_and_in_json() {
    assert_eq!(run(VALID, "validate").ok().stdout, "cluster.yaml is valid\n");
    assert_eq!(run(VALID, "validate --output json").ok().json()["valid"], true);
}

#[test]
fn a_bad_file_is_refused_by_every_command_with_all_its_problems() {
    let bad = format!("{VALID}netwrk: {{}}\nnetwork: {{pods: 10.96.0.0/12}}\n");
    for command in ["validate", "plan", "apply --yes", "verify", "kubeconfig", "render out", "reset --yes"] {
        let refused =
            run(&bad, &format!("{command} --output json")).exits(2).says(&["cluster.yaml:5:1", "cluster.yaml:6:"]);
        assert_eq!(refused.json()["problems"].as_array().unwrap().len(), 2);
    }
    run(VALID, "validate -f missing.yaml").exits(2).says(&["missing.yaml"]);
}

#[test]
fn a_changing_command_refuses_when_it_cannot_ask() {
    for command in ["apply", "reset"] {
        run(VALID, command).exits(2).says(&["there is no terminal to ask on", "--yes"]);
    }
}

#[test]
fn a_host_that_refuses_the_connection_is_named() {
    run(VALID, "apply --yes").exits(2).says(&[
        "127.0.0.1: cannot connect",
        "Connection refused",
        "Nothing was changed",
    ]);
}
