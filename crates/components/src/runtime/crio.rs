//! CRI-O.

use kubewright_artifacts::{Product, catalog};
use kubewright_resources::host::{Engine, Process, Resource};
use kubewright_spec::Spec;

use super::{PRIVATE_PROGRAMS, quoted, registries, unit_file};
use crate::host::{NOTICE, binaries, paths, proxy};
use crate::{Cluster, Error, Node};

const LOGINS: &str = "/etc/crio/kubewright-auth.json";
const POLICY: &str = "/etc/crio/policy.json";

pub(super) fn resources(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Resource>, Error> {
    let is_ours = node.engine() == Engine::Crio;
    let version = catalog::runtimes::crio(&cluster.versions.kubernetes);
    let (tools, programs) = binaries(node, Product::Crio, &version, PRIVATE_PROGRAMS)
        .into_iter()
        .partition::<Vec<_>, _>(|program| program.path().is_some_and(|path| path.ends_with("/crictl")));
    let logins = registries::logins_file(cluster, LOGINS)?;

    let pause = cluster.image(&cluster.versions.pause);
    let mut config = format!("{NOTICE}[crio.image]\npause_image = \"{pause}\"\n");
    if logins.is_some() {
        config += &format!("global_auth_file = \"{LOGINS}\"\npause_image_auth_file = \"{LOGINS}\"\n");
    }
    let mut read_at_start = Vec::new();
    if is_ours {
        config += &include_str!("crio.toml").replace("PROGRAMS", PRIVATE_PROGRAMS).replace("POLICY", POLICY);
        read_at_start.extend(programs);
        read_at_start.extend([
            Resource::file(POLICY, "{\"default\": [{\"type\": \"insecureAcceptAnything\"}]}\n"),
            unit_file("crio", &format!("ExecStart={PRIVATE_PROGRAMS}/crio\n")),
        ]);
    }
    read_at_start.extend([
        Resource::file("/etc/crio/crio.conf.d/99-kubewright.conf", config),
        Resource::file("/etc/containers/registries.conf.d/99-kubewright.conf", sources(cluster.spec, is_ours)),
    ]);
    let mut unit = Process::new("crio", paths(&read_at_start));

    // CRI-O has no way to take an image but from a registry. skopeo writes to its store.
    let mut resources = vec![Resource::package("skopeo")];
    resources.extend(tools.into_iter().chain(read_at_start).chain(logins));
    resources.extend(proxy::environment(cluster, &mut unit));
    resources.extend(registries::authorities(cluster, "/etc/containers/certs.d")?);
    resources.push(Resource::Unit(unit));
    resources.extend(Resource::trees(["/var/lib/crio", "/run/crio", "/var/log/crio"]).filter(|_| is_ours));
    Ok(resources)
}

/// A drop-in for `registries.conf`.
fn sources(spec: &Spec, is_ours: bool) -> String {
    let unverified = registries::unverified(spec);
    let mut text = NOTICE.to_owned();
    if is_ours {
        // As with the other runtimes, a name without a registry is on Docker Hub.
        text += "unqualified-search-registries = [\"docker.io\"]\n";
    }
    let place = |location: &str, host: &str| {
        format!("location = {}\ninsecure = {}\n", quoted(location), unverified.contains(host))
    };
    for (host, registry) in &spec.registries {
        text += &format!("\n[[registry]]\n{}", place(host, host));
        for mirror in &registry.mirrors {
            text += &format!("\n[[registry.mirror]]\n{}", place(&mirror.location(), &mirror.host));
        }
    }
    text
}
