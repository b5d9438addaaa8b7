//! Container runtimes.

use kubewright_artifacts::Product;
use kubewright_resources::host::{Leftover, Part, Process, Resource};

use crate::host::{NOTICE, binaries, paths};
use crate::{Cluster, Node, stage};

/// Where the kubelet finds the runtime.
pub(crate) const SOCKET: &str = "unix:///run/containerd/containerd.sock";

pub(crate) fn containerd(cluster: &Cluster<'_>, node: &Node<'_>) -> Part {
    let versions = &cluster.versions;
    // containerd 2 reads this version of the format too.
    let config = format!(
        r#"{NOTICE}version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = {restricted}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
{plugins}"#,
        pause = cluster.image(&versions.pause),
        // Debian's build of containerd 1 looks elsewhere. In 2 this is the default, and the key is deprecated.
        plugins = match versions.containerd.major {
            1 => "\n[plugins.\"io.containerd.grpc.v1.cri\".cni]\nbin_dir = \"/opt/cni/bin\"\n",
            _ => "",
        },
        restricted = node.quirks.fixed_limits,
    );
    let mut resources = binaries(node, Product::Containerd, &versions.containerd, "/usr/local/bin");
    resources.extend([
        Resource::file("/etc/containerd/config.toml", config),
        Resource::file("/etc/systemd/system/containerd.service", [NOTICE, include_str!("containerd.service")].concat()),
    ]);
    let mut unit = Process::new("containerd", paths(&resources));
    resources.extend(crate::host::proxy::environment(cluster, &mut unit));
    resources.extend(binaries(node, Product::Runc, &versions.runc, "/usr/local/sbin"));
    resources.extend([Resource::Unit(unit), Resource::Leftover(Leftover::Containers)]);
    resources.extend(Resource::trees(["/var/lib/containerd", "/run/containerd", "/opt/containerd"]));
    Part::new(stage::RUNTIME, resources).after([stage::SYSTEM])
}
