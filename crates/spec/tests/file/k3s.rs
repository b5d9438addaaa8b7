//! The settings of k3s.

use kubewright_spec::{BalancerProvider, Cni, Datastore, Secret};

use super::{assert_problems, file_with, parse};

const TWO: &str = "hosts: [{address: a, role: control-plane}, {address: b, role: control-plane}]";

fn file(kubernetes: &str, blocks: &str) -> String {
    file_with(&format!("kubernetes: {{distribution: k3s, {kubernetes}}}\n{blocks}"))
}

#[test]
fn the_defaults_are_k3ss_own_and_read_back_the_same() {
    let spec = parse(&file("k3s: {token: {file: token}}", "")).unwrap();
    assert_eq!((spec.network.cni, spec.load_balancer.provider), (Cni::Flannel, BalancerProvider::Servicelb));
    assert_eq!(spec.kubernetes.k3s.token, Some(Secret::File("/clusters/token".into())));
    assert_eq!(parse(&serde_json::to_string(&spec).unwrap()).unwrap(), spec);
    let chosen = parse(&file("", "network: {cni: bridge}\nloadBalancer: {provider: none}")).unwrap();
    assert_eq!((chosen.network.cni, chosen.load_balancer.provider), (Cni::Bridge, BalancerProvider::None));
}

#[test]
fn the_datastore_follows_the_servers_and_never_leaves_etcd() {
    let datastore = |k3s, blocks, now| parse(&file(k3s, blocks)).unwrap().datastore(now);
    assert_eq!(datastore("", "", None), Datastore::Sqlite);
    assert_eq!(datastore("", TWO, Some(Datastore::Sqlite)), Datastore::Etcd);
    assert_eq!(datastore("", "", Some(Datastore::Etcd)), Datastore::Etcd);
    assert_eq!(datastore("k3s: {externalDatastore: {endpoint: {env: DB}}}", TWO, None), Datastore::External);
}

#[test]
fn what_k3s_would_ignore_or_die_of_is_refused_by_name() {
    let worker =
        |settings| format!("hosts: [{{address: a, role: control-plane}}, {{address: b, role: worker, {settings}}}]");
    for (kubernetes, blocks, expected) in [
        ("version: v1.34.1", "", "such as `v1.34.1+k3s1`"),
        ("version: v1.31.1+k3s1", "", "1.31 is not supported"),
        ("k3s: {token: hunter2}", "", "kubernetes.k3s.token"),
        ("k3s: {datastore: sqlite}", TWO, "serves one control-plane host"),
        ("k3s: {datastore: external}", "", "needs `externalDatastore`"),
        ("k3s: {datastore: etcd, externalDatastore: {endpoint: {env: DB}}}", "", "has no effect"),
        ("k3s: {externalDatastore: {endpoint: {env: DB}, key: {env: KEY}}}", "", "give both"),
        ("k3s: {serverArgs: {tls-sans: a}}", "", "serverArgs.tls-sans: is not a flag of k3s"),
        ("k3s: {serverArgs: {token: a}}", "", "set `kubernetes.k3s.token`"),
        ("k3s: {serverArgs: {data-dir: /srv}}", "", "is not supported"),
        ("k3s: {serverArgs: {etcd-s3-secret-key: a}}", "", "secretServerArgs"),
        ("k3s: {agentArgs: {tls-san: a}}", "", "would stop an agent"),
        ("", &worker("k3sArgs: {egress-selector-mode: pod}"), "hosts[1].k3sArgs.egress-selector-mode: is for servers"),
        ("", "hosts: [{address: a, role: control-plane, k3sArgs: {cluster-dns: 10.96.0.9}}]", "equal on all servers"),
        ("", &worker("runtime: crio"), "hosts[1].runtime"),
        ("", "dns: {corefile: a}", "dns.corefile: is not supported on k3s"),
        ("", "network: {flannel: {version: v0.28.9}}", "is not supported on k3s"),
        ("", "network: {kubeProxy: {config: {a: b}}}", "give `kube-proxy-arg`"),
    ] {
        assert_problems(&file(kubernetes, blocks), &[expected]);
    }
    assert_problems(&file_with("kubernetes: {distribution: kubeadm, k3s: {datastore: etcd}}"), &["has no effect"]);
}
