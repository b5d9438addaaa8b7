//! Rules about the settings of Kubernetes's own programs.

use super::refuse_repeats;
use crate::report::Report;
use crate::shape::{closest, quoted};
use crate::{Arguments, Distribution, Kubelet, Spec};

/// Names that another setting decides, each with that setting. With none, Kubewright depends on its own value.
type Reserved = [(&'static str, &'static str)];

const GATES: &str = "kubernetes.featureGates";

const API_SERVER: &Reserved = &[
    ("advertise-address", "hosts[].nodeAddresses"),
    ("client-ca-file", "controlPlane.authorities"),
    ("etcd-prefix", ""),
    ("etcd-servers", ""),
    ("secure-port", ""),
    ("service-cluster-ip-range", "network.services"),
    ("service-node-port-range", "network.nodePorts"),
    ("tls-cert-file", "controlPlane.sans"),
    ("tls-private-key-file", "controlPlane.sans"),
];
const CONTROLLER_MANAGER: &Reserved = &[
    ("allocate-node-cidrs", "network.cni"),
    ("cluster-cidr", "network.pods"),
    ("service-cluster-ip-range", "network.services"),
];
const ETCD: &Reserved = &[
    ("advertise-client-urls", ""),
    ("config-file", ""),
    ("data-dir", ""),
    ("force-new-cluster", ""),
    ("initial-advertise-peer-urls", ""),
    ("initial-cluster", ""),
    ("initial-cluster-state", ""),
    ("listen-client-urls", ""),
    ("listen-peer-urls", ""),
    ("name", "hosts[].name"),
    ("wal-dir", ""),
];
const KUBELET_ARGUMENTS: &Reserved = &[
    ("bootstrap-kubeconfig", ""),
    ("cert-dir", ""),
    ("cgroup-driver", ""),
    ("cluster-domain", "dns.domain"),
    ("config", "kubelet.config"),
    ("container-runtime-endpoint", "hosts[].runtime"),
    ("healthz-port", ""),
    ("hostname-override", "hosts[].name"),
    ("kubeconfig", ""),
    ("node-ip", "hosts[].nodeAddresses"),
    ("node-labels", "hosts[].labels"),
    ("pod-manifest-path", ""),
    ("register-with-taints", "hosts[].taints"),
    ("root-dir", ""),
];
const KUBELET_CONFIG: &Reserved = &[
    ("apiVersion", ""),
    ("cgroupDriver", ""),
    ("clusterDomain", "dns.domain"),
    ("containerRuntimeEndpoint", "hosts[].runtime"),
    ("healthzPort", ""),
    ("kind", ""),
    ("podLogsDir", ""),
    ("registerWithTaints", "hosts[].taints"),
    ("staticPodPath", ""),
];

/// Where the cluster keeps its own files, and what is no place for one.
const TAKEN: [&str; 18] = [
    "/dev",
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/controller-manager.conf",
    "/etc/kubernetes/kubeadm.yaml",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/manifests",
    "/etc/kubernetes/pki",
    "/etc/kubernetes/scheduler.conf",
    "/etc/kubernetes/super-admin.conf",
    "/etc/rancher/k3s/config.yaml",
    "/etc/kubewright",
    "/proc",
    "/sys",
    "/var/lib/etcd",
    "/var/lib/kubelet",
    "/var/lib/kubewright",
    "/var/lib/rancher/k3s/server/db",
    "/var/lib/rancher/k3s/server/tls",
];

/// What kubeadm mounts by itself. A pod with two mounts at one path never starts.
const MOUNTED: [&str; 7] = [
    "/etc/ca-certificates",
    "/etc/kubernetes/pki",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/ssl/certs",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
];

/// No argument contradicts another setting, or hides it.
pub(super) fn arguments(spec: &Spec, report: &mut Report) {
    let plane = &spec.control_plane;
    for ((name, component), reserved) in plane.components().into_iter().zip([API_SERVER, CONTROLLER_MANAGER, &[]]) {
        check_arguments(spec, report, &format!("controlPlane.{name}.args"), &component.args, reserved);
    }
    check_arguments(spec, report, "controlPlane.etcd.args", &plane.etcd.args, ETCD);
    for name in plane.api_server.args.0.keys() {
        let rival = match name.as_str() {
            "encryption-provider-config" if plane.encrypt_secrets => "controlPlane.encryptSecrets",
            "authentication-config" if plane.oidc.is_some() => "controlPlane.oidc",
            _ => continue,
        };
        let key = format!("controlPlane.apiServer.args.{name}");
        report.refuse(&key, format!("cannot be used with `{rival}`"), "keep one of the two");
    }
    let is_refused = |(name, value): (&str, &str)| name == "anonymous-auth" && value.eq_ignore_ascii_case("false");
    if spec.kubernetes.distribution == Distribution::Kubeadm && plane.api_server.args.pairs().any(is_refused) {
        let message = "would make the API servers fail their health checks, and be restarted for ever";
        let remedy = "use an `authentication-config` that keeps `/healthz`, `/livez` and `/readyz` open to anyone";
        report.refuse("controlPlane.apiServer.args.anonymous-auth", message, remedy);
    }
    kubelet(spec, report, "kubelet", &spec.kubelet);
    for (key, host) in report.items("hosts", &spec.hosts) {
        if host.kubelet != Kubelet::default() {
            kubelet(spec, report, &format!("{key}.kubelet"), &host.kubelet);
        }
    }
}

