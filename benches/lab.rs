//! Times Kubewright and a baseline alternately on fresh lab hosts, and prints medians and their ratios.
#![cfg(test)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

use crate::support::stock::{Shape, Stock};
use crate::support::{Lab, Ran};

const VERSION: &str = "1.34.3";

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
    /// 3+1 from bare hosts, then nothing to do, then one more worker
    Four,
    /// 3+8 from bare hosts
    Eleven,
    /// `plan` on 100 bare hosts, against a parallel `ssh true`, directly and through a jump host
    Hundred,
}

/// Times `work`, up to the finish line.
fn until_ready(shape: Shape, lab: &Lab, work: impl FnOnce()) -> Duration {
    time(|| {
        work();
        shape.await_finish(lab);
    })
}

fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// One round's times: a row's name, Kubewright's time and the baseline's.
type Round = Vec<(String, Duration, Duration)>;

/// Logs in to every host at once and does nothing: the floor of any command.
fn ssh_true(lab: &Lab, shape: Shape, at_once: usize, options: &str) -> Duration {
    let ssh = format!("ssh -n -oStrictHostKeyChecking=accept-new -lroot {options} {{}} true");
    let line = format!("printf '%s\\n' {} | xargs -P{at_once} -I{{}} {ssh}", shape.hosts().join(" "));
    time(|| drop(Ran::of(&mut lab.command(&["sh", "-c", &line])).ok()))
}

fn build(shape: Shape) -> Round {
    let lab = shape.boot();
    let own = until_ready(shape, &lab, || drop(lab.apply()));
    drop(lab);
    let lab = shape.boot();
    let stock = Stock::unpack(&lab, shape, VERSION);
    vec![(
        format!("{}+{} from bare hosts", shape.0, shape.1),
        own,
        until_ready(shape, &lab, || stock.run(&lab, &["build"])),
    )]
}

fn build_and_grow() -> Round {
    let (shape, grown) = (Shape(3, 1), Shape(3, 2));
    let added = &grown.workers()[1];
    let lab = grown.boot();
    let whole = lab.file();
    lab.edit(&format!("  - {{address: {added}, role: worker}}\n"), "");
    let built = until_ready(shape, &lab, || drop(lab.apply()));
    let idle = ("nothing to do, against `ssh true`".into(), time(|| drop(lab.apply())), ssh_true(&lab, shape, 4, ""));
    lab.write_file(&whole);
    let grew = until_ready(grown, &lab, || drop(lab.apply()));
    drop(lab);

    let lab = grown.boot();
    let stock = Stock::unpack(&lab, shape, VERSION);
    let built = ("3+1 from bare hosts".into(), built, until_ready(shape, &lab, || stock.run(&lab, &["build"])));
    let joined = until_ready(grown, &lab, || stock.run(&lab, &["add_worker", added]));
    vec![built, idle, ("add one worker".into(), grew, joined)]
}

fn plan_a_hundred() -> Round {
    let shape = Shape(3, 97);
    let lab = shape.boot();
    // Both sides find every host's key known.
    ssh_true(&lab, shape, 100, "");
    let plan = || time(|| drop(lab.kubewright("plan").ok()));
    let direct = ("`plan` on 100 bare hosts".into(), plan(), ssh_true(&lab, shape, 100, ""));
    lab.edit("user: root", "user: root, jump: root@10.77.0.11");
    // By default sshd drops logins once ten are under way.
    vec![direct, ("the same through a jump host".into(), plan(), ssh_true(&lab, shape, 9, "-J root@10.77.0.11"))]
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
            Job::One => build(Shape(1, 0)),
            Job::Four => build_and_grow(),
            Job::Eleven => build(Shape(3, 8)),
            Job::Hundred => plan_a_hundred(),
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
