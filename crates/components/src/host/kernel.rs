//! Kernel modules and settings, now and at every boot.

use kubewright_resources::host::Resource;
use kubewright_spec::{Cni, Spec, System};

use super::NOTICE;
use crate::{Cluster, Node};

/// The modules that every node needs, and then the file's own.
pub fn modules(system: &System) -> Vec<&str> {
    let mut modules = vec!["overlay", "br_netfilter"];
    for module in &system.modules {
        if !modules.contains(&module.as_str()) {
            modules.push(module);
        }
    }
    modules
}

pub(super) fn resources(cluster: &Cluster<'_>, node: &Node<'_>, system: &System) -> Vec<Resource> {
    let (modules, settings) = (modules(system), settings(cluster.spec, &node.quirks.advertised_links, system));
    let lines: String = settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    // The kernel loads this one by itself, once it has it.
    let tunnel = (cluster.spec.network.cni != Cni::Bridge).then_some("vxlan");
    let apart = modules.iter().copied().chain(tunnel).flat_map(|module| node.quirks.os.packages_for_module(module));

    let mut resources: Vec<_> =
        apart.collect::<std::collections::BTreeSet<_>>().into_iter().map(Resource::Package).collect();
    resources.extend([
        Resource::file("/etc/modules-load.d/kubewright.conf", format!("{NOTICE}{}\n", modules.join("\n"))),
        // Sorts after 99-sysctl.conf, where hardening guides turn forwarding off.
        Resource::file("/etc/sysctl.d/99-zz-kubewright.conf", format!("{NOTICE}{lines}")),
    ]);
    resources.extend(modules.into_iter().map(Resource::module));
    resources.extend(settings.into_iter().map(|(key, value)| Resource::Sysctl { key, value }));
    resources
}

/// Each by its path below `/proc/sys`.
pub(super) fn settings(spec: &Spec, advertised_links: &[String], system: &System) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    for pods in &spec.network.pods {
        let keys = if pods.addr().is_ipv4() {
            ["net/ipv4/ip_forward", "net/bridge/bridge-nf-call-iptables"]
        } else {
            // A host that forwards stops listening to routers, and would lose its default route.
            let links = advertised_links.iter();
            settings.extend(links.map(|link| (format!("net/ipv6/conf/{link}/accept_ra"), "2".into())));
            ["net/ipv6/conf/all/forwarding", "net/bridge/bridge-nf-call-ip6tables"]
        };
        settings.extend(keys.map(|key| (key.to_owned(), "1".into())));
    }
    for (name, value) in &system.sysctls {
        let key = sysctl_path(name);
        settings.retain(|(earlier, _)| *earlier != key);
        settings.push((key, value.clone()));
    }
    settings
}

/// In a name that is divided by dots, a slash stands for the dot in an interface's name.
fn sysctl_path(name: &str) -> String {
    if name.chars().find(|c| "./".contains(*c)) == Some('/') {
        return name.into();
    }
    name.split('.').map(|part| part.replace('/', ".")).collect::<Vec<_>>().join("/")
}