fn kubelet(spec: &Spec, report: &mut Report, block: &str, kubelet: &Kubelet) {
    check_arguments(spec, report, &format!("{block}.args"), &kubelet.args, KUBELET_ARGUMENTS);
    refuse_reserved(report, &format!("{block}.config"), KUBELET_CONFIG, |name| kubelet.config.contains_key(name));
    // The kubelet itself would pass over a misspelt key.
    let known: Vec<_> = include_str!("kubelet-keys.txt").split_whitespace().collect();
    for name in kubelet.config.keys().filter(|name| !known.contains(&name.as_str())) {
        let remedy = closest(name, &known).map_or("remove it".into(), |meant| format!("did you mean `{meant}`?"));
        let message = format!("{} is not a key of the KubeletConfiguration", quoted(name));
        report.refuse(&format!("{block}.config"), message, remedy);
    }
}

fn check_arguments(spec: &Spec, report: &mut Report, block: &str, arguments: &Arguments, reserved: &Reserved) {
    refuse_reserved(report, block, reserved, |name| arguments.0.contains_key(name));
    let has_gates = !spec.kubernetes.feature_gates.is_empty() && block != "controlPlane.etcd.args";
    if has_gates && arguments.0.contains_key("feature-gates") {
        report.refuse(&format!("{block}.feature-gates"), format!("would hide `{GATES}`"), "keep one of the two");
    }
    for (name, _) in arguments.0.iter().filter(|(_, values)| values.is_empty() || values.contains(&String::new())) {
        report.refuse(&format!("{block}.{name}"), "has no value", "give it one; a switch takes `true`");
    }
}

fn refuse_reserved(report: &mut Report, block: &str, reserved: &Reserved, is_set: impl Fn(&str) -> bool) {
    for (name, owner) in reserved.iter().filter(|(name, _)| is_set(name)) {
        let remedy = if owner.is_empty() { "remove it".into() } else { format!("use `{owner}`") };
        report.refuse(&format!("{block}.{name}"), "cannot be set here", remedy);
    }
}

/// Each file has one source and a place of its own.
pub(super) fn files(spec: &Spec, report: &mut Report) {
    let mut all = Vec::new();
    for (name, component) in spec.control_plane.components() {
        let mut volumes = Vec::new();
        for (key, file) in report.items(&format!("controlPlane.{name}.files"), &component.files) {
            if file.source.is_some() == file.text.is_some() && report.is_clean(&key) {
                report.refuse(
                    &key,
                    "needs exactly one of `source` and `text`",
                    "name a file to copy, or give its text",
                );
            }
            let key = format!("{key}.path");
            if let Some(taken) = TAKEN.iter().find(|taken| is_within(&file.path, taken) || is_within(taken, &file.path))
            {
                let remedy = "choose another, such as `/etc/kubernetes/audit/policy.yaml`";
                report.refuse(&key, format!("would disturb `{taken}`"), remedy);
            }
            all.push((key, &file.path));
        }
        for (key, volume) in report.items(&format!("controlPlane.{name}.volumes"), &component.volumes) {
            let key = format!("{key}.path");
            if component.files.iter().any(|file| file.path == volume.path) {
                report.refuse(&key, "is one of `files`, which the program sees anyway", "remove this volume");
            } else if name != "scheduler" && MOUNTED.contains(&volume.path.as_str()) {
                report.refuse(&key, "is a folder that the program sees anyway", "remove this volume");
            }
            volumes.push((key, &volume.path));
        }
        refuse_repeats(report, volumes, "path", "keep one of the two");
    }
    refuse_repeats(report, all, "path", "give each file its own path");
}

fn is_within(path: &str, folder: &str) -> bool {
    std::path::Path::new(path).starts_with(folder)
}

/// No Service can take a port that the cluster is run through.
pub(super) fn node_ports(spec: &Spec, report: &mut Report) {
    let needed = [(22, "SSH"), (2379, "etcd"), (2380, "etcd"), (6443, "the API"), (10250, "the kubelet")];
    let range = &spec.network.node_ports.0;
    if let Some((port, user)) = needed.iter().find(|(port, _)| range.contains(port)) {
        let message = format!("holds port {port}, so a Service could cut the hosts off from {user}");
        report.refuse("network.nodePorts", message, "start the range above 10250");
    }
}
