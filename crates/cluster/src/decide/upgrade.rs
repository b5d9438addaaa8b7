//! Whether a cluster may move to another version of Kubernetes in one step, and if not, by which route.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kubewright_artifacts::ImageRef;
use kubewright_components::Versions;
use kubewright_components::distribution::kubeadm::CONTROL_PLANE_LABEL;
use kubewright_resources::api::Inventory;
use kubewright_spec::{Cni, Role, Spec};
use semver::Version;

use super::HostPlan;
use crate::Problem;
use crate::observe::{Running, Survey};

/// How many minor releases a kubelet may be behind the API servers.
const MOST_SKEW: u64 = 3;
/// The first minor release with etcd 3.6, and the first k3s before it with etcd 3.5.26.
const ETCD_3_6: u64 = 34;
const K3S_BRIDGE: Release = (33, 7, 3);
/// Each minor release of Cilium, and the newest of Kubernetes that it is tested with.
const CILIUM: [(u64, u64); 3] = [(18, 33), (19, 35), (20, 36)];

/// A version's minor, its patch, and k3s's revision.
type Release = (u64, u64, u64);

/// What tells versions apart. A distributor's build may add anything else.
pub(crate) fn release(version: &Version) -> Release {
    (version.minor, version.patch, version.build.strip_prefix("k3s").and_then(|it| it.parse().ok()).unwrap_or(0))
}

fn parse(text: &str) -> Option<Version> {
    text.trim_start_matches('v').parse().ok()
}

/// The version that a Node last reported.
pub(crate) fn kubelet_version(node: &Node) -> Option<Version> {
    parse(&node.status.as_ref()?.node_info.as_ref()?.kubelet_version)
}

/// The versions in the tags of the static pods' images that are called `name`, with those images.
fn pods<'s>(survey: &'s Survey<'_>, name: &'s str) -> impl Iterator<Item = (Version, &'s ImageRef)> {
    let images = survey.seen.iter().flat_map(|seen| &seen.facts.pod_images);
    images
        .filter(move |image| image.repository().ends_with(name))
        .filter_map(|image| Some((parse(image.tag()?)?, image)))
}

/// The versions after moving from `recorded` to `fresh`, which are those of a new cluster. The runtime stays.
pub(super) fn moved(
    spec: &Spec,
    survey: &Survey<'_>,
    recorded: Versions,
    fresh: Versions,
) -> Result<Versions, Problem> {
    let Some(running) = &survey.running else {
        let (wanted, runs) = (&fresh.kubernetes, &recorded.kubernetes);
        return Err(Problem::new(format!("`kubernetes.version` can't move to v{wanted} while the API is down"))
            .hint(format!("repair the cluster first, by applying v{runs}")));
    };
    check_route(spec, survey, running, &recorded.kubernetes, &fresh.kubernetes)?;
    // etcd can't read what a later minor release of it has written.
    let newest = pods(survey, "etcd").max_by(|a, b| a.0.cmp(&b.0));
    let newer = newest.filter(|(runs, _)| fresh.etcd.tag().and_then(parse).is_some_and(|wanted| *runs > wanted));
    let etcd = newer.and_then(|(_, image)| image.tag()).map_or(fresh.etcd.clone(), |tag| fresh.etcd.with_tag(tag));
    Ok(Versions { kubernetes: fresh.kubernetes, pause: fresh.pause, coredns: fresh.coredns, etcd, ..recorded })
}

