//! Whether to found a cluster, and how each host comes to be in it.
//!
//! Two things must never happen: a second cluster, and an etcd member that starts without the data it once had.

use std::collections::BTreeSet;
use std::net::IpAddr;

use kubewright_components::EtcdStart;
use kubewright_spec::Distribution;

use crate::Problem;
use crate::etcd::{Member, peer_url};
use crate::observe::Standing;

/// A host that answers.
pub(super) struct Candidate<'a> {
    /// Its `address` in the cluster file.
    pub(super) host: &'a str,
    pub(super) name: &'a str,
    pub(super) address: IpAddr,
    pub(super) is_control_plane: bool,
    pub(super) has_authority: bool,
    pub(super) standing: &'a Standing,
}

/// How far the cluster has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// No etcd member has ever run.
    Founding,
    /// It exists, but its API is down.
    Silent,
    /// Its API answers.
    Running,
}

/// What becomes of one host in this run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Worker,
    /// A voting member of etcd, or one that will be from its start.
    Voter(EtcdStart),
    /// It joins etcd as a learner, after those before it in [`Decision::joiners`].
    Joiner(EtcdStart),
    /// It can't be let in until the API answers.
    Later,
}

#[derive(Debug)]
pub(super) struct Decision {
    pub(super) phase: Phase,
    /// One for each candidate.
    pub(super) places: Vec<Place>,
    /// The candidates that join etcd, by index, in their order.
    pub(super) joiners: Vec<usize>,
}

impl Candidate<'_> {
    fn entry(&self) -> String {
        format!("{}={}", self.name, peer_url(self.address))
    }

    fn has_run(&self) -> bool {
        self.standing.has_etcd_data || self.standing.etcd_has_served
    }

    /// It is a founder with no data, although others, which can only have joined it, have run.
    fn has_been_joined(&self, hosts: &[Self]) -> bool {
        self.recorded().is_some_and(|start| start.founder && !start.has_data) && hosts.iter().any(Candidate::has_run)
    }

    fn recorded(&self) -> Option<EtcdStart> {
        let member = self.standing.member.as_ref()?;
        Some(EtcdStart {
            founder: member.founder,
            members: member.etcd_members.clone(),
            has_data: self.standing.has_etcd_data,
        })
    }

    fn problem(&self, message: &str, remedy: &str) -> Problem {
        Problem::new(message).on(self.host).hint(remedy)
    }

    /// A problem that only leaving and joining again can solve.
    fn must_rejoin(&self, message: &str) -> Problem {
        let host = self.host;
        self.problem(
            message,
            &format!("take it back with `kubewright apply --replace {host}`, or `kubewright remove` it"),
        )
    }

    fn lost_its_data(&self) -> Problem {
        self.must_rejoin("is a member of etcd, but its data is gone; it may have been reinstalled")
    }
}

