//! Helm itself, on the hosts that may have to run it.

use kubewright_artifacts::{Product, catalog};
use kubewright_resources::api::HELM;
use kubewright_resources::host::{Part, Resource};
use kubewright_spec::Cni;

use crate::{Cluster, Node};

/// Present while the cluster has releases, and for the run that uninstalls the last one.
pub(crate) fn host_part(cluster: &Cluster<'_>, node: &Node<'_>) -> Option<Part> {
    let spec = cluster.spec;
    let is_wanted = spec.network.cni == Cni::Cilium || spec.addons.iter().any(|addon| addon.chart.is_some());
    let programs = catalog::programs(Product::Helm, &catalog::default_version(Product::Helm), node.arch);
    let part = Part::new("Helm", programs.into_iter().map(|program| Resource::Binary { path: HELM.into(), program }));
    let is_needed = node.is_control_plane() && (is_wanted || cluster.installed.has_releases());
    is_needed.then_some(Part { transient: !is_wanted, ..part })
}
