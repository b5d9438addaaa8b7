//! What Kubernetes needs of the operating system.

mod firewall;
mod kernel;
mod neighbours;
mod openings;
mod os;
pub(crate) mod proxy;

use std::collections::BTreeSet;

use kubewright_artifacts::{ImageRef, Product, catalog};
use kubewright_resources::host::{Part, Resource};
use kubewright_spec::{Host, Spec, System};
use semver::Version;

pub use kernel::modules;
pub use os::{Family, Os, Platform};

use crate::{Cluster, Error, Node, stage};

/// Opens every file that has comments.
pub(crate) const NOTICE: &str = "# Written by Kubewright. Change the cluster file, as edits here are undone.\n";

/// The firewall's rules, and then all else that the other parts need of the operating system.
pub(crate) fn parts(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Part>, Error> {
    let system = cluster.spec.system_for(node.host);
    // Packages come through the proxy, and may bring modules, which bring kernel settings.
    let mut resources = Vec::from_iter(proxy::file(cluster, node)?);
    resources.extend(packages(&system));
    resources.extend(kernel::resources(cluster, node, &system));
    resources.extend(neighbours::swap(node, &system));
    resources.extend(neighbours::security_modules(node, &system));
    resources.extend(neighbours::time_zone(node, &system));
    resources.extend(neighbours::network_manager(cluster, node));
    resources.extend(neighbours::mounts(cluster, node));
    let system = Part::new(stage::SYSTEM, resources).after([firewall::PART]);
    Ok(firewall::part(cluster, node).into_iter().chain([system]).collect())
}

fn packages(system: &System) -> impl Iterator<Item = Resource> {
    let names: BTreeSet<_> = system.packages.iter().map(String::as_str).chain(["iptables"]).collect();
    names.into_iter().map(Resource::package)
}

/// What a host needs and often has of its own, so that its receipt does not list it. The file alone tells.
pub fn often_present(spec: &Spec, host: &Host) -> Vec<Resource> {
    let system = spec.system_for(host);
    let settings = kernel::settings(spec, &[], &system).into_iter().map(|(key, value)| Resource::Sysctl { key, value });
    let packages = packages(&system).chain([Resource::package(crate::recovery::ARCHIVER)]);
    packages.chain(modules(&system).into_iter().map(Resource::module)).chain(settings).collect()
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
