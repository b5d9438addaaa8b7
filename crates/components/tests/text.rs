//! Settings and secrets stay text in the files that they are written to.
#![cfg(test)]

mod common;

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{HOSTS, cluster};
use kubewright_components::{host_parts, inputs};
use kubewright_resources::host::Resource;
use kubewright_spec::Spec;
use serde_json::{Value, json};

const LINE: &str = r#"a "b" 'c' 100% $HOME `d` \n #e: {f}"#;
const SECRET: &str = "p\"a' 100% $HOME `d` \\ #e: {f}\n[g]\n  h";
const LOGIN: &str = "registries: {registry.example.com: {username: ops, password: {env: A}}}";

/// The first host's file whose path ends with `name`, where every secret is [`SECRET`].
fn file(kubernetes: &str, blocks: &str, name: &str) -> String {
    let text = format!("{}{blocks}\n", HOSTS.replace("kubeadm", kubernetes));
    let spec = Spec::parse(&text, Path::new("cluster.yaml")).unwrap_or_else(|invalid| panic!("{invalid}"));
    let mut cluster = cluster(&spec);
    cluster.inputs.0 = inputs(&cluster).unwrap().into_iter().map(|input| (input, SECRET.to_owned().into())).collect();
    let mut resources = host_parts(&cluster, &cluster.nodes[0]).unwrap().into_iter().flat_map(|part| part.resources);
    let found = resources.find_map(|resource| match resource {
        Resource::File(file) if file.path.ends_with(name) => Some(file.text),
        _ => None,
    });
    found.unwrap_or_else(|| panic!("there is no {name}"))
}

fn k3s(settings: &str, blocks: &str, name: &str) -> String {
    file(&format!("k3s, version: v1.36.2+k3s1, k3s: {{{settings}}}"), blocks, name)
}

fn read(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

#[test]
fn k3s_reads_arguments_and_secrets_as_they_were_given() {
    let settings = format!(
        "serverArgs: {{etcd-snapshot-name: {}}}, secretServerArgs: {{etcd-s3-secret-key: {{env: A}}}}",
        json!(LINE)
    );
    assert_eq!(read(&k3s(&settings, "", "k3s/config.yaml"))["etcd-snapshot-name"], LINE);
    assert_eq!(read(&k3s(&settings, "", "kubewright-secrets.yaml")), json!({"etcd-s3-secret-key": SECRET}));
    let registries = read(&k3s("", LOGIN, "registries.yaml"));
    assert_eq!(registries["configs"]["registry.example.com"]["auth"]["password"], SECRET);
}

/// Go's YAML is version 1.1, in which all of these are booleans, numbers, dates or null.
#[test]
fn text_that_looks_like_another_type_is_quoted() {
    let lookalikes = "y n no On off true null ~ 010 0o17 0x1f 0b11 1e3 1_000 1.10 .5 +1 .inf 2001-02-03";
    let is_bare = |text: &&str| {
        let config = k3s(&format!("serverArgs: {{etcd-snapshot-name: '{text}'}}"), "", "k3s/config.yaml");
        !['"', '\''].iter().any(|quote| config.contains(&format!("etcd-snapshot-name: {quote}{text}{quote}\n")))
    };
    assert_eq!(Vec::from_iter(lookalikes.split(' ').filter(is_bare)), [""; 0]);
}

#[test]
fn the_kubelet_expands_nothing_in_a_servers_arguments() {
    let config =
        file("kubeadm", "controlPlane: {apiServer: {args: {audit-log-path: '/$$a/$(B)/$c$'}}}", "kubeadm.yaml");
    assert!(config.contains("/$$$a/$$(B)/$c$"), "{config}");
}

#[test]
fn containerd_gets_its_login_whole() {
    let login = BASE64_STANDARD.encode(format!("ops:{SECRET}"));
    assert!(file("kubeadm", LOGIN, "containerd/config.toml").ends_with(&format!("\nauth = \"{login}\"\n")));
}

#[test]
fn a_shell_reads_the_proxys_login_as_one_url() {
    let variables =
        file("kubeadm", "proxy: {http: proxy.example.com, user: \"o'p$\", password: {env: A}}", "proxy.env");
    let shell = Command::new("sh").args(["-euc", &format!("{variables}printf %s \"$http_proxy\"")]).output().unwrap();
    let password = "p%22a%27%20100%25%20%24HOME%20%60d%60%20%5C%20%23e%3A%20%7Bf%7D%0A%5Bg%5D%0A%20%20h";
    assert_eq!(String::from_utf8_lossy(&shell.stdout), format!("http://o%27p%24:{password}@proxy.example.com"));
}
