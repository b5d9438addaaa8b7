//! A Node's labels and taints.

use k8s_openapi::api::core::v1::Taint;
use kubewright_resources::api::NodeFields;

use crate::{Cluster, Node, Quirks, network, runtime};

/// Marks a control-plane node, as a label and as a taint.
pub const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";
/// Holds the `address` of the node's host in the cluster file, to tell which Node a dead host is.
pub const ADDRESS_ANNOTATION: &str = "kubewright/address";
/// Holds the host's [`Quirks`], for when it is down.
pub const QUIRKS_ANNOTATION: &str = "kubewright/quirks";

/// What the cluster file and kubeadm's conventions put on a Node.
pub fn node_fields(cluster: &Cluster<'_>, node: &Node<'_>) -> NodeFields {
    let taint = |key: &str, value: &str, effect: String| Taint {
        key: key.into(),
        value: (!value.is_empty()).then(|| value.into()),
        effect,
        time_added: None,
    };
    let shared = Quirks { advertised_links: Vec::new(), ..node.quirks.clone() };
    let mut fields = NodeFields {
        name: node.peer.name.clone(),
        labels: node.host.labels.clone(),
        taints: node.host.taints.iter().map(|own| taint(&own.key, &own.value, own.effect.to_string())).collect(),
        annotations: [
            (ADDRESS_ANNOTATION.into(), node.host.address.clone()),
            (QUIRKS_ANNOTATION.into(), serde_json::json!(shared).to_string()),
        ]
        .into(),
        pod_cidrs: node.peer.pod_subnets.iter().map(ToString::to_string).collect(),
    };
    if cluster.versions.kubernetes.minor < 34 && !cluster.spec.is_k3s() {
        fields.annotations.insert("kubeadm.alpha.kubernetes.io/cri-socket".into(), runtime::endpoint(node).into());
    }
    if node.is_control_plane() {
        fields.labels.entry(CONTROL_PLANE_LABEL.into()).or_default();
    }
    // A host that runs workloads must also be able to announce them.
    if node.is_control_plane() && !cluster.spec.schedulable() {
        fields.labels.entry("node.kubernetes.io/exclude-from-external-load-balancers".into()).or_default();
        if !fields.taints.iter().any(|own| own.key == CONTROL_PLANE_LABEL && own.effect == "NoSchedule") {
            fields.taints.push(taint(CONTROL_PLANE_LABEL, "", "NoSchedule".into()));
        }
    }
    network::mark(cluster, node, &mut fields);
    fields
}
