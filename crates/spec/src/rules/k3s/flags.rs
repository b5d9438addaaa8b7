//! Which of k3s's flags may be given where.
//!
//! A server passes over a flag that it does not know, and an agent exits, so both are refused here.

use crate::report::Report;
use crate::{Role, Spec};

/// The flags of both `k3s server` and `k3s agent`.
const ANYWHERE: &str = "airgap-extra-registry alsologtostderr debug default-runtime disable-default-registry-endpoint \
    enable-pprof flannel-cni-conf flannel-conf image-credential-provider-bin-dir image-credential-provider-config \
    kube-proxy-arg kubelet-arg lb-server-port log node-external-dns node-external-ip node-internal-dns nonroot-devices \
    pause-image prefer-bundled-bin protect-kernel-defaults resolv-conf selinux snapshotter v vmodule vpn-auth \
    vpn-auth-file";
const ON_AGENTS: &str = "disable-apiserver-lb";
const ON_SERVERS: &str = "advertise-port default-local-storage-path disable-controller-manager disable-scheduler \
    etcd-arg etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-access-key etcd-s3-bucket \
    etcd-s3-bucket-lookup-type etcd-s3-config-secret etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-folder \
    etcd-s3-insecure etcd-s3-proxy etcd-s3-region etcd-s3-retention etcd-s3-secret-key etcd-s3-session-token \
    etcd-s3-skip-ssl-verify etcd-s3-timeout etcd-snapshot-compress etcd-snapshot-dir etcd-snapshot-name \
    etcd-snapshot-reconcile-interval etcd-snapshot-retention etcd-snapshot-schedule-cron helm-job-image kine-tls \
    kube-apiserver-arg kube-cloud-controller-arg kube-cloud-controller-manager-arg kube-controller-arg \
    kube-controller-manager-arg kube-scheduler-arg servicelb-namespace tls-san tls-san-security write-kubeconfig-group \
    write-kubeconfig-mode";
/// A server whose values differ from the others' can't join.
const ON_ALL_SERVERS: &str = "cluster-dns disable-cloud-controller disable-helm-controller egress-selector-mode \
    embedded-registry flannel-external-ip flannel-ipv6-masq secrets-encryption-provider supervisor-metrics \
    system-default-registry";
const SECRET: &str = "etcd-s3-secret-key etcd-s3-session-token vpn-auth";

/// The flags that another setting decides.
const DECIDED: &[(&str, &str)] = &[
    ("token token-file", "kubernetes.k3s.token"),
    ("agent-token agent-token-file", "kubernetes.k3s.agentToken"),
    ("cluster-init", "kubernetes.k3s.datastore"),
    ("datastore-endpoint datastore-cafile datastore-certfile datastore-keyfile", "kubernetes.k3s.externalDatastore"),
    ("disable disable-network-policy", "kubernetes.k3s.disable"),
    ("server", "api.address"),
    ("node-name with-node-id", "hosts[].name"),
    ("node-ip advertise-address", "hosts[].nodeAddresses"),
    ("node-label", "hosts[].labels"),
    ("node-taint", "hosts[].taints"),
    ("cluster-cidr", "network.pods"),
    ("service-cidr", "network.services"),
    ("service-node-port-range", "network.nodePorts"),
    ("flannel-backend", "network.flannel.backend"),
    ("flannel-iface", "network.flannel.interface"),
    ("disable-kube-proxy", "network.kubeProxy.mode"),
    ("cluster-domain", "dns.domain"),
    ("secrets-encryption", "controlPlane.encryptSecrets"),
    ("private-registry", "registries"),
];
/// These move or take away something that Kubewright relies on.
const UNSUPPORTED: &str = "apiserver-bind-address apiserver-port bind-address cluster-reset cluster-reset-restore-path \
    config container-runtime-endpoint data-dir disable-agent disable-apiserver disable-etcd docker https-listen-port \
    image-service-endpoint rootless supervisor-port write-kubeconfig";

/// Who gets a list of arguments.
#[derive(Clone, Copy, PartialEq)]
enum Takers {
    AllServers,
    OneServer,
    Agents,
}

/// Each further argument is one that k3s takes there, and that nothing else decides.
pub(crate) fn arguments(spec: &Spec, report: &mut Report) {
    if !spec.is_k3s() {
        return;
    }
    let k3s = &spec.kubernetes.k3s;
    let mut lists = vec![
        ("kubernetes.k3s.serverArgs".to_owned(), &k3s.server_args, Takers::AllServers),
        ("kubernetes.k3s.agentArgs".to_owned(), &k3s.agent_args, Takers::Agents),
    ];
    for (key, host) in report.items("hosts", &spec.hosts) {
        let takers = if host.role == Role::ControlPlane { Takers::OneServer } else { Takers::Agents };
        lists.extend(
            report.is_sound(&format!("{key}.role")).then(|| (format!("{key}.k3sArgs"), &host.k3s_args, takers)),
        );
    }
    for (list, arguments, takers) in lists {
        for name in arguments.0.keys() {
            let remedy = "move it to `kubernetes.k3s.secretServerArgs`, or use `vpn-auth-file` for `vpn-auth`";
            let in_the_open = has(SECRET, name).then(|| ("is a secret, which plans would show", remedy.into()));
            if let Some((message, remedy)) = objection(name, takers).or(in_the_open) {
                report.refuse(&format!("{list}.{name}"), message, remedy);
            }
        }
    }
    for name in k3s.secret_server_args.keys() {
        let twice =
            k3s.server_args.0.contains_key(name).then(|| ("is in `serverArgs` too", "keep one of the two".into()));
        if let Some((message, remedy)) = objection(name, Takers::AllServers).or(twice) {
            report.refuse(&format!("kubernetes.k3s.secretServerArgs.{name}"), message, remedy);
        }
    }
}

fn has(flags: &str, name: &str) -> bool {
    flags.split(' ').any(|flag| flag == name)
}

fn objection(name: &str, takers: Takers) -> Option<(&'static str, String)> {
    let to_all_servers = "move it to `kubernetes.k3s.serverArgs`".to_owned();
    let is_for_servers = has(ON_SERVERS, name) || has(ON_ALL_SERVERS, name);
    Some(match takers {
        _ if let Some((_, owner)) = DECIDED.iter().find(|(flags, _)| has(flags, name)) => {
            ("cannot be set here", format!("set `{owner}`"))
        }
        _ if has(UNSUPPORTED, name) => ("is not supported", "remove it; Kubewright relies on k3s's default".into()),
        Takers::Agents if is_for_servers => ("is for servers, and would stop an agent", to_all_servers),
        Takers::OneServer if has(ON_ALL_SERVERS, name) => ("must be equal on all servers", to_all_servers),
        Takers::Agents if has(ON_AGENTS, name) => return None,
        _ if has(ON_AGENTS, name) => ("is for agents", "move it to `kubernetes.k3s.agentArgs`".into()),
        _ if is_for_servers || has(ANYWHERE, name) => return None,
        _ => ("is not a flag of k3s", "check its spelling against `k3s server --help`".into()),
    })
}
