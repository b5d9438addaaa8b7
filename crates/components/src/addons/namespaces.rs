//! Which namespace an add-on's objects go in, and the namespaces themselves.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kubewright_resources::api::{Condition, Item, Object, ObjectRef, Part};
use kubewright_spec::Addon;
use serde_json::json;

use crate::manifest::{CRD, merge};

/// Kubernetes' own groups in which no kind has a namespace.
const CLUSTER_GROUPS: [&str; 7] = [
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "node.k8s.io",
    "storagemigration.k8s.io",
];
/// The kinds without a namespace in its other groups.
const CLUSTER_KINDS: [(&str, &[&str]); 7] = [
    ("", &["Namespace", "Node", "PersistentVolume"]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("networking.k8s.io", &["IngressClass", "IPAddress", "ServiceCIDR"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"]),
];

/// Gives each add-on's namespace to its objects that name none. A kind of unknown scope gets it
/// too: the API drops a namespace that does not belong.
pub(super) fn place(addons: &[Addon], parts: &mut [Part]) {
    let crds = parts.iter().flat_map(Part::objects).filter(|object| object.0["kind"] == CRD);
    let custom: Vec<_> = crds
        .map(|crd| &crd.0["spec"])
        .filter(|crd| crd["scope"] == "Cluster")
        .map(|crd| (crd["group"].clone(), crd["names"]["kind"].clone()))
        .collect();
    let namespace_of = |object: &ObjectRef, addon: &Addon| {
        let [group, kind, ..] = object.identity();
        let has_none = CLUSTER_GROUPS.contains(&group)
            || CLUSTER_KINDS.iter().any(|(known, kinds)| *known == group && kinds.contains(&kind))
            || custom.iter().any(|known| known.0 == group && known.1 == kind);
        (!has_none).then(|| if object.namespace.is_empty() { &addon.namespace } else { &object.namespace }.clone())
    };
    for (addon, part) in addons.iter().zip(parts) {
        for item in &mut part.items {
            match item {
                Item::Object(object) => {
                    let namespace = namespace_of(&object.reference(), addon);
                    merge(&mut object.0, &json!({"metadata": {"namespace": namespace}}));
                }
                Item::Await(Condition::RolledOut(workload)) => {
                    workload.namespace = namespace_of(workload, addon).unwrap_or_default();
                }
                _ => {}
            }
        }
    }
}

/// Takes the Namespaces out of the manifests, where several may have the same one, and adds those
/// that an add-on's `namespace` calls for. One that Kubewright's `own` parts have stays, to be refused.
pub(super) fn gather(addons: &[Addon], parts: &mut [Part], own: &[Part]) -> Vec<Item> {
    let is_namespace = |object: &ObjectRef| object.api_version == "v1" && object.kind == "Namespace";
    let taken: HashSet<_> = own.iter().flat_map(Part::owned).filter(is_namespace).map(|object| object.name).collect();
    let (mut namespaces, mut used) = (BTreeMap::new(), BTreeSet::new());
    for (addon, part) in addons.iter().zip(parts) {
        if part.objects().any(|object| object.reference().namespace == addon.namespace) {
            used.insert(addon.namespace.clone());
        }
        part.items.retain(|item| {
            let Item::Object(object) = item else { return true };
            let named = object.reference();
            let moves = is_namespace(&named) && !taken.contains(&named.name);
            if moves {
                merge(namespaces.entry(named.name).or_default(), &object.0);
            }
            !moves
        });
    }
    used.retain(|name| !namespaces.contains_key(name));
    namespaces.into_values().map(Object).map(Item::Object).chain(used.into_iter().map(Item::Namespace)).collect()
}
