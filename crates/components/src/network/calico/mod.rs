//! Calico, by the Tigera operator.

mod bgp;
pub(super) mod images;
mod installation;

use kubewright_artifacts::catalog::networks;
use kubewright_resources::api::{self, Condition, Item, Object, ObjectRef, Operated};
use kubewright_resources::host::{Leftover, Part, Resource};
use kubewright_spec::CalicoDataplane;
use semver::Version;
use serde_json::json;

use super::{HOST_PART, NETWORK};
use crate::manifest::Manifest;
use crate::{Cluster, Error, Input};

/// The CNI plugins that Calico brings along, and writes over the host's each time that its pod starts.
pub(super) const OWN_PLUGINS: [&str; 5] = ["bandwidth", "host-local", "loopback", "portmap", "tuning"];

const OPERATOR: &str = "tigera-operator";
const OPERATOR_API: &str = "operator.tigera.io/v1";
/// Where the operator runs Calico.
const NAMESPACE: &str = "calico-system";

fn version(cluster: &Cluster<'_>) -> Version {
    cluster.version_of(NETWORK, cluster.spec.network.calico.version.as_ref(), networks::CALICO)
}

fn manifests(cluster: &Cluster<'_>) -> impl Iterator<Item = Input> {
    networks::calico_manifests(&version(cluster)).into_iter().map(Input::Document)
}

pub(super) fn inputs(cluster: &Cluster<'_>) -> Vec<Input> {
    manifests(cluster).chain(bgp::inputs(cluster)).collect()
}

pub(super) fn api_part(cluster: &Cluster<'_>) -> Result<api::Part, Error> {
    let (calico, version) = (&cluster.spec.network.calico, version(cluster));
    let mut all = operator(cluster)?;
    let operator = all.0.len();
    all.0.extend(bgp::sessions(cluster)?.into_iter().map(Object));
    all.push(installation::installation(cluster, &version)?);
    if calico.api_server {
        all.push(json!({"apiVersion": OPERATOR_API, "kind": "APIServer", "metadata": {"name": "default"}, "spec": {}}));
    }
    let settings = all.0.len();
    all.0.extend(bgp::service_pools(cluster).into_iter().map(Object));
    all.patch("network.calico.patches", &calico.patches)?;
    let (service_pools, settings) = (all.0.split_off(settings), all.0.split_off(operator));

    let mut items = all.items();
    if settings.iter().any(|object| object.reference().namespace == NAMESPACE) {
        items.push(Item::Namespace(NAMESPACE.into()));
    }
    items.extend(settings.into_iter().map(Item::Object));
    items.extend(waits(cluster).map(|operated| Item::Await(Condition::Operated(operated))));
    // The operator makes the pods' pools only while there is no pool at all, and pools may never overlap.
    items.push(Item::Prune);
    items.extend(service_pools.into_iter().map(Item::Object));
    Ok(api::Part { version: Some(version.to_string()), ..api::Part::new(NETWORK, items) })
}

/// The CRDs and the operator.
fn operator(cluster: &Cluster<'_>) -> Result<Manifest, Error> {
    let mut manifest = Manifest::default();
    let is_alone = cluster.spec.network.calico.dataplane == CalicoDataplane::Ebpf;
    // With no kube-proxy, the API's Service address works only once Calico does. The operator reads this as it starts.
    if is_alone {
        let (host, port) = (&cluster.settled.address, cluster.settled.port.to_string());
        manifest.push(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": OPERATOR, "name": "kubernetes-services-endpoint"},
            "data": {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port},
        }));
    }
    for input in manifests(cluster) {
        manifest.0.extend(Manifest::read(cluster, &input)?.0);
    }
    if is_alone {
        // Nor is there a cluster DNS to look the API's name up in.
        manifest.edit("Deployment", OPERATOR, &json!({"spec": {"template": {"spec": {"dnsPolicy": "Default"}}}}))?;
    }
    Ok(manifest)
}

/// Calico itself, then any change to its pools. Its API server reports apart, and only such a change needs it.
fn waits(cluster: &Cluster<'_>) -> impl Iterator<Item = Operated> {
    let own = |kind, name| ObjectRef::new(OPERATOR_API, kind, "", name);
    let operated = |report, workloads| Operated {
        subject: own("Installation", "default"),
        report: own("TigeraStatus", report),
        workloads,
    };
    let workloads = [
        ("Deployment", "calico-typha"),
        ("DaemonSet", "calico-node"),
        ("Deployment", "calico-kube-controllers"),
        ("DaemonSet", "csi-node-driver"),
    ];
    let workloads = workloads.map(|(kind, name)| ObjectRef::new("apps/v1", kind, NAMESPACE, name));
    let pools = cluster.installed.version(NETWORK).map(|_| operated("ippools", Vec::new()));
    [operated("calico", workloads.into())].into_iter().chain(pools)
}

/// The same for every data plane, so that a change of one takes nothing from under the running Calico.
pub(super) fn host_part(cluster: &Cluster<'_>) -> Part {
    let leftovers = [
        Leftover::Link("*.calico"),
        Leftover::Link("*.cali"),
        Leftover::Link("cali???????????"),
        Leftover::Chains("cali-"),
        Leftover::Datapath("calico"),
        Leftover::Routes("bird"),
    ];
    let pods = cluster.spec.network.pods.iter().copied().map(Leftover::Network);
    let folders = Resource::trees([
        "/var/lib/calico",
        "/var/log/calico",
        "/run/calico",
        "/run/nodeagent",
        "/sys/fs/bpf/calico",
        "/sys/fs/bpf/tc",
    ]);
    Part::new(HOST_PART, leftovers.into_iter().chain(pods).map(Resource::Leftover).chain(folders))
}
