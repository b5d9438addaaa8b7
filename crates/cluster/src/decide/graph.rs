//! The order of things: one graph for founding, growing, repairing, reconfiguring and upgrading.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use kubewright_components::stage;
use kubewright_engine::{Graph, Step, StepId};
use kubewright_resources::api::{self, NodeFields};
use kubewright_resources::host;

use super::{HostPlan, Phase};

/// At most one in so many workers is disturbed at a time.
const BATCHES: usize = 5;

/// What a step does. A number is the index of a node of the resolved cluster.
#[derive(Debug)]
pub(crate) enum Action {
    /// Puts a part on a host. An exclusive step passes the gate first, and waits for the host after.
    Put(usize, host::Work),
    /// Gives a host the cluster's authority and its kubelet's certificate.
    Admit(usize),
    /// Adds a host's etcd member, as a learner.
    Enrol(usize),
    /// Gives that member its vote.
    Promote(usize),
    /// Waits for a host's API server.
    AwaitServer(usize),
    /// Restarts a new kubelet, which has backed off for up to half a minute while there was no API.
    Wake(usize),
    /// Waits for the API at the address that nodes use.
    AwaitEndpoint,
    /// Sets a Node's labels and taints.
    Mark(NodeFields),
    /// Waits for a Node.
    AwaitNode(usize),
    /// Puts a part in the API.
    Apply(Box<api::Work>),
    /// Begins a host's turn.
    Begin(usize),
    /// Cordons a Node and moves its pods away.
    Drain(usize),
    /// Puts a part on a host in its turn, behind the gate. If so told, it is rolled back when it harms the host.
    Change(usize, host::Work, bool),
    /// Reboots a host, behind the gate.
    Reboot(usize),
    /// Waits for a Node to report the cluster's version.
    AwaitVersion(usize),
    /// Ends a host's turn, and lifts its cordon: if so told, only once the Node is ready.
    Release(usize, bool),
}

/// A host's steps, as far as they have been added.
struct Lane {
    plan: HostPlan,
    /// The step that completes each part, or reaches each event.
    reached: HashMap<String, StepId>,
}

impl Lane {
    fn step(&self, title: &str, action: Action) -> Step<Action> {
        Step::new(title, action).on(&self.plan.name)
    }

    fn at<const N: usize>(&self, stages: [&str; N]) -> Vec<StepId> {
        stages.iter().filter_map(|stage| self.reached.get(*stage).copied()).collect()
    }

    /// Every step so far.
    fn all(&self) -> Vec<StepId> {
        self.reached.values().copied().collect()
    }

    /// Notes that `step` reaches `event`, and adds the parts that were waiting for it.
    fn reach(&mut self, graph: &mut Graph<Action>, event: &str, step: StepId) {
        self.reached.insert(event.into(), step);
        self.advance(graph);
    }

    /// Adds each part that needs no event still to come, and no part that does.
    fn advance(&mut self, graph: &mut Graph<Action>) {
        for work in std::mem::take(&mut self.plan.works) {
            let is_pending = |need: &&str| match stage::EVENTS.contains(need) {
                true => !self.reached.contains_key(*need),
                false => self.plan.works.iter().any(|held| held.part == *need),
            };
            if work.needs.iter().any(is_pending) {
                self.plan.works.push(work);
                continue;
            }
            let needs: Vec<_> = work.needs.iter().flat_map(|need| self.at([need])).collect();
            let (part, exclusive) = (work.part.clone(), self.plan.is_live && work.interrupts());
            let step = match work.is_empty() {
                true => graph.milestone(needs),
                false => graph.add(self.step(&part, Action::Put(self.plan.node, work)).exclusive_if(exclusive), needs),
            };
            self.reached.insert(part, step);
        }
    }

