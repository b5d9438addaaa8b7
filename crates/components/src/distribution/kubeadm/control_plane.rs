//! A control-plane host's certificates and static pods.

use kubewright_resources::host::{Generated, Part, Process, Resource};
use kubewright_resources::{Call, fingerprint, yaml};

use super::{MANIFESTS, PKI, config, phase};
use crate::{API_PORT, Cluster, EtcdStart, Node, socket, stage};

pub(super) const CERTIFICATES: &str = "certificates";
pub(super) const ETCD: &str = "etcd";

const LEAVES: [&str; 7] = [
    "apiserver",
    "apiserver-etcd-client",
    "apiserver-kubelet-client",
    "front-proxy-client",
    "etcd/healthcheck-client",
    "etcd/peer",
    "etcd/server",
];
const KUBECONFIGS: [&str; 4] = ["admin", "super-admin", "controller-manager", "scheduler"];

pub(super) fn certificates(cluster: &Cluster<'_>, node: &Node<'_>) -> Part {
    let once = |path, by: &Call| Resource::Generated(Generated { path, by: by.clone(), from: None });
    let (certificates, kubeconfigs) =
        (phase("certificates", LEAVES.map(Into::into)), phase("kubeconfigs", KUBECONFIGS.map(Into::into)));
    let mut resources = vec![Resource::private_file(config::PATH, config::file(cluster, node))];
    let files = LEAVES.iter().flat_map(|leaf| ["crt", "key"].map(|ending| format!("{PKI}/{leaf}.{ending}")));
    resources.extend(files.map(|path| once(path, &certificates)));
    resources.extend(KUBECONFIGS.map(|name| once(format!("/etc/kubernetes/{name}.conf"), &kubeconfigs)));
    Part::new(CERTIFICATES, resources)
}

/// A kubeconfig for the host's own API server, in the name of a `user` who has only the rights bound to that name.
pub(crate) fn kubeconfig_for(node: &Node<'_>, user: &str, path: &str) -> Resource {
    let arguments = [path.into(), user.into(), format!("https://{}", socket(node.address, API_PORT))];
    let from = Some(fingerprint(&arguments));
    Resource::Generated(Generated { path: path.into(), by: phase("user_kubeconfig", arguments), from })
}

pub(super) fn etcd(cluster: &Cluster<'_>, etcd: &EtcdStart) -> Part {
    let mut resources: Vec<_> = Resource::trees(["/var/lib/etcd"]).collect();

    // The member list stays out of the stored configuration, where it would mislead later joins.
    let mut own = config::shared(cluster);
    own["etcd"]["local"] = config::tagged(&cluster.versions.etcd);
    let from = fingerprint([own["etcd"].to_string(), etcd.members.join(",")]);
    let (members, state) = (etcd.members.join(","), if etcd.founder && !etcd.has_data { "new" } else { "existing" });
    own["etcd"]["local"]["extraArgs"] =
        config::arguments([("initial-cluster", &*members), ("initial-cluster-state", state)]);
    resources.extend(pod("etcd", phase("etcd", [yaml(&own)]), from));
    Part::new(ETCD, resources)
}

pub(super) fn api_server(cluster: &Cluster<'_>) -> Part {
    Part::new(stage::CONTROL_PLANE, server(cluster, "apiserver", "apiServer"))
}

pub(super) fn controllers(cluster: &Cluster<'_>) -> Part {
    let manager = server(cluster, "controller-manager", "controllerManager");
    Part::new("controllers", manager.into_iter().chain(server(cluster, "scheduler", "scheduler")))
}

/// The pod that kubeadm's phase `name` makes from a `section` of its configuration.
fn server(cluster: &Cluster<'_>, name: &str, section: &str) -> [Resource; 2] {
    let shared = config::shared(cluster);
    let from = fingerprint([section, "kubernetesVersion"].map(|key| shared[key].to_string()));
    pod(&format!("kube-{name}"), phase("control_plane", [name.into()]), from)
}

fn pod(name: &str, by: Call, from: String) -> [Resource; 2] {
    let path = format!("{MANIFESTS}/{name}.yaml");
    let process = Process::new(name, [&path]);
    [Resource::Generated(Generated { path, by, from: Some(from) }), Resource::StaticPod(process)]
}
