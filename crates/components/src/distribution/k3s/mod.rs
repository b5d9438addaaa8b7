//! k3s: one program and one unit on each host, with its settings in `config.yaml`.
//!
//! That file does not say how a server gets into the cluster. A second one does, and is there only for the first
//! start, so no server is special and none can found a cluster again.

mod config;
mod registries;

use kubewright_artifacts::{Product, catalog};
use kubewright_resources::api::{self, Condition, Item, ObjectRef};
use kubewright_resources::host::{File, Generated, Leftover, Part, Process, Resource};
use kubewright_resources::{Call, fingerprint, yaml};
use kubewright_spec::{Cni, Datastore};
use serde_json::{Value, json};

use super::kubeadm::addons::COREDNS;
use super::kubeadm::{kubelet_leftovers, node_fields};
use crate::host::{NOTICE, images, paths, proxy};
use crate::network::NETWORK;
use crate::{API_PORT, Cluster, ETCD_STARTED, Error, Input, Node, settings, socket, stage};

/// The folder that k3s finds CNI plugins in when it runs Flannel itself. It outlasts upgrades.
pub(crate) const CNI_PLUGINS: &str = "/var/lib/rancher/k3s/data/cni";
/// The plugins that k3s puts there.
pub(crate) const OWN_PLUGINS: [&str; 5] = ["bandwidth", "bridge", "host-local", "loopback", "portmap"];

const PROGRAM: &str = "/usr/local/bin/k3s";
const IMAGES: &str = "/var/lib/rancher/k3s/agent/images";
/// `guard.sh` knows this path too.
const FIRST_START_FILE: &str = "/etc/rancher/k3s/config.yaml.d/kubewright-first-start.yaml";
const GUARD: &str = "/etc/kubewright/k3s-guard.sh";
const FOLDERS: [&str; 4] = ["/etc/rancher/k3s", "/etc/rancher/node", "/run/k3s", "/var/lib/rancher/k3s"];

const PROGRAMS: &str = "k3s program";
const FIRST_START: &str = "first start";
const PART: &str = "k3s";

/// containerd's streaming server, and the balancer through which a node reaches the API.
const NODE_PORTS: [u16; 2] = [6444, 10010];
/// etcd's gateway, and the cloud controller.
const SERVER_PORTS: [u16; 2] = [2382, 10258];

pub(crate) fn inputs(cluster: &Cluster<'_>) -> Vec<Input> {
    config::inputs(cluster).collect()
}

