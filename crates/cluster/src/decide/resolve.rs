//! Fills the cluster file's blanks from the survey.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::Node as LiveNode;
use kube::ResourceExt;
use kubewright_artifacts::Store;
use kubewright_components::distribution::kubeadm::{ADDRESS_ANNOTATION, CONTROL_PLANE_LABEL, QUIRKS_ANNOTATION};
use kubewright_components::{Cluster, Inputs, Node, Peer, Settled};
use kubewright_spec::{Cni, Role, Spec};

use super::membership::{self, Candidate, Decision, Phase, Place};
use super::{datastore, drift, node, subnets};
use crate::Problem;
use crate::observe::Survey;

/// A cluster, and where it stands.
pub(crate) struct Resolved<'a> {
    pub(crate) cluster: Cluster<'a>,
    pub(crate) phase: Phase,
    /// The names of the nodes that join etcd, in their order.
    pub(crate) joiners: Vec<String>,
    /// Some host can be let in only by a later plan.
    pub(crate) postpones: bool,
    /// The Nodes that belong to no host in the file.
    pub(crate) strays: Vec<String>,
    /// Why nothing may be done. The rest is then good only for finding further problems.
    pub(crate) objections: Vec<Problem>,
}

/// Works out the cluster. A host that is not in it yet counts only if it is `selected`.
pub(crate) fn resolve<'a>(
    spec: &'a Spec,
    survey: &Survey<'a>,
    store: &Store,
    selected: impl Fn(&Node<'_>) -> bool,
) -> Result<Resolved<'a>, Vec<Problem>> {
    let mut problems = Vec::new();
    let mut nodes = Vec::new();
    for seen in &survey.seen {
        let standing = &seen.facts.standing;
        let record = standing.member.as_ref().filter(|_| standing.identity.is_some());
        match node::identify(spec, seen) {
            Ok(mut node) => {
                problems.extend(record.into_iter().flat_map(|record| drift::of_node(record, &node)));
                node.peer.pod_subnets = record.map(|record| record.node.pod_subnets.clone()).unwrap_or_default();
                nodes.push((node, &seen.facts));
            }
            Err(problem) => problems.push(problem.on(&seen.host.address)),
        }
    }
    let first = nodes.iter().find(|(node, _)| node.is_control_plane()).map(|(node, _)| node.address.to_string());
    let was = drift::records(survey).first().map(|record| &record.cluster);
    let settled = Settled::new(spec, &was.map(|was| was.address.clone()).or(first).unwrap_or_default());
    let (kept, edited) = drift::kept(spec, survey);
    let settled = Settled { kept, ..settled };
    problems.extend(edited);
    problems.extend(was.into_iter().flat_map(|was| drift::of_cluster(was, &settled)));
    problems.extend(datastore::objections(spec, survey, was, &settled));
    let versions = drift::versions(spec, survey, store).map_err(|problem| [&problems[..], &[problem]].concat())?;
    let all_identified = nodes.len() == survey.seen.len();

    let all_control_plane = survey.unreachable.iter().all(|(host, _)| host.role != Role::ControlPlane);
    let left_out = |node: &Node<'_>, facts: &crate::observe::Facts| facts.standing.member.is_none() && !selected(node);
    let founders_left_out = nodes.iter().any(|(node, facts)| node.is_control_plane() && left_out(node, facts));
    nodes.retain(|(node, facts)| !left_out(node, facts) || facts.standing.identity.is_some());
    let candidates: Vec<_> = nodes
        .iter()
        .map(|(node, facts)| Candidate {
            host: &node.host.address,
            name: &node.peer.name,
            address: node.address,
            is_control_plane: node.is_control_plane(),
            has_authority: facts.authority.is_some(),
            standing: &facts.standing,
        })
        .collect();
    let members = datastore::members(survey);
    let (distribution, complete) = (spec.kubernetes.distribution, all_control_plane && !founders_left_out);
    let decision =
        membership::decide(distribution, &candidates, complete, members.as_deref()).unwrap_or_else(|objections| {
            // A host that could not be identified may be just the one that is missed.
            problems.extend(objections.into_iter().filter(|_| all_identified));
            Decision { phase: Phase::Silent, places: vec![Place::Worker; candidates.len()], joiners: Vec::new() }
        });
    let joiners = decision.joiners.iter().map(|&index| candidates[index].name.to_owned()).collect();
    let postpones = decision.places.contains(&Place::Later);
    let placed = nodes.into_iter().zip(decision.places).filter_map(|((node, _), place)| match place {
        Place::Worker => Some(node),
        Place::Voter(start) | Place::Joiner(start) => Some(Node { etcd: Some(start), ..node }),
        Place::Later => None,
    });
    let mut nodes: Vec<_> = placed.collect();

    let live = survey.running.as_ref().map_or(&[][..], |running| &running.nodes);
    let registered: Vec<_> = live.iter().map(|node| peer_of(node, spec)).collect();
    problems.extend(clashes(&nodes, &registered));
    if spec.network.cni == Cni::Bridge {
        let mut own: Vec<_> = nodes.iter_mut().map(|node| &mut node.peer).collect();
        problems.extend(subnets::assign(&spec.network.pods, &registered, &mut own).err());
    }
    let peers = registered.into_iter().chain(nodes.iter().map(|node| node.peer.clone()));
    let peers: BTreeMap<_, _> = peers.map(|peer| (peer.name.clone(), peer)).collect();
    let peers = (decision.phase != Phase::Silent).then(|| peers.into_values().collect());
    let installed = survey.running.as_ref().map(|running| running.inventory.clone()).unwrap_or_default();
    let present: std::collections::HashSet<_> = nodes.iter().map(|node| &node.peer.name).collect();
    let absent = live.iter().filter(|node| !present.contains(&node.name_any()));
    let absent_quirks =
        absent.filter_map(|node| serde_json::from_str(node.annotations().get(QUIRKS_ANNOTATION)?).ok()).collect();
    let strays = strays(live, &nodes, spec);
    Ok(Resolved {
        cluster: Cluster {
            spec,
            settled,
            versions,
            datastore: spec.datastore(survey.datastore()),
            joining: datastore::joining(spec, survey, &nodes),
            nodes,
            peers,
            absent_quirks,
            installed,
            inputs: Inputs::default(),
            bundled_images: Vec::new(),
            foreign_images: Vec::new(),
        },
        phase: decision.phase,
        joiners,
        postpones,
        strays,
        objections: problems,
    })
}

