//! Imports and validates inventories of 500 and 5,000 hosts, and has `ansible-inventory` list the larger one.

use std::error::Error;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use kubewright_ansible::{Request, translate};

const VARIABLES: &str = include_str!("../tests/ansible/fixtures/k3s-calico/group_vars/all.yml");

fn fastest(mut work: impl FnMut() -> Result<(), Box<dyn Error>>, runs: usize) -> Result<Duration, Box<dyn Error>> {
    (0..runs).try_fold(Duration::MAX, |best, _| {
        let started = Instant::now();
        work().map(|()| best.min(started.elapsed()))
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let inventory = folder.path().join("hosts");
    fs::create_dir(folder.path().join("group_vars"))?;
    fs::write(folder.path().join("group_vars/all.yml"), format!("{VARIABLES}cluster_cidr: 10.128.0.0/9\n"))?;
    let import = |count: usize| {
        let host = |n: usize| {
            format!("{}n{n} ansible_host=172.16.{}.{}\n", if n == 3 { "[node]\n" } else { "" }, n / 250, n % 250 + 1)
        };
        fs::write(&inventory, format!("[master]\n{}", (0..count).map(host).collect::<String>()))?;
        let request = Request { inventories: vec![inventory.clone()], ..Request::default() };
        let work = || {
            let spec = translate(&request)?.check().map_err(kubewright_ansible::Refused)?;
            if spec.hosts.len() == count { Ok(()) } else { Err("hosts are missing".into()) }
        };
        fastest(work, 3)
    };
    let (small, large) = (import(500)?, import(5000)?);
    println!("5,000 hosts: {large:.2?}, {:.1} times as long as 500", large.div_duration_f64(small));

    let mut ansible = Command::new("ansible-inventory");
    ansible.arg("-i").arg(&inventory).arg("--list").stdin(Stdio::null());
    match fastest(|| if ansible.output()?.status.success() { Ok(()) } else { Err("it failed".into()) }, 1) {
        Ok(theirs) => println!("ansible-inventory: {theirs:.2?}, {:.1} times as long", theirs.div_duration_f64(large)),
        Err(error) => println!("ansible-inventory was not measured: {error}"),
    }
    Ok(())
}
