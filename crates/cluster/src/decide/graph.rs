//! The order of things: one graph for founding, growing and repairing.

use std::collections::HashMap;

use kubewright_components::stage;
use kubewright_engine::{Graph, Step, StepId};
use kubewright_resources::api::{self, NodeFields};
use kubewright_resources::host;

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
}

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
    pub(crate) lacks_credentials: bool,
    pub(crate) works: Vec<host::Work>,
    pub(crate) fields: Option<NodeFields>,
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
        if self.plan.is_new {
            let woken = graph.add(self.step("connect the kubelet", Action::Wake(self.plan.node)), [step]);
            self.reached.insert("connected".into(), woken);
        }
        self.reach(graph, stage::SERVING, step);
        step
    }

    fn mark(&mut self, graph: &mut Graph<Action>, needs: impl IntoIterator<Item = StepId>) -> StepId {
        let step = match self.plan.fields.take() {
            Some(fields) => graph.add(self.step("labels and taints", Action::Mark(fields)), needs),
            None => graph.milestone(needs),
        };
        self.reached.insert("Node".into(), step);
        step
    }
}

/// Orders the work. With `await_nodes` off, as when parts are deferred, it ends once the API servers answer.
pub(crate) fn graph(hosts: Vec<HostPlan>, cluster: Vec<api::Work>, await_nodes: bool) -> Graph<Action> {
    let mut graph = Graph::default();
    let mut lanes: Vec<_> = hosts.into_iter().map(|plan| Lane { plan, reached: HashMap::new() }).collect();
    lanes.sort_by_key(|lane| (!lane.plan.is_control_plane, lane.plan.joins));
    let last: Vec<Vec<_>> =
        lanes.iter_mut().map(|lane| lane.plan.works.extract_if(.., |work| work.follows_api).collect()).collect();
    lanes.iter_mut().for_each(|lane| lane.advance(&mut graph));
    let voters = lanes.iter().filter(|lane| lane.plan.is_control_plane && lane.plan.joins.is_none()).count();
    let joiners = lanes.iter().filter(|lane| lane.plan.joins.is_some()).count();
    let (voters, others) = lanes.split_at_mut(voters);
    let (joiners, workers) = others.split_at_mut(joiners);

    let api = start_voters(&mut graph, voters);
    let (early, cluster): (Vec<_>, Vec<_>) = cluster.into_iter().partition(|work| work.early);
    let early: Vec<_> = early.into_iter().map(|work| apply(&mut graph, work, vec![api])).collect();
    let prepared = graph.milestone(early);
    voters.iter_mut().for_each(|lane| lane.reach(&mut graph, stage::PREPARED, prepared));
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
        let marked = lane.mark(&mut graph, [api]);
        // A new kubelet starts exactly when it can succeed. An old one is repaired at once.
        let admitted = graph.milestone([endpoint, marked].into_iter().filter(|_| lane.plan.is_new));
        lane.reach(&mut graph, stage::ADMITTED, admitted);
    }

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

/// A host is enrolled only when it has everything that it needs to start, so that it is a learner for moments.
fn join(graph: &mut Graph<Action>, lane: &mut Lane, previous: StepId) -> StepId {
    lane.admit(graph, None);
    lane.mark(graph, [previous]);
    let enrolled = graph.add(lane.step("join etcd", Action::Enrol(lane.plan.node)), lane.all());
    lane.reach(graph, stage::ADMITTED, enrolled);
    let promote = lane.step("become a voting member", Action::Promote(lane.plan.node));
    let promoted = graph.add(promote, lane.at([stage::KUBELET, stage::CONTROL_PLANE]));
    lane.await_server(graph, [promoted])
}
