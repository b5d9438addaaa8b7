//! kube-vip elects one control-plane host through the API, and that host's own API server answers at the address.

use std::net::IpAddr;

use kubewright_artifacts::catalog;
use kubewright_resources::api;
use kubewright_resources::host::{Leftover, Part, Resource};
use kubewright_spec::Api;
use semver::Version;
use serde_json::json;

use super::{IMAGES, PART, pod, run};
use crate::distribution::{k3s, kubeadm};
use crate::host::images;
use crate::kube_vip::{CONFIG, KubeVip, RBAC, configuration, grant, service_rules};
use crate::manifest::{Manifest, merge};
use crate::{API_PORT, Cluster, Error, Node, socket, stage};

/// Names the static pod, and the API part that holds its rights and keeps its version.
const NAME: &str = "kube-vip";
const KEY: &str = "api.kubeVip";
const USER: &str = "kubewright:kube-vip";
const KUBECONFIG: &str = "/etc/kubernetes/kube-vip.conf";
/// Nothing on a k3s server signs a certificate on request, so there it has a service account instead.
const K3S_ACCOUNT: &str = "kubewright-kube-vip";
const K3S_KUBECONFIG: &str = "/etc/rancher/k3s/kube-vip.conf";
/// Where every release looks for a kubeconfig, inside its container.
const KUBECONFIG_MOUNT: &str = "/etc/kubernetes/admin.conf";
const LEASE: &str = "plndr-cp-lock";
/// The port of its metrics.
pub(super) const METRICS_PORT: u16 = 2112;
/// Variables that have it touch more than its one lease.
const WIDENING: [&str; 6] =
    ["annotation", "cp_namespace", "enable_node_labeling", "lb_enable", "svc_enable", "vip_leasename"];

fn version(cluster: &Cluster<'_>, api: &Api) -> Version {
    cluster.version_of(NAME, api.kube_vip.version.as_ref(), catalog::balancers::KUBE_VIP)
}

/// Its rights, which must exist before anything can answer at the address.
pub(super) fn api_part(cluster: &Cluster<'_>, api: &Api) -> Result<api::Part, Error> {
    let mut manifest = Manifest::default();
    let user = if cluster.spec.is_k3s() {
        let (objects, subject) = k3s::account(K3S_ACCOUNT);
        objects.into_iter().for_each(|object| manifest.push(object));
        subject
    } else {
        json!({"apiGroup": RBAC, "kind": "User", "name": USER})
    };
    let leases = json!([
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "resourceNames": [LEASE], "verbs": ["get", "update"]},
    ]);
    grant(USER, Some("kube-system"), &leases, &user).into_iter().for_each(|object| manifest.push(object));
    if cluster.spec.kube_vip_shares_sessions() || WIDENING.iter().any(|name| api.kube_vip.env.contains_key(*name)) {
        grant(USER, None, &service_rules(), &user).into_iter().for_each(|object| manifest.push(object));
    }
    let mut patches = api.kube_vip.patches.clone();
    patches.retain(|patch| !patch.matches("Pod", NAME, Some("kube-system")));
    manifest.patch(&format!("{KEY}.patches"), &patches)?;
    let version = Some(version(cluster, api).to_string());
    Ok(api::Part { version, early: true, ..api::Part::new(NAME, manifest.items()) })
}

pub(super) fn parts(cluster: &Cluster<'_>, node: &Node<'_>, api: &Api, address: IpAddr) -> Result<Vec<Part>, Error> {
    // The version that runs is kept in the API.
    if cluster.peers.is_none() {
        return Ok(vec![Part::deferred(IMAGES), Part::deferred(PART)]);
    }
    let (process, config) = process(cluster, node, api, address)?;
    let mut files = vec![match cluster.spec.is_k3s() {
        true => k3s::kubeconfig_for(node, K3S_ACCOUNT, K3S_KUBECONFIG),
        false => kubeadm::kubeconfig_for(node, USER, KUBECONFIG),
    }];
    files.extend(config.map(|config| Resource::secret_file(CONFIG, config)));
    let mut pod = pod(NAME, process.container(), &files);
    let mounts = json!([{"name": "file-0", "mountPath": KUBECONFIG_MOUNT}]);
    merge(&mut pod, &json!({"spec": {"containers": [{"name": NAME, "volumeMounts": mounts}]}}));
    let patches = api.kube_vip.patches.iter().filter(|patch| patch.matches("Pod", NAME, Some("kube-system")));
    patches.for_each(|patch| merge(&mut pod, &patch.patch));

    let images = images(IMAGES, node, crate::manifest::images(&api::Object(pod.clone())));
    let resources = [Resource::Leftover(Leftover::Address(address))].into_iter().chain(run(cluster, NAME, &pod, files));
    let needs = [IMAGES, stage::CONTROL_PLANE, stage::KUBELET, stage::SERVING, stage::PREPARED];
    Ok(vec![images.after([stage::CONTROL_PLANE_IMAGES]), Part::new(PART, resources).after(needs)])
}

/// The process on one host, and the text of its configuration file if it has one.
fn process(
    cluster: &Cluster<'_>,
    node: &Node<'_>,
    api: &Api,
    address: IpAddr,
) -> Result<(KubeVip, Option<String>), Error> {
    let (spec, own) = (cluster.spec, &api.kube_vip);
    let mut process = KubeVip::new(KEY, version(cluster, api), own.image.as_deref())?;
    process.image = cluster.image(&process.image);
    if spec.kube_vip_shares_sessions() {
        crate::balancer::announce_services(&mut process, &spec.load_balancer);
        process.set_all(&spec.load_balancer.kube_vip.env);
    }
    process.set("cp_enable", true);
    process.set("address", address);
    process.set("port", API_PORT);
    process.set("vip_nodename", &node.peer.name);
    process.set("kubernetes_addr", format!("https://{}", socket(node.address, API_PORT)));
    process.set("prometheus_server", format!(":{METRICS_PORT}"));
    process.elect(own.lease_duration, own.renew_deadline, own.retry_period);
    if address.is_ipv6() {
        // The lease says who holds the address. Detection would delay it, or disable it during a handover.
        process.set("vip_skipdad", true);
    }

    let mut config = None;
    if let Some(bgp) = spec.api_bgp() {
        let peers: Vec<_> = bgp.peers_for(node.host).collect();
        process.dial(bgp.asn, &peers, false)?;
        process.set("vip_interface", own.interface.as_deref().unwrap_or("lo"));
        process.set("bgp_routerid", node.host.bgp_router_id(&node.peer.addresses));
        if let Some(source) = peers.iter().find_map(|peer| peer.source_address) {
            process.set("bgp_sourceip", source);
        }
        config = process.reads_file().then(|| configuration(cluster, &peers, None)).transpose()?;
    } else {
        process.set("vip_arp", true);
        let interface = own.interface.as_ref().or(node.api_interface.as_ref()).unwrap_or(&node.interface);
        process.set("vip_interface", interface);
        // It would exit while unplugged, and be held back for minutes after. Without etcd's link it wins no lease.
        process.set("vip_allow_interface_not_up", *interface == node.interface);
    }
    process.set_all(&own.env);
    Ok((process, config))
}
