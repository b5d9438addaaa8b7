//! Kubernetes as kubeadm lays it out.
//!
//! kubeadm's own phases make the certificates, the control plane and the add-ons, each as a
//! resource that can be repeated. The kubelet's files are written as `kubeadm join` leaves them.

pub(crate) mod addons;
mod config;
mod control_plane;
mod kubelet;
mod node;
mod servers;

use kubewright_artifacts::{ImageRef, Product, catalog};
use kubewright_resources::Call;
use kubewright_resources::host::{Part, Resource};

pub(crate) use control_plane::kubeconfig_for;
pub(crate) use kubelet::kubelet_leftovers;
pub use kubelet::{KUBELET_CERTIFICATE, KUBELET_HEALTH_PORT};
pub use node::{ADDRESS_ANNOTATION, CONTROL_PLANE_LABEL, QUIRKS_ANNOTATION, node_fields};

use crate::host::{self, binaries};
use crate::{Cluster, ETCD_STARTED, Error, Node, stage};

/// The folder of the certificate authorities.
pub const PKI: &str = "/etc/kubernetes/pki";
/// The key with which the API servers encrypt Secrets, where they do. It is shared as the authorities are.
pub const ENCRYPTION: &str = "/etc/kubernetes/pki/encryption.yaml";
/// The kubeconfig on a control-plane host whose rights depend on no object in the API.
pub const SUPER_ADMIN: &str = "/etc/kubernetes/super-admin.conf";
/// The folder of the static pods.
pub(crate) const MANIFESTS: &str = "/etc/kubernetes/manifests";

const PROGRAMS: &str = "Kubernetes programs";
const ETCD_IMAGES: &str = "etcd images";

pub(crate) fn host_parts(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Part>, Error> {
    let versions = &cluster.versions;
    let mut programs = binaries(node, Product::Kubernetes, &versions.kubernetes, "/usr/local/bin");
    // A worker has no credentials that kubectl could use.
    programs.retain(|program| node.is_control_plane() || program.path() != Some("/usr/local/bin/kubectl"));
    programs.extend(Resource::trees(["/etc/kubernetes", PKI]));
    let mut parts = vec![Part::new(PROGRAMS, programs)];

    let images = |name, list: Vec<ImageRef>| host::images(name, node, list.iter().map(|image| cluster.image(image)));
    let own = catalog::kubeadm_images(&versions.kubernetes).map_err(|error| Error(error.to_string()))?;
    let mut everywhere = cluster.images_everywhere([&own.proxy, &versions.coredns, &versions.probe]);
    let kubelet = kubelet::part(cluster, node)?.after([PROGRAMS, stage::RUNTIME, stage::CREDENTIALS, stage::ADMITTED]);
    let Some(etcd) = &node.etcd else {
        everywhere.insert(cluster.image(&versions.pause));
        parts.push(host::images(stage::NODE_IMAGES, node, everywhere));
        parts.push(kubelet.after([stage::NODE_IMAGES]));
        return Ok(parts);
    };

    // etcd needs the least, and forms its quorum while the other images arrive. Pods that start at
    // the same instant on a new kubelet can also lose ten seconds to a race over their cgroups.
    parts.push(images(ETCD_IMAGES, vec![versions.pause.clone(), versions.etcd.clone()]));
    let servers = [own.api_server, own.controller_manager, own.scheduler];
    parts.push(images(stage::CONTROL_PLANE_IMAGES, servers.into()).after([ETCD_IMAGES]));
    parts.push(host::images(stage::NODE_IMAGES, node, everywhere).after([stage::CONTROL_PLANE_IMAGES]));
    parts.push(control_plane::certificates(cluster, node).after([PROGRAMS, stage::CREDENTIALS]));
    parts.push(kubelet.after([ETCD_IMAGES]));
    parts.push(control_plane::etcd(cluster, etcd).after([control_plane::CERTIFICATES, stage::KUBELET]));
    parts.push(control_plane::api_server(cluster)?.after([control_plane::ETCD, stage::CONTROL_PLANE_IMAGES]));
    // These back off for up to half a minute if they start before the API does.
    parts.push(control_plane::controllers(cluster)?.after([stage::CONTROL_PLANE_IMAGES, stage::SERVING]));
    let started = Resource::file(ETCD_STARTED, "This host's etcd member must not start without its data.\n");
    parts.push(Part::new("etcd membership", [started]).after([stage::SERVING]));
    Ok(parts)
}

fn phase(function: &'static str, arguments: impl IntoIterator<Item = String>) -> Call {
    Call { library: include_str!("phases.sh"), function, arguments: arguments.into_iter().collect() }
}
