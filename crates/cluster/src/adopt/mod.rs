//! Taking over a cluster that something else has set up.
//!
//! Each of its hosts is given the record and the receipt that it would have had Kubewright built it: first in memory,
//! for the plan, and then on the host. From there on it is an ordinary cluster with drift, whose hosts take turns.

mod addons;
mod evidence;
mod k3s;
mod kubeadm;
mod losses;
mod records;
mod takeover;

use std::net::Ipv4Addr;

use futures::future::try_join_all;
use kubewright_components::manifest::images;
use kubewright_components::{Job, host_parts, stage};
use kubewright_remote::Script;
use kubewright_resources::api::{ApiError, ObjectRef};
use kubewright_resources::host::{Claims, Engine};
use kubewright_resources::{Change, Verb};
use kubewright_spec::{Datastore, Distribution, Host, Role};

use self::evidence::{Evidence, document};
use self::records::Found;
use crate::decide::{fresh_versions, peer_of};
use crate::observe::{Seen, Server, Survey, addon_of, workloads};
use crate::pki::Authority;
use crate::{Error, Problem, Session, Summary, tunnel};

/// A takeover that nothing stands in the way of.
pub(crate) struct Adoption<'a> {
    found: String,
    /// Each host, with its node's name and the script that claims it.
    hosts: Vec<(&'a Host, String, Script)>,
}

/// A host that is someone else's, by its place among those that were seen.
type Foreign = (usize, Evidence);

impl Adoption<'_> {
    /// Adds to the plan of the cluster as it will be once it has been claimed.
    pub(crate) fn precede(&self, summary: &mut Summary) {
        let claims = self.hosts.iter().map(|(_, name, _)| Change::new(Verb::Run, "take over").on(name));
        summary.changes.splice(..0, claims);
        summary.warnings.insert(0, format!("{}. `kubewright apply --adopt` takes it over", self.found));
    }

    pub(crate) fn unasked(&self) -> Problem {
        Problem::new(&self.found).hint("see what taking it over changes with `kubewright plan`, then pass `--adopt`")
    }
}

impl<'a> Session<'a> {
    /// Sets whether `apply` may take over a cluster that something else has set up.
    #[must_use]
    pub fn adopting(self, may_adopt: bool) -> Self {
        Self { may_adopt, ..self }
    }

    /// Like `survey`, but sees a cluster that can be taken over as if that had been done.
    pub(crate) async fn survey_to_adopt(
        &self,
        changing: bool,
    ) -> Result<(Survey<'a>, Option<Server>, Option<Adoption<'a>>), Error> {
        let mut survey = self.survey_hosts(changing).await?;
        let foreign = self.foreign_hosts(&survey).await?;
        if foreign.is_empty() {
            let server = self.survey_cluster(&mut survey).await?;
            forget_gone_addons(&mut survey, server.as_ref()).await?;
            return Ok((survey, server, None));
        }
        let maker = foreign.first().map_or("", |(_, evidence)| evidence.maker());
        let adoption = async {
            let found = self.make_records(&mut survey, &foreign).await?;
            let server = self.survey_cluster(&mut survey).await?;
            let hosts = self.make_receipts(&mut survey, &foreign, &found).await?;
            let record = survey.seen.iter().find_map(|seen| seen.facts.standing.member.as_ref());
            let found = record.map(|record| found.describe(record, maker)).unwrap_or_default();
            Ok::<_, Error>((server, Adoption { found, hosts }))
        };
        match adoption.await {
            Ok((server, adoption)) => Ok((survey, server, Some(adoption))),
            Err(error) => {
                let heading = Problem::new(format!(
                    "found a cluster that was set up by {maker}, and can't take it over as it is"
                ));
                Err(Error::Refused([&[heading], error.problems()].concat()))
            }
        }
    }

    /// Makes the hosts what the plan has taken them for.
    pub(crate) async fn take_over(&self, adoption: &Adoption<'_>) -> Result<(), Problem> {
        self.progress.phase("take over the hosts");
        let claim = async |(host, _, script): &(&Host, String, Script)| {
            let claimed = self.remote(host)?.run(script).await;
            claimed.map_err(|error| Problem::new(format!("cannot take it over: {error}")).on(&host.address))
        };
        try_join_all(adoption.hosts.iter().map(claim)).await.map(drop)
    }

    /// The hosts on which one and the same cluster runs without Kubewright. Mere remains of one are refused later.
    async fn foreign_hosts(&self, survey: &Survey<'_>) -> Result<Vec<Foreign>, Problem> {
        let mut identities = survey.seen.iter().filter_map(|seen| seen.facts.standing.identity.as_ref());
        if identities.next().is_none_or(|first| identities.any(|other| other != first)) {
            return Ok(Vec::new());
        }
        let is_foreign = |(_, seen): &(usize, &Seen<'_>)| {
            seen.facts.standing.member.is_none() && seen.facts.standing.identity.is_some()
        };
        let gather = async |(index, seen): (usize, &Seen<'_>)| {
            let evidence = Evidence::gather(&**self.remote(seen.host)?).await;
            Ok::<_, Problem>((index, evidence.map_err(|problem| problem.on(&seen.host.address))?))
        };
        let mut foreign = try_join_all(survey.seen.iter().enumerate().filter(is_foreign).map(gather)).await?;
        foreign.retain(|(_, evidence)| evidence.distribution().is_some());
        Ok(foreign)
    }

