//! A control-plane host's certificates and static pods.

use kubewright_resources::host::{Generated, Part, Process, Resource};
use kubewright_resources::{Call, fingerprint, yaml};

use super::{MANIFESTS, PKI, config, phase, servers};
use crate::host::paths;
use crate::{API_PORT, Cluster, Error, EtcdStart, Node, settings, socket, stage};

pub(super) const CERTIFICATES: &str = "certificates";
pub(super) const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";
const ETCD_MEMBER: &str = "/var/lib/etcd/member";
const PEER_CA: &str = "peer-trusted-ca-file";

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
    let mut resources = vec![Resource::private_file(config::PATH, config::file(cluster, node)), names(cluster)];
    let files = LEAVES.iter().flat_map(|leaf| ["crt", "key"].map(|ending| format!("{PKI}/{leaf}.{ending}")));
    resources.extend(files.map(|path| once(path, &certificates)));
    resources.extend(KUBECONFIGS.map(|name| once(format!("/etc/kubernetes/{name}.conf"), &kubeconfigs)));
    Part::new(CERTIFICATES, resources)
}

/// A note of `controlPlane.sans`, whose writing remakes the API server's certificate. The server takes up a new one
/// without a restart.
fn names(cluster: &Cluster<'_>) -> Resource {
    let (path, sans) = (format!("{PKI}/apiserver.names"), cluster.spec.control_plane.sans.join(" "));
    let from = Some(fingerprint([&sans]));
    let by = phase("server_names", [path.clone(), sans, yaml(&config::shared(cluster))]);
    Resource::Generated(Generated { path, by, from })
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
    own["etcd"]["local"]["imageTag"] = cluster.versions.etcd.tag().into();
    let from = made_from(cluster, [own["etcd"].to_string(), etcd.members.join(","), ETCD_MEMBER.into()]);
    let (mut arguments, is_founding) = (cluster.spec.control_plane.etcd.args.clone(), etcd.founder && !etcd.has_data);
    arguments.set("initial-cluster", etcd.members.join(","));
    arguments.set("initial-cluster-state", if is_founding { "new" } else { "existing" });
    // The manifest goes on saying `new`, since changing it restarts etcd. So that a founder whose disk is lost does not
    // start empty, the way to a file that it can't do without leads through the folder of its data.
    if is_founding {
        let given = arguments.pairs().find(|(name, _)| *name == PEER_CA).map(|(_, path)| path.to_owned());
        let path = given.unwrap_or_else(|| format!("{PKI}/etcd/ca.crt"));
        arguments.set(PEER_CA, format!("{ETCD_MEMBER}/../../../..{path}"));
    }
    own["etcd"]["local"]["extraArgs"] = config::arguments(arguments.pairs());
    let by = phase("etcd", [yaml(&own)].into_iter().chain(is_founding.then(|| ETCD_MEMBER.into())));
    resources.extend(pod("etcd", by, from, Vec::new()));
    Part::new(ETCD, resources)
}

pub(super) fn api_server(cluster: &Cluster<'_>) -> Result<Part, Error> {
    let files = settings::api_server_files(cluster)?;
    Ok(Part::new(stage::CONTROL_PLANE, server(cluster, "apiserver", "apiServer", files)))
}

pub(super) fn controllers(cluster: &Cluster<'_>) -> Result<Part, Error> {
    let plane = &cluster.spec.control_plane;
    let files = settings::files(cluster, &plane.controller_manager)?;
    let mut resources = server(cluster, "controller-manager", "controllerManager", files);
    resources.extend(server(cluster, "scheduler", "scheduler", settings::files(cluster, &plane.scheduler)?));
    Ok(Part::new("controllers", resources))
}

/// The pod that kubeadm's phase `name` makes from a `section` of its configuration, and the `files` that it reads.
fn server(cluster: &Cluster<'_>, name: &str, section: &str, files: Vec<Resource>) -> Vec<Resource> {
    let section = servers::sections(cluster.spec).remove(section).unwrap_or_default();
    let from = made_from(cluster, [section.to_string(), config::shared(cluster)["kubernetesVersion"].to_string()]);
    pod(&format!("kube-{name}"), phase("control_plane", [name.into()]), from, files)
}

/// The fingerprint of a manifest's `settings` and of where its image comes from.
pub(super) fn made_from(cluster: &Cluster<'_>, settings: impl IntoIterator<Item = String>) -> String {
    fingerprint(settings.into_iter().chain(cluster.spec.image_repository("registry.k8s.io").map(Into::into)))
}

fn pod(name: &str, by: Call, from: String, mut resources: Vec<Resource>) -> Vec<Resource> {
    let manifest = |name| format!("{MANIFESTS}/{name}.yaml");
    resources.push(Resource::Generated(Generated { path: manifest(name), by, from: Some(from) }));
    // Nothing else would notice a controller that does not start.
    let must_settle = !matches!(name, ETCD | API_SERVER);
    // Without etcd, an API server holds each request for half a minute. The kubelet makes one before it starts etcd.
    let retires = [name].into_iter().chain((name == ETCD).then_some(API_SERVER)).map(manifest).collect();
    resources.push(Resource::StaticPod(Process { must_settle, retires, ..Process::new(name, paths(&resources)) }));
    resources
}
