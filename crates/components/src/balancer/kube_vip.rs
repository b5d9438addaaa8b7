//! kube-vip announces Services' addresses from every host, and its cloud provider hands them out.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use kubewright_artifacts::catalog::balancers;
use kubewright_resources::host::{Leftover, Resource};
use kubewright_resources::{api, fingerprint, host};
use kubewright_spec::{Announce, EffectiveBgp, Host, KubeVipApi, LoadBalancer};
use semver::Version;
use serde_json::{Value, json};

use crate::distribution::kubeadm::CONTROL_PLANE_LABEL;
use crate::kube_vip::{CONFIG, KubeVip, configuration, grant, service_rules};
use crate::manifest::{Manifest, merge};
use crate::{Cluster, Error, Input, Node};

/// Names the part and its objects. The container must not be named like the API's, which is restarted by name.
const NAME: &str = "kube-vip-services";
const CLOUD_PROVIDER: &str = "kube-vip-cloud-provider";
const KEY: &str = "loadBalancer.kubeVip";
/// One above that of the API's kube-vip, which may run on the same host.
const METRICS_PORT: u16 = 2113;

fn cloud_provider_version(cluster: &Cluster<'_>) -> Version {
    let given = cluster.spec.load_balancer.kube_vip.cloud_provider_version.as_ref();
    cluster.version_of(CLOUD_PROVIDER, given, balancers::KUBE_VIP_CLOUD_PROVIDER)
}

pub(super) fn input(cluster: &Cluster<'_>) -> Input {
    Input::Document(balancers::kube_vip_cloud_provider_manifest(&cloud_provider_version(cluster)))
}

pub(super) fn port(cluster: &Cluster<'_>, node: &Node<'_>) -> Option<u16> {
    let runs = !node.is_control_plane() || !cluster.spec.kube_vip_shares_sessions();
    (runs && !cluster.spec.load_balancer.kube_vip.env.contains_key("prometheus_server")).then_some(METRICS_PORT)
}

/// A kube-vip that is killed leaves Services' addresses on the host.
pub(super) fn host_part(balancer: &LoadBalancer) -> host::Part {
    let networks = balancer.pools.iter().flat_map(|pool| &pool.addresses).flat_map(|range| range.cidrs());
    host::Part::new("Service addresses", networks.map(|network| Resource::Leftover(Leftover::Addresses(network))))
}

/// Has a process announce Services.
pub(crate) fn announce_services(process: &mut KubeVip, balancer: &LoadBalancer) {
    // `auto` is the interface on each address's segment, whatever a host calls it.
    let usual = if balancer.announce == Announce::Bgp { "lo" } else { "auto" };
    process.set("svc_enable", true);
    process.set("svc_election", balancer.kube_vip.per_service_election);
    process.set("vip_servicesinterface", balancer.kube_vip_interface().unwrap_or(usual));
    process.set("vip_subnet", "32,128");
}

pub(super) fn api_parts(cluster: &Cluster<'_>) -> Result<Vec<api::Part>, Error> {
    let own = &cluster.spec.load_balancer.kube_vip;
    let version = cluster.version_of(NAME, own.version.as_ref(), balancers::KUBE_VIP);
    let mut manifest = Manifest::default();
    manifest.push(pools(&cluster.spec.load_balancer));
    manifest.0.extend(Manifest::read(cluster, &input(cluster))?.0);
    manifest.retag("kube-vip/kube-vip-cloud-provider", &cloud_provider_version(cluster));
    manifest.containers().for_each(|container| merge(container, &json!({"imagePullPolicy": "IfNotPresent"})));
    let provider_objects = manifest.0.len();

    manifest.push(system("v1", "ServiceAccount", NAME, &json!({})));
    let account = json!({"kind": "ServiceAccount", "namespace": "kube-system", "name": NAME});
    let rights = grant(&format!("kubewright:{NAME}"), None, &service_rules(), &account);
    rights.into_iter().chain(announcers(cluster, version.clone())?).for_each(|object| manifest.push(object));
    manifest.patch(&format!("{KEY}.patches"), &own.patches)?;

    let announcers = Manifest(manifest.0.split_off(provider_objects));
    let parts = [(CLOUD_PROVIDER, cloud_provider_version(cluster), manifest), (NAME, version, announcers)];
    let part = |(name, version, manifest): (_, Version, Manifest)| api::Part {
        version: Some(version.to_string()),
        ..api::Part::new(name, manifest.items())
    };
    Ok(parts.map(part).into())
}

fn system(api_version: &str, kind: &str, name: &str, fields: &Value) -> Value {
    let mut object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "kube-system", "name": name}});
    merge(&mut object, fields);
    object
}