    /// Gives each of the `foreign` hosts its keys and its record, in memory.
    async fn make_records(&self, survey: &mut Survey<'_>, foreign: &[Foreign]) -> Result<Found, Error> {
        let (spec, mut problems) = (self.spec, survey.unreachable_problems());
        problems.extend(
            (!self.limit.is_empty()).then(|| Problem::new("a cluster is taken over whole").hint("drop `--limit`")),
        );
        for (index, evidence) in foreign {
            let Seen { host, facts } = &mut survey.seen[*index];
            let mut unfit = kubeadm::unfit_layout(evidence);
            unfit.extend(evidence.overriding_drop_ins());
            if let Some(other) = evidence.distribution().filter(|other| *other != spec.kubernetes.distribution) {
                unfit.push(Problem::new(format!("runs {other}")).hint("give that as `kubernetes.distribution`"));
            }
            problems.extend(unfit.into_iter().map(|problem| problem.on(&host.address)));
            facts.authority = authority(evidence);
            if !spec.is_k3s() {
                Claims(vec![(Engine::HostsContainerd.key(), stage::RUNTIME)]).enter(&mut facts.state.receipt);
            }
            // Nothing on a server shows its data if that is in an external database.
            if evidence.k3s_unit() == Some("k3s") && facts.datastore.is_none() {
                (facts.datastore, facts.standing.has_etcd_data) = (Some(Datastore::External), true);
            }
        }
        Error::refuse(problems)?;

        let found = self.ask_foreign_api(survey, foreign).await?;
        let known = survey.seen.iter().find_map(|seen| seen.facts.standing.member.as_ref());
        let version = found.version(spec)?;
        let (settled, versions) = match known {
            Some(record) => (record.cluster.clone(), record.versions.clone()),
            None => {
                let mut pinned = spec.clone();
                pinned.kubernetes.version = Some(version);
                let servers: Vec<_> = foreign.iter().map(|(_, evidence)| evidence).collect();
                Error::refuse([addons::rivals(spec, &found.addons), found.losses(spec)].concat())?;
                (found.settled(spec)?, found.versions(spec, fresh_versions(&pinned, &self.store)?, &servers)?)
            }
        };
        let mut problems = Vec::new();
        for (index, evidence) in foreign {
            let seen = &mut survey.seen[*index];
            match found.record(spec, (&settled, &versions), (seen, evidence)) {
                Ok(record) => seen.facts.standing.member = Some(record),
                Err(problem) => problems.push(problem.on(&seen.host.address)),
            }
        }
        Error::refuse(problems)?;

        let is_listed =
            |name: &str| survey.seen.iter().flat_map(|seen| &seen.facts.standing.member).any(|it| it.node.name == name);
        let servers = found.nodes.iter().map(|node| peer_of(node, spec)).filter(|peer| peer.role == Role::ControlPlane);
        let left_out =
            |name| Problem::new(format!("its control-plane node {name} is not in the cluster file")).hint("add it");
        Error::refuse(servers.filter(|peer| !is_listed(&peer.name)).map(|peer| left_out(peer.name)).collect())?;
        Ok(found)
    }

    /// Asks the first control-plane host whose API server is ready.
    async fn ask_foreign_api(&self, survey: &Survey<'_>, foreign: &[Foreign]) -> Result<Found, Problem> {
        let (authority, datastore) = survey.authority().zip(survey.datastore()).ok_or_else(|| {
            Problem::new("no host in the cluster file has all of the cluster's keys")
                .hint("list its control-plane hosts; a cluster whose CA key is kept elsewhere can't be taken over")
        })?;
        for (index, seen) in survey.seen.iter().enumerate().filter(|(_, seen)| seen.facts.standing.has_etcd_data) {
            let recorded =
                seen.facts.standing.member.as_ref().and_then(|member| member.node.addresses.first().copied());
            let evidence = foreign.iter().find(|(own, _)| *own == index);
            let advertised = evidence.and_then(|(_, it)| kubeadm::server_flag(it, "advertise-address")?.parse().ok());
            let address = recorded.or(advertised).unwrap_or(Ipv4Addr::LOCALHOST.into());
            let server = Server::new(self.remote(seen.host)?, address, authority, datastore)?;
            if tunnel::ready(&server.api.kube()).await.is_ok() {
                return tunnel::read(look_around(&server)).await;
            }
        }
        Err(Problem::new("none of its API servers is ready").hint("repair it with what set it up first"))
    }