/// `all_control_plane` says that every control-plane host answers, and `members` is etcd's list if the API does.
pub(super) fn decide(
    distribution: Distribution,
    hosts: &[Candidate<'_>],
    all_control_plane: bool,
    members: Option<&[Member]>,
) -> Result<Decision, Vec<Problem>> {
    check_identities(hosts)?;
    let phase = match members {
        Some(_) => Phase::Running,
        None if all_control_plane && !hosts.iter().any(Candidate::has_run) => Phase::Founding,
        None => Phase::Silent,
    };
    let has_authority = hosts.iter().any(|host| host.has_authority);
    // A worker gets its credentials before any etcd starts, but only ever from a founder that has them too.
    if !has_authority && (phase != Phase::Founding || hosts.iter().any(|host| host.standing.identity.is_some())) {
        let message = "no control-plane host that answers has the cluster's keys, and a new cluster is founded only \
            when every one answers and no host belongs to an old one";
        return Err(vec![
            Problem::new(message).hint("bring the control plane back, or start anew with `kubewright reset`"),
        ]);
    }

    let mut decision = Decision { phase, places: Vec::new(), joiners: Vec::new() };
    let founders = if phase == Phase::Founding { founders(distribution, hosts)? } else { Vec::new() };
    let mut problems = Vec::new();
    for host in hosts {
        let place = match (host.is_control_plane, members) {
            (false, None) if phase == Phase::Silent && host.standing.member.is_none() => Ok(Place::Later),
            (false, _) => Ok(Place::Worker),
            (true, _) if host.standing.etcd_has_served && !host.standing.has_etcd_data => Err(host.lost_its_data()),
            // k3s's founder would make a second cluster, where kubeadm's finds the other founders.
            (true, None) if distribution == Distribution::K3s && host.has_been_joined(hosts) => {
                Err(host.lost_its_data())
            }
            (true, Some(members)) => among(host, members),
            (true, None) if founders.contains(&host.entry()) => {
                Ok(Place::Voter(EtcdStart { founder: true, members: founders.clone(), has_data: false }))
            }
            // k3s's other servers follow its one founder in the same run.
            (true, None) if phase == Phase::Founding && distribution == Distribution::K3s => {
                Ok(Place::Joiner(EtcdStart { founder: false, members: Vec::new(), has_data: false }))
            }
            // With no list to check against, only a host that had stored the keys carries on.
            (true, None) => Ok(match host.recorded().filter(|_| host.has_authority) {
                Some(start) if start.has_data || start.founder => Place::Voter(start),
                _ => Place::Later,
            }),
        };
        decision.places.push(place.unwrap_or_else(|problem| {
            problems.push(problem);
            Place::Later
        }));
    }
    queue_joiners(&mut decision, hosts, members.unwrap_or_default());
    if problems.is_empty() { Ok(decision) } else { Err(problems) }
}

fn check_identities(hosts: &[Candidate<'_>]) -> Result<(), Vec<Problem>> {
    let foreign = hosts.iter().filter(|host| host.standing.member.is_none()).filter_map(|host| {
        let standing = host.standing;
        let trace =
            standing.traces.first().map(String::as_str).or(standing.identity.as_ref().map(|_| "a cluster's CA"))?;
        let message = format!("has {trace}, from a Kubernetes that Kubewright did not set up");
        Some(host.problem(
            &message,
            "if that runs, `kubewright plan` shows how it is taken over; else clean the host with what set it up",
        ))
    });
    let mut problems: Vec<_> = foreign.collect();
    let identities = hosts.iter().filter_map(|host| Some((host, host.standing.identity.as_deref()?)));
    if problems.is_empty() && identities.clone().map(|(_, identity)| identity).collect::<BTreeSet<_>>().len() > 1 {
        let remedy = "the hosts belong to different clusters; keep only one cluster's in the file";
        problems
            .extend(identities.map(|(host, identity)| host.problem(&format!("trusts the CA {identity:.19}"), remedy)));
    }
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

/// The list that the cluster forms with: the one stored beside its keys, or else every control-plane host. k3s
/// forms with one.
fn founders(distribution: Distribution, hosts: &[Candidate<'_>]) -> Result<Vec<String>, Vec<Problem>> {
    let present: Vec<_> = hosts.iter().filter(|host| host.is_control_plane).map(Candidate::entry).collect();
    let stored =
        hosts.iter().filter(|host| host.has_authority).filter_map(Candidate::recorded).find(|start| start.founder);
    let count = if distribution == Distribution::K3s { 1 } else { present.len() };
    let Some(stored) = stored else { return Ok(present.into_iter().take(count).collect()) };
    match stored.members.iter().find(|entry| !present.contains(entry)) {
        None => Ok(stored.members),
        Some(entry) => Err(vec![
            Problem::new(format!(
                "the cluster was being founded with the member {entry}, which is no longer in the file"
            ))
            .hint("put that host back, or start anew with `kubewright reset`"),
        ]),
    }
}

/// A control-plane host's place in a running etcd.
fn among(host: &Candidate<'_>, members: &[Member]) -> Result<Place, Problem> {
    let listed = members.iter().find(|member| member.address() == Some(host.address));
    let fresh = || EtcdStart { founder: false, members: Vec::new(), has_data: false };
    match (listed, host.recorded().filter(|start| start.has_data)) {
        (Some(member), Some(start)) if member.is_learner => Ok(Place::Joiner(start)),
        (Some(_), Some(start)) => Ok(Place::Voter(start)),
        (None, Some(_)) => Err(host.must_rejoin("has etcd data, but has been removed from etcd")),
        (Some(member), None) if !member.client_urls.is_empty() => Err(host.lost_its_data()),
        // A founder that the others did not wait for.
        (Some(member), None) if !member.is_learner => {
            Ok(Place::Voter(host.recorded().unwrap_or(EtcdStart { members: entries(members, host), ..fresh() })))
        }
        (_, None) => Ok(Place::Joiner(fresh())),
    }
}

/// `members` as `host` must be told them. One that has not started yet has no name.
fn entries(members: &[Member], host: &Candidate<'_>) -> Vec<String> {
    let others = members.iter().filter(|member| member.address() != Some(host.address));
    let entry = |member: &Member| {
        let name = if member.name.is_empty() { &member.id } else { &member.name };
        Some(format!("{name}={}", member.peer_urls.first()?))
    };
    others.filter_map(entry).chain([host.entry()]).collect()
}

/// etcd takes one learner at a time, so one that is already listed goes first. Each is told of those before it.
fn queue_joiners(decision: &mut Decision, hosts: &[Candidate<'_>], members: &[Member]) {
    let is_listed = |index: usize| members.iter().any(|member| member.address() == Some(hosts[index].address));
    decision.joiners = (0..hosts.len()).filter(|&index| matches!(decision.places[index], Place::Joiner(_))).collect();
    decision.joiners.sort_by_key(|&index| !is_listed(index));
    let mut members = members.to_vec();
    for &index in &decision.joiners {
        let host = &hosts[index];
        if let Place::Joiner(start) = &mut decision.places[index]
            && !start.has_data
        {
            start.members = entries(&members, host);
        }
        members.retain(|member| member.address() != Some(host.address));
        members.push(Member { name: host.name.into(), peer_urls: vec![peer_url(host.address)], ..Member::default() });
    }
}

#[cfg(test)]
mod tests;
