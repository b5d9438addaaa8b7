//! What a running cluster has settled, against what the cluster file now says.

use std::collections::BTreeMap;

use kubewright_artifacts::{Product, Store, catalog};
use kubewright_components::{Job, Member, Node, Settled, Versions};
use kubewright_spec::{Dns, Spec};
use semver::Version;

use crate::Problem;
use crate::observe::Survey;

const REBUILD: &str = "put the setting back, or rebuild the cluster with `kubewright reset` and `apply`";

/// The records of the hosts that have been let into a cluster, the control plane's first.
pub(super) fn records<'a>(survey: &'a Survey<'_>) -> Vec<&'a Member> {
    let admitted = survey.seen.iter().filter(|seen| seen.facts.standing.identity.is_some());
    let mut records: Vec<_> = admitted.filter_map(|seen| seen.facts.standing.member.as_ref()).collect();
    records.sort_by_key(|record| record.etcd_members.is_empty());
    records
}

pub(super) fn changed<T: PartialEq>(key: &str, was: &T, now: &T, show: impl Fn(&T) -> String) -> Option<Problem> {
    let message = || format!("`{key}` can't be changed on a running cluster: it is {}, not {}", show(was), show(now));
    (was != now).then(|| Problem::new(message()).hint(REBUILD))
}

fn list<T: ToString>(items: &[T]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Refuses each edit to what can't change.
pub(super) fn of_cluster(was: &Settled, now: &Settled) -> Vec<Problem> {
    let api = |settled: &Settled| settled.shared.then(|| settled.endpoint());
    let problems = [
        changed("name", &was.name, &now.name, Clone::clone),
        changed("kubernetes.distribution", &was.distribution, &now.distribution, Clone::clone),
        changed("network.cni", &was.cni, &now.cni, Clone::clone),
        was.backend
            .as_ref()
            .zip(now.backend.as_ref())
            .and_then(|(was, now)| changed("network.flannel.backend", was, now, Clone::clone)),
        changed("network.pods", &was.pods, &now.pods, |pods| list(pods)),
        changed("network.services", &was.services, &now.services, |services| list(services)),
        changed("dns.domain", &was.domain, &now.domain, |domain| {
            domain.clone().unwrap_or_else(|| Dns::default().domain().into())
        }),
        changed("controlPlane.encryptSecrets", &was.encrypt_secrets, &now.encrypt_secrets, ToString::to_string),
        changed("api.address", &api(was), &api(now), |api| api.clone().unwrap_or_else(|| "left out".into())),
    ];
    problems.into_iter().flatten().collect()
}

/// The jobs that are left to the add-ons that the cluster had when it was taken over, and the refusal of each edit to
/// those. One record without a job is enough to end that, as a host that was down has the older one.
pub(super) fn kept(spec: &Spec, survey: &Survey<'_>) -> (BTreeMap<Job, String>, Vec<Problem>) {
    let records = records(survey);
    let mut kept = records.first().map(|record| record.cluster.kept.clone()).unwrap_or_default();
    kept.retain(|job, _| job.chosen(spec).is_some() && records.iter().all(|it| it.cluster.kept.contains_key(job)));
    let refusal = |job: &Job| {
        Problem::new(format!("`{}` or its settings have changed, but that add-on is not Kubewright's", job.key())).hint(
            "put them back, and change it with what installed it; once it is deleted, `apply` installs what the file says",
        )
    };
    let edited = kept.iter().filter(|(job, settings)| job.settings(spec) != **settings);
    let refusals = edited.map(|(job, _)| refusal(job)).collect();
    (kept, refusals)
}

/// Refuses each edit to what a node can't change.
pub(super) fn of_node(was: &Member, node: &Node<'_>) -> impl Iterator<Item = Problem> {
    let (was, now) = (&was.node, &node.peer);
    // A changed pod network is refused by itself, and changes which addresses a node has.
    let addresses = was.addresses.len() == now.addresses.len();
    let problems = [
        changed("name", &was.name, &now.name, Clone::clone),
        changed("role", &was.role, &now.role, ToString::to_string),
        changed("nodeAddresses", &was.addresses, &now.addresses, |addresses| list(addresses)).filter(|_| addresses),
    ];
    let remedy = "put the setting back, or run `kubewright remove` on the host and apply again";
    problems
        .into_iter()
        .flatten()
        .map(move |problem| Problem { remedy: Some(remedy.into()), ..problem }.on(&node.host.address))
}

/// What runs, or where the file takes it; on a new cluster, what the file and then the catalog say.
pub(super) fn versions(spec: &Spec, survey: &Survey<'_>, store: &Store) -> Result<Versions, Problem> {
    let Some(record) = records(survey).into_iter().max_by_key(|record| &record.versions.kubernetes) else {
        return fresh_versions(spec, store);
    };
    let stays = |at: &Versions| spec.kubernetes.version.as_ref().is_none_or(|wanted| *wanted == at.kubernetes);
    let running = match follow_kubeadm_upgrade(record.versions.clone(), survey) {
        // An upgrade that was begun by hand is finished like any other.
        Err(_) if !stays(&record.versions) => record.versions.clone(),
        running => running?,
    };
    match stays(&running) {
        true => Ok(running),
        false => super::upgrade::moved(spec, survey, running, fresh_versions(spec, store)?),
    }
}

/// The versions of a new cluster.
pub(crate) fn fresh_versions(spec: &Spec, store: &Store) -> Result<Versions, Problem> {
    let product = if spec.is_k3s() { Product::K3s } else { Product::Kubernetes };
    let kubernetes = spec.kubernetes.version.clone().or_else(|| store.version(product));
    let kubernetes = kubernetes.ok_or_else(|| Problem::new(format!("no version of {product} is known")))?;
    let images = store.kubeadm_images(&kubernetes).map_err(Problem::new)?;
    Ok(Versions::new(kubernetes, images, |product| store.version(product)))
}

/// A control plane that `kubeadm upgrade`, or k3s's own upgrade controller, has moved on must never be taken back.
fn follow_kubeadm_upgrade(recorded: Versions, survey: &Survey<'_>) -> Result<Versions, Problem> {
    let images = |name: &'static str| {
        let images = survey.seen.iter().flat_map(|seen| &seen.facts.pod_images);
        images.filter(move |image| image.repository().ends_with(name))
    };
    let k3s = survey.seen.iter().filter(|seen| seen.facts.datastore.is_some() && !recorded.kubernetes.build.is_empty());
    let servers: Vec<_> = images("kube-apiserver")
        .filter_map(|image| Version::parse(image.tag()?.strip_prefix('v')?).ok())
        .chain(k3s.filter_map(|seen| seen.facts.k3s_version.clone()))
        .collect();
    let Some(newest) = servers.iter().max().filter(|newest| **newest > recorded.kubernetes) else {
        return Ok(recorded);
    };
    if servers.iter().any(|version| version != newest) {
        let message = format!("only some of the control-plane hosts run v{newest}");
        return Err(Problem::new(message).hint(format!(
            "set `kubernetes.version` to v{newest} to finish that upgrade, or put back what was edited"
        )));
    }
    let [old, new] =
        [&recorded.kubernetes, newest].map(|version| catalog::kubeadm_images(version).map_err(Problem::new));
    let (old, new) = (old?, new?);
    Ok(Versions {
        kubernetes: newest.clone(),
        etcd: images("etcd").next().unwrap_or(&recorded.etcd).clone(),
        coredns: if recorded.coredns == old.coredns { new.coredns } else { recorded.coredns.clone() },
        ..recorded
    })
}
