//! Progress: a live line for each host on a terminal, and a plain line for each step elsewhere.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use kubewright_cluster::Progress;
use kubewright_engine::{Event, StepId};

use super::tell;
use super::timings::Timings;

pub struct Display {
    started: Instant,
    bars: MultiProgress,
    lanes: RefCell<HashMap<String, Lane>>,
    timings: RefCell<Timings>,
    downloads: RefCell<super::transfers::Downloads>,
}

/// One host's line.
struct Lane {
    bar: ProgressBar,
    running: BTreeMap<StepId, String>,
}

impl Display {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            bars: MultiProgress::new(),
            lanes: RefCell::default(),
            timings: RefCell::default(),
            downloads: RefCell::default(),
        }
    }

    /// The critical path so far, and the trace.
    pub fn timings(&self) -> (String, serde_json::Value) {
        let (timings, now) = (self.timings.borrow(), self.started.elapsed());
        (timings.critical_path(now), timings.trace(now))
    }

    /// Takes the live lines off the screen.
    pub fn finish(&self) {
        self.lanes.borrow_mut().drain().for_each(|(_, lane)| lane.bar.finish_and_clear());
    }

    fn lane(&self, host: &str) -> Lane {
        let look = ProgressStyle::with_template("{spinner:.cyan} {prefix:12.bold} {pos:>2} done  {wide_msg}");
        let bar = self
            .bars
            .add(ProgressBar::no_length().with_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner())));
        bar.set_prefix(host.to_owned());
        bar.enable_steady_tick(Duration::from_millis(120));
        Lane { bar, running: BTreeMap::new() }
    }
}

impl Progress for Display {
    fn notice(&self, text: &str) {
        self.bars.suspend(|| tell(&format!("{} {text}\n", style("note:").for_stderr().cyan())));
    }

    fn transfers(&self, transfers: &[kubewright_artifacts::Transfer]) {
        self.downloads.borrow_mut().show(&self.bars, transfers);
    }

    fn phase(&self, title: &str) {
        self.timings.borrow_mut().phase(title, self.started.elapsed());
    }

    fn step(&self, event: Event<'_>) {
        self.timings.borrow_mut().step(event, self.started.elapsed());
        let host = event.host.unwrap_or("cluster");
        if self.bars.is_hidden() {
            if let Some((succeeded, took)) = event.ended {
                let (at, outcome) = (self.started.elapsed().as_secs_f32(), if succeeded { "done" } else { "stopped" });
                tell(&format!("[{at:5.1} s] {host}: {}: {outcome} after {:.1} s\n", event.title, took.as_secs_f32()));
            }
            return;
        }
        let mut lanes = self.lanes.borrow_mut();
        let lane = lanes.entry(host.to_owned()).or_insert_with(|| self.lane(host));
        match event.ended {
            None => drop(lane.running.insert(event.id, event.title.to_owned())),
            Some((succeeded, _)) => {
                lane.running.remove(&event.id);
                lane.bar.inc(succeeded.into());
            }
        }
        lane.bar.set_message(lane.running.values().cloned().collect::<Vec<_>>().join(", "));
    }
}
