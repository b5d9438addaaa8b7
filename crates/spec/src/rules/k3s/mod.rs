//! Rules about k3s: its own block, and the settings that it has no way to honour.

mod flags;

use super::refuse_idle;
use crate::report::Report;
use crate::{BalancerProvider, Cni, Datastore, Role, Runtime, Spec};

pub(super) use flags::arguments;

const BLOCK: &str = "kubernetes.k3s";
const DISTRIBUTION: &str = "kubernetes.distribution";
const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";
const OWN_DNS: &str = "list `coredns` in `kubernetes.k3s.disable`, and install your own through `addons`";
const OWN_FLANNEL: &str = "remove it; the Flannel inside k3s comes with k3s's version and has no objects";

/// The settings that k3s can't honour, each with its remedy.
const KUBEADM_ONLY: &[(&str, &str)] = &[
    ("dns.corefile", "add to k3s's own through a ConfigMap `coredns-custom` in `addons`"),
    ("dns.nodeSelector", OWN_DNS),
    ("dns.tolerations", OWN_DNS),
    ("dns.replicas", "remove it, and use `kubectl scale`, which k3s leaves alone"),
    ("network.flannel.version", OWN_FLANNEL),
    ("network.flannel.patches", OWN_FLANNEL),
    ("network.kubeProxy.config", "give `kube-proxy-arg` in `kubernetes.k3s.serverArgs` and `agentArgs`"),
    ("controlPlane.authorities", "remove it; the authorities are generated"),
];

/// Fills in what k3s has unless it is told otherwise: its Flannel, its load balancer and its label for servers.
pub(crate) fn defaults(spec: &mut Spec, report: &Report) {
    if !spec.is_k3s() {
        return;
    }
    if !report.is_written("network.cni") {
        spec.network.cni = Cni::Flannel;
    }
    if !report.is_written("loadBalancer.provider") {
        spec.load_balancer.provider = BalancerProvider::Servicelb;
    }
    for host in spec.hosts.iter_mut().filter(|host| host.role == Role::ControlPlane) {
        host.labels.entry(CONTROL_PLANE_LABEL.into()).or_insert_with(|| "true".into());
    }
}

/// Only the chosen distribution has settings.
pub(super) fn idle_settings(spec: &Spec, report: &mut Report) {
    if !report.is_sound(DISTRIBUTION) {
        return;
    }
    let hosts = report.items("hosts", &spec.hosts);
    if !spec.is_k3s() {
        for key in hosts.iter().map(|(key, _)| format!("{key}.k3sArgs")).chain([BLOCK.into()]) {
            refuse_idle(report, &key, "`distribution: k3s`");
        }
        return;
    }
    for (key, remedy) in KUBEADM_ONLY {
        // A spec that is written out again has its empty lists.
        let is_empty = *key == "network.flannel.patches" && spec.network.flannel.patches.is_empty()
            || *key == "network.kubeProxy.config" && spec.network.kube_proxy.config.is_empty();
        if report.is_written(key) && !is_empty {
            report.refuse(key, "is not supported on k3s", *remedy);
        }
    }
    for (key, host) in hosts {
        if host.runtime != Runtime::Containerd {
            let message = format!("`{}` is not supported on k3s", host.runtime);
            report.refuse(&format!("{key}.runtime"), message, "remove it; k3s brings its own containerd");
        }
        if host.role == Role::ControlPlane && host.labels.get(CONTROL_PLANE_LABEL).is_some_and(|set| set != "true") {
            let message = format!("`{CONTROL_PLANE_LABEL}` is always `true` on a k3s server");
            report.refuse(&format!("{key}.labels"), message, "remove that label");
        }
    }
}

/// The datastore suits the number of servers, and has the settings that it needs and no others.
pub(super) fn datastore(spec: &Spec, report: &mut Report) {
    let (k3s, key) = (&spec.kubernetes.k3s, "kubernetes.k3s.datastore");
    let external = "kubernetes.k3s.externalDatastore";
    if !spec.is_k3s() || !report.is_sound(key) || !report.is_clean(external) {
        return;
    }
    let servers = spec.hosts_with(Role::ControlPlane).count();
    match (k3s.datastore, &k3s.external_datastore) {
        (Some(Datastore::External), None) => {
            report.refuse(key, "`external` needs `externalDatastore`", "add it, with the database's `endpoint`");
        }
        (Some(Datastore::Etcd | Datastore::Sqlite), Some(_)) => refuse_idle(report, external, "`datastore: external`"),
        (Some(Datastore::Sqlite), None) if servers > 1 => {
            let message = format!("`sqlite` serves one control-plane host, and there are {servers}");
            report.refuse(key, message, "remove this setting; a running cluster is then moved to etcd");
        }
        (_, Some(database)) if database.certificate.is_some() != database.key.is_some() => {
            report.refuse(external, "has only one of `certificate` and `key`", "give both, or neither");
        }
        _ => {}
    }
    if spec.datastore(None) == Datastore::External && spec.backups.is_some() {
        report.refuse("backups", "can't cover an external datastore", "remove it, and use that database's own tools");
    }
    if spec.datastore(Some(Datastore::Etcd)) != Datastore::Etcd && !spec.control_plane.etcd.args.0.is_empty() {
        refuse_idle(report, "controlPlane.etcd", "`kubernetes.k3s.datastore: etcd`");
    }
}
