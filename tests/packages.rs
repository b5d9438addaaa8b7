//! The packages, made of the program under test, and the cluster files of the upstream workflow.
#![cfg(test)]

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use support::{KUBEWRIGHT, Ran};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn script(name: &str) -> Command {
    Command::new(format!("{ROOT}/scripts/{name}"))
}

fn assert_installed(prefix: &Path, page: &str) {
    let example = prefix.join("share/doc/kubewright/examples/minimal.yaml");
    Ran::of(Command::new(prefix.join("bin/kubewright")).args(["validate", "-f"]).arg(example)).ok();
    for file in [&format!("share/man/man1/{page}"), "share/bash-completion/completions/kubewright"] {
        assert!(fs::metadata(prefix.join(file)).unwrap().len() > 100, "{file}");
    }
}

#[test]
fn the_tarball_unpacks_into_a_prefix() {
    let folder = tempfile::tempdir().unwrap();
    let made = Ran::of(script("package-tarball").arg(KUBEWRIGHT).env("CARGO_TARGET_DIR", folder.path())).ok();
    Ran::of(Command::new("tar").args(["--strip-components=1", "-xzf", made.stdout.trim()]).current_dir(&folder)).ok();
    assert_installed(folder.path(), "kubewright-apply.1");
}

#[test]
fn the_deb_names_its_version_and_what_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    let made = Ran::of(script("package-deb").arg(KUBEWRIGHT).env("CARGO_TARGET_DIR", folder.path())).ok();
    let version = format!("Version: {}", env!("CARGO_PKG_VERSION").replace('-', "~"));
    Ran::of(Command::new("dpkg-deb").args(["--field", made.stdout.trim()])).ok().says(&[&version, "libc6", "openssh"]);
    Ran::of(Command::new("dpkg-deb").args(["--extract", made.stdout.trim()]).arg(folder.path().join("root"))).ok();
    assert_installed(&folder.path().join("root/usr"), "kubewright-apply.1.gz");
}

#[test]
fn every_kubeadm_job_of_the_upstream_workflow_has_a_valid_cluster_file() {
    let workflow = fs::read_to_string(format!("{ROOT}/.github/workflows/upstream.yml")).unwrap();
    let workflow: serde_json::Value = serde_saphyr::from_str(&workflow).unwrap();
    let matrix = &workflow["jobs"]["lab"]["strategy"]["matrix"];
    let list = |key: &str| matrix[key].as_array().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for network in list("network") {
        let words = network.as_str().unwrap().split(' ');
        fs::write(&file, Ran::of(script("try-upstream").args(["--print", "kubeadm"]).args(words)).ok().stdout).unwrap();
        let job = serde_json::json!({"distribution": "kubeadm", "network": network});
        let status = if list("exclude").contains(&job) { 2 } else { 0 };
        Ran::of(Command::new(KUBEWRIGHT).args(["validate", "-f"]).arg(file.path())).exits(status);
    }
}