    /// Gives each of the `foreign` hosts its receipt, in memory, unless the plan would then change a setting.
    async fn make_receipts(
        &self,
        survey: &mut Survey<'a>,
        foreign: &[Foreign],
        found: &Found,
    ) -> Result<Vec<(&'a Host, String, Script)>, Error> {
        let authority = survey.authority().filter(|_| survey.running.is_some()).cloned();
        let authority = authority.ok_or_else(|| Problem::new("its API does not stay ready"))?;
        let resolved = crate::decide::resolve(self.spec, survey, &self.store, |_| true).map_err(Error::Refused)?;
        let (mut cluster, mut problems, mut hosts) = (resolved.cluster, resolved.objections, Vec::new());
        Error::refuse(std::mem::take(&mut problems))?;
        self.complete(&mut cluster).await?;
        for (index, evidence) in foreign {
            let Seen { host, facts } = &mut survey.seen[*index];
            let Some(node) = cluster.nodes.iter().find(|node| std::ptr::eq(node.host, *host)) else { continue };
            let parts = host_parts(&cluster, node).map_err(Problem::new)?;
            let mut own = match self.spec.kubernetes.distribution {
                Distribution::K3s => k3s::losses(self.spec, node.is_control_plane(), evidence, &parts),
                Distribution::Kubeadm => kubeadm::losses(&cluster, node, evidence, &parts),
            };
            if !self.spec.is_k3s() && node.is_control_plane() {
                own.extend(kubeadm::proxy_losses(self.spec, found.proxy.as_deref(), &parts));
            }
            match takeover::takeover(&cluster, node, (evidence, &parts), &authority) {
                Ok(takeover) => {
                    takeover.claims.enter(&mut facts.state.receipt);
                    hosts.push((*host, node.peer.name.clone(), takeover.script));
                }
                Err(problem) => own.push(problem),
            }
            // What many hosts have in common is said once.
            own.retain(|new| problems.iter().all(|said| said.message != new.message));
            problems.extend(own.into_iter().map(|problem| problem.on(&host.address)));
        }
        Error::refuse(problems).map(|()| hosts)
    }
}

/// The cluster's keys, wherever the host's Kubernetes has them.
fn authority(evidence: &Evidence) -> Option<Authority> {
    match evidence.distribution()? {
        Distribution::K3s => k3s::authority(evidence),
        Distribution::Kubeadm => kubeadm::authority(evidence),
    }
}

async fn look_around(server: &Server) -> Result<Found, ApiError> {
    let get = async |kind, name| server.api.get(&ObjectRef::new("v1", kind, "kube-system", name)).await;
    let (nodes, all) = (kube::Api::all(server.api.kube()), Default::default());
    let (nodes, workloads, stored, proxy, dns, dns_pods) = tokio::try_join!(
        async { nodes.list(&all).await.map_err(ApiError::from) },
        workloads(&server.api),
        get("ConfigMap", "kubeadm-config"),
        get("ConfigMap", "kube-proxy"),
        get("Service", "kube-dns"),
        get("Endpoints", "kube-dns"),
    )?;
    let named = |name| {
        workloads.iter().find(|it| matches!(it.reference(), it if it.namespace == "kube-system" && it.name == name))
    };
    let text = |map: Option<serde_json::Value>, key| Some(map?["data"][key].as_str()?.to_owned());
    let stored = document(&text(stored, "ClusterConfiguration").unwrap_or_default());
    let dns_pods = dns_pods.unwrap_or_default();
    let dns_pods = dns_pods["subsets"][0]["addresses"].as_array().into_iter().flatten();
    Ok(Found {
        pod_addresses: dns_pods.filter_map(|pod| pod["ip"].as_str()?.parse().ok()).collect(),
        nodes: nodes.items,
        addons: workloads.iter().filter_map(addon_of).collect(),
        endpoint: stored["controlPlaneEndpoint"].as_str().map(Into::into),
        proxy: named("kube-proxy").map(|_| text(proxy, "config.conf").unwrap_or_default()),
        coredns: dns.and(named("coredns")).and_then(|deployment| images(deployment).next()),
    })
}

/// Once an add-on that was kept is gone from the cluster, its job is Kubewright's.
async fn forget_gone_addons(survey: &mut Survey<'_>, server: Option<&Server>) -> Result<(), Problem> {
    let records = survey.seen.iter_mut().filter_map(|seen| seen.facts.standing.member.as_mut());
    let mut kept = records.map(|record| &mut record.cluster.kept).filter(|kept| !kept.is_empty()).peekable();
    let Some(server) = server.filter(|_| kept.peek().is_some()) else { return Ok(()) };
    let done: Vec<Job> =
        tunnel::read(workloads(&server.api)).await?.iter().filter_map(addon_of).map(|(job, _)| job).collect();
    kept.for_each(|kept| kept.retain(|job, _| done.contains(job)));
    Ok(())
}

#[cfg(test)]
mod tests;
