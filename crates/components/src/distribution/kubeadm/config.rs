//! The documents that kubeadm reads.

use ipnet::IpNet;
use kubewright_artifacts::{ImageRef, catalog};
use kubewright_resources::yaml;
use kubewright_spec::KubeProxyMode;
use serde_json::{Value, json};

use super::{kubelet, servers};
use crate::host::NOTICE;
use crate::manifest::merge;
use crate::network::kube_proxy;
use crate::{API_PORT, Cluster, Node, runtime};

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";

/// Where the [`file`] goes. `phases.sh` knows it too.
pub(super) const PATH: &str = "/etc/kubernetes/kubeadm.yaml";

/// Every document, the host's own first.
pub(super) fn file(cluster: &Cluster<'_>, node: &Node<'_>) -> String {
    let own = json!({
        "apiVersion": API_VERSION,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": node.address, "bindPort": API_PORT},
        "nodeRegistration": {"name": node.peer.name, "criSocket": runtime::endpoint(node)},
        // kubeadm insists on making a token. Nothing uses it.
        "bootstrapTokens": [{"ttl": "1s"}],
    });
    let documents = [own, shared(cluster), kubelet::shared_configuration(cluster), kube_proxy::configuration(cluster)];
    NOTICE.to_owned() + &documents.each_ref().map(yaml).join("---\n")
}

/// The ClusterConfiguration as it is stored in the cluster. It names the tags of etcd and CoreDNS
/// only where they are not kubeadm's own, so that `kubeadm upgrade` moves them along.
pub(super) fn shared(cluster: &Cluster<'_>) -> Value {
    let (versions, network) = (&cluster.versions, &cluster.spec.network);
    let mut config = json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": cluster.spec.name,
        // For the hosts' own keys, which RSA takes seconds to make.
        "encryptionAlgorithm": "ECDSA-P256",
        "kubernetesVersion": format!("v{}", versions.kubernetes),
        "controlPlaneEndpoint": cluster.settled.endpoint(),
        "networking": {"podSubnet": joined(&network.pods), "serviceSubnet": joined(&network.services)},
    });
    merge(&mut config, &servers::sections(cluster.spec).into());
    let plane = &cluster.spec.control_plane;
    if !plane.sans.is_empty() {
        config["apiServer"]["certSANs"] = json!(plane.sans);
    }
    if let Some(domain) = &cluster.settled.domain {
        config["networking"]["dnsDomain"] = json!(domain);
    }
    if cluster.spec.kube_proxy_mode() == KubeProxyMode::None {
        config["proxy"]["disabled"] = true.into();
    }
    let own = catalog::kubeadm_images(&versions.kubernetes).ok();
    if own.as_ref().is_none_or(|own| own.etcd != versions.etcd) {
        config["etcd"]["local"] = tagged(&versions.etcd);
    }
    if own.is_none_or(|own| own.coredns != versions.coredns) {
        config["dns"] = tagged(&versions.coredns);
    }
    if !plane.etcd.args.0.is_empty() {
        config["etcd"]["local"]["extraArgs"] = arguments(plane.etcd.args.pairs());
    }
    if let Some(repository) = cluster.spec.image_repository("registry.k8s.io") {
        config["imageRepository"] = repository.into();
        // kubeadm itself would drop a part of the path, which a plain copy of the registry has.
        config["dns"]["imageRepository"] = format!("{repository}/coredns").into();
    }
    config
}

pub(super) fn tagged(image: &ImageRef) -> Value {
    json!({"imageTag": image.tag()})
}

pub(super) fn arguments<'a>(arguments: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    arguments.into_iter().map(|(name, value)| json!({"name": name, "value": literal(value)})).collect()
}

/// In a pod's command, the kubelet reads `$$` as `$` and expands `$(NAME)`. Any other `$` stays.
fn literal(value: &str) -> String {
    let escape = |(index, own): (usize, char)| {
        let is_special = own == '$' && value[index + 1..].starts_with(['$', '(']);
        std::iter::repeat_n(own, 1 + usize::from(is_special))
    };
    value.char_indices().flat_map(escape).collect()
}

fn joined(networks: &[IpNet]) -> String {
    networks.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}