/// Judges by what runs, not by what the hosts have recorded: an upgrade that has changed nothing can be called off.
fn check_route(
    spec: &Spec,
    survey: &Survey<'_>,
    running: &Running,
    recorded: &Version,
    to: &Version,
) -> Result<(), Problem> {
    let kubelets = || running.nodes.iter().filter_map(|node| Some((node, kubelet_version(node)?)));
    let servers = kubelets().filter(|(node, _)| node.labels().contains_key(CONTROL_PLANE_LABEL)).map(|(_, it)| it);
    let servers: Vec<_> = servers.chain(pods(survey, "kube-apiserver").map(|(version, _)| version)).collect();
    let from = servers.iter().min_by_key(|it| release(it)).unwrap_or(recorded);
    let newest = servers.iter().max_by_key(|it| release(it)).unwrap_or(recorded);
    if release(to) < release(newest) {
        return Err(Problem::new(format!(
            "`kubernetes.version` is v{to}, but the cluster runs v{newest}, and can't go back"
        ))
        .hint(format!(
            "name v{newest} or later. To go back, FIRST copy the backup from before the upgrade out of \
             /var/lib/kubewright/backups on a control-plane host, as `kubewright reset` deletes it; then reset, and \
             `restore` that copy"
        )));
    }

    let lagging = kubelets().filter(|(_, version)| version.minor + MOST_SKEW < to.minor);
    let lagging = lagging.filter(|_| from.minor + 1 >= to.minor);
    let mut steps: Vec<_> = lagging
        .map(|(node, version)| format!("upgrade or remove node {}, which runs v{version}", node.name_any()))
        .collect();
    let has_k3s_etcd = spec.is_k3s() && !running.members.is_empty();
    steps.extend(route(from, to, has_k3s_etcd, Addons::of(spec, &running.inventory)));
    if steps.len() == 1 {
        return Ok(());
    }
    let list: String = steps.iter().zip(1..).map(|(step, number)| format!("\n{number}. {step}")).collect();
    Err(Problem::new(format!("`kubernetes.version` can't go from v{from} to v{to} in one step. The route is:{list}"))
        .hint("apply each step in turn"))
}

/// The minor releases of the add-ons that can hold Kubernetes back.
#[derive(Clone, Copy, Default)]
struct Addons {
    cilium: Option<u64>,
    /// Only where it speaks BGP.
    metallb: Option<u64>,
}

impl Addons {
    fn of(spec: &Spec, installed: &Inventory) -> Self {
        let minor = |part| Some(parse(installed.ready_version(part)?)?.minor);
        Self {
            cilium: minor("network").filter(|_| spec.network.cni == Cni::Cilium),
            metallb: minor("metallb").filter(|_| spec.balancer_bgp().is_some()),
        }
    }
}

/// The edits that lead to `to`, each of which takes an `apply` of its own.
fn route(from: &Version, to: &Version, has_k3s_etcd: bool, mut addons: Addons) -> Vec<String> {
    let mut steps = Vec::new();
    for minor in from.minor + 1..=to.minor {
        if has_k3s_etcd && minor == ETCD_3_6 && release(from) < K3S_BRIDGE {
            // It takes the place of any other stop at that minor release.
            steps.truncate(steps.len() - usize::from(from.minor < K3S_BRIDGE.0));
            let (minor, patch, revision) = K3S_BRIDGE;
            steps.push(format!(
                "`kubernetes.version`: the newest v1.{minor}, at least v1.{minor}.{patch}+k3s{revision}, \
                 as etcd must run 3.5.26 before 3.6"
            ));
        }
        let is_untested =
            |cilium: &u64| CILIUM.iter().find(|(own, _)| own >= cilium).is_some_and(|(_, newest)| *newest < minor);
        while let Some(cilium) = addons.cilium.filter(is_untested) {
            addons.cilium = Some(cilium + 1);
            steps.push(format!(
                "`network.cilium.version`: the newest 1.{}, as 1.{cilium} is not tested with Kubernetes 1.{minor} \
                 and Cilium moves one minor release at a time",
                cilium + 1
            ));
        }
        if minor >= 36 && addons.metallb.take().is_some_and(|metallb| metallb < 16) {
            steps.push(
                "`loadBalancer.metallb.version`: v0.16.1 or later, as Kubernetes 1.36 rejects older BGP peers".into(),
            );
        }
        if minor < to.minor {
            steps.push(format!("`kubernetes.version`: the newest v1.{minor}"));
        }
    }
    steps.push(format!("`kubernetes.version`: v{to}"));
    steps
}

