//! Every procedure over hosts in memory, with a failure, a kill and a partition at each of its steps.
//!
//! The product resolves the cluster, works out each host's real parts, diffs them, and builds and schedules the graph.
//! Only the hosts, etcd and the API are imitated, in `world`, and what a step does to them, in `steps`.

mod scale;
mod scenarios;
mod steps;
mod world;

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use kubewright_artifacts::{Sources, Store};
use kubewright_components::{Cluster, host_parts};
use kubewright_resources::host::{Part, diff};
use kubewright_spec::Spec;

use self::steps::{Done, Fault, Hands};
use self::world::{Machine, World, address, host_at, name};
use crate::decide::{self, HostPlan, Leaver, Phase};
use crate::observe::Survey;

/// A distribution, a version of it, and the next.
#[derive(Clone, Copy)]
struct Flavour(&'static str, &'static str, &'static str);

const FLAVOURS: [Flavour; 2] =
    [Flavour("kubeadm", "1.33.4", "1.34.3"), Flavour("k3s, k3s: {datastore: etcd}", "1.34.1+k3s1", "1.35.0+k3s1")];
/// Hosts from this one on are workers.
const WORKER: u8 = 7;
const USUAL: [u8; 4] = [1, 2, 3, WORKER];

#[derive(Clone, Copy)]
enum Command {
    Apply,
    Replace(u8),
    Remove(u8),
    Reboot,
}

/// A cluster file, and the commands on it.
struct Operator {
    spec: Spec,
    store: Store,
    /// Rendering the parts takes longer than all the rest, and few cases differ in them.
    parts: RefCell<HashMap<String, Vec<Part>>>,
}

impl Operator {
    fn new(Flavour(distribution, version, _): Flavour, hosts: &[u8], settings: &str) -> Self {
        let role = |host| if host < WORKER { "control-plane" } else { "worker" };
        let hosts: String =
            hosts.iter().map(|&it| format!("  - {{address: {}, role: {}}}\n", address(it), role(it))).collect();
        let text = format!(
            "apiVersion: kubewright/v1\nname: test\nkubernetes: {{distribution: {distribution}, version: v{version}}}\n\
             api: {{address: 10.0.0.100, provider: keepalived}}\nnetwork: {{cni: bridge}}\n\
             controlPlane: {{schedulable: true, {settings}}}\nhosts:\n{hosts}"
        );
        let store = Store::open(Sources { cache: "unused".into(), bundle: None, search: None }).unwrap();
        Self { spec: Spec::parse(&text, Path::new("cluster.yaml")).unwrap(), store, parts: RefCell::default() }
    }

    fn hosts(&self) -> impl Iterator<Item = u8> {
        self.spec.hosts.iter().map(|host| host_at(host.address.parse().unwrap()))
    }

    /// Returns how many changes its plans had.
    fn run(&self, command: Command, hands: &Hands<'_>) -> Result<usize, String> {
        match command {
            Command::Apply => self.apply(hands),
            Command::Replace(host) => self.depart(host, true, hands).and_then(|_| self.apply(hands)),
            Command::Remove(host) => self.depart(host, false, hands),
            Command::Reboot => {
                let survey = hands.world.borrow().survey(&self.spec);
                let resolved =
                    decide::resolve(&self.spec, &survey, &self.store, |_| true).map_err(|it| format!("{it:?}"))?;
                let (hosts, _) = decide::reboots(&survey, &resolved, |_| true).map_err(|it| it.to_string())?;
                self.execute(&survey, &resolved.cluster, resolved.phase, hosts, hands).map(|()| 0)
            }
        }
    }

    fn apply(&self, hands: &Hands<'_>) -> Result<usize, String> {
        let mut count = 0;
        for _ in 0..2 {
            let survey = hands.world.borrow().survey(&self.spec);
            let resolved =
                decide::resolve(&self.spec, &survey, &self.store, |_| true).map_err(|it| format!("{it:?}"))?;
            let (cluster, mut hosts) = (&resolved.cluster, Vec::new());
            for (index, node) in cluster.nodes.iter().enumerate() {
                let key = format!(
                    "{:?}",
                    (&node.peer, &node.etcd, &cluster.peers, &cluster.joining, &cluster.versions.kubernetes)
                );
                let (mut parts, facts) = (self.parts.borrow_mut(), survey.facts(node.host).unwrap());
                let works = diff(parts.entry(key).or_insert_with(|| host_parts(cluster, node).unwrap()), &facts.state);
                let (plan, changes) = decide::host_plan(&survey, &resolved, (index, node, facts), works, false);
                count += changes.len();
                hosts.push(plan);
            }
            let objections =
                [resolved.objections.clone(), decide::check_order(&survey, &cluster.versions.kubernetes, &hosts)];
            if let Some(problem) = objections.concat().first() {
                return Err(problem.to_string());
            }
            self.execute(&survey, cluster, resolved.phase, hosts, hands)?;
            if resolved.phase != Phase::Silent && !resolved.postpones {
                return Ok(count);
            }
        }
        Err("the API does not stay up".into())
    }

    fn execute(
        &self,
        survey: &Survey<'_>,
        cluster: &Cluster<'_>,
        phase: Phase,
        mut hosts: Vec<HostPlan>,
        hands: &Hands<'_>,
    ) -> Done {
        let mut world = hands.world.borrow_mut();
        for plan in hosts.iter_mut().filter(|plan| plan.is_control_plane) {
            let health = world.health(host_at(cluster.nodes[plan.node].address));
            plan.turn.iter_mut().for_each(|turn| turn.health = health);
        }
        let keeper = survey.seen.iter().find(|seen| seen.facts.authority.is_some());
        world.authorities += usize::from(keeper.is_none());
        let authority = keeper.and_then(|seen| world.machines[&host_at(seen.host.address.parse().ok()?)].authority);
        let authority = authority.unwrap_or(world.authorities);
        let first = cluster.nodes.iter().find(|node| node.is_control_plane()).map(|node| host_at(node.address));
        let entry = world.servers().first().copied().or(first).ok_or("no control-plane host can be started")?;
        drop(world);
        let graph = decide::graph(hosts, Vec::new(), phase, NonZeroUsize::MAX);
        hands.run(&graph, async |step, fails| hands.act(step, fails, cluster, entry, authority).await)
    }

    fn depart(&self, host: u8, rejoins: bool, hands: &Hands<'_>) -> Result<usize, String> {
        let world = hands.world.borrow().clone();
        let (survey, roll) = (world.survey(&self.spec), world.roll());
        let running = survey.running.as_ref().ok_or("no API server is ready")?;
        let leaver =
            Leaver::find(&self.spec, &survey, running, &address(host).to_string()).map_err(|it| it.to_string())?;
        if rejoins && (leaver.is_sound(&roll) || leaver.seen.is_none()) {
            return Ok(0);
        }
        let (graph, changes) = leaver.steps(&roll).map_err(|it| it.to_string())?;
        let entry = world.servers().into_iter().find(|other| *other != host).ok_or("it has the only API server")?;
        hands.run(&graph, async |step, fails| hands.leave(step, fails, host, entry).await).map(|()| changes.len())
    }

    /// Asserts that the world is the cluster of this file, and nothing more.
    fn assert_converged(&self, world: &RefCell<World>) {
        assert_eq!(self.apply(&Hands::new(world, None, 0)), Ok(0), "a second apply has something to do");
        let (world, servers) = (world.borrow(), Vec::from_iter(self.hosts().filter(|host| *host < WORKER)));
        assert_eq!(
            (world.servers(), world.voters(), world.members.len()),
            (servers.clone(), servers.len(), servers.len())
        );
        assert!(world.nodes.keys().cloned().eq(self.hosts().map(name)) && world.drained.is_empty());
        let trusted = world.machines[&servers[0]].authority;
        for machine in self.hosts().map(|host| &world.machines[&host]) {
            assert_eq!((&machine.kubelet, machine.authority), (&self.spec.kubernetes.version, trusted));
        }
    }
}

/// The cluster that `hosts` make, beside bare machines.
fn built(flavour: Flavour, hosts: &[u8]) -> World {
    let mut world = World::default();
    world.is_k3s = flavour.0 != "kubeadm";
    world.machines.extend((1..10).map(|host| (host, Machine::default())));
    let world = RefCell::new(world);
    if !hosts.is_empty() {
        Operator::new(flavour, hosts, "").apply(&Hands::new(&world, None, 0)).unwrap();
    }
    world.into_inner()
}

/// Runs `command` with each fault at each step, again under that fault, and then hands the mended world to `finish`.
fn sweep(start: &World, operator: &Operator, command: Command, finish: impl Fn(&RefCell<World>, u64)) {
    let dry = RefCell::new(start.clone());
    let dry = Hands::new(&dry, None, 0);
    let _ = operator.run(command, &dry);
    let hosts = Vec::from_iter(operator.hosts().filter(|host| !start.machines[host].is_cut));
    let cut = |index| Fault::Cut(hosts[index % hosts.len()]);
    let faults = |step: usize| [Fault::Fail, Fault::Kill, cut(step), cut(step + hosts.len() / 2)].map(|it| (it, step));
    let cases = Vec::from_iter((0..dry.steps.get()).flat_map(faults));
    assert!(dry.steps.get() > 1);
    println!("{} cases", cases.len());
    for (case, seed) in cases.into_iter().zip(0..) {
        let world = RefCell::new(start.clone());
        let run = || {
            let _ = operator.run(command, &Hands::new(&world, Some(case), seed));
            if let (Fault::Cut(host), _) = case {
                let _ = operator.run(command, &Hands::new(&world, None, seed));
                world.borrow_mut().machine(host).is_cut = false;
                world.borrow_mut().settle();
            }
            finish(&world, seed);
        };
        assert!(
            catch_unwind(AssertUnwindSafe(run)).is_ok(),
            "{} with {case:?} and the seed {seed}",
            operator.spec.kubernetes.distribution
        );
    }
}

fn converges(start: &World, operator: &Operator, command: Command) {
    sweep(start, operator, command, |world, seed| {
        operator.run(command, &Hands::new(world, None, seed)).unwrap();
        operator.assert_converged(world);
    });
}
