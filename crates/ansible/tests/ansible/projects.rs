//! What each project's variables become.

use std::fs;

use kubewright_ansible::{Translation, translate};
use kubewright_spec::Secret;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::{PASSWORD, folder_with, repository, request, translated};

const KUBESPRAY: &str = "[kube_control_plane]\ncp1 ansible_host=192.0.2.11\n[kube_node]\nw1 ansible_host=192.0.2.21\n";
const K3S: &str = "[master]\n192.0.2.11\n[node]\n192.0.2.21\n";

fn fixture(name: &str, password: Option<&str>) -> Translation {
    translate(&request(&repository("crates/ansible/tests/ansible/fixtures").join(name), password)).unwrap()
}

fn lost(translation: &Translation) -> Vec<&str> {
    translation.losses.iter().map(|loss| loss.key.as_str()).collect()
}

#[test]
fn the_fixtures_become_valid_files_without_their_secrets() {
    for name in ["dual-stack", "k3s-calico", "k3s-io", "k8s-network"] {
        let translation = fixture(name, Some(PASSWORD));
        insta::assert_snapshot!(name, translation.text);
        assert!(!format!("{} {:?}", translation.text, translation.secrets()).contains("hunter2"));
        let spec = translation.into_spec().unwrap_or_else(|refused| panic!("{refused}"));
        assert!(!format!("{spec:?} {}", json!(spec)).contains("hunter2"));
    }
}

#[test]
fn secrets_go_with_the_spec() {
    let reveal = |secret: &Option<Secret>| secret.as_ref().unwrap().reveal().unwrap().expose_secret().to_owned();
    let spec = fixture("k3s-calico", Some(PASSWORD)).into_spec().unwrap();
    assert_eq!(
        [reveal(&spec.kubernetes.k3s.token), reveal(&spec.ssh.sudo_password)],
        ["token-hunter2", "sudo-hunter2"]
    );
    let translation = fixture("k3s-io", None);
    let plain = translation.check().unwrap();
    let spec = translation.into_spec().unwrap();
    assert_eq!(reveal(&spec.proxy.unwrap().password), "proxy-hunter2");
    assert_eq!(reveal(&spec.hosts[1].ssh.password), "login-hunter2");
    assert_eq!((spec.network, spec.load_balancer, spec.api), (plain.network, plain.load_balancer, plain.api));
}

#[test]
fn a_held_secret_is_known_to_what_redacts() {
    let spec = fixture("dual-stack", None).into_spec().unwrap();
    let password = spec.load_balancer.bgp.peers.unwrap().remove(0).password.unwrap();
    assert_eq!(password.reveal().unwrap().expose_secret(), "bgp-hunter2");
    assert_eq!(spec.held, [password]);
}

#[test]
fn a_vaulted_token_is_imported_without_the_password_but_not_used_without_it() {
    let translation = fixture("k3s-calico", None);
    assert_eq!(translation.document["kubernetes"]["k3s"]["token"], json!({"env": "K3S_TOKEN"}));
    let refused = translation.into_spec().unwrap_err().to_string();
    assert!(refused.contains("all.yml:15: k3s_token: this is encrypted with Ansible Vault"), "{refused}");
}

#[test]
fn what_changes_the_cluster_is_named_and_the_rest_is_not() {
    let variables = "metrics_server_enabled: true\nmetrics_server_replicas: 2\ncert_manager_enabled: false\nndots: 5\n\
                     dns_mode: coredns\ncalico_wireguard_enabled: true\ncilium_debug: true\nmy_own: '{{ nothing }}'\n\
                     kubelet_authorization_mode_webhook: no\nkube_from_the_future: 1\n";
    let translation = translated(KUBESPRAY, variables).unwrap();
    let wanted = ["metrics_server_enabled", "ndots", "calico_wireguard_enabled", "kubelet_authorization_mode_webhook"];
    assert_eq!(lost(&translation), [&wanted[..], &["kube_from_the_future"]].concat());
    assert_eq!(translation.into_spec().unwrap_err().0.len(), 5);
}

#[test]
fn a_host_that_disagrees_about_the_cluster_is_named() {
    let translation = translated(&format!("{KUBESPRAY}w2 kube_version=1.33.1\n"), "").unwrap();
    assert_eq!(lost(&translation), ["kube_version"]);
    assert_eq!(translation.losses[0].origin.line, 5);
}

#[test]
fn a_secret_among_arguments_is_withheld_and_named() {
    let variables = "extra_server_args: --kube-apiserver-arg oidc-client-secret=hunter2 --kube-apiserver-arg v=2 \
                     --etcd-s3-secret-key hunter2 --etcd-s3-proxy http://me:hunter2@192.0.2.1";
    let translation = translated(K3S, variables).unwrap();
    assert_eq!(lost(&translation), ["extra_server_args"; 2]);
    assert_eq!(translation.document["kubernetes"]["k3s"]["serverArgs"], json!({"kube-apiserver-arg": ["v=2"]}));
    assert!(!format!("{} {:?}", translation.text, translation.losses).contains("hunter2"));
}

#[test]
fn a_fact_that_the_file_cannot_express_is_never_guessed() {
    for expression in ["ansible_fqdn", "'a' if ansible_os_family == 'Debian' else 'b'", "ansible_eth1.ipv4.address"] {
        let variables = format!("extra_server_args: \"--node-external-ip={{{{ {expression} }}}} --disable traefik\"");
        let translation = translated(K3S, &variables).unwrap();
        assert!(translation.losses.iter().any(|loss| loss.message.contains("fact")), "{expression}");
        assert_eq!(translation.document["kubernetes"]["k3s"], json!({"disable": ["traefik"]}));
    }
}

#[test]
fn extra_variables_win() {
    let folder =
        folder_with(&[("hosts", &*format!("{K3S}[all:vars]\nk3s_version=1\n")), ("more.yml", "ansible_port: 23")]);
    let mut request = request(&folder.path().join("hosts"), None);
    let file = format!("@{}", folder.path().join("more.yml").display());
    request.extra = vec!["minor=34 k3s_version=v1.{{ minor }}.1+k3s1".into(), r#"{"ansible_user": "me"}"#.into(), file];
    let file = translate(&request).unwrap().document;
    assert_eq!(file["kubernetes"]["version"], "v1.34.1+k3s1");
    assert_eq!(file["ssh"], json!({"user": "me", "port": 23}));
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let saved = ["hosts.ini", "group_vars/all.yml"].map(|name| {
        let text = fs::read_to_string(repository("crates/ansible/tests/ansible/fixtures/k3s-calico").join(name));
        (name, format!("\u{feff}{}", text.unwrap().replace('\n', "\r\n")))
    });
    let translation = translate(&request(folder_with(&saved).path(), Some(PASSWORD))).unwrap();
    assert_eq!(translation.text, fixture("k3s-calico", Some(PASSWORD)).text);
}
