//! How a host leaves the cluster, alive or dead: for good, or to join again.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kubewright_components::distribution::kubeadm::ADDRESS_ANNOTATION;
use kubewright_engine::{Graph, Step};
use kubewright_resources::{Change, Verb};
use kubewright_spec::{Host, Spec};

use super::quorum::{Roll, can_leave};
use super::resolve::peer_of;
use crate::Problem;
use crate::etcd::Member;
use crate::observe::{Running, Seen, Survey};

/// What a step of leaving does.
#[derive(Debug)]
pub(crate) enum Leave {
    /// Moves the pods off the Node of this name.
    Drain(String),
    /// Removes the etcd member with this ID.
    Etcd(String),
    /// Takes off the host what its receipt lists.
    Reset,
    /// Deletes the Node of this name.
    Forget(String),
}

/// All that there is of one host, in the file and in the cluster.
pub(crate) struct Leaver<'s, 'a> {
    pub(crate) name: String,
    pub(crate) host: Option<&'a Host>,
    /// The host, if it answers.
    pub(crate) seen: Option<&'s Seen<'a>>,
    pub(crate) node: Option<&'s Node>,
    pub(crate) members: Vec<&'s Member>,
    addresses: Vec<IpAddr>,
}

/// The `address` that a Node's host had in the cluster file.
pub(crate) fn dialled(node: &Node) -> Option<&str> {
    node.annotations().get(ADDRESS_ANNOTATION).map(String::as_str)
}

impl<'s, 'a> Leaver<'s, 'a> {
    /// Finds what goes by `word`: an address, or a node's name.
    pub(crate) fn find(
        spec: &'a Spec,
        survey: &'s Survey<'a>,
        running: &'s Running,
        word: &str,
    ) -> Result<Self, Problem> {
        let is_word = |name: &str| name.eq_ignore_ascii_case(word);
        let has_address = |node: &Node| word.parse().is_ok_and(|ip| peer_of(node, spec).addresses.contains(&ip));
        let named = running.nodes.iter().find(|node| is_word(&node.name_any()));
        let named =
            named.or_else(|| running.nodes.iter().find(|node| dialled(node).is_some_and(is_word) || has_address(node)));
        let owner = |node: &Node| spec.hosts.iter().find(|host| dialled(node) == Some(&host.address));
        // A reinstalled host may have any name, also that of another's Node.
        let host = (spec.hosts.iter().find(|host| is_word(&host.address)))
            .or_else(|| owner(named?))
            .or_else(|| spec.hosts.iter().find(|host| host.name.as_deref().is_some_and(is_word)))
            .or_else(|| Some(survey.seen.iter().find(|seen| is_word(seen.name()))?.host));
        let seen = survey.seen.iter().find(|seen| host.is_some_and(|host| host.address == seen.host.address));
        let node = match host {
            None => named,
            Some(host) => running.nodes.iter().find(|node| dialled(node) == Some(&host.address)).or_else(|| {
                let node = running.node(seen.map(Seen::name).or(host.name.as_deref())?)?;
                owner(node).is_none().then_some(node)
            }),
        };

        let record = seen.and_then(|seen| seen.facts.standing.member.as_ref());
        let mut addresses: Vec<IpAddr> = node.map(|node| peer_of(node, spec).addresses).unwrap_or_default();
        addresses.extend(record.iter().flat_map(|record| &record.node.addresses));
        addresses.extend(host.iter().flat_map(|host| &host.node_addresses));
        addresses.extend(host.map_or(word, |host| &host.address).parse::<IpAddr>());
        let is_own = |member: &&Member| member.address().is_some_and(|address| addresses.contains(&address));
        let members: Vec<_> = running.members.iter().filter(is_own).collect();
        if host.is_none() && node.is_none() && members.is_empty() {
            let names: Vec<_> = running.nodes.iter().map(ResourceExt::name_any).collect();
            return Err(Problem::new(format!("`{word}` names no host of the cluster file, and no node"))
                .hint(format!("give an `address` from the file, or one of {}", names.join(", "))));
        }
        let name = node.map(ResourceExt::name_any).or(seen.map(|seen| seen.name().into())).unwrap_or(word.into());
        Ok(Self { name, host, seen, node, members, addresses })
    }

    /// Whether Kubewright has put anything on the host, as far as can be seen.
    pub(crate) fn is_installed(&self) -> bool {
        self.seen.is_some_and(|seen| !seen.facts.state.receipt.is_empty())
    }

    /// Whether it has what a member needs, so that `apply` can repair it and there is nothing to replace.
    pub(crate) fn is_sound(&self, roll: &Roll) -> bool {
        let Some(Seen { host, facts }) = self.seen else { return false };
        let Some(record) = facts.standing.member.as_ref().filter(|_| facts.standing.identity.is_some()) else {
            return false;
        };
        let is_well = |own: &&Member| roll.iter().any(|(member, health)| member.id == own.id && health.is_ok());
        let has_member = facts.standing.has_etcd_data && (roll.is_empty() || self.members.iter().any(is_well));
        let is_renamed = host.name.as_ref().is_some_and(|name| *name != record.node.name);
        record.node.role == host.role && !is_renamed && (host.role == kubewright_spec::Role::Worker || has_member)
    }

    /// Refuses to remove for good the host at whose own address all nodes reach the API.
    pub(crate) fn check_not_endpoint(&self, survey: &Survey<'_>) -> Result<(), Problem> {
        let settled = super::drift::records(survey).first().map(|record| &record.cluster);
        match settled.filter(|it| !it.shared && it.address.parse().is_ok_and(|ip| self.addresses.contains(&ip))) {
            None => Ok(()),
            Some(_) => {
                Err(Problem::new("every node reaches the API at its address, as the cluster has no `api.address`")
                    .on(&self.name)
                    .hint(format!("put a host at that address, and run `kubewright apply --replace {}`", self.name)))
            }
        }
    }

    /// The steps, each with its line in the plan. The Node goes last: a rerun finds a dead host by it.
    pub(crate) fn steps(&self, roll: &Roll) -> Result<(Graph<Leave>, Vec<Change>), Problem> {
        let node = self.node.map(ResourceExt::name_any);
        let is_bare = self.seen.is_some() && !self.is_installed();
        let mut steps = Vec::new();
        if let Some(node) = node.clone().filter(|_| !is_bare) {
            steps.push(("drain", Change::new(Verb::Run, "drain"), Leave::Drain(node)));
        }
        for member in &self.members {
            can_leave(roll, &member.id).map_err(|finding| {
                let remedy = match roll.iter().filter(|(member, _)| !member.is_learner).count() {
                    1 => "add another control-plane host first, or destroy the cluster with `kubewright reset`",
                    _ => "bring those members back first, or remove them first",
                };
                Problem::new(format!("etcd would lose its quorum without this host: {finding}"))
                    .on(&self.name)
                    .hint(remedy)
            })?;
            let change = Change::new(Verb::Remove, format!("etcd member {}", member.title()));
            steps.push(("leave etcd", change, Leave::Etcd(member.id.clone())));
        }
        if self.is_installed() {
            steps.push(("reset", Change::new(Verb::Run, "reset").noting("with its pods and their data"), Leave::Reset));
        }
        if let Some(node) = node {
            steps.push(("delete the Node", Change::new(Verb::Remove, format!("Node {node}")), Leave::Forget(node)));
        }

        let (mut graph, mut changes, mut previous) = (Graph::default(), Vec::new(), None);
        for (title, change, action) in steps {
            previous = Some(graph.add(Step::new(title, action).on(&self.name), previous));
            changes.push(change.on(&self.name));
        }
        Ok((graph, changes))
    }
}
