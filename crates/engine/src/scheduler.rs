//! Runs a graph.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use futures::stream::{FuturesUnordered, StreamExt};

use crate::{Graph, Step, StepId};

/// Something that happened to a step.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// The step.
    pub id: StepId,
    /// Its host.
    pub host: Option<&'a str>,
    /// Its title.
    pub title: &'a str,
    /// `None` as the step starts; then whether it succeeded, and how long it took.
    pub ended: Option<(bool, Duration)>,
}

/// How a run ended.
#[derive(Debug)]
pub struct Outcome<'g, A, E> {
    /// The steps that failed, in the order that they did.
    pub failed: Vec<(&'g Step<A>, E)>,
    /// How many steps never started because of those.
    pub skipped: usize,
}

/// Performs every step whose needs succeed, on at most `hosts` hosts at a time.
///
/// A failure holds back only the steps that need the failed one. Dropping the future stops the run.
pub async fn run<'g, A, E, F>(
    graph: &'g Graph<A>,
    hosts: NonZeroUsize,
    perform: impl Fn(&'g Step<A>) -> F,
    report: impl Fn(Event<'_>),
) -> Outcome<'g, A, E>
where
    F: Future<Output = Result<(), E>>,
{
    let mut queue = Queue::new(graph, hosts);
    let mut running = FuturesUnordered::new();
    let mut outcome = Outcome { failed: Vec::new(), skipped: graph.steps().count() };
    let tell = |id, step: &Step<A>, ended| report(Event { id, host: step.host.as_deref(), title: &step.title, ended });
    loop {
        while let Some((id, step)) = queue.next() {
            outcome.skipped -= 1;
            tell(id, step, None);
            let (started, work) = (Instant::now(), perform(step));
            running.push(async move { (id, step, work.await, started.elapsed()) });
        }
        let Some((id, step, result, elapsed)) = running.next().await else { return outcome };
        tell(id, step, Some((result.is_ok(), elapsed)));
        queue.end(id, step, result.is_ok());
        outcome.failed.extend(result.err().map(|error| (step, error)));
    }
}

/// Decides which step may start next.
struct Queue<'g, A> {
    graph: &'g Graph<A>,
    unmet: Vec<usize>,
    dependents: Vec<Vec<StepId>>,
    ready: VecDeque<StepId>,
    /// Steps running on each host.
    busy: HashMap<&'g str, usize>,
    most_hosts: usize,
    waiting_for_room: VecDeque<StepId>,
    /// Stays taken after an exclusive step fails.
    slot_taken: bool,
    waiting_for_slot: Vec<StepId>,
}

impl<'g, A> Queue<'g, A> {
    fn new(graph: &'g Graph<A>, hosts: NonZeroUsize) -> Self {
        let unmet: Vec<_> = graph.vertices.iter().map(|vertex| vertex.needs.len()).collect();
        let mut dependents = vec![Vec::new(); unmet.len()];
        for (index, vertex) in graph.vertices.iter().enumerate() {
            for need in &vertex.needs {
                dependents[need.0].push(StepId(index));
            }
        }
        Self {
            graph,
            ready: (0..unmet.len()).filter(|&index| unmet[index] == 0).map(StepId).collect(),
            unmet,
            dependents,
            busy: HashMap::new(),
            most_hosts: hosts.get(),
            waiting_for_room: VecDeque::new(),
            slot_taken: false,
            waiting_for_slot: Vec::new(),
        }
    }

    fn next(&mut self) -> Option<(StepId, &'g Step<A>)> {
        loop {
            let has_room = self.busy.len() < self.most_hosts;
            let id = self.ready.pop_front().or_else(|| self.waiting_for_room.pop_front_if(|_| has_room))?;
            let Some(step) = &self.graph.vertices[id.0].step else {
                self.release(id);
                continue;
            };
            let host = step.host.as_deref();
            if step.exclusive && self.slot_taken {
                self.waiting_for_slot.push(id);
            } else if !has_room && host.is_some_and(|host| !self.busy.contains_key(host)) {
                self.waiting_for_room.push_back(id);
            } else {
                self.slot_taken |= step.exclusive;
                if let Some(host) = host {
                    *self.busy.entry(host).or_default() += 1;
                }
                return Some((id, step));
            }
        }
    }

    fn end(&mut self, id: StepId, step: &'g Step<A>, succeeded: bool) {
        if let Some(host) = step.host.as_deref()
            && let Some(steps) = self.busy.remove(host).filter(|&steps| steps > 1)
        {
            self.busy.insert(host, steps - 1);
        }
        if succeeded {
            if step.exclusive {
                self.slot_taken = false;
                self.ready.extend(self.waiting_for_slot.drain(..));
            }
            self.release(id);
        }
    }

    fn release(&mut self, id: StepId) {
        for dependent in std::mem::take(&mut self.dependents[id.0]) {
            self.unmet[dependent.0] -= 1;
            if self.unmet[dependent.0] == 0 {
                self.ready.push_back(dependent);
            }
        }
    }
}
