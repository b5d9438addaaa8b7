//! What k3s gets on hosts and in the API.
#![cfg(test)]

mod common;

use std::path::Path;

use common::{HOSTS, SECRET, assert_sound, cluster, cluster_with_inputs, files};
use kubewright_components::{Cluster, EtcdStart, Joining, api_parts, host_parts};
use kubewright_resources::host::Resource;
use kubewright_spec::{Datastore, Spec};

const CONFIG: [&str; 1] = ["config.yaml"];

/// The usual hosts, with this `kubernetes.k3s` and further `blocks`.
fn spec(k3s: &str, blocks: &str) -> Spec {
    let hosts = HOSTS.replace("kubeadm", &format!("k3s, version: v1.36.2+k3s1, k3s: {{{k3s}}}"));
    Spec::parse(&format!("{hosts}{blocks}\n"), Path::new("cluster.yaml")).unwrap_or_else(|invalid| panic!("{invalid}"))
}

/// The first server founds, and the others join it.
fn founding(mut cluster: Cluster<'_>) -> Cluster<'_> {
    cluster.joining.through = Some(cluster.nodes[0].address);
    for start in cluster.nodes.iter_mut().skip(1).filter_map(|node| node.etcd.as_mut()) {
        start.founder = false;
    }
    cluster
}

fn resources(cluster: &Cluster<'_>, node: usize) -> Vec<Resource> {
    host_parts(cluster, &cluster.nodes[node]).unwrap().into_iter().flat_map(|part| part.resources).collect()
}

#[test]
fn a_server_and_an_agent() {
    let spec = spec("", "api: {address: 10.77.0.10, provider: keepalived}");
    let cluster = founding(cluster(&spec));
    let wanted = ["rancher/k3s/config", "kubelet.conf.d", "system/k3s", "kubectl", "haproxy.cfg"];
    insta::assert_snapshot!([0, 3].map(|node| files(&cluster, node, &wanted)).join("\n"));
}

#[test]
fn every_setting_reaches_a_server_and_only_an_agents_own_reach_an_agent() {
    let spec = spec(
        "disable: [traefik, network-policy], agentArgs: {kubelet-arg: max-pods=50, selinux: true},
  serverArgs: {tls-san: b.example.com, write-kubeconfig-mode: 0640, kube-apiserver-arg: [v=2]},
  secretServerArgs: {etcd-s3-secret-key: {env: S3}}",
        "  - {address: 10.77.0.22, role: worker, interface: eth1, k3sArgs: {kubelet-arg: v=4, selinux: false}}
api: {address: 'fd00:77::10', provider: external}
network: {pods: ['fd00:244::/56', 10.244.0.0/16], services: ['fd00:96::/112', 10.96.0.0/16], nodePorts: 20000-22767,
  flannel: {backend: wireguard}, kubeProxy: {mode: nftables}}
loadBalancer: {provider: none}
dns: {domain: home.arpa}
kubelet: {args: {v: 1}, config: {maxPods: 200}}
controlPlane: {sans: [a.example.com], encryptSecrets: true, etcd: {args: {quota-backend-bytes: 4294967296}},
  scheduler: {args: {v: 3}}, oidc: {issuerUrl: 'https://id.example.com', clientId: k}}
artifacts: {imageRepository: registry.example.com/copies}",
    );
    let mut cluster = founding(cluster_with_inputs(&spec).unwrap());
    cluster.nodes[4].quirks.fixed_limits = true;
    let wanted = ["config.yaml", "kubelet.conf.d", "containerd"];
    insta::assert_snapshot!([1, 4].map(|node| files(&cluster, node, &wanted)).join("\n"));
}

#[test]
fn only_the_first_start_says_how_a_server_gets_in() {
    let spec = spec("", "");
    let mut cluster = founding(cluster(&spec));
    let first_start =
        |cluster: &Cluster<'_>, node| files(cluster, node, &["first-start"]).lines().nth(2).map(String::from);
    assert_eq!(first_start(&cluster, 0).unwrap(), "cluster-init: true");
    assert_eq!(first_start(&cluster, 2).unwrap(), "server: https://10.77.0.11:6443");
    let before = files(&cluster, 0, &["config.yaml"]);

    // The founder comes back empty, and joins like any other.
    cluster.joining.through = Some(cluster.nodes[1].address);
    cluster.nodes[1].etcd = Some(EtcdStart { founder: false, members: Vec::new(), has_data: true });
    assert_eq!(first_start(&cluster, 0).unwrap(), "server: https://10.77.0.12:6443");
    assert_eq!(first_start(&cluster, 1), None);

    cluster.nodes[0].etcd.as_mut().unwrap().has_data = true;
    let lasting = files(&cluster, 0, &CONFIG);
    assert!(before.contains(&lasting) && !lasting.contains("cluster-init") && !lasting.contains("server: "));
    cluster.datastore = Datastore::Sqlite;
    assert_ne!(files(&cluster, 0, &CONFIG), lasting, "a move to etcd must restart the server");
    cluster.datastore = Datastore::Etcd;
    cluster.joining = Joining { through: Some(cluster.nodes[0].address), from_sqlite: true };
    assert_eq!(first_start(&cluster, 0).unwrap(), "cluster-init: true");
}

#[test]
fn secrets_are_in_files_for_root_that_plans_do_not_show() {
    let mut spec = spec("externalDatastore: {endpoint: {env: URL}, certificate: {env: CERT}, key: {env: KEY}}", "");
    let registries = serde_json::json!({
        "docker.io": {"mirrors": ["http://10.77.0.1:5000", "https://harbor.example.com/hub"]},
        "harbor.example.com": {"username": "robot", "password": {"env": "PASSWORD"}, "skipVerify": true},
        "plain.example.com": {"plainHttp": true},
    });
    spec.registries = serde_json::from_value(registries).unwrap();
    let cluster = founding(cluster_with_inputs(&spec).unwrap());
    let holders = |node| {
        let files = resources(&cluster, node).into_iter().filter_map(|resource| match resource {
            Resource::File(file) if file.text.contains(SECRET) => Some(file),
            _ => None,
        });
        files.inspect(|file| assert!(file.secret && file.mode == 0o600, "{}", file.path)).count()
    };
    assert_eq!((holders(1), holders(3)), (4, 1));
    insta::assert_snapshot!(files(&cluster, 1, &["config.yaml", "registries", ".service"]));
}

#[test]
fn docker_hubs_login_is_also_under_the_host_that_answers() {
    let spec = spec("", "registries: {docker.io: {username: me, password: {env: PASSWORD}}}");
    let text = files(&cluster_with_inputs(&spec).unwrap(), 3, &["registries.yaml"]);
    assert!(text.contains("  docker.io:\n    auth:") && text.contains("  registry-1.docker.io:\n    auth:"), "{text}");
}

#[test]
fn another_cni_turns_off_what_k3s_has_of_its_own() {
    let spec = spec("", "api: {address: 10.77.0.10}\nnetwork: {cni: cilium, cilium: {kubeProxyReplacement: true}}");
    let config = files(&cluster_with_inputs(&spec).unwrap(), 0, &CONFIG);
    for line in ["flannel-backend: none", "disable-network-policy: \"true\"", "disable-kube-proxy: \"true\""] {
        assert!(config.contains(line), "{line}\n{config}");
    }
    assert!(!config.contains("flannel-iface") && !config.contains("kube-proxy-arg"));
}

#[test]
fn multus_gets_its_plugins_in_the_folder_that_outlasts_upgrades() {
    let plugins = |blocks| {
        let spec = spec("", blocks);
        let paths = resources(&cluster(&spec), 3).into_iter().filter_map(|it| it.path().map(String::from));
        paths.filter(|path| path.contains("/cni/") && path.ends_with("vlan")).collect::<Vec<_>>()
    };
    assert!(plugins("").is_empty());
    assert_eq!(plugins("network: {multus: {enabled: true}}")[0], "/var/lib/rancher/k3s/data/cni/macvlan");
    assert_eq!(plugins("network: {cni: bridge}")[0], "/opt/cni/bin/macvlan");
}

#[test]
fn each_part_follows_what_it_needs_and_nothing_of_kubeadms_comes_along() {
    for provider in ["keepalived", "kube-vip"] {
        let spec = spec("", &format!("api: {{address: 10.77.0.10, provider: {provider}}}"));
        let cluster = founding(cluster(&spec));
        for node in &cluster.nodes {
            let parts = host_parts(&cluster, node).unwrap();
            assert_sound(&parts);
            for key in parts.iter().flat_map(|part| &part.resources).map(Resource::key) {
                assert!(!key.name.starts_with("/etc/kubernetes") && !key.name.contains("bin/containerd"), "{key}");
            }
        }
        let parts: Vec<_> = api_parts(&cluster).unwrap().into_iter().map(|part| part.name).collect();
        assert!(!parts.iter().any(|part| part == "kubeadm" || part == "kube-proxy" || part == "network"), "{parts:?}");
    }
}