    fn admit(&mut self, graph: &mut Graph<Action>, after: Option<StepId>) -> StepId {
        let needs = self.at([stage::MEMBERSHIP]).into_iter().chain(after);
        let step = match self.plan.lacks_credentials {
            true => graph.add(self.step(stage::CREDENTIALS, Action::Admit(self.plan.node)), needs),
            false => graph.milestone(needs),
        };
        self.reach(graph, stage::CREDENTIALS, step);
        step
    }

    fn await_server(&mut self, graph: &mut Graph<Action>, needs: impl IntoIterator<Item = StepId>) -> StepId {
        let step = graph.add(self.step("wait for the API server", Action::AwaitServer(self.plan.node)), needs);
        if self.plan.is_new && self.plan.has_own_kubelet {
            let woken = graph.add(self.step("connect the kubelet", Action::Wake(self.plan.node)), [step]);
            self.reached.insert("connected".into(), woken);
        }
        self.reach(graph, stage::SERVING, step);
        step
    }

    /// The steps so far of an upgrade, none of which stops anything.
    fn preparation(&self) -> Vec<StepId> {
        if self.plan.turn.as_ref().is_some_and(|turn| turn.upgrades) { self.all() } else { Vec::new() }
    }

    /// Adds the host's turn as one chain, and returns its end.
    fn take_turn(&mut self, graph: &mut Graph<Action>, after: StepId, is_last: bool) -> StepId {
        let Some(mut turn) = self.plan.turn.take() else { return after };
        let (node, is_server) = (self.plan.node, self.plan.is_control_plane);
        let mut last = graph.add(self.step("begin", Action::Begin(node)), self.all().into_iter().chain([after]));
        if turn.drains {
            last = graph.add(self.step("drain", Action::Drain(node)), [last]);
        }
        if turn.reboots {
            last = graph.add(self.step("reboot", Action::Reboot(node)).exclusive_if(is_server), [last]);
        }
        // A kubelet must never be newer than the API server that it talks to. And one that has not reached that server
        // since its start replaces no static pod, so etcd would stay down.
        turn.works.sort_by_key(|work| is_server && work.part == stage::KUBELET && work.interrupts());
        let mut awaits_server = is_server;
        for work in std::mem::take(&mut turn.works) {
            if awaits_server && work.needs.contains(&stage::SERVING) {
                (last, awaits_server) = (self.await_server(graph, [last]), false);
            }
            let part = work.part.clone();
            if !work.is_empty() {
                let (exclusive, rolls_back) = (is_server && work.interrupts(), turn.may_roll_back(&work, is_last));
                let step = self.step(&part, Action::Change(node, work, rolls_back));
                last = graph.add(step.exclusive_if(exclusive), [last]);
            }
            self.reached.insert(part, last);
        }
        if awaits_server {
            last = self.await_server(graph, [last]);
        }
        if turn.upgrades {
            last = graph.add(self.step("wait for the new version", Action::AwaitVersion(node)), [last]);
        }
        last = graph.add(self.step("back in service", Action::Release(node, turn.is_ready)), [last]);
        self.reached.insert("turn".into(), last);
        last
    }

    fn mark(&mut self, graph: &mut Graph<Action>, needs: impl IntoIterator<Item = StepId>) -> StepId {
        let step = match self.plan.fields.take() {
            Some(fields) => graph.add(self.step("labels and taints", Action::Mark(fields)), needs),
            None => graph.milestone(needs),
        };
        self.reached.insert("Node".into(), step);
        step
    }

    /// k3s makes its Node itself, so that is marked only once it has started.
    fn mark_registered(&mut self, graph: &mut Graph<Action>, api: StepId) {
        if !self.plan.has_own_kubelet {
            self.mark(graph, [self.at([stage::KUBELET]), vec![api]].concat());
        }
    }
}

