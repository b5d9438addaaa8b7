//! Where a command's time went: its critical path, and a trace that Perfetto opens.

use std::collections::HashMap;
use std::time::Duration;

use kubewright_engine::{Event, StepId};
use serde_json::{Value, json};

/// Links of the critical path that are shorter than this share of the run are summed up in one line.
const NEGLIGIBLE: f32 = 0.01;
const OPERATOR: &str = "cluster";

/// Phases and steps, in the order in which they started. Times count from the start of the command.
#[derive(Default)]
pub struct Timings {
    spans: Vec<Span>,
    running: HashMap<StepId, usize>,
    /// A phase lasts until the next phase or step starts.
    phase: Option<usize>,
    last_ended: Option<usize>,
}

struct Span {
    host: String,
    title: String,
    start: Duration,
    end: Option<Duration>,
    /// The span whose end let this one start: a need, or the holder of its slot.
    after: Option<usize>,
}

impl Timings {
    pub fn phase(&mut self, title: &str, now: Duration) {
        self.phase = Some(self.open(OPERATOR, title, now));
    }

    pub fn step(&mut self, event: Event<'_>, now: Duration) {
        if event.ended.is_none() {
            let index = self.open(event.host.unwrap_or(OPERATOR), event.title, now);
            self.running.insert(event.id, index);
        } else if let Some(index) = self.running.remove(&event.id) {
            self.close(index, now);
        }
    }

    fn open(&mut self, host: &str, title: &str, now: Duration) -> usize {
        if let Some(phase) = self.phase.take() {
            self.close(phase, now);
        }
        self.spans.push(Span { host: host.into(), title: title.into(), start: now, end: None, after: self.last_ended });
        self.spans.len() - 1
    }

    fn close(&mut self, index: usize, now: Duration) {
        self.spans[index].end = Some(now);
        self.last_ended = Some(index);
    }

    /// The chain of spans that a command which ends `now` has waited for, as a table.
    pub fn critical_path(&self, now: Duration) -> String {
        let last = self.spans.iter().max_by_key(|span| span.end.unwrap_or(now));
        let mut path: Vec<_> = std::iter::successors(last, |span| self.spans.get(span.after?)).collect();
        path.reverse();
        let took = |span: &Span| span.end.unwrap_or(now).saturating_sub(span.start).as_secs_f32();
        let (long, short): (Vec<_>, Vec<_>) =
            path.into_iter().partition(|span| took(span) >= now.as_secs_f32() * NEGLIGIBLE);

        let mut table = format!("Critical path, {:.2} s:\n      at      took\n", now.as_secs_f32());
        for span in long {
            let start = span.start.as_secs_f32();
            table += &format!("{start:8.2}  {:6.2} s  {}: {}\n", took(span), span.host, span.title);
        }
        if !short.is_empty() {
            let total: f32 = short.iter().map(|span| took(span)).sum();
            table += &format!("{:8}  {total:6.2} s  {}\n", "", super::count(short.len(), "brief step"));
        }
        table
    }

    /// The Trace Event Format: a process for each host, and as many threads as it had steps at once.
    pub fn trace(&self, now: Duration) -> Value {
        let mut hosts: HashMap<&str, (usize, Vec<Duration>)> = HashMap::new();
        let mut events = Vec::new();
        for span in &self.spans {
            let next = hosts.len() + 1;
            let (process, free_at) = hosts.entry(&span.host).or_insert_with(|| {
                events.push(json!({"ph": "M", "name": "process_name", "pid": next, "args": {"name": span.host}}));
                (next, Vec::new())
            });
            let thread = free_at.iter().position(|free| *free <= span.start).unwrap_or_else(|| {
                free_at.push(Duration::ZERO);
                free_at.len() - 1
            });
            let end = span.end.unwrap_or(now);
            free_at[thread] = end;
            let (start, took) = (span.start.as_micros(), end.as_micros().saturating_sub(span.start.as_micros()));
            events.push(
                json!({"ph": "X", "name": span.title, "pid": process, "tid": thread + 1, "ts": start, "dur": took}),
            );
        }
        json!({"traceEvents": events})
    }
}

#[cfg(test)]
mod tests {
    use kubewright_engine::Graph;

    use super::*;

    /// After a phase of one second, `slow` and `quick` start together, and `last` starts when `slow` ends.
    fn recorded() -> Timings {
        let mut graph = Graph::<()>::default();
        let [slow, quick, last] = ["slow", "quick", "last"].map(|title| (graph.milestone([]), title));
        let mut timings = Timings::default();
        timings.phase("connect", Duration::ZERO);
        let events = [(slow, 1, false), (quick, 1, false), (quick, 2, true), (slow, 5, true)];
        for ((id, title), at, ends) in events.into_iter().chain([(last, 5, false), (last, 7, true)]) {
            let event = Event { id, host: Some("cp1"), title, ended: ends.then_some((true, Duration::ZERO)) };
            timings.step(event, Duration::from_secs(at));
        }
        timings
    }

    #[test]
    fn the_critical_path_leaves_out_what_nothing_waited_for() {
        let table = recorded().critical_path(Duration::from_secs(7));
        let expected = ["0.00    1.00 s  cluster: connect", "1.00    4.00 s  cp1: slow", "5.00    2.00 s  cp1: last"];
        assert_eq!(table.lines().skip(2).map(str::trim).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn steps_that_overlap_get_threads_of_their_own() {
        let trace = recorded().trace(Duration::from_secs(7));
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let threads: Vec<_> = events.filter(|event| event["ph"] == "X").map(|event| &event["tid"]).collect();
        assert_eq!(threads, [1, 1, 2, 1]);
    }
}
