//! What `kubeadm init` puts in the API.

use kubewright_resources::api::{Condition, Item, Object, ObjectRef, Part, Provision};
use kubewright_resources::{Call, fingerprint, yaml};
use kubewright_spec::{Cni, Dns, KubeProxyMode};
use serde_json::json;

use super::control_plane::made_from;
use super::{CONTROL_PLANE_LABEL, config, kubelet, phase};
use crate::Cluster;
use crate::manifest::merge;
use crate::network::{NETWORK, kube_proxy};

/// The part that makes Service addresses work.
pub(crate) const KUBE_PROXY: &str = "kube-proxy";
/// The part that makes names work.
pub(crate) const COREDNS: &str = "coredns";

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn system(api_version: &str, kind: &str, name: &str) -> ObjectRef {
    ObjectRef::new(api_version, kind, "kube-system", name)
}

fn provision(name: &str, by: Call, from: String, creates: Vec<ObjectRef>) -> Item {
    Item::Provision(Provision { name: name.into(), by, from, creates })
}

pub(crate) fn configuration(cluster: &Cluster<'_>) -> Part {
    let stored = [config::shared(cluster), kubelet::shared_configuration(cluster)];
    let from = fingerprint(stored.map(|config| config.to_string()));
    let renewal = "kubeadm:node-autoapprove-certificate-rotation";
    let creates = vec![
        system("v1", "ConfigMap", "kubeadm-config"),
        system("v1", "ConfigMap", "kubelet-config"),
        ObjectRef::new("v1", "ConfigMap", "kube-public", "cluster-info"),
        ObjectRef::new(RBAC, "ClusterRoleBinding", "", renewal),
    ];
    Part::new("kubeadm", [provision("kubeadm's stored configuration", phase("configuration", []), from, creates)])
}

pub(crate) fn kube_proxy(cluster: &Cluster<'_>) -> Part {
    if cluster.spec.kube_proxy_mode() == KubeProxyMode::None {
        return Part::new(KUBE_PROXY, []);
    }
    let settings = [kube_proxy::configuration(cluster).to_string(), cluster.versions.kubernetes.to_string()];
    let from = made_from(cluster, settings);
    let pods = system("apps/v1", "DaemonSet", KUBE_PROXY);
    let creates = vec![
        system("v1", "ServiceAccount", KUBE_PROXY),
        ObjectRef::new(RBAC, "ClusterRoleBinding", "", "kubeadm:node-proxier"),
        system(RBAC, "Role", KUBE_PROXY),
        system(RBAC, "RoleBinding", KUBE_PROXY),
        system("v1", "ConfigMap", KUBE_PROXY),
        pods.clone(),
    ];
    let addon = provision("add-on kube-proxy", phase("kube_proxy", []), from, creates);
    Part::new(KUBE_PROXY, [addon, Item::Await(Condition::RolledOut(pods))])
}

pub(crate) fn coredns(cluster: &Cluster<'_>) -> Part {
    let corefile = &cluster.spec.dns.corefile;
    // The provision keeps a Corefile that exists, and writes kubeadm's own where there is none.
    let own = corefile.iter().map(|corefile| {
        let metadata = json!({"namespace": "kube-system", "name": "coredns"});
        Object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"Corefile": corefile}}))
    });
    let mut items: Vec<_> = own.map(Item::Object).chain([Item::Prune]).collect();

    let mut config = config::shared(cluster);
    config["dns"]["imageTag"] = cluster.versions.coredns.tag().into();
    let dns = &cluster.spec.dns;
    let is_placed = dns.replicas.is_some() || !dns.node_selector.is_empty() || !dns.tolerations.is_empty();
    let placement = placement(dns, is_placed);
    let settings = [config["dns"].to_string(), corefile.clone().unwrap_or_default()];
    let from = fingerprint(settings.into_iter().chain(is_placed.then(|| placement.clone())));
    let image = cluster.image(&cluster.versions.coredns).to_string();
    let pods = system("apps/v1", "Deployment", "coredns");
    let creates = vec![system("v1", "Service", "kube-dns"), pods.clone()];
    items.push(provision(
        "add-on CoreDNS",
        phase("coredns", [yaml(&config), image, placement, is_placed.to_string()]),
        from,
        creates,
    ));
    if cluster.spec.network.cni != Cni::None {
        items.push(Item::Await(Condition::RolledOut(pods)));
    }
    // CoreDNS backs off for many seconds if it starts before the API's Service address works.
    Part::new(COREDNS, items).after([KUBE_PROXY, NETWORK])
}

/// A JSON patch that gives CoreDNS's Deployment kubeadm's placement, and the user's over it.
fn placement(dns: &Dns, is_placed: bool) -> String {
    let mut selector = json!({"kubernetes.io/os": "linux"});
    merge(&mut selector, &json!(dns.node_selector));
    let mut tolerations = vec![
        json!({"key": "CriticalAddonsOnly", "operator": "Exists"}),
        json!({"key": CONTROL_PLANE_LABEL, "effect": "NoSchedule"}),
    ];
    tolerations.extend(dns.tolerations.iter().map(|toleration| json!(toleration)));
    let fields = [
        ("/metadata/labels/kubewright~1placed", json!(is_placed.to_string())),
        ("/spec/replicas", json!(dns.replicas.unwrap_or(2))),
        ("/spec/template/spec/nodeSelector", selector),
        ("/spec/template/spec/tolerations", json!(tolerations)),
    ];
    json!(fields.map(|(path, value)| json!({"op": "add", "path": path, "value": value}))).to_string()
}