/// Orders the work. While the API is silent, it ends once the API servers answer.
pub(crate) fn graph(
    hosts: Vec<HostPlan>,
    cluster: Vec<api::Work>,
    phase: Phase,
    parallel: NonZeroUsize,
) -> Graph<Action> {
    let (mut graph, await_nodes) = (Graph::default(), phase != Phase::Silent);
    let mut lanes: Vec<_> = hosts.into_iter().map(|plan| Lane { plan, reached: HashMap::new() }).collect();
    lanes.sort_by_key(|lane| (!lane.plan.is_control_plane, lane.plan.joins));
    let last: Vec<Vec<_>> =
        lanes.iter_mut().map(|lane| lane.plan.works.extract_if(.., |work| work.follows_api).collect()).collect();
    lanes.iter_mut().for_each(|lane| lane.advance(&mut graph));
    let fetched = graph.milestone(lanes.iter().flat_map(Lane::preparation).collect::<Vec<_>>());
    let voters = lanes.iter().filter(|lane| lane.plan.is_control_plane && lane.plan.joins.is_none()).count();
    let joiners = lanes.iter().filter(|lane| lane.plan.joins.is_some()).count();
    let (voters, others) = lanes.split_at_mut(voters);
    let (joiners, workers) = others.split_at_mut(joiners);

    let started = (phase != Phase::Running).then(|| start_voters(&mut graph, voters));
    let (early, cluster): (Vec<_>, Vec<_>) = cluster.into_iter().partition(|work| work.early);
    let early: Vec<_> = early.into_iter().map(|work| apply(&mut graph, work, Vec::from_iter(started))).collect();
    let prepared = graph.milestone(early);
    voters.iter_mut().for_each(|lane| lane.reach(&mut graph, stage::PREPARED, prepared));
    let api = started.unwrap_or_else(|| tend_voters(&mut graph, voters, [fetched, prepared]));
    let mut previous = api;
    for lane in joiners.iter_mut() {
        previous = join(&mut graph, lane, previous);
        lane.reach(&mut graph, stage::PREPARED, prepared);
    }
    let control_plane = voters.iter().chain(&*joiners).flat_map(Lane::all);
    let control_plane = graph.milestone(control_plane.collect::<Vec<_>>());
    let endpoint = match await_nodes {
        true => graph.add(Step::new("wait for the API address", Action::AwaitEndpoint), [control_plane]),
        false => control_plane,
    };
    let stored = graph.milestone(voters.iter().flat_map(|lane| lane.at([stage::CREDENTIALS])).collect::<Vec<_>>());
    for lane in workers.iter_mut() {
        lane.admit(&mut graph, Some(stored));
        let marked = if lane.plan.has_own_kubelet { lane.mark(&mut graph, [api]) } else { api };
        // A new kubelet starts exactly when it can succeed. An old one is repaired at once.
        let admitted = graph.milestone([endpoint, marked].into_iter().filter(|_| lane.plan.is_new));
        lane.reach(&mut graph, stage::ADMITTED, admitted);
        lane.mark_registered(&mut graph, api);
    }
    in_batches(&mut graph, workers, endpoint, parallel);

    let mut applied = HashMap::new();
    for work in cluster {
        // A part leaves the API only once its namesake has left the hosts, which may rely on it until then.
        let on_hosts = lanes.iter().filter(|_| work.is_removal()).flat_map(|lane| lane.at([&work.part]));
        let earlier = work.needs.iter().filter_map(|need| applied.get(need).copied());
        let needs: Vec<_> = earlier.chain(on_hosts).chain([endpoint]).collect();
        applied.insert(work.part.clone(), apply(&mut graph, work, needs));
    }
    for (lane, works) in lanes.iter().zip(last) {
        for work in works {
            let needs = lane.all().into_iter().chain(applied.values().copied());
            graph.add(lane.step(&format!("clear up after {}", work.part), Action::Put(lane.plan.node, work)), needs);
        }
    }
    for lane in lanes.iter().filter(|_| await_nodes) {
        graph.add(
            lane.step("wait for the node", Action::AwaitNode(lane.plan.node)),
            lane.all().into_iter().chain([endpoint]),
        );
    }
    graph
}