/// Everything is written as ranges: the cloud provider passes over them all if it finds one CIDR.
fn pools(balancer: &LoadBalancer) -> Value {
    let mut scopes = BTreeMap::<_, Vec<_>>::new();
    for pool in &balancer.pools {
        let key = format!("range-{}", pool.namespaces.first().map_or("global", String::as_str));
        scopes.entry(key).or_default().extend(pool.addresses.iter().map(|it| format!("{}-{}", it.first, it.last)));
    }
    let data: BTreeMap<_, _> = scopes.into_iter().map(|(key, ranges)| (key, ranges.join(","))).collect();
    system("v1", "ConfigMap", "kubevip", &json!({"data": data}))
}

/// The DaemonSet, after its Secret if it has one.
fn announcers(cluster: &Cluster<'_>, version: Version) -> Result<Vec<Value>, Error> {
    let balancer = &cluster.spec.load_balancer;
    let mut process = KubeVip::new(KEY, version, balancer.kube_vip.image.as_deref())?;
    announce_services(&mut process, balancer);
    process.set("vip_interface", "lo");
    process.set_from("vip_nodename", "spec.nodeName");
    process.set("prometheus_server", format!(":{METRICS_PORT}"));
    let KubeVipApi { lease_duration, renew_deadline, retry_period, .. } = KubeVipApi::default();
    process.elect(lease_duration, renew_deadline, retry_period);

    let labels = json!({"app.kubernetes.io/name": NAME});
    let mut pod = json!({"metadata": {"labels": labels}, "spec": {
        "hostNetwork": true,
        "serviceAccountName": NAME,
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": NAME}],
    }});
    let mut objects = Vec::new();
    match cluster.spec.balancer_bgp() {
        Some(bgp) => objects.extend(sessions(cluster, &bgp, &mut process, &mut pod)?),
        None => process.set("vip_arp", true),
    }
    if cluster.spec.kube_vip_shares_sessions() {
        let terms = json!([{"matchExpressions": [{"key": CONTROL_PLANE_LABEL, "operator": "DoesNotExist"}]}]);
        let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        merge(&mut pod, &json!({"spec": {"affinity": {"nodeAffinity": affinity}}}));
    }
    process.set_all(&balancer.kube_vip.env);
    let mut container = process.container();
    merge(&mut container, &json!({"name": NAME}));
    merge(&mut pod, &json!({"spec": {"containers": [container]}}));

    // It has no readiness probe, and exits at once on a setting that it dislikes.
    let spec = json!({"selector": {"matchLabels": labels}, "minReadySeconds": 3, "template": pod});
    objects.push(system("apps/v1", "DaemonSet", NAME, &json!({"spec": spec})));
    Ok(objects)
}

/// Sets up BGP, and returns the Secret with the configuration file if that takes one.
fn sessions(
    cluster: &Cluster<'_>,
    bgp: &EffectiveBgp,
    process: &mut KubeVip,
    pod: &mut Value,
) -> Result<Option<Value>, Error> {
    let peers: Vec<_> = bgp.peers.iter().collect();
    let ids_are_addresses = cluster.spec.hosts.iter().all(|host| host.router_id.is_none())
        && cluster.spec.network.pods.first().is_some_and(|pods| pods.addr().is_ipv4());
    process.dial(bgp.asn, &peers, !ids_are_addresses)?;
    let mut files = BTreeMap::new();
    if ids_are_addresses {
        process.set_from("bgp_routerid", "status.hostIP");
        files.insert("all", configuration(cluster, &peers, None)?);
    } else {
        for peer in cluster.peers.iter().flatten() {
            let id = router_id(cluster, &peer.name, &peer.addresses);
            files.insert(&peer.name, configuration(cluster, &peers, Some(id))?);
        }
    }
    if !process.reads_file() {
        return Ok(None);
    }
    let file = if ids_are_addresses { "all" } else { "$(vip_nodename)" };
    // Enough to restart the pods when the files change, and too little to confirm a guessed password.
    let mark: String = fingerprint([json!(files).to_string()]).chars().take(4).collect();
    let mount = json!({"name": "config", "mountPath": CONFIG, "subPathExpr": file, "readOnly": true});
    let spec = json!({
        "containers": [{"name": NAME, "volumeMounts": [mount]}],
        "volumes": [{"name": "config", "secret": {"secretName": NAME, "defaultMode": 0o400}}],
    });
    merge(pod, &json!({"metadata": {"annotations": {"kubewright/files": mark}}, "spec": spec}));
    Ok(Some(system("v1", "Secret", NAME, &json!({"stringData": files}))))
}

/// A node that is down keeps its ID, as far as the cluster file shows which host it is.
fn router_id(cluster: &Cluster<'_>, name: &str, addresses: &[IpAddr]) -> Ipv4Addr {
    let answering = cluster.nodes.iter().find(|node| node.peer.name == name).map(|node| node.host);
    let host = answering.or_else(|| {
        cluster.spec.hosts.iter().find(|host| {
            host.name.as_deref() == Some(name) || host.address.parse().is_ok_and(|own| addresses.contains(&own))
        })
    });
    host.and_then(|host| host.router_id).unwrap_or_else(|| Host::default_router_id(addresses))
}
