//! Times the commands that open no connection, and prints each one's median and its ratio to starting `true`.
#![cfg(test)]

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const ROUNDS: usize = 11;
const INVENTORIES: &str = "crates/ansible/tests/ansible/fixtures";

fn kubewright(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubewright"));
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

fn validate_many(hosts: u32, folder: &Path) -> Command {
    let line = |host| {
        let address = Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 1, 0).to_bits() + host);
        let role = if host < 3 { "control-plane" } else { "worker" };
        format!("  - {{address: {address}, role: {role}, name: n{host}, labels: {{rack: r{}}}}}\n", host / 40)
    };
    let head = "apiVersion: kubewright/v1\nname: large\nkubernetes: {distribution: kubeadm}\n\
                api: {address: 10.0.0.100}\nnetwork: {pods: [10.128.0.0/9]}\nhosts:\n";
    let path = folder.join(format!("{hosts}.yaml"));
    std::fs::write(&path, head.to_owned() + &String::from_iter((0..hosts).map(line))).unwrap();
    kubewright(&["validate", "-f", path.to_str().unwrap()])
}

fn time(command: &mut Command) -> Duration {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    started.elapsed()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let import = |inventory| kubewright(&["import", &format!("{INVENTORIES}/{inventory}")]);
    let mut jobs = [
        ("true", Command::new("true")),
        ("--help", kubewright(&["--help"])),
        ("validate, 1 host", kubewright(&["validate", "-f", "examples/minimal.yaml"])),
        ("validate, Calico with BGP", kubewright(&["validate", "-f", "examples/calico-bgp.yaml"])),
        ("import, Kubespray", import("dual-stack/inventory.ini")),
        ("import, k3s-ansible", import("k3s-calico/hosts.ini")),
        ("validate, 500 hosts", validate_many(500, folder.path())),
        ("validate, 5,000 hosts", validate_many(5000, folder.path())),
    ];
    let rounds = [(); ROUNDS].map(|()| jobs.each_mut().map(|(_, command)| time(command)));
    let median = |job: usize| {
        let mut times = rounds.map(|round| round[job]);
        times.sort();
        times[ROUNDS / 2]
    };
    println!("{:28} {:>10} {:>8}", format!("Medians of {ROUNDS}"), "Time", "Ratio");
    for (job, (name, _)) in jobs.iter().enumerate() {
        let (milliseconds, ratio) = (median(job).as_secs_f64() * 1e3, median(job).div_duration_f64(median(0)));
        println!("{name:28} {milliseconds:7.1} ms {ratio:8.1}");
    }
}
