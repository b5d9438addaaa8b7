//! Keeping the operating system's own features out of Kubernetes's way.

use kubewright_resources::host::{Process, Resource, Setting};
use kubewright_spec::{Cni, Distribution, Selinux, Swap, System};

use super::{NOTICE, Platform};
use crate::{Cluster, Node};

pub(super) fn swap(node: &Node<'_>, system: &System) -> Vec<Resource> {
    let os = &node.quirks.os;
    if !node.quirks.swap || os.platform != Platform::Machine || system.swap == Some(Swap::Keep) {
        return Vec::new();
    }
    // `swap.d` holds for every swap unit: from fstab, a partition's type, zram-generator or a file of its own.
    let units = os.swap_services.iter().map(|service| format!("{service}.service")).chain(["swap".into()]);
    let never = format!("{NOTICE}[Unit]\nConditionPathExists=!/\n");
    let files = units.map(|unit| Resource::file(format!("/etc/systemd/system/{unit}.d/kubewright-swap.conf"), &never));
    files.chain([Resource::Setting(Setting::SwapOff)]).collect()
}

pub(super) fn security_modules(node: &Node<'_>, system: &System) -> impl Iterator<Item = Resource> {
    let os = &node.quirks.os;
    let selinux = (os.has_selinux && os.platform == Platform::Machine).then(|| match system.selinux {
        Some(Selinux::Keep) => Resource::package("container-selinux"),
        Some(Selinux::Permissive) | None => Resource::Setting(Setting::SelinuxPermissive),
    });
    selinux.into_iter().chain(os.apparmor_package().map(Resource::package))
}

pub(super) fn time_zone(node: &Node<'_>, system: &System) -> Vec<Resource> {
    let Some(zone) = system.time_zone.clone() else { return Vec::new() };
    let zones = node.quirks.os.time_zone_package().map(Resource::package);
    zones.into_iter().chain([Resource::Setting(Setting::TimeZone(zone))]).collect()
}

/// NetworkManager would take the CNI's links for its own, and clear their addresses and routes.
pub(super) fn network_manager(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<Resource> {
    if !node.quirks.os.has_network_manager {
        return Vec::new();
    }
    let links: &[&str] = match cluster.spec.network.cni {
        Cni::Bridge => &["cni0"],
        Cni::Flannel => &["cni0", "flannel*"],
        Cni::Calico => &["cali*", "tunl0", "vxlan*.calico", "w*.cali", "bpf*.cali"],
        Cni::Cilium => &["cilium_*", "lxc_health", "lxc????????????"],
        Cni::None => &[],
    };
    let links: Vec<_> = links.iter().chain(&["kube-ipvs0"]).map(|link| format!("interface-name:{link}")).collect();
    // A section of its own adds to the owner's settings, where `unmanaged-devices` would replace them.
    let text = format!("{NOTICE}[device-kubewright]\nmatch-device={}\nmanaged=0\n", links.join(";"));
    let path = "/etc/NetworkManager/conf.d/kubewright.conf";
    vec![Resource::file(path, text), Resource::Reload(Process::new("NetworkManager", [path]))]
}

/// What must be mended at every boot, before any of Kubernetes starts.
pub(super) fn mounts(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<Resource> {
    let os = &node.quirks.os;
    let mut resources = Vec::new();
    if os.platform == Platform::Lxc {
        resources.extend(service("kubewright-container", include_str!("container.service")));
    }
    if os.has_noexec_var && cluster.spec.kubernetes.distribution == Distribution::K3s {
        resources.extend(service("kubewright-exec", include_str!("exec.service")));
    }
    resources
}

fn service(name: &str, text: &str) -> [Resource; 2] {
    let path = format!("/etc/systemd/system/{name}.service");
    [Resource::file(&path, [NOTICE, text].concat()), Resource::Unit(Process::new(name, [path]))]
}