fn upgrades(host: &HostPlan) -> bool {
    host.turn.as_ref().is_some_and(|turn| turn.upgrades)
}

/// Whether this plan begins an upgrade, rather than carrying on. The backup comes before any host records the version.
pub(crate) fn begins_upgrade(survey: &Survey<'_>, to: &Version, hosts: &[HostPlan]) -> bool {
    hosts.iter().any(upgrades) && super::drift::records(survey).iter().all(|it| it.versions.kubernetes != *to)
}

/// Refuses an upgrade that would leave a kubelet newer than an API server. `hosts` are those that may be changed.
pub(crate) fn check_order(survey: &Survey<'_>, to: &Version, hosts: &[HostPlan]) -> Vec<Problem> {
    let Some(running) = &survey.running else { return Vec::new() };
    let servers = running.nodes.iter().filter(|node| node.labels().contains_key(CONTROL_PLANE_LABEL));
    let behind = servers.filter(|node| kubelet_version(node).is_some_and(|it| release(&it) < release(to)));
    let left_out = behind.filter(|node| hosts.iter().all(|host| host.name != node.name_any()));
    // `--limit` may try the version on some of the control plane first.
    let is_whole = survey.unreachable.iter().all(|(host, _)| host.role != Role::ControlPlane);
    let is_affected = |host: &HostPlan| match host.is_control_plane {
        true => upgrades(host) && !is_whole,
        false => upgrades(host) || host.is_new,
    };
    let problem = |node: &Node| {
        Problem::new(format!("must be upgraded to v{to} with the rest of the control plane, and before any worker"))
            .on(&node.name_any())
            .hint("bring it back or drop `--limit`; if it is gone for good, run `kubewright remove` on it")
    };
    left_out.filter(|_| hosts.iter().any(is_affected)).map(problem).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step, up to its reason.
    fn steps(from: &str, to: &str, addons: Addons) -> Vec<String> {
        let route = route(&from.parse().unwrap(), &to.parse().unwrap(), from.contains("k3s"), addons);
        route.iter().map(|step| step.split(", as").next().unwrap().replace("`kubernetes.version`: ", "")).collect()
    }

    #[test]
    fn no_minor_release_is_skipped() {
        assert_eq!(steps("1.33.4", "1.33.9", Addons::default()), ["v1.33.9"]);
        assert_eq!(steps("1.33.4", "1.34.3", Addons::default()), ["v1.34.3"]);
        assert_eq!(steps("1.32.3", "1.35.0", Addons::default()), ["the newest v1.33", "the newest v1.34", "v1.35.0"]);
    }

    #[test]
    fn k3s_crosses_to_etcd_3_6_by_the_bridge() {
        let bridge = "the newest v1.33, at least v1.33.7+k3s3";
        for from in ["1.32.11+k3s3", "1.33.4+k3s1", "1.33.7+k3s1"] {
            assert_eq!(steps(from, "1.34.3+k3s1", Addons::default()), [bridge, "v1.34.3+k3s1"]);
        }
        for from in ["1.33.7+k3s3", "1.33.7+k3s10", "1.33.8+k3s1"] {
            assert_eq!(steps(from, "1.34.3+k3s1", Addons::default()), ["v1.34.3+k3s1"]);
        }
    }

    #[test]
    fn add_ons_move_first_and_cilium_by_one_minor_release_at_a_time() {
        let cilium = |minor| format!("`network.cilium.version`: the newest 1.{minor}");
        let addons = Addons { cilium: Some(17), metallb: Some(14) };
        assert_eq!(steps("1.33.4", "1.33.5", addons), ["v1.33.5"]);
        assert_eq!(steps("1.33.4", "1.34.3", addons), [&cilium(18), &cilium(19), "v1.34.3"]);
        let metallb = "`loadBalancer.metallb.version`: v0.16.1 or later";
        let addons = Addons { cilium: Some(19), ..addons };
        assert_eq!(steps("1.35.0", "1.36.2", addons), [&cilium(20), metallb, "v1.36.2"]);
    }
}