pub(crate) fn peer_of(node: &LiveNode, spec: &Spec) -> Peer {
    let addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
    let internal = addresses.filter(|address| address.type_ == "InternalIP");
    let subnets = node.spec.iter().flat_map(|spec| spec.pod_cidrs.iter().flatten());
    Peer {
        name: node.name_any(),
        role: if node.labels().contains_key(CONTROL_PLANE_LABEL) { Role::ControlPlane } else { Role::Worker },
        addresses: internal.filter_map(|address| address.address.parse().ok()).collect(),
        pod_subnets: subnets
            .filter(|_| spec.network.cni == Cni::Bridge)
            .filter_map(|subnet| subnet.parse().ok())
            .collect(),
    }
}

/// No two nodes share a name or an address, among the file's hosts and the cluster's Nodes.
fn clashes(nodes: &[Node<'_>], registered: &[Peer]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let registered: HashMap<_, _> =
        registered.iter().filter_map(|peer| Some((&peer.name, *peer.addresses.first()?))).collect();
    let (mut names, mut addresses) = (HashMap::new(), HashMap::new());
    for node in nodes {
        let (host, name) = (&node.host.address, &node.peer.name);
        let problem = if let Some(other) = addresses.insert(node.address, host) {
            Problem::new(format!("has the node address {}, as {other} does", node.address))
                .hint("if they are one machine, list it once; if not, set `interface` or `nodeAddresses`")
        } else if let Some(other) = names.insert(name, host) {
            Problem::new(format!("is named `{name}`, as {other} is")).hint("give each host its own `name`")
        } else if let Some(other) = registered.get(name).filter(|other| !node.peer.addresses.contains(other)) {
            Problem::new(format!("is named `{name}`, as the cluster's node at {other} is")).hint(format!(
                "give the host its own `name`, or, if it takes that node's place, run `kubewright apply --replace {host}`"
            ))
        } else {
            continue;
        };
        problems.push(problem.on(host));
    }
    problems
}

fn strays(live: &[LiveNode], nodes: &[Node<'_>], spec: &Spec) -> Vec<String> {
    let known: std::collections::HashSet<_> =
        nodes.iter().map(|node| &node.peer.name).chain(spec.hosts.iter().map(|host| &host.address)).collect();
    let is_known = |node: &&LiveNode| {
        node.metadata.name.iter().chain(node.annotations().get(ADDRESS_ANNOTATION)).any(|name| known.contains(name))
    };
    live.iter().filter(|node| !is_known(node)).map(ResourceExt::name_any).collect()
}
