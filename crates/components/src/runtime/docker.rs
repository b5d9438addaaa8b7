//! Docker Engine, through cri-dockerd.

use kubewright_artifacts::{Product, catalog};
use kubewright_resources::host::{Engine, Process, Resource};
use kubewright_spec::{DOCKER_HUB, Runtime, Spec};
use serde_json::json;

use super::{PRIVATE_PROGRAMS, endpoint, registries, unit_file};
use crate::host::{NOTICE, binaries, paths, proxy};
use crate::{Cluster, Error, Node};

pub(super) fn resources(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Resource>, Error> {
    let mut resources = registries::authorities(cluster, "/etc/docker/certs.d")?;
    if node.engine() == Engine::Docker {
        let settings = json!({
            "exec-opts": ["native.cgroupdriver=systemd"],
            "live-restore": true,
            // The kubelet can't rotate Docker's logs.
            "log-opts": {"max-size": "10m", "max-file": "5"},
            "registry-mirrors": docker_mirrors(cluster.spec),
            "insecure-registries": docker_unverified(cluster.spec),
        });
        let mut unit = Process::new("docker", ["/etc/docker/daemon.json"]);
        resources.push(Resource::file("/etc/docker/daemon.json", format!("{settings:#}\n")));
        resources.extend(proxy::environment(cluster, &mut unit));
        resources.extend([Resource::package("docker"), Resource::Unit(unit)]);
        resources.extend(Resource::trees(["/var/lib/docker", "/var/lib/containerd"]));
    }

    let name = node.engine().unit();
    let version = catalog::runtimes::cri_dockerd(&cluster.versions.kubernetes);
    // Left alone, it would serve `exec` and `attach` on every address.
    let command = format!(
        "ExecStart={PRIVATE_PROGRAMS}/cri-dockerd --container-runtime-endpoint={} --pod-infra-container-image={} \
         --cri-dockerd-root-directory=/var/lib/{name} --streaming-bind-addr=127.0.0.1 --ipv6-dual-stack={}\n",
        endpoint(node),
        cluster.image(&cluster.versions.pause),
        cluster.spec.network.pods.len() > 1,
    );
    let mut shim = binaries(node, Product::CriDockerd, &version, PRIVATE_PROGRAMS);
    shim.extend([
        unit_file(name, &command),
        Resource::file(
            format!("/etc/systemd/system/{name}.service.d/docker.conf"),
            format!("{NOTICE}[Unit]\nWants=docker.service\nAfter=docker.service\n"),
        ),
    ]);
    let unit = Process::new(name, paths(&shim));
    resources.extend(shim.into_iter().chain([Resource::Unit(unit)]));
    resources.extend(Resource::trees(["/var/lib/kubewright-cri-dockerd"]));
    Ok(resources)
}

/// Docker keeps no logins. The kubelet gives it these, which it reads at its start.
pub(crate) fn kubelet_logins(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Option<Resource>, Error> {
    match node.host.runtime {
        Runtime::Docker => registries::logins_file(cluster, "/var/lib/kubelet/config.json"),
        Runtime::Containerd | Runtime::Crio => Ok(None),
    }
}

/// What Docker's `registry-mirrors` must hold.
pub fn docker_mirrors(spec: &Spec) -> Vec<String> {
    let mirrors = spec.registries.get(DOCKER_HUB).into_iter().flat_map(|hub| &hub.mirrors);
    mirrors.map(|mirror| registries::url(spec, &mirror.host)).collect()
}

/// What Docker's `insecure-registries` must hold.
pub fn docker_unverified(spec: &Spec) -> Vec<String> {
    registries::unverified(spec).into_iter().map(Into::into).collect()
}
