//! Multus, which gives pods further interfaces beside the CNI's.

mod daemon;
mod paths;

use kubewright_artifacts::catalog::networks;
use kubewright_resources::api::{self, Condition, Item};
use kubewright_resources::host::{Leftover, Part, Resource};
use kubewright_spec::{Cni, MultusMode, MultusNetwork, Runtime};
use semver::Version;
use serde_json::{Value, json};

use super::{NETWORK, follow_settings};
use crate::manifest::Manifest;
use crate::{Cluster, Error, Input, Node};

/// Names the part in the API, and the one on each host, which is thus removed first.
const PART: &str = "multus";
/// Holds the container runtime of a Node.
pub(super) const RUNTIME_LABEL: &str = "kubewright/runtime";

fn version(cluster: &Cluster<'_>) -> Version {
    cluster.version_of(PART, cluster.spec.network.multus.version.as_ref(), networks::MULTUS)
}

fn is_thick(cluster: &Cluster<'_>) -> bool {
    cluster.spec.network.multus.mode == MultusMode::Thick
}

pub(super) fn input(cluster: &Cluster<'_>) -> Input {
    Input::Document(networks::multus_manifest(&version(cluster), is_thick(cluster)))
}

pub(super) fn api_part(cluster: &Cluster<'_>) -> Result<api::Part, Error> {
    let (spec, multus, version) = (cluster.spec, &cluster.spec.network.multus, version(cluster));
    let image = networks::multus_image(&version, is_thick(cluster));
    let mut manifest = Manifest::read(cluster, &input(cluster))?;
    let templates = Manifest(manifest.0.extract_if(.., |object| daemon::is_template(object)).collect());
    // By the file's hosts, so that one that is down keeps its DaemonSet.
    let is_used = |runtime: &Runtime| spec.hosts.iter().any(|host| host.runtime == *runtime);
    let runtimes = || [Runtime::Containerd, Runtime::Crio, Runtime::Docker].into_iter().filter(is_used);
    for runtime in runtimes() {
        manifest.0.extend(daemon::objects(templates.clone(), multus, &image, runtime, paths::of(spec, runtime))?.0);
    }
    multus.networks.iter().for_each(|network| manifest.push(attachment(network)));
    manifest.patch("network.multus.patches", &multus.patches)?;
    for name in runtimes().filter(|_| is_thick(cluster)).map(daemon::name) {
        follow_settings(&mut manifest, &name, &name)?;
    }

    let namespaces: std::collections::BTreeSet<_> = multus.networks.iter().map(|network| &network.namespace).collect();
    let namespaces = namespaces.into_iter().filter(|name| *name != "default").cloned().map(Item::Namespace);
    let mut items: Vec<_> = namespaces.chain(manifest.items()).collect();
    // Multus runs only once there is a CNI to wrap.
    items.retain(|item| spec.network.cni != Cni::None || !matches!(item, Item::Await(Condition::RolledOut(_))));
    Ok(api::Part { version: Some(version.to_string()), ..api::Part::new(PART, items).after([NETWORK]) })
}

fn attachment(network: &MultusNetwork) -> Value {
    json!({
        "apiVersion": "k8s.cni.cncf.io/v1",
        "kind": "NetworkAttachmentDefinition",
        "metadata": {"namespace": network.namespace, "name": network.name},
        "spec": {"config": network.config_json()},
    })
}

/// What Multus's pods write. It is deleted in reverse, and before they lose their rights: with the configuration
/// gone, the runtime calls the CNI directly again, and so pods go on starting.
pub(super) fn host_part(cluster: &Cluster<'_>, node: &Node<'_>) -> Part {
    let paths = paths::of(cluster.spec, node.host.runtime);
    let plugins = ["multus", "multus-shim", "passthru"].map(|name| format!("{}/{name}", paths.plugins));
    let files =
        ["multus.d", "00-multus.conf", "00-multus.conflist"].map(|name| format!("{}/{name}", paths.configuration));
    let written = plugins.into_iter().chain(files).map(Leftover::Path).map(Resource::Leftover);
    Part::new(PART, written.chain(Resource::trees(["/run/multus", "/run/k8s.cni.cncf.io"])))
}