/// The TCP ports that k3s listens on at a host, besides those of any Kubernetes.
pub(crate) fn ports(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<u16> {
    let ports = NODE_PORTS.into_iter().chain(SERVER_PORTS.into_iter().filter(|_| node.is_control_plane()));
    ports.filter(|_| cluster.spec.is_k3s()).collect()
}

pub(crate) fn host_parts(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Part>, Error> {
    let own_images = cluster.images_everywhere([&cluster.versions.probe]);
    let mut parts = vec![programs(cluster, node), images(stage::NODE_IMAGES, node, own_images)];
    parts.extend(first_start(cluster, node));
    let needs = [PROGRAMS, stage::NODE_IMAGES, FIRST_START, stage::SYSTEM, stage::CREDENTIALS, stage::ADMITTED];
    parts.push(service(cluster, node)?.after(needs));
    // The one process is all of these to the parts that need them.
    parts.extend([stage::KUBELET, stage::CONTROL_PLANE].map(|name| Part::new(name, []).after([PART])));
    if node.is_control_plane() && cluster.datastore != Datastore::External {
        let started = Resource::file(ETCD_STARTED, "This server must not start without its data.\n");
        parts.push(Part::new("datastore membership", [started]).after([stage::SERVING]));
    }
    Ok(parts)
}

/// k3s installs its add-ons itself. Only CoreDNS is waited for, as it is on kubeadm.
pub(crate) fn coredns(cluster: &Cluster<'_>) -> api::Part {
    let pods = ObjectRef::new("apps/v1", "Deployment", "kube-system", COREDNS);
    let runs = cluster.spec.network.cni != Cni::None && !cluster.spec.lacks_coredns();
    api::Part::new(COREDNS, runs.then_some(Item::Await(Condition::RolledOut(pods)))).after([NETWORK])
}

/// k3s, and the archive of its images, which it imports by itself.
fn programs(cluster: &Cluster<'_>, node: &Node<'_>) -> Part {
    let place = |program: kubewright_artifacts::Program| {
        let path = match program.name.as_str() {
            "k3s" => PROGRAM.into(),
            archive => format!("{IMAGES}/{archive}"),
        };
        Resource::Binary { path, program }
    };
    let mut resources: Vec<_> =
        catalog::programs(Product::K3s, &cluster.versions.kubernetes, node.arch).into_iter().map(place).collect();
    // A worker has no credentials that kubectl could use.
    if node.is_control_plane() {
        let text = format!("#!/bin/sh\n{NOTICE}exec {PROGRAM} kubectl \"$@\"\n");
        resources.push(Resource::File(File {
            path: "/usr/local/bin/kubectl".into(),
            text,
            mode: 0o755,
            secret: false,
        }));
    }
    resources.extend(Resource::trees(FOLDERS));
    Part::new(PROGRAMS, resources)
}

/// What has a server make its datastore, join the others', or move from SQLite to etcd.
fn first_start(cluster: &Cluster<'_>, node: &Node<'_>) -> Option<Part> {
    let (start, through) = (node.etcd.as_ref()?, cluster.joining.through);
    let settings = match through {
        _ if cluster.datastore == Datastore::External => return None,
        _ if start.has_data && !cluster.joining.from_sqlite => return None,
        Some(other) if other != node.address && !start.has_data => {
            json!({"server": format!("https://{}", socket(other, API_PORT))})
        }
        _ if start.founder || start.has_data => json!({"cluster-init": cluster.datastore == Datastore::Etcd}),
        _ => json!({"server": format!("https://{}", cluster.settled.endpoint())}),
    };
    let file = Resource::private_file(FIRST_START_FILE, NOTICE.to_owned() + &yaml(&settings));
    Some(Part { transient: true, ..Part::new(FIRST_START, [file]).after([stage::ADMITTED]) })
}

fn service(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Part, Error> {
    let mut resources = config::files(cluster, node)?;
    resources.extend(registries::files(cluster)?);
    resources.push(kubelet_configuration(cluster, node));
    if node.quirks.fixed_limits {
        resources.extend(without_oom_scores());
    }
    let mut command = format!("ExecStart={PROGRAM} {}\n", if node.is_control_plane() { "server" } else { "agent" });
    if node.is_control_plane() {
        let plane = &cluster.spec.control_plane;
        resources.extend(settings::api_server_files(cluster)?);
        resources.extend(settings::files(cluster, &plane.controller_manager)?);
        resources.extend(settings::files(cluster, &plane.scheduler)?);
        let volumes = plane.components().into_iter().flat_map(|(_, component)| &component.volumes);
        let folders: std::collections::BTreeSet<_> = volumes.map(|volume| &volume.path).collect();
        resources.extend(folders.into_iter().map(|folder| Resource::file(format!("{folder}/.kubewright-keep"), "")));
        if cluster.datastore != Datastore::External {
            resources.push(Resource::file(GUARD, include_str!("guard.sh")));
            command.insert_str(0, &format!("ExecStartPre=/bin/sh {GUARD}\n"));
        }
    }
    // Two programs may be given one file.
    let mut seen = std::collections::HashSet::new();
    resources.retain(|resource| seen.insert(resource.key()));

    let name = cluster.layout().kubelet_unit(node.peer.role);
    let unit = [NOTICE, &include_str!("k3s.service").replace("ExecStart=\n", &command)].concat();
    resources.push(Resource::file(format!("/etc/systemd/system/{name}.service"), unit));
    let inputs = paths(&resources).into_iter().filter(|path| path != GUARD).chain([PROGRAM.into()]);
    let mut unit = Process::new(name, inputs);
    resources.extend(first_taints(cluster, node));
    resources.extend(proxy::environment(cluster, &mut unit));
    resources.push(Resource::Unit(unit));
    resources.extend(kubelet_leftovers());
    resources.extend([Leftover::Containers, Leftover::Datapath("k3s")].map(Resource::Leftover));
    Ok(Part::new(PART, resources))
}

/// The taints that the Node is made with, so that no pod reaches it before they do. A change to them restarts nothing.
fn first_taints(cluster: &Cluster<'_>, node: &Node<'_>) -> Option<Resource> {
    let taints = node_fields(cluster, node).taints.into_iter().map(|taint| {
        let value = taint.value.map(|value| format!("={value}")).unwrap_or_default();
        format!("{}{value}:{}", taint.key, taint.effect)
    });
    let taints = Some(taints.collect::<Vec<_>>()).filter(|taints| !taints.is_empty())?;
    let text = NOTICE.to_owned() + &yaml(&json!({"node-taint": taints}));
    Some(Resource::private_file("/etc/rancher/k3s/config.yaml.d/kubewright-taints.yaml", text))
}

/// k3s has the kubelet merge this over its own defaults.
fn kubelet_configuration(cluster: &Cluster<'_>, node: &Node<'_>) -> Resource {
    let mut configuration = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "healthzBindAddress": "127.0.0.1",
    });
    if node.quirks.cgroup_v1 {
        configuration["failCgroupV1"] = false.into();
    }
    settings::configure_kubelet(cluster, Some(node), &mut configuration);
    let path = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d/50-kubewright.conf";
    Resource::file(path, NOTICE.to_owned() + &yaml(&configuration))
}

/// Where root may not lower a process's OOM score, no pod starts until containerd is told so.
fn without_oom_scores() -> [Resource; 2] {
    let folder = "/var/lib/rancher/k3s/agent/etc/containerd";
    // Later releases import that folder themselves. The capital keeps this key from being a duplicate of theirs.
    let template = format!("{NOTICE}Imports = [\"{folder}/config-v3.toml.d/*.toml\"]\n{{{{ template \"base\" . }}}}\n");
    let setting = "version = 3\n\n[plugins.'io.containerd.cri.v1.runtime']\nrestrict_oom_score_adj = true\n";
    [
        Resource::file(format!("{folder}/config-v3.toml.tmpl"), template),
        Resource::file(format!("{folder}/config-v3.toml.d/kubewright.toml"), [NOTICE, setting].concat()),
    ]
}

/// A service account in `kube-system` with a token that lasts, and the subject that stands for it.
pub(crate) fn account(name: &str) -> ([Value; 2], Value) {
    let metadata = json!({"namespace": "kube-system", "name": name});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
    let mut token = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata});
    token["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": name});
    ([account, token], json!({"kind": "ServiceAccount", "namespace": "kube-system", "name": name}))
}

/// A kubeconfig for the host's own API server, with the token of an [`account`].
pub(crate) fn kubeconfig_for(node: &Node<'_>, account: &str, path: &str) -> Resource {
    let arguments = vec![path.into(), account.into(), format!("https://{}", socket(node.address, API_PORT))];
    let from = Some(fingerprint(&arguments));
    let by = Call { library: include_str!("kubeconfig.sh"), function: "account_kubeconfig", arguments };
    Resource::Generated(Generated { path: path.into(), by, from })
}
