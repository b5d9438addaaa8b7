//! Hosts that bring a runtime.

use std::path::Path;

use kubewright_artifacts::{Sources, Store};
use kubewright_spec::Spec;
use serde_json::json;

use super::*;
use crate::decide::preflight::tests::host;
use crate::decide::resolve;
use crate::observe::{Seen, Survey};

/// The engine and the problems of a new host that has `commands`.
fn outcome(runtime: &str, commands: &str, blocks: &str, adjust: impl Fn(&mut Facts)) -> (Engine, String) {
    let text = format!(
        "apiVersion: kubewright/v1\nname: test\nkubernetes: {{distribution: kubeadm, version: 1.34.3}}\n{blocks}\n\
         hosts: [{{address: a, role: control-plane, runtime: {runtime}}}]"
    );
    let spec = Spec::parse(&text, Path::new("cluster.yaml")).unwrap();
    let mut facts = host("one", "192.168.1", 11);
    facts.runtimes.commands = commands.split_whitespace().map(Into::into).collect();
    adjust(&mut facts);
    let survey = Survey { seen: vec![Seen { host: &spec.hosts[0], facts }], unreachable: Vec::new(), running: None };
    let store = Store::open(Sources { cache: "unused".into(), bundle: None, search: None }).unwrap();
    let cluster = resolve(&spec, &survey, &store, |_| true).unwrap().cluster;
    let found = problems(&cluster, &cluster.nodes[0], &survey.seen[0].facts);
    (cluster.nodes[0].engine(), found.into_iter().map(|problem| problem.message).collect())
}

#[test]
fn an_installed_runtime_is_used_or_left_alone() {
    for (runtime, commands, engine) in [
        ("containerd", "", Engine::Containerd),
        ("containerd", "containerd dockerd", Engine::ContainerdBeside),
        ("containerd", "podman", Engine::ContainerdBeside),
        ("crio", "containerd podman", Engine::Crio),
        ("crio", "crio", Engine::HostsCrio),
        ("docker", "", Engine::Docker),
        ("docker", "containerd dockerd", Engine::HostsDocker),
    ] {
        let answers = |facts: &mut Facts| facts.runtimes.docker_registries = json!({});
        assert_eq!(outcome(runtime, commands, "", answers), (engine, String::new()));
    }
}

#[test]
fn one_that_the_cluster_cannot_live_with_is_refused() {
    assert!(outcome("crio", "crio", "", |facts| facts.runtimes.crio_minor = Some(31)).1.contains("CRI-O 1.31"));
    assert!(outcome("docker", "containerd", "", |_| ()).1.contains("a containerd of its own"));
    assert!(outcome("docker", "dockerd", "", |_| ()).1.contains("does not answer"));
    assert!(outcome("containerd", "podman", "", |facts| facts.runtimes.uses_cni = true).1.contains("CNI plugins"));
}

#[test]
fn a_hosts_own_docker_must_have_the_mirrors_already() {
    let block = "registries: {docker.io: {mirrors: ['http://m.example']}}";
    let lacking = outcome("docker", "dockerd", block, |facts| facts.runtimes.docker_registries = json!({})).1;
    assert!(lacking.contains("`registry-mirrors`") && lacking.contains("`insecure-registries`"), "{lacking}");
    let has = json!({"Mirrors": ["http://m.example/"], "IndexConfigs": {"m.example": {"Secure": false}}});
    assert_eq!(outcome("docker", "dockerd", block, |facts| facts.runtimes.docker_registries = has.clone()).1, "");
}
