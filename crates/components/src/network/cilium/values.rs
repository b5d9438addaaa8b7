//! The chart's values.

use kubewright_spec::{Announce, BalancerProvider, CiliumRouting, Host, Role, Spec, TaintEffect};
use semver::Version;
use serde_json::{Value, json};

use crate::Cluster;
use crate::network::NETWORK;

/// Kubewright's values, and over them the user's.
pub(super) fn values(cluster: &Cluster<'_>, version: &Version) -> Value {
    let spec = cluster.spec;
    let cilium = &spec.network.cilium;
    let first = cluster.installed.first_version(NETWORK).and_then(|first| first.parse::<Version>().ok());
    let first = first.as_ref().map_or(version, |first| first.min(version));
    // Cilium reads its configuration only when it starts, so each of its workloads is rolled on a change.
    let mut values = json!({
        "upgradeCompatibility": format!("{}.{}", first.major, first.minor),
        "rollOutCiliumPods": true,
        "operator": {"replicas": operators(spec), "rollOutPods": true},
        "envoy": {"enabled": cilium.envoy, "rollOutPods": true},
        "hubble": {
            "enabled": cilium.hubble.enabled,
            "relay": {"enabled": cilium.hubble.relay, "rollOutPods": true},
            "ui": {"enabled": cilium.hubble.ui, "rollOutPods": true},
        },
        "cni": {"exclusive": !spec.network.multus.enabled},
        "bgpControlPlane": {"enabled": spec.cni_bgp().is_some()},
    });
    if !cilium.devices.is_empty() {
        values["devices"] = json!(cilium.devices);
    }
    for layer in [routing(spec), services(cluster), names(spec), cilium.values.clone().into()] {
        overlay(&mut values, layer);
    }
    values
}

/// The cluster's own domain, and its own names for the chart's images.
fn names(spec: &Spec) -> Value {
    const IMAGES: [(&str, &str); 12] = [
        ("certgen.image", "certgen"),
        ("clustermesh.apiserver.image", "clustermesh-apiserver"),
        ("encryption.ztunnel.image", "ztunnel"),
        ("envoy.image", "cilium-envoy"),
        ("hubble.relay.image", "hubble-relay"),
        ("hubble.ui.backend.image", "hubble-ui-backend"),
        ("hubble.ui.frontend.image", "hubble-ui"),
        ("image", "cilium"),
        ("nodeinit.image", "startup-script"),
        ("operator.image", "operator"),
        ("preflight.envoy.image", "cilium-envoy"),
        ("preflight.image", "cilium"),
    ];
    let mut values = json!({});
    if let Some(domain) = &spec.dns.domain {
        values["hubble"]["peerService"]["clusterDomain"] = json!(domain);
    }
    if let Some(repository) = spec.image_repository("quay.io") {
        for (block, name) in IMAGES {
            let image = block.split('.').fold(&mut values, |values, key| &mut values[key]);
            image["repository"] = format!("{repository}/cilium/{name}").into();
        }
    }
    values
}

/// Two operators can't share a node, and they tolerate only the control plane's taint.
fn operators(spec: &Spec) -> usize {
    let repels = |host: &&Host| {
        let is_tolerated = |key: &str| host.role == Role::ControlPlane && key.starts_with("node-role.kubernetes.io/");
        host.taints.iter().any(|taint| taint.effect != TaintEffect::PreferNoSchedule && !is_tolerated(&taint.key))
    };
    spec.hosts.iter().filter(|host| !repels(host)).count().clamp(1, 2)
}

fn routing(spec: &Spec) -> Value {
    let cilium = &spec.network.cilium;
    let is_native = cilium.routing == CiliumRouting::Native;
    // Each node's pods get the subnet that the controller manager gives it, out of `network.pods`.
    let mut values = json!({"routingMode": cilium.routing, "ipam": {"mode": "kubernetes"}});
    for (family, is_ipv4, required) in [("ipv4", true, "requireIPv4PodCIDR"), ("ipv6", false, "requireIPv6PodCIDR")] {
        let pods = spec.network.pods.iter().find(|pods| pods.addr().is_ipv4() == is_ipv4);
        values[family]["enabled"] = pods.is_some().into();
        values["k8s"][required] = pods.is_some().into();
        if let Some(pods) = pods.filter(|_| is_native) {
            values[format!("{family}NativeRoutingCIDR")] = json!(pods);
        }
    }
    if is_native {
        values["autoDirectNodeRoutes"] = true.into();
        // Routers that hear of the pods' subnets carry the traffic to nodes on other segments.
        values["directRoutingSkipUnreachable"] = spec.cilium_exports_pod_cidr().into();
    }
    if let Some(protocol) = cilium.tunnel_protocol() {
        values["tunnelProtocol"] = json!(protocol);
        if spec.network.pods.iter().all(|pods| pods.addr().is_ipv6()) {
            values["underlayProtocol"] = "ipv6".into();
        }
    }
    values
}

fn services(cluster: &Cluster<'_>) -> Value {
    let (spec, api) = (cluster.spec, &cluster.settled);
    if !spec.cilium_replaces_kube_proxy() {
        return json!({"kubeProxyReplacement": false});
    }
    let cilium = &spec.network.cilium;
    let mut values = json!({
        "kubeProxyReplacement": true,
        "k8sServiceHost": api.address,
        "k8sServicePort": api.port,
        "loadBalancer": {"mode": cilium.load_balancer.mode, "algorithm": cilium.load_balancer.algorithm},
    });
    if let Some(dispatch) = cilium.dsr_dispatch() {
        values["loadBalancer"]["dsrDispatch"] = json!(dispatch);
    }
    if spec.load_balancer.provider == BalancerProvider::Cilium && spec.load_balancer.announce == Announce::Layer2 {
        values["l2announcements"]["enabled"] = true.into();
        // Each announced Service has a lease, which is renewed every few seconds.
        values["k8sClientRateLimit"] = json!({"qps": 50, "burst": 100});
    }
    values
}

/// Merges as Helm merges two files of values. A null stays, since it tells Helm to drop the chart's default.
fn overlay(target: &mut Value, layer: Value) {
    match (target, layer) {
        (Value::Object(fields), Value::Object(changes)) => {
            changes.into_iter().for_each(|(key, change)| overlay(fields.entry(key).or_insert(Value::Null), change));
        }
        (target, layer) => *target = layer,
    }
}
