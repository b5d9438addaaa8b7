//! What one host needs, from what it has and what it should have.

use kubewright_components::Node;
use kubewright_components::distribution::kubeadm::node_fields;
use kubewright_resources::api::NodeFields;
use kubewright_resources::host::{Key, Kind, Work};
use kubewright_resources::{Change, Verb};

use super::turn::{self, Turn};
use super::upgrade::{kubelet_version, release};
use super::{Phase, Resolved};
use crate::Problem;
use crate::observe::{Facts, Survey};

/// What one node needs.
#[derive(Debug, Default)]
pub(crate) struct HostPlan {
    pub(crate) node: usize,
    pub(crate) name: String,
    pub(crate) is_control_plane: bool,
    /// Its place in the queue to join etcd.
    pub(crate) joins: Option<usize>,
    /// It may be serving now, so stopping anything on it takes the slot.
    pub(crate) is_live: bool,
    /// Its kubelet has never been started.
    pub(crate) is_new: bool,
    /// Its kubelet is a process of its own.
    pub(crate) has_own_kubelet: bool,
    pub(crate) lacks_credentials: bool,
    /// What can be done at any time.
    pub(crate) works: Vec<Work>,
    pub(crate) turn: Option<Turn>,
    pub(crate) fields: Option<NodeFields>,
}

impl HostPlan {
    /// What is done at any time, and in its turn.
    pub(crate) fn all_works(&self) -> impl Iterator<Item = &Work> {
        self.works.iter().chain(self.turn.iter().flat_map(|turn| &turn.works))
    }
}

/// The plan for the node at `index`, and its lines. `works` is the difference on its host.
pub(crate) fn host_plan(
    survey: &Survey<'_>,
    resolved: &Resolved<'_>,
    (index, node, facts): (usize, &Node<'_>, &Facts),
    mut works: Vec<Work>,
    is_limited: bool,
) -> (HostPlan, Vec<Change>) {
    let (name, phase) = (&node.peer.name, resolved.phase);
    let has_authority =
        if node.is_control_plane() { facts.authority.is_some() } else { facts.standing.identity.is_some() };
    let fields = node_fields(&resolved.cluster, node);
    let live = survey.running.as_ref().and_then(|running| running.node(name));
    let marking = fields.change(live).filter(|_| phase != Phase::Silent);
    let is_new =
        !facts.state.receipt.claims(&Key::new(Kind::Unit, resolved.cluster.layout().kubelet_unit(node.peer.role)));
    let joins = resolved.joiners.iter().position(|joiner| joiner == name);
    works.retain(|work| !work.follows_api || (phase != Phase::Silent && !is_limited));
    // No worker is disturbed while nobody can tell what becomes of it. The next plan sees to it.
    if phase == Phase::Silent && !node.is_control_plane() && works.iter().any(Work::disturbs) {
        turn::take_disturbing(&mut works);
    }
    let mut changes: Vec<_> = works.iter().flat_map(|work| work.changes.clone()).collect();

    let wanted = release(&resolved.cluster.versions.kubernetes);
    let upgrades =
        works.iter().any(Work::disturbs) && live.and_then(kubelet_version).is_some_and(|it| release(&it) != wanted);
    let is_cordoned = live.is_some_and(turn::has_our_cordon);
    let runs = if node.is_control_plane() { facts.standing.has_etcd_data && joins.is_none() } else { !is_new };
    let needs_turn = upgrades || is_cordoned || works.iter().any(|work| work.interrupts() && !work.follows_api);
    let turn = survey.running.as_ref().filter(|_| phase == Phase::Running && runs && needs_turn).map(|running| {
        let turn = Turn::new(node, live, &running.nodes, upgrades);
        let crosses = live.and_then(kubelet_version).is_some_and(|it| it.minor != wanted.0);
        let datastore = crosses.then_some(if resolved.cluster.spec.is_k3s() { "k3s" } else { "etcd" });
        Turn { works: turn::take_disturbing(&mut works), upgrades, datastore, ..turn }
    });

    let plan = HostPlan {
        node: index,
        name: name.clone(),
        is_control_plane: node.is_control_plane(),
        joins,
        is_live: facts.standing.has_etcd_data,
        is_new,
        has_own_kubelet: !resolved.cluster.spec.is_k3s(),
        lacks_credentials: !has_authority || !facts.has_kubelet_certificate,
        works,
        turn,
        fields: marking.is_some().then_some(fields),
    };
    let credentials = plan.lacks_credentials.then(|| Change::new(Verb::Create, "credentials"));
    let drain = plan.turn.as_ref().filter(|turn| turn.drains).map(|_| Change::new(Verb::Run, "drain"));
    changes.splice(..0, credentials.into_iter().chain(drain));
    changes.extend(plan.joins.map(|_| Change::new(Verb::Run, "join etcd")));
    changes.extend(marking);
    changes.extend(plan.turn.as_ref().filter(|_| is_cordoned).map(|_| Change::new(Verb::Run, "uncordon")));
    (plan, changes.into_iter().map(|change| change.on(name)).collect())
}

/// The plans that reboot each `selected` host that is in the cluster, and their lines.
pub(crate) fn reboots(
    survey: &Survey<'_>,
    resolved: &Resolved<'_>,
    selected: impl Fn(&Node<'_>) -> bool,
) -> Result<(Vec<HostPlan>, Vec<Change>), Problem> {
    let down =
        || Problem::new("no API server is ready, so no host can be drained").hint("repair it with `kubewright apply`");
    let running = survey.running.as_ref().ok_or_else(down)?;
    let (mut plans, mut changes) = (Vec::new(), Vec::new());
    for (index, node) in resolved.cluster.nodes.iter().enumerate().filter(|(_, node)| selected(node)) {
        let (name, is_control_plane) = (node.peer.name.clone(), node.is_control_plane());
        let Some(live) = running.node(&name).filter(|_| !resolved.joiners.contains(&name)) else {
            let problem = Problem::new("has not joined the cluster").on(&node.host.address);
            return Err(problem.hint("run `kubewright apply` first, or name the others with `--limit`"));
        };
        if resolved.cluster.spec.is_local(node.host) {
            let problem = Problem::new("can't be rebooted, as Kubewright itself runs on it").on(&node.host.address);
            return Err(problem.hint("name the others with `--limit`, or run the command on another machine"));
        }
        let turn = Turn { reboots: true, ..Turn::new(node, Some(live), &running.nodes, true) };
        let steps = turn.drains.then_some("drain").into_iter().chain(["reboot"]);
        changes.extend(steps.map(|step| Change::new(Verb::Run, step).on(&name)));
        plans.push(HostPlan { node: index, name, is_control_plane, turn: Some(turn), ..HostPlan::default() });
    }
    Ok((plans, changes))
}
