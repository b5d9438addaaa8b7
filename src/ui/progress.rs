//! Progress: a live line for each busy host on a terminal, and a plain line for each step elsewhere.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use kubewright_cluster::Progress;
use kubewright_engine::{Event, StepId};

use super::fold::group;
use super::timings::Timings;
use super::{count, say, screen, tell};

/// More hosts than this are counted, so that the lines fit any terminal.
const MOST_LINES: usize = 10;

pub struct Display {
    started: Instant,
    bars: MultiProgress,
    verbose: bool,
    live: RefCell<Option<ProgressBar>>,
    /// Each with its host and its title.
    running: RefCell<BTreeMap<StepId, (String, String)>>,
    done: Cell<usize>,
    timings: RefCell<Timings>,
    downloads: RefCell<super::transfers::Downloads>,
}

impl Display {
    pub fn new(verbose: bool) -> Self {
        Self {
            started: Instant::now(),
            bars: MultiProgress::new(),
            verbose,
            live: RefCell::default(),
            running: RefCell::default(),
            done: Cell::default(),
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
        self.live.take().iter().for_each(ProgressBar::finish_and_clear);
    }

    /// The steps that have started and not ended, each as `host: title`.
    pub fn running(&self) -> Vec<String> {
        self.running.borrow().values().map(|(host, title)| format!("{host}: {title}")).collect()
    }

    fn is_plain(&self) -> bool {
        self.verbose || self.bars.is_hidden()
    }

    fn log(&self, text: &str) {
        self.bars.suspend(|| tell(&format!("[{:5.1} s] {text}\n", self.started.elapsed().as_secs_f32())));
    }

    fn redraw(&self) {
        let running = self.running.borrow();
        let hosts = group(running.values().map(|(host, title)| (host.as_str(), title.as_str())));
        let mut hosts: Vec<_> = hosts.into_iter().map(|(host, titles)| (host, titles.join(", "))).collect();
        hosts.sort();
        let shown = &hosts[..hosts.len().min(MOST_LINES)];
        let column = shown.iter().map(|(host, _)| host.len()).max().unwrap_or(0);
        let width = screen::width(&Term::stderr()).unwrap_or(80) - 1;
        let mut text = format!("{} done", count(self.done.get(), "step"));
        for (host, titles) in shown {
            let line = format!("  {}  {titles}", style(format!("{host:column$}")).for_stderr().bold());
            text += &format!("\n{}", truncate_str(&line, width, "…"));
        }
        if hosts.len() > shown.len() {
            text += &format!("\n  and {} more", hosts.len() - shown.len());
        }
        self.live.borrow_mut().get_or_insert_with(|| self.spinner()).set_message(text);
    }

    fn spinner(&self) -> ProgressBar {
        let look = ProgressStyle::with_template("{spinner:.cyan} {elapsed}, {msg}");
        let bar = ProgressBar::no_length().with_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let bar = self.bars.add(bar);
        bar.enable_steady_tick(Duration::from_millis(120));
        bar
    }
}

impl Progress for Display {
    fn notice(&self, text: &str) {
        self.bars.suspend(|| say(&format!("{} {text}\n", style("note:").for_stderr().cyan())));
    }

    fn transfers(&self, transfers: &[kubewright_artifacts::Transfer]) {
        self.downloads.borrow_mut().show(&self.bars, transfers);
    }

    fn phase(&self, title: &str) {
        self.timings.borrow_mut().phase(title, self.started.elapsed());
        if self.verbose {
            self.log(title);
        }
    }

    fn step(&self, event: Event<'_>) {
        self.timings.borrow_mut().step(event, self.started.elapsed());
        let (host, title) = (event.host.unwrap_or("cluster"), event.title);
        match event.ended {
            None => {
                self.running.borrow_mut().insert(event.id, (host.into(), title.into()));
                if self.verbose {
                    self.log(&format!("{host}: {title}: started"));
                }
            }
            Some((succeeded, took)) => {
                self.running.borrow_mut().remove(&event.id);
                self.done.set(self.done.get() + usize::from(succeeded));
                if self.is_plain() {
                    let outcome = if succeeded { "done" } else { "stopped" };
                    self.log(&format!("{host}: {title}: {outcome} after {:.1} s", took.as_secs_f32()));
                }
            }
        }
        if !self.is_plain() {
            self.redraw();
        }
    }
}
