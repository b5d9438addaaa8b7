//! Cilium: its chart, and the resources that it reads once it runs.

mod announcements;
mod bgp;
mod values;

use kubewright_artifacts::catalog::charts;
use kubewright_resources::api::{self, Condition, Item, ObjectRef, Release};
use kubewright_resources::host::{Leftover, Part, Resource};
use semver::Version;
use serde_json::{Value, json};

use super::{HOST_PART, NETWORK};
use crate::manifest::{CRD, Manifest};
use crate::{Cluster, Error, Input, stage};

const NAMESPACE: &str = "kube-system";
const RELEASE: &str = "cilium";

fn version(cluster: &Cluster<'_>) -> Version {
    cluster.version_of(NETWORK, cluster.spec.network.cilium.version.as_ref(), charts::CILIUM)
}

fn chart(cluster: &Cluster<'_>) -> Input {
    Input::Chart(charts::cilium(&version(cluster)))
}

pub(super) fn inputs(cluster: &Cluster<'_>) -> Vec<Input> {
    Input::passwords(cluster.spec.cni_bgp()).chain([chart(cluster)]).collect()
}

pub(super) fn api_part(cluster: &Cluster<'_>) -> Result<api::Part, Error> {
    let version = version(cluster);
    check_step(cluster.installed.ready_version(NETWORK), &version)?;
    let values = values::values(cluster, &version);
    let mut beside = Manifest::default();
    announcements::add(cluster.spec, &mut beside);
    let secrets = values.pointer("/bgpControlPlane/secretsNamespace/name").and_then(Value::as_str);
    bgp::add(cluster, secrets.unwrap_or(NAMESPACE), &mut beside)?;
    beside.patch("network.cilium.patches", &cluster.spec.network.cilium.patches)?;

    let chart = cluster.inputs.chart(&chart(cluster))?;
    let mut items = vec![Item::Release(Release { name: RELEASE.into(), namespace: NAMESPACE.into(), chart, values })];
    let workloads = [("DaemonSet", "cilium"), ("Deployment", "cilium-operator")];
    let workloads = workloads.map(|(kind, name)| ObjectRef::new("apps/v1", kind, NAMESPACE, name));
    items.extend(workloads.map(Condition::RolledOut).map(Item::Await));
    items.extend(definitions(&beside).into_iter().map(|crd| Item::Await(Condition::Is(crd, "Established"))));
    items.extend(beside.items());
    items.extend(bgp::legacy_policy(cluster.spec).map(Item::Absent));
    Ok(api::Part { version: Some(version.to_string()), ..api::Part::new(NETWORK, items) })
}

/// Waits for the rest of the release. Hubble's relay is not ready before DNS is, which in turn needs the agents.
pub(super) fn after_dns() -> api::Part {
    let released = Condition::Released(Release::named(NAMESPACE, RELEASE));
    api::Part::new("cilium-extras", [Item::Await(released)])
}

/// The CRDs of Cilium's kinds among `objects`. The chart has none: the operator makes them.
fn definitions(objects: &Manifest) -> Vec<ObjectRef> {
    let kinds = objects.0.iter().map(|object| object.reference().kind.to_lowercase());
    let plurals = kinds.filter(|kind| kind.starts_with("cilium")).map(|kind| kind.replace("policy", "policie") + "s");
    let crd = |plural| ObjectRef::new("apiextensions.k8s.io/v1", CRD, "", &format!("{plural}.cilium.io"));
    plurals.collect::<std::collections::BTreeSet<_>>().into_iter().map(crd).collect()
}

/// Cilium can be upgraded and rolled back only between neighbouring minor releases.
fn check_step(running: Option<&str>, wanted: &Version) -> Result<(), Error> {
    let Some(running) = running.and_then(|running| running.parse::<Version>().ok()) else { return Ok(()) };
    if running.major == wanted.major && running.minor.abs_diff(wanted.minor) <= 1 {
        return Ok(());
    }
    let mut route: Vec<_> = (running.minor.min(wanted.minor) + 1..running.minor.max(wanted.minor)).collect();
    route.sort_by_key(|minor| minor.abs_diff(running.minor));
    let route: Vec<_> = route.iter().map(|minor| format!("the newest {}.{minor}", running.major)).collect();
    Err(Error(format!(
        "`network.cilium.version`: Cilium {running} runs, and {wanted} skips a minor release\n\
         hint: apply {} first",
        route.join(" and then ")
    )))
}

/// An object of one of Cilium's kinds, none of which has a namespace.
fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("cilium.io/{api_version}"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub(super) fn host_part(cluster: &Cluster<'_>) -> Part {
    let leftovers = [
        Leftover::Datapath("cilium"),
        Leftover::Tree("/run/cilium".into()),
        Leftover::Path("/etc/sysctl.d/99-zzz-override_cilium.conf".into()),
        Leftover::Chains("CILIUM_"),
        Leftover::Chains("OLD_CILIUM_"),
        Leftover::Sysctl("net/ipv4/conf/all/rp_filter"),
        Leftover::Sysctl("net/ipv4/fib_multipath_use_neigh"),
        Leftover::Sysctl("net/core/bpf_jit_enable"),
        Leftover::Sysctl("kernel/timer_migration"),
    ];
    let pods = cluster.spec.network.pods.iter().copied().map(Leftover::Network);
    Part::new(HOST_PART, leftovers.into_iter().chain(pods).map(Resource::Leftover)).after([stage::SYSTEM])
}
