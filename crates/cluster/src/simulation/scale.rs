//! A benchmark: planning and scheduling for thousands of hosts. It is here because what it times is private.

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use kubewright_artifacts::{Sources, Store};
use kubewright_components::distribution::kubeadm::node_fields;
use kubewright_components::{MEMBER_FILE, Member as Record, host_parts};
use kubewright_resources::host::{Resource, diff};
use kubewright_spec::Spec;

use super::world::{Machine, Server, ready};
use crate::etcd::{Member, peer_url};
use crate::observe::{Running, Seen, Survey};
use crate::{Picture, decide};

/// Unoptimised, it only shows that it still runs.
const SIZES: [u32; 2] = if cfg!(debug_assertions) { [20, 200] } else { [500, 5000] };
const SERVERS: u32 = 3;
const PARALLEL: NonZeroUsize = NonZeroUsize::new(50).unwrap();

/// With `bridge` each host has a route to every other, so the plan itself would grow with the square.
fn cluster_file(hosts: u32) -> Spec {
    let line = |host| {
        let address = Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 1, 0).to_bits() + host);
        format!("  - {{address: {address}, role: {}}}\n", if host < SERVERS { "control-plane" } else { "worker" })
    };
    let text = format!(
        "apiVersion: kubewright/v1\nname: test\nkubernetes: {{distribution: kubeadm, version: v1.34.3}}\n\
         api: {{address: 10.0.0.100, provider: keepalived}}\nnetwork: {{cni: flannel, pods: [10.128.0.0/9]}}\nhosts:\n{}",
        String::from_iter((0..hosts).map(line))
    );
    Spec::parse(&text, Path::new("cluster.yaml")).unwrap()
}

fn bare(spec: &Spec) -> Survey<'_> {
    let seen = spec.hosts.iter().enumerate().map(|(index, host)| {
        let address: IpAddr = host.address.parse().unwrap();
        Seen { host, facts: Machine::default().facts(format!("host{index:04}"), address, false) }
    });
    Survey { seen: seen.collect(), unreachable: Vec::new(), running: None }
}

/// The hosts once they have all that the plan for bare ones calls for.
fn converged<'a>(spec: &'a Spec, store: &Store) -> Survey<'a> {
    let cluster = decide::resolve(spec, &bare(spec), store, |_| true).unwrap().cluster;
    let version = &cluster.versions.kubernetes;
    let (mut seen, mut running) = (Vec::new(), Running { through: spec.hosts[0].address.clone(), ..<_>::default() });
    for node in &cluster.nodes {
        let (name, mut machine) = (&node.peer.name, Machine { authority: Some(1), ..Machine::default() });
        for work in diff(&host_parts(&cluster, node).unwrap(), &machine.state) {
            machine.state.assume(&work, work.resources().count());
            machine.record = machine.record.or(work.resources().find_map(|resource| match resource {
                Resource::File(file) if file.path == MEMBER_FILE => Record::parse(&file.text).ok(),
                _ => None,
            }));
        }
        if node.is_control_plane() {
            (machine.has_keys, machine.etcd_has_served, machine.etcd_data) = (true, true, Some(name.clone()));
            machine.server = Some(Server { version: version.clone(), has_bad_flag: false });
            let (id, urls) = (name.clone(), vec![peer_url(node.address)]);
            let member = Member { name: id.clone(), id, client_urls: urls.clone(), peer_urls: urls, ..<_>::default() };
            running.members.push(member);
        }
        let mut live = node_fields(&cluster, node).node();
        live.status = Some(ready(node.address, version));
        running.nodes.push(live);
        seen.push(Seen { host: node.host, facts: machine.facts(name.clone(), node.address, false) });
    }
    Survey { seen, unreachable: Vec::new(), running: Some(running) }
}

/// Does what a plan does between its round trips, and runs the graph with steps that take no time.
/// Returns the number of changes, and how long the plan and the run took.
fn plan_and_run<'a>(spec: &'a Spec, survey: &Survey<'a>, store: &Store) -> (usize, [Duration; 2]) {
    let started = Instant::now();
    let resolved = decide::resolve(spec, survey, store, |_| true).unwrap();
    assert_eq!(resolved.objections, []);
    let (cluster, mut hosts, mut changes) = (&resolved.cluster, Vec::new(), Vec::new());
    for (index, node) in cluster.nodes.iter().enumerate() {
        let facts = survey.facts(node.host).unwrap();
        std::hint::black_box((decide::preflight(cluster, node, facts), decide::warnings(cluster, node, facts)));
        let works = diff(&host_parts(cluster, node).unwrap(), &facts.state);
        let (plan, lines) = decide::host_plan(survey, &resolved, (index, node, facts), works, false);
        hosts.push(plan);
        changes.extend(lines);
    }
    assert_eq!(decide::check_order(survey, &cluster.versions.kubernetes, &hosts), []);
    std::hint::black_box(Picture::of(cluster));
    let graph = decide::graph(hosts, Vec::new(), resolved.phase, PARALLEL);
    let planned = started.elapsed();
    let run = kubewright_engine::run(&graph, PARALLEL, |_| std::future::ready(Ok::<_, ()>(())), |_| ());
    assert_eq!(futures::executor::block_on(run).skipped, 0);
    (changes.len(), [planned, started.elapsed() - planned])
}

/// The most memory that this process has had so far, where Linux tells.
fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024 / 1_000_000)
}

#[test]
#[ignore = "a benchmark: run it alone, with --release and --nocapture"]
fn thousands_of_hosts() {
    let store = Store::open(Sources { cache: "unused".into(), bundle: None, search: None }).unwrap();
    let [small, large] = SIZES.map(|hosts| {
        let spec = cluster_file(hosts);
        ["bare", "converged"].map(|kind| {
            let survey = if kind == "bare" { bare(&spec) } else { converged(&spec, &store) };
            let (changes, [plan, run]) = plan_and_run(&spec, &survey, &store);
            assert_eq!(changes > 0, kind == "bare");
            let peak = peak_megabytes().map_or("unknown".into(), |peak| format!("{peak} MB"));
            println!(
                "{hosts} {kind} hosts: {changes} changes, plan {plan:.2?}, schedule {run:.2?}, peak so far {peak}"
            );
            plan + run
        })
    });
    let [bare, converged] = [0, 1].map(|kind| large[kind].div_duration_f64(small[kind]));
    println!(
        "{} times the hosts take {bare:.1} times as long if bare, {converged:.1} if converged",
        SIZES[1] / SIZES[0]
    );
}
