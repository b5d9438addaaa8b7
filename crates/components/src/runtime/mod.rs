//! Container runtimes.
//!
//! A runtime that a host brought keeps its programs, its settings and its other containers. An installed CRI-O or
//! Docker is used as it is, with additions in files of their own. containerd's configuration takes no additions, so
//! Kubewright's containerd runs beside whatever is there, as k3s's does, unless that already runs the cluster's pods.

mod containerd;
mod crio;
mod docker;
pub(crate) mod registries;

use kubewright_resources::host::{Engine, Leftover, Part, Resource};
use kubewright_spec::Runtime;

pub(crate) use docker::kubelet_logins;
pub use docker::{docker_mirrors, docker_unverified};

use crate::{Cluster, Error, Node, stage};

/// Where programs go that must not stand in for a host's own. `runtime.sh` knows it too.
const PRIVATE_PROGRAMS: &str = "/usr/local/lib/kubewright/bin";

impl Node<'_> {
    /// What runs its containers, under kubeadm.
    pub fn engine(&self) -> Engine {
        match (self.host.runtime, self.quirks.brought_runtime) {
            (Runtime::Containerd, false) => Engine::Containerd,
            (Runtime::Containerd, true) if self.quirks.runtime_had_pods => Engine::HostsContainerd,
            (Runtime::Containerd, true) => Engine::ContainerdBeside,
            (Runtime::Crio, false) => Engine::Crio,
            (Runtime::Crio, true) => Engine::HostsCrio,
            (Runtime::Docker, false) => Engine::Docker,
            (Runtime::Docker, true) => Engine::HostsDocker,
        }
    }
}

impl Cluster<'_> {
    /// The units that keep a node running. The first runs the kubelet.
    pub fn units(&self, node: &Node<'_>) -> Vec<&'static str> {
        let units = self.layout().units(node.peer.role).iter();
        units.map(|&unit| if unit == Engine::Containerd.unit() { node.engine().unit() } else { unit }).collect()
    }
}

/// Where the kubelet finds the runtime.
pub(crate) fn endpoint(node: &Node<'_>) -> &'static str {
    match node.engine() {
        Engine::Containerd | Engine::HostsContainerd => "unix:///run/containerd/containerd.sock",
        Engine::ContainerdBeside => "unix:///run/kubewright-containerd/containerd.sock",
        Engine::Crio | Engine::HostsCrio => "unix:///var/run/crio/crio.sock",
        Engine::Docker | Engine::HostsDocker => "unix:///run/kubewright-cri-dockerd.sock",
    }
}

pub(crate) fn part(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Part, Error> {
    let runtime = node.host.runtime;
    let mut resources = match runtime {
        Runtime::Containerd if node.engine() == Engine::HostsContainerd => Vec::new(),
        Runtime::Containerd => containerd::resources(cluster, node)?,
        Runtime::Crio => crio::resources(cluster, node)?,
        Runtime::Docker => docker::resources(cluster, node)?,
    };
    if let Some(image) = cluster.bundled_images.iter().find(|image| !node.engine().takes(image)) {
        return Err(Error(format!(
            "{}: `{runtime}` can get `{image}` only from a registry, since it is named by its digest\n\
             hint: name the image by its tag alone, or give the host `runtime: containerd`",
            node.host.address
        )));
    }
    resources.push(Resource::Leftover(Leftover::Engine(node.engine())));
    Ok(Part::new(stage::RUNTIME, resources).after([stage::SYSTEM]))
}

/// `text` as a string of TOML, whose escapes include JSON's.
fn quoted(text: impl ToString) -> String {
    serde_json::Value::from(text.to_string()).to_string()
}

/// A runtime's unit. Its containers keep running while it restarts.
fn unit_file(name: &str, service: &str) -> Resource {
    let text = include_str!("runtime.service").replace("NAME", name).replace("COMMAND\n", service);
    Resource::file(format!("/etc/systemd/system/{name}.service"), [crate::host::NOTICE, &text].concat())
}
