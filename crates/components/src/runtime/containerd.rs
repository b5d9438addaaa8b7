//! containerd.

use kubewright_artifacts::Product;
use kubewright_resources::host::{Engine, Process, Resource};
use kubewright_spec::{Registry, Spec};

use super::{PRIVATE_PROGRAMS, quoted, registries, unit_file};
use crate::host::{NOTICE, binaries, paths, proxy};
use crate::{Cluster, Error, Node};

const CRI: &str = r#"plugins."io.containerd.grpc.v1.cri""#;

pub(super) fn resources(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Resource>, Error> {
    let (versions, name) = (&cluster.versions, node.engine().unit());
    let is_beside = node.engine() == Engine::ContainerdBeside;
    let (config, registries) = (format!("/etc/{name}/config.toml"), format!("/etc/{name}/certs.d"));
    let (programs, runc, service) = match is_beside {
        false => ("/usr/local/bin", "/usr/local/sbin", "ExecStart=/usr/local/bin/containerd\n".into()),
        true => (
            PRIVATE_PROGRAMS,
            PRIVATE_PROGRAMS,
            format!(
                "Environment=PATH={PRIVATE_PROGRAMS}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n\
                 ExecStart={PRIVATE_PROGRAMS}/containerd --config {config}\n"
            ),
        ),
    };

    let mut text = configuration(cluster, node, is_beside);
    if !cluster.spec.registries.is_empty() {
        text += &format!("\n[{CRI}.registry]\nconfig_path = \"{registries}\"\n");
    }
    // hosts.toml has no place for a login, and the kubelet's would be offered to every mirror of its registry.
    let logins = registries::logins(cluster)?;
    for (host, login) in &logins {
        text += &format!("\n[{CRI}.registry.configs.{}.auth]\nauth = \"{login}\"\n", quoted(registries::dialled(host)));
    }
    let file = if logins.is_empty() { Resource::file } else { Resource::secret_file };

    let mut resources = binaries(node, Product::Containerd, &versions.containerd, programs);
    resources.extend([file(config, text), unit_file(name, &service)]);
    let mut unit = Process::new(name, paths(&resources));
    resources.extend(proxy::environment(cluster, &mut unit));
    resources.extend(binaries(node, Product::Runc, &versions.runc, runc));
    // Each pull reads these anew.
    resources.extend(registries::authorities(cluster, &registries)?);
    resources.extend(cluster.spec.registries.iter().map(|(host, registry)| {
        Resource::file(format!("{registries}/{host}/hosts.toml"), hosts(cluster.spec, &registries, host, registry))
    }));
    resources.push(Resource::Unit(unit));
    resources.extend(Resource::trees(match is_beside {
        false => vec!["/var/lib/containerd", "/run/containerd", "/opt/containerd"],
        true => vec!["/var/lib/kubewright-containerd", "/run/kubewright-containerd"],
    }));
    Ok(resources)
}

/// containerd 2 reads this version of the format too.
fn configuration(cluster: &Cluster<'_>, node: &Node<'_>, is_beside: bool) -> String {
    let (own_paths, runc_root) = match is_beside {
        false => ("", ""),
        true => (include_str!("containerd-beside.toml"), "Root = \"/run/kubewright-containerd/runc\"\n"),
    };
    format!(
        r#"{NOTICE}version = 2
{own_paths}
[{CRI}]
sandbox_image = "{pause}"
restrict_oom_score_adj = {restricted}

[{CRI}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[{CRI}.containerd.runtimes.runc.options]
SystemdCgroup = true
{runc_root}{plugins}"#,
        pause = cluster.image(&cluster.versions.pause),
        // Debian's build of containerd 1 looks elsewhere. In 2 this is the default, and the key is deprecated.
        plugins = match cluster.versions.containerd.major {
            1 => format!("\n[{CRI}.cni]\nbin_dir = \"/opt/cni/bin\"\n"),
            _ => String::new(),
        },
        restricted = node.quirks.fixed_limits,
    )
}

/// A registry's `hosts.toml`: its mirrors in their order, and last the registry itself.
fn hosts(spec: &Spec, folder: &str, host: &str, registry: &Registry) -> String {
    let tls = |host: &str| match spec.registries.get(host) {
        Some(Registry { ca: Some(_), .. }) => format!("ca = {}\n", quoted(registries::authority_path(folder, host))),
        Some(Registry { skip_verify: true, .. }) => "skip_verify = true\n".into(),
        _ => String::new(),
    };
    let mut text = format!("{NOTICE}server = {}\n{}", quoted(registries::url(spec, host)), tls(host));
    // Some releases of containerd 1 refuse a file without this table.
    text += "\n[host]\n";
    for mirror in &registry.mirrors {
        let url = registries::url(spec, &mirror.host);
        let (url, path) = match mirror.prefix.as_str() {
            "" => (url, ""),
            prefix => (format!("{url}/v2/{prefix}"), "override_path = true\n"),
        };
        text +=
            &format!("\n[host.{}]\ncapabilities = [\"pull\", \"resolve\"]\n{path}{}", quoted(url), tls(&mirror.host));
    }
    text
}
