//! Times Kubewright and a baseline alternately on fresh lab hosts, and prints medians and their ratios.
#![cfg(test)]

mod jobs;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use crate::support::Ran;
use crate::support::stock::Shape;

#[derive(Parser)]
struct Arguments {
    /// The jobs to time [default: all]
    jobs: Vec<Job>,
    /// How often each side runs
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    /// One host, against `kubeadm init`
    One,
    /// 3+1 from bare hosts, then one more worker
    Four,
    /// 3+8 from bare hosts
    Eleven,
    /// 3+1 from one minor release to the next, against `kubeadm upgrade`
    Upgrade,
    /// The other commands on 3+1, each against a parallel `ssh true`
    Commands,
    /// `plan` on 100 bare hosts, against a parallel `ssh true`, directly and through a jump host
    Hundred,
}

fn median(times: impl Iterator<Item = Duration>) -> f32 {
    let mut times: Vec<_> = times.collect();
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]).as_secs_f32() / 2.0
}

fn main() {
    let Arguments { jobs, rounds, .. } = Arguments::parse();
    println!("{:40} {:>10} {:>10} {:>6}", format!("Medians of {rounds}"), "Kubewright", "Baseline", "Ratio");
    for job in if jobs.is_empty() { Job::value_variants() } else { &jobs } {
        let round = |_| match job {
            Job::One => jobs::build(Shape(1, 0)),
            Job::Four => jobs::build_and_grow(),
            Job::Eleven => jobs::build(Shape(3, 8)),
            Job::Upgrade => jobs::upgrade(),
            Job::Commands => jobs::commands(),
            Job::Hundred => jobs::plan_a_hundred(),
        };
        let rounds: Vec<_> = (0..rounds.max(1)).map(round).collect();
        for (row, (name, ..)) in rounds[0].iter().enumerate() {
            let own = median(rounds.iter().map(|round| round[row].1));
            let baseline = median(rounds.iter().map(|round| round[row].2));
            println!("{name:40} {own:8.2} s {baseline:8.2} s {:6.2}", own / baseline);
        }
    }
    Ran::of(Command::new(support::KUBEWRIGHT).args(["lab", "down"])).ok();
}
