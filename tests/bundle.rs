//! `bundle`, where it needs no download and no host.
#![cfg(test)]

#[path = "../crates/components/tests/common/mod.rs"]
mod common;
mod support;

use std::fs;
use std::process::Command;

use support::{KUBEWRIGHT, Ran};

/// No host has this name, and nothing listens at the mirror.
const FILE: &str = "apiVersion: kubewright/v1
name: home
kubernetes: {distribution: kubeadm}
hosts: [{address: one.invalid, role: control-plane}, {address: two.invalid, role: worker}]
artifacts: {mirrors: [{url: 'http://127.0.0.1:1'}]}
";
const BRIDGE: &str = "network: {cni: bridge}";

fn run(file: &str, arguments: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cluster.yaml"), file).unwrap();
    let job = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: sweep},
      spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: sweep, image: example.test/sweep}]}}}}}}";
    fs::write(folder.path().join("job.yaml"), job).unwrap();
    let mut command = Command::new(KUBEWRIGHT);
    command.current_dir(&folder).env_clear().env("KUBEWRIGHT_CACHE", folder.path().join("cache"));
    if !file.contains(BRIDGE) {
        command.envs(common::upstream().map(|folder| ("KUBEWRIGHT_ARTIFACTS", folder)));
    }
    let ran = Ran::of(command.args(arguments.split(' ')));
    assert_eq!(fs::read_to_string(folder.path().join("cluster.yaml")).unwrap(), file);
    ran
}

#[test]
fn the_list_follows_the_file_and_the_architectures() {
    let file = format!("{FILE}{BRIDGE}\napi: {{address: 192.0.2.10, provider: keepalived}}");
    let plain = run(&file, "bundle --list").ok().says(&[
        "program   amd64  kubelet 1.",
        "program   amd64  containerd ",
        "image     amd64  registry.k8s.io/etcd:",
        "image     amd64  docker.io/library/haproxy:",
        "OS packages, or a source for them: ",
    ]);
    assert!(!plain.stdout.contains("arm64") && !plain.stdout.contains("helm"), "{}", plain.stdout);

    let for_arm = file.replace("artifacts: {", "artifacts: {architectures: [arm64], ");
    assert_eq!(run(&for_arm, "bundle --list").ok().stdout, plain.stdout.replace("amd64", "arm64"));
    let both = run(&for_arm, "bundle --list --arch x86_64,ARM64 -o json").ok().json();
    let artifacts = both["artifacts"].as_array().unwrap();
    assert_eq!(artifacts.len(), 2 * plain.stdout.matches("amd64").count());
    assert!(artifacts.iter().any(|it| it["url"].as_str().is_some_and(|url| url.ends_with("/linux/arm64/kubeadm"))));
}

#[test]
fn the_users_own_images_are_listed_and_one_that_is_always_pulled_is_warned_of() {
    let file = FILE.replace("artifacts: {", "artifacts: {images: [example.test/started:1], ");
    run(&format!("{file}{BRIDGE}\naddons: [{{name: job, manifest: job.yaml}}]"), "bundle --list").ok().says(&[
        "example.test/started:1",
        "example.test/sweep:latest",
        "sweep asks a registry each time",
    ]);
}

#[test]
fn only_kubewrights_own_images_move_to_another_repository() {
    let moved = "artifacts: {imageRepository: example.test/all, images: [quay.io/own/app:1], ";
    let list = run(&format!("{}{BRIDGE}", FILE.replace("artifacts: {", moved)), "bundle --list").ok();
    assert!(!list.says(&["example.test/all/kube-proxy:", " quay.io/own/app:1"]).stdout.contains("registry.k8s.io"));
}

#[test]
fn each_runtime_brings_its_own_programs() {
    let list = |runtime: &str| {
        run(&format!("{}{BRIDGE}", FILE.replace("worker", &format!("worker, runtime: {runtime}"))), "bundle --list")
            .ok()
    };
    list("crio").says(&["  crio ", "  containerd ", "skopeo"]);
    list("docker").says(&["  cri-dockerd ", "for them: docker"]);
}

#[test]
fn the_images_that_calicos_operator_starts_are_listed_without_any_secret() {
    if common::upstream().is_none() {
        return;
    }
    let list = |settings: &str| {
        let peers = "peers: [{address: 192.0.2.1, asn: 64512, password: {env: UNSET}}]";
        let bgp = format!("bgp: {{enabled: true, asn: 64513, {peers}}}");
        run(&format!("{FILE}network: {{cni: calico, calico: {{{bgp}, {settings}}}}}"), "bundle --list").ok()
    };
    list("version: v3.32.1").says(&["/tigera-operator.yaml", "quay.io/tigera/operator:", "quay.io/calico/csi:v3.32.1"]);
    list("version: v3.28.0, apiServer: true").says(&["docker.io/calico/node:v3.28.0", "calico/apiserver:v3.28.0"]);
    list("version: v3.32.1, patches: [{kind: Installation, name: default, patch: {spec: {registry: example.test/}}}]")
        .says(&["example.test/calico/typha:v3.32.1"]);
}

#[test]
fn what_cannot_work_is_refused_before_any_download() {
    let file = format!("{FILE}{BRIDGE}");
    run(&file, "bundle cluster.yaml").exits(2).says(&["is not a bundle"]);
    run(&file, "bundle nowhere/home.tar").exits(2).says(&["no folder `nowhere`"]);
    run(&file, "bundle --list --arch arm").exits(2).says(&["has the architecture `armv7l`"]);
    run(&file, "bundle home.tar --reuse job.yaml").exits(2).says(&["cannot use the bundle `job.yaml`"]);
    run(&file.replace("http://", "http://me:hunter2@"), "bundle --list").exits(2).says(&["holds credentials"]);
}
