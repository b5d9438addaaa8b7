//! MetalLB: upstream's manifest for the chosen mode, and then its configuration.

mod configuration;

use kubewright_artifacts::catalog::balancers;
use kubewright_resources::api::{Item, Part};
use kubewright_spec::{MetallbMode, Role, Spec};
use semver::Version;
use serde_json::{Value, json};

use crate::distribution::kubeadm::CONTROL_PLANE_LABEL;
use crate::manifest::{Manifest, merge};
use crate::{Cluster, Error, Input, Node};

const NAME: &str = "metallb";
const KEY: &str = "loadBalancer.metallb";
/// The first release that can announce from nodes which are excluded from load balancers.
const OLDEST: Version = Version::new(0, 14, 4);
/// The release that moved the metrics and health ports, and added `localASN`.
const V0_16: Version = Version::new(0, 16, 0);

fn version(cluster: &Cluster<'_>) -> Version {
    cluster.version_of(NAME, cluster.spec.load_balancer.metallb.version.as_ref(), balancers::METALLB)
}

pub(super) fn input(cluster: &Cluster<'_>) -> Input {
    let mode = cluster.spec.load_balancer.metallb.mode.to_string();
    Input::Document(balancers::metallb_manifest(&version(cluster), &mode))
}

pub(super) fn ports(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<u16> {
    let own = &cluster.spec.load_balancer.metallb;
    if !node.host.has_labels(&own.node_selector) {
        return Vec::new();
    }
    let is_recent = version(cluster) >= V0_16;
    let speaker: &[u16] = if is_recent { &[7946, 9120, 17472] } else { &[7946, 7472] };
    let frr: &[u16] = match own.mode {
        MetallbMode::Native => &[],
        MetallbMode::Frr if is_recent => &[9121],
        MetallbMode::Frr => &[7473],
        MetallbMode::FrrK8s if version(cluster) < Version::new(0, 14, 9) => &[7571, 7572, 7573, 9140, 9141],
        MetallbMode::FrrK8s => &[7572, 7573, 9140, 9141],
    };
    [speaker, frr].concat()
}

pub(super) fn part(cluster: &Cluster<'_>) -> Result<Part, Error> {
    let version = version(cluster);
    check(cluster, &version)?;
    let mut manifest = Manifest::read(cluster, &input(cluster))?;
    steady(&mut manifest)?;
    place(&mut manifest, cluster.spec)?;
    let upstream_objects = manifest.0.len();
    configuration::objects(cluster)?.into_iter().for_each(|object| manifest.push(object));
    manifest.patch(&format!("{KEY}.patches"), &cluster.spec.load_balancer.metallb.patches)?;

    // The webhook refuses a pool or a peer that overlaps another, so those that are replaced go first.
    let configuration = manifest.0.split_off(upstream_objects).into_iter().map(Item::Object);
    let items = manifest.items().into_iter().chain([Item::Prune]).chain(configuration);
    Ok(Part { version: Some(version.to_string()), ..Part::new(NAME, items) })
}

/// Refuses a version that can't do what the file asks.
fn check(cluster: &Cluster<'_>, version: &Version) -> Result<(), Error> {
    let peers = cluster.spec.balancer_bgp().map(|bgp| bgp.peers).unwrap_or_default();
    let has_frr = cluster.spec.load_balancer.metallb.mode != MetallbMode::Native;
    let has_local_asn = has_frr && peers.iter().any(|peer| peer.local_asn.is_some());
    let is_repeated = |address| peers.iter().filter(|peer| peer.address == address).count() > 1;
    let has_repeats = has_frr && peers.iter().any(|peer| is_repeated(peer.address));
    // Kubernetes 1.36 enforces the width that the older schemas claim for AS numbers.
    let is_strict = cluster.versions.kubernetes.minor >= 36;
    let needs = [
        (has_local_asn, Version::new(0, 16, u64::from(is_strict)), "`localAsn` with FRR"),
        (has_repeats, V0_16, "a router that is listed twice with FRR"),
        (is_strict && !peers.is_empty(), V0_16, "BGP on Kubernetes 1.36 and later"),
        (true, OLDEST, "Kubewright"),
    ];
    let unmet = needs.into_iter().find(|(applies, oldest, _)| *applies && version < oldest);
    unmet.map_or(Ok(()), |(_, oldest, what)| {
        let hint = format!("hint: set `{KEY}.version: v{}`", balancers::METALLB);
        Err(Error(format!("{what} needs MetalLB v{oldest} or newer, not v{version}\n{hint}")))
    })
}

/// Mends what stalls an install or an upgrade.
fn steady(manifest: &mut Manifest) -> Result<(), Error> {
    // The old controller goes first, so that it neither serves the webhook nor hands out addresses beside the new.
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    // v0.16.0 probes the controller at the node's loopback address.
    let at_pod = json!({"httpGet": {"host": null}});
    let controller = json!({"name": "controller", "livenessProbe": at_pod, "readinessProbe": at_pod});
    manifest.edit("Deployment", "controller", &json!({"spec": {"strategy": strategy}}))?;
    manifest.edit("Deployment", "controller", &pod(&json!({"containers": [controller]})))?;

    // Until v0.14.9, FRR-K8s answers its probes on the host's port 8081, which Flannel takes too.
    for container in manifest.containers() {
        let mut arguments = container.get_mut("args").and_then(Value::as_array_mut).into_iter().flatten();
        let is_address = |it: &&mut Value| it.as_str() == Some("--health-probe-bind-address=127.0.0.1:8081");
        let Some(argument) = arguments.find(is_address) else { continue };
        *argument = "--health-probe-bind-address=127.0.0.1:7571".into();
        let moved = json!({"httpGet": {"port": 7571}});
        merge(container, &json!({"livenessProbe": moved, "readinessProbe": moved}));
    }

    // The controller fills in the webhook's certificate, where older manifests have a placeholder.
    let spec = json!({"conversion": {"webhook": {"clientConfig": {"caBundle": null}}}});
    manifest.edit("CustomResourceDefinition", "bgppeers.metallb.io", &json!({"spec": spec}))
}

/// Applies the settings about where the pods run and what they log.
fn place(manifest: &mut Manifest, spec: &Spec) -> Result<(), Error> {
    let own = &spec.load_balancer.metallb;
    let mut workers = spec.hosts_with(Role::Worker).peekable();
    let mut tolerations: Vec<_> = own.tolerations.iter().map(|toleration| json!(toleration)).collect();
    if workers.peek().is_none() {
        tolerations.push(json!({"key": CONTROL_PLANE_LABEL, "operator": "Exists", "effect": "NoSchedule"}));
    }
    for object in manifest.0.iter_mut().map(|object| &mut object.0) {
        if object["kind"] == "DaemonSet" && !own.node_selector.is_empty() {
            merge(object, &pod(&json!({"nodeSelector": own.node_selector})));
        }
        if let Some(pod) = object.pointer_mut("/spec/template/spec") {
            append(pod, "tolerations", &tolerations);
        }
    }

    // kubeadm excludes control-plane nodes from load balancers, and here no other node would announce.
    if !workers.any(|host| host.has_labels(&own.node_selector)) {
        let containers = manifest.object("DaemonSet", "speaker")?.pointer_mut("/spec/template/spec/containers");
        let containers = containers.and_then(Value::as_array_mut).into_iter().flatten();
        for speaker in containers.filter(|container| container["name"] == "speaker") {
            append(speaker, "args", &["--ignore-exclude-lb".into()]);
        }
    }
    let arguments = manifest.containers().filter_map(|container| container.get_mut("args")?.as_array_mut()).flatten();
    for argument in arguments.filter(|argument| argument.as_str().is_some_and(|it| it.starts_with("--log-level="))) {
        *argument = format!("--log-level={}", own.log_level).into();
    }
    Ok(())
}

/// A patch to a workload's pods.
fn pod(spec: &Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

/// Adds those of `items` that a list in `map` lacks.
fn append(map: &mut Value, field: &str, items: &[Value]) {
    let mut list = map[field].as_array().cloned().unwrap_or_default();
    let lacking: Vec<_> = items.iter().filter(|item| !list.contains(item)).cloned().collect();
    if !lacking.is_empty() {
        list.extend(lacking);
        merge(map, &json!({field: list}));
    }
}