fn apply(graph: &mut Graph<Action>, work: api::Work, needs: Vec<StepId>) -> StepId {
    let title = work.part.clone();
    if work.is_empty() {
        graph.milestone(needs)
    } else {
        graph.add(Step::new(title, Action::Apply(Box::new(work))), needs)
    }
}

/// Every voter stores the keys before any starts, and all start before any is waited for: one alone has no quorum.
fn start_voters(graph: &mut Graph<Action>, voters: &mut [Lane]) -> StepId {
    let stored: Vec<_> = voters.iter_mut().map(|lane| lane.admit(graph, None)).collect();
    let stored = graph.milestone(stored);
    voters.iter_mut().for_each(|lane| lane.reach(graph, stage::ADMITTED, stored));
    let started = graph
        .milestone(voters.iter().flat_map(|lane| lane.at([stage::KUBELET, stage::CONTROL_PLANE])).collect::<Vec<_>>());
    let mut serving = Vec::new();
    for lane in voters {
        let server = lane.await_server(graph, [started]);
        lane.mark(graph, [server]);
        serving.push(server);
    }
    graph.milestone(serving)
}

/// With quorum at hand, voters take turns. None is disturbed before all that have no turn left serve.
fn tend_voters(graph: &mut Graph<Action>, voters: &mut [Lane], after: [StepId; 2]) -> StepId {
    let mut needs = Vec::from(after);
    for lane in voters.iter_mut() {
        let stored = lane.admit(graph, None);
        lane.reach(graph, stage::ADMITTED, stored);
        if lane.plan.turn.is_none() {
            let server = lane.await_server(graph, lane.at([stage::KUBELET, stage::CONTROL_PLANE]));
            lane.mark(graph, [server]);
            needs.push(server);
        }
    }
    let mut last = graph.milestone(needs);
    let mut waiting = queue(voters).into_iter().peekable();
    while let Some(lane) = waiting.next() {
        last = lane.take_turn(graph, last, waiting.peek().is_none());
        lane.mark(graph, [last]);
    }
    last
}

/// The lanes that have a turn, those that are worst off first.
fn queue(lanes: &mut [Lane]) -> Vec<&mut Lane> {
    let mut waiting: Vec<_> = lanes.iter_mut().filter(|lane| lane.plan.turn.is_some()).collect();
    waiting.sort_by_key(|lane| lane.plan.turn.as_ref().map(|turn| turn.health));
    waiting
}

/// One worker goes alone, so that a bad change stops there. The rest follow in batches.
fn in_batches(graph: &mut Graph<Action>, workers: &mut [Lane], mut last: StepId, parallel: NonZeroUsize) {
    let size = (workers.len() / BATCHES).clamp(1, parallel.get());
    let mut waiting = queue(workers);
    let Some((first, rest)) = waiting.split_at_mut_checked(1) else { return };
    for batch in std::iter::once(first).chain(rest.chunks_mut(size)) {
        let ends: Vec<_> = batch.iter_mut().map(|lane| lane.take_turn(graph, last, false)).collect();
        last = graph.milestone(ends);
    }
}

/// A host is enrolled only when it has everything that it needs to start, so that it is a learner for moments.
fn join(graph: &mut Graph<Action>, lane: &mut Lane, previous: StepId) -> StepId {
    lane.admit(graph, None);
    let marked = if lane.plan.has_own_kubelet { lane.mark(graph, [previous]) } else { previous };
    let enrolled =
        graph.add(lane.step("join etcd", Action::Enrol(lane.plan.node)), [lane.all(), vec![marked]].concat());
    lane.reach(graph, stage::ADMITTED, enrolled);
    let promote = lane.step("become a voting member", Action::Promote(lane.plan.node));
    let promoted = graph.add(promote, lane.at([stage::KUBELET, stage::CONTROL_PLANE]));
    let server = lane.await_server(graph, [promoted]);
    lane.mark_registered(graph, server);
    server
}
