//! What each container runtime puts on a host, with `registries` rendered for it.
#![cfg(test)]

mod common;

use common::{SECRET, cluster, files, spec};
use kubewright_components::{Input, host_parts, inputs};
use kubewright_resources::host::Resource;
use kubewright_spec::Runtime;

const LOGIN: &str = "registry.example.com:5000: {username: ops, password: {env: PASSWORD}, ca: ca.pem}";
const MIRRORS: &str = "
  docker.io: {mirrors: ['https://registry.example.com:5000/hub', 'http://192.0.2.5']}
  lax.example.com: {skipVerify: true}";
/// As a file is saved, with a key that must go nowhere.
const AUTHORITY: &str = "\u{feff}subject=CA\r\n-----BEGIN CERTIFICATE-----\r\nQUJD\r\n-----END CERTIFICATE-----\r\nKEY";

/// A worker's programs, units and files, as far as they concern its runtime. No file that is shown holds the login.
fn rendered(runtime: Runtime, is_brought: bool, mirrors: &str) -> String {
    let mut spec = spec(&format!("registries:\n  {LOGIN}{mirrors}"));
    spec.hosts[3].runtime = runtime;
    let mut cluster = cluster(&spec);
    cluster.nodes[3].quirks.brought_runtime = is_brought;
    for input in inputs(&cluster).unwrap() {
        let text = if matches!(input, Input::File(_)) { AUTHORITY } else { SECRET };
        cluster.inputs.0.push((input, text.to_owned().into()));
    }
    let mut listed = String::new();
    for part in host_parts(&cluster, &cluster.nodes[3]).unwrap() {
        for resource in &part.resources {
            match resource {
                Resource::File(file) => assert!(file.secret || !file.text.contains("b3BzOn"), "{}", file.path),
                Resource::Unit(unit) if part.name == "container runtime" => {
                    listed += &format!("unit {} reads\n  {}\n", unit.name, unit.inputs.join("\n  "));
                }
                _ if part.name == "container runtime" => listed += &format!("{}\n", resource.key()),
                _ => {}
            }
        }
    }
    listed + &files(&cluster, 3, &["container", "crio", "docker", "config.json", "instance-config"])
}

#[test]
fn containerd_beside_the_hosts_own() {
    insta::assert_snapshot!(rendered(Runtime::Containerd, true, MIRRORS));
}

#[test]
fn crio() {
    insta::assert_snapshot!(rendered(Runtime::Crio, false, MIRRORS));
}

#[test]
fn docker() {
    insta::assert_snapshot!(rendered(Runtime::Docker, false, "\n  docker.io: {mirrors: ['http://192.0.2.5']}"));
}

#[test]
fn a_runtime_that_the_host_brought_keeps_its_programs_and_settings() {
    let crio = rendered(Runtime::Crio, true, "");
    assert!(!["crio.service", "bin/crio", "policy.json", "root ="].iter().any(|own| crio.contains(own)), "{crio}");
    let docker = rendered(Runtime::Docker, true, "");
    assert!(!["daemon.json", "unit docker", "package"].iter().any(|own| docker.contains(own)), "{docker}");
}

#[test]
fn a_bundled_image_that_only_containerd_can_take_is_refused() {
    let mut spec = spec("");
    spec.hosts[3].runtime = Runtime::Docker;
    let mut cluster = cluster(&spec);
    cluster.bundled_images.push(format!("quay.io/a:1@sha256:{}", "0".repeat(64)).parse().unwrap());
    assert!(host_parts(&cluster, &cluster.nodes[0]).is_ok());
    assert!(host_parts(&cluster, &cluster.nodes[3]).unwrap_err().to_string().contains("named by its digest"));
}
