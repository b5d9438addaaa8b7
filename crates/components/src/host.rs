//! What Kubernetes needs of the operating system.

mod os;
pub(crate) mod proxy;

use kubewright_artifacts::{ImageRef, Product, catalog};
use kubewright_resources::host::{Part, Resource};
use semver::Version;

pub use os::Os;

use crate::{Cluster, Error, Node, stage};

/// Opens every file that has comments.
pub(crate) const NOTICE: &str = "# Written by Kubewright. Change the cluster file, as edits here are undone.\n";

const MODULES: [&str; 2] = ["overlay", "br_netfilter"];

pub(crate) fn system(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Part, Error> {
    let mut settings = Vec::new();
    for pods in &cluster.spec.network.pods {
        let keys = if pods.addr().is_ipv4() {
            ["net/ipv4/ip_forward", "net/bridge/bridge-nf-call-iptables"]
        } else {
            // A host that forwards stops listening to routers, and would lose its default route.
            let links = node.quirks.advertised_links.iter();
            settings.extend(links.map(|link| (format!("net/ipv6/conf/{link}/accept_ra"), "2")));
            ["net/ipv6/conf/all/forwarding", "net/bridge/bridge-nf-call-ip6tables"]
        };
        settings.extend(keys.map(|key| (key.to_owned(), "1")));
    }
    let lines: String = settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();

    let mut resources = vec![
        Resource::Package("iptables"),
        Resource::file("/etc/modules-load.d/kubewright.conf", format!("{NOTICE}{}\n", MODULES.join("\n"))),
        // Sorts after 99-sysctl.conf, where hardening guides turn forwarding off.
        Resource::file("/etc/sysctl.d/99-zz-kubewright.conf", format!("{NOTICE}{lines}")),
    ];
    resources.extend(MODULES.map(Resource::Module));
    resources.extend(settings.into_iter().map(|(key, value)| Resource::Sysctl { key, value: value.into() }));
    Ok(Part::new(stage::SYSTEM, proxy::file(cluster, node)?.into_iter().chain(resources)))
}

/// A product's programs, in `folder`.
pub(crate) fn binaries(node: &Node<'_>, product: Product, version: &Version, folder: &str) -> Vec<Resource> {
    let programs = catalog::programs(product, version, node.arch).into_iter();
    programs.map(|program| Resource::Binary { path: format!("{folder}/{}", program.name), program }).collect()
}

/// A part that consists of images.
pub(crate) fn images(name: &'static str, node: &Node<'_>, images: impl IntoIterator<Item = ImageRef>) -> Part {
    // The host pulls any that its runtime can't be sent.
    let sent = images.into_iter().filter(|image| node.engine().takes(image));
    Part::new(name, sent.map(|image| Resource::Image(image, node.arch))).after([stage::RUNTIME])
}

/// The paths of `resources`, as the inputs of a process.
pub(crate) fn paths(resources: &[Resource]) -> Vec<String> {
    resources.iter().filter_map(Resource::path).map(Into::into).collect()
}
