//! Where each container runtime looks for CNI configuration and plugins.

use kubewright_spec::{Cni, Distribution, Runtime, Spec};

/// Folders on a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Paths {
    pub(super) configuration: &'static str,
    pub(super) plugins: &'static str,
    /// Holds the plugins, and whatever they are links to.
    pub(super) plugin_root: &'static str,
}

/// These are also what upstream's manifests have.
pub(super) const STANDARD: Paths =
    Paths { configuration: "/etc/cni/net.d", plugins: "/opt/cni/bin", plugin_root: "/opt/cni/bin" };

/// The plugins' folder is the one that outlasts k3s's upgrades.
const K3S: Paths = Paths {
    configuration: "/var/lib/rancher/k3s/agent/etc/cni/net.d",
    plugins: crate::distribution::k3s::CNI_PLUGINS,
    plugin_root: "/var/lib/rancher/k3s/data",
};

pub(super) fn of(spec: &Spec, runtime: Runtime) -> Paths {
    match (spec.kubernetes.distribution, spec.network.cni, runtime) {
        // k3s moves the folders for its built-in Flannel, and only in the runtimes that it starts itself.
        (Distribution::K3s, Cni::Flannel, Runtime::Containerd | Runtime::Docker) => K3S,
        // CRI-O's packages also search /usr/libexec/cni, but the CNIs install their plugins here.
        (_, _, Runtime::Crio | Runtime::Containerd | Runtime::Docker) => STANDARD,
    }
}
