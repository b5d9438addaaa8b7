//! Whether a host's runtime is its own, and whether the cluster can live with it.

use kubewright_components::{Cluster, Node, docker_mirrors, docker_unverified};
use kubewright_resources::host::Engine;
use kubewright_spec::{Host, Runtime};

use crate::Problem;
use crate::observe::Facts;

/// Which runtime an engine is, and whether the host brought one.
fn parts(engine: Engine) -> (Runtime, bool) {
    match engine {
        Engine::Containerd => (Runtime::Containerd, false),
        Engine::ContainerdBeside | Engine::HostsContainerd => (Runtime::Containerd, true),
        Engine::Crio => (Runtime::Crio, false),
        Engine::HostsCrio => (Runtime::Crio, true),
        Engine::Docker => (Runtime::Docker, false),
        Engine::HostsDocker => (Runtime::Docker, true),
    }
}

/// Whether the host had a runtime that the wanted one is, or would get in the way of. The first run settles that.
pub(super) fn is_brought(host: &Host, facts: &Facts) -> bool {
    match (Engine::of(&facts.state.receipt), host.runtime) {
        (Some(engine), _) => parts(engine).1,
        (None, Runtime::Containerd) => !facts.runtimes.commands.is_empty(),
        (None, Runtime::Crio) => facts.runtimes.has("crio"),
        (None, Runtime::Docker) => facts.runtimes.has("dockerd"),
    }
}

/// What keeps a host from running the runtime that the file gives it.
pub(super) fn problems(cluster: &Cluster<'_>, node: &Node<'_>, facts: &Facts) -> Vec<Problem> {
    let (found, wanted) = (&facts.runtimes, node.host.runtime);
    let settled = Engine::of(&facts.state.receipt);
    let refuse = |message: String, remedy: &str| vec![Problem::new(message).hint(remedy)];
    if found.uses_cni && facts.state.receipt.is_empty() {
        let message = "has containers that CNI plugins connect, whose settings and rules would mix with the pods'";
        return refuse(message.into(), "move them to the host's network or to Docker's, or use another host");
    }
    if cluster.spec.is_k3s() {
        return Vec::new();
    }
    if let Some((was, _)) = settled.map(parts).filter(|(was, _)| *was != wanted) {
        let message = format!("`runtime` can't be changed on a running host: it is {was}, not {wanted}");
        return refuse(message, "put the setting back, or run `kubewright remove` on the host and add it again");
    }
    let minor = cluster.versions.kubernetes.minor;
    match node.engine() {
        Engine::HostsContainerd if !cluster.spec.registries.is_empty() => refuse(
            "keeps the containerd that it had when it was taken over, which `registries` can't configure".into(),
            "leave `registries` out, or reinstall the host and run `kubewright apply --replace` on it",
        ),
        Engine::HostsCrio if settled.is_none() && found.crio_minor.is_some_and(|own| own != minor) => refuse(
            format!("has CRI-O 1.{}, which is not made for Kubernetes 1.{minor}", found.crio_minor.unwrap_or_default()),
            "install the CRI-O of the same minor version, or remove it and one is installed",
        ),
        Engine::Docker if settled.is_none() && found.has("containerd") => refuse(
            "has a containerd of its own, which Docker's packages would replace or take over".into(),
            "install Docker yourself, or give the host `runtime: containerd`",
        ),
        Engine::HostsDocker if found.docker_registries.is_null() && settled.is_none() => refuse(
            "has a Docker that does not answer the `docker` command".into(),
            "install that command, and start Docker with `systemctl enable --now docker`",
        ),
        Engine::HostsDocker if !found.docker_registries.is_null() => docker_lacks(cluster, facts),
        _ => Vec::new(),
    }
}

/// The `daemon.json` of a Docker that the host brought is its owner's.
fn docker_lacks(cluster: &Cluster<'_>, facts: &Facts) -> Vec<Problem> {
    let has = &facts.runtimes.docker_registries;
    let mirrors = || has["Mirrors"].as_array().into_iter().flatten().filter_map(|url| url.as_str());
    let (mut lacking_mirrors, mut lacking_hosts) = (docker_mirrors(cluster.spec), docker_unverified(cluster.spec));
    lacking_mirrors.retain(|wanted| mirrors().all(|url| url.trim_end_matches('/') != wanted));
    lacking_hosts.retain(|host| has["IndexConfigs"][host]["Secure"] != false);
    let lists = [("registry-mirrors", lacking_mirrors), ("insecure-registries", lacking_hosts)];
    let problem = |(key, lacking): (&str, Vec<String>)| {
        Problem::new(format!("its own Docker lacks {} among its `{key}`, which `registries` needs", lacking.join(", ")))
            .hint("add that to /etc/docker/daemon.json there, and run `systemctl reload docker`")
    };
    lists.into_iter().filter(|(_, lacking)| !lacking.is_empty()).map(problem).collect()
}

/// Why taking the cluster off a host would take someone's containers with it.
pub(crate) fn objection_to_reset(facts: &Facts) -> Option<Problem> {
    let found = &facts.runtimes;
    let is_k3s = facts.standing.member.as_ref().is_some_and(|member| member.cluster.distribution == "k3s");
    match Engine::of(&facts.state.receipt).filter(|_| !is_k3s)? {
        Engine::Containerd if found.has("dockerd") => Some(
            Problem::new("now has Docker, which may keep its data with Kubewright's containerd")
                .hint("remove Docker first"),
        ),
        Engine::Docker if !found.docker_containers.is_empty() => Some(
            Problem::new(format!(
                "runs {} in the Docker that Kubewright installed",
                found.docker_containers.join(", ")
            ))
            .hint("remove those containers first, as that Docker goes with its data"),
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
