//! Every procedure over hosts in memory, with a failure, a kill and a partition at each of its steps.
//!
//! The product resolves the cluster, works out each host's real parts, diffs them, and builds and schedules the graph.
//! Only the hosts, etcd and the API are imitated, in `world`, and what a step does to them, in `steps`.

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

const OLD: &str = "1.33.4";
const NEW: &str = "1.34.3";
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
    fn new(hosts: &[u8], version: &str, settings: &str) -> Self {
        let role = |host| if host < WORKER { "control-plane" } else { "worker" };
        let hosts: String =
            hosts.iter().map(|&it| format!("  - {{address: {}, role: {}}}\n", address(it), role(it))).collect();
        let text = format!(
            "apiVersion: kubewright/v1\nname: test\nkubernetes: {{distribution: kubeadm, version: v{version}}}\n\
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
                let key = format!("{:?}", (&node.peer, &node.etcd, &cluster.peers, &cluster.versions.kubernetes));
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
fn built(hosts: &[u8]) -> World {
    let mut world = World::default();
    world.machines.extend((1..10).map(|host| (host, Machine::default())));
    let world = RefCell::new(world);
    if !hosts.is_empty() {
        Operator::new(hosts, OLD, "").apply(&Hands::new(&world, None, 0)).unwrap();
    }
    world.into_inner()
}

/// Runs `command` with each fault at each step, again under that fault, and then hands the mended world to `finish`.
fn sweep(start: &World, operator: &Operator, command: Command, finish: impl Fn(&RefCell<World>, u64)) {
    let dry = RefCell::new(start.clone());
    let dry = Hands::new(&dry, None, 0);
    let _ = operator.run(command, &dry);
    let cuts = operator.hosts().filter(|host| *host <= WORKER && !start.machines[host].is_cut).map(Fault::Cut);
    let faults: Vec<_> = [Fault::Fail, Fault::Kill, Fault::Kill].into_iter().chain(cuts).collect();
    let cases = (0..dry.steps.get()).flat_map(|step| faults.iter().map(move |fault| (*fault, step)));
    assert!(dry.steps.get() > 1);
    for (case, seed) in cases.zip(0..) {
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
        assert!(catch_unwind(AssertUnwindSafe(run)).is_ok(), "with {case:?} and the seed {seed}");
    }
    println!("{} cases", dry.steps.get() * faults.len());
}

fn converges(start: &World, operator: &Operator, command: Command) {
    sweep(start, operator, command, |world, seed| {
        operator.run(command, &Hands::new(world, None, seed)).unwrap();
        operator.assert_converged(world);
    });
}

#[test]
fn founding() {
    converges(&built(&[]), &Operator::new(&USUAL, OLD, ""), Command::Apply);
}

#[test]
fn growing() {
    converges(&built(&[1]), &Operator::new(&USUAL, OLD, ""), Command::Apply);
}

#[test]
fn reconfiguring() {
    converges(&built(&USUAL), &Operator::new(&USUAL, OLD, "apiServer: {args: {v: 2}}"), Command::Apply);
}

#[test]
fn upgrading() {
    converges(&built(&USUAL), &Operator::new(&USUAL, NEW, ""), Command::Apply);
}

#[test]
fn upgrading_a_single_server() {
    converges(&built(&[1, WORKER]), &Operator::new(&[1, WORKER], NEW, ""), Command::Apply);
}

#[test]
fn rebooting() {
    converges(&built(&USUAL), &Operator::new(&USUAL, OLD, ""), Command::Reboot);
}

#[test]
fn replacing_the_first_host() {
    let mut world = built(&USUAL);
    *world.machine(1) = Machine::default();
    converges(&world, &Operator::new(&USUAL, OLD, ""), Command::Replace(1));
}

#[test]
fn removing_a_host_alive_or_dead() {
    for (hosts, leaver, is_dead) in
        [(&USUAL[..], 1, false), (&USUAL, 3, true), (&USUAL, WORKER, false), (&[1, 2, 3, 4, 5], 2, false)]
    {
        let (mut world, operator) = (built(hosts), Operator::new(hosts, OLD, ""));
        let rest = Operator::new(&Vec::from_iter(hosts.iter().copied().filter(|host| *host != leaver)), OLD, "");
        world.machine(leaver).is_cut = is_dead;
        sweep(&world, &operator, Command::Remove(leaver), |world, seed| {
            operator.run(Command::Remove(leaver), &Hands::new(world, None, seed)).unwrap();
            assert_eq!(world.borrow().machines[&leaver].record.is_some(), is_dead, "a host that answers is reset");
            rest.apply(&Hands::new(world, None, seed)).unwrap();
            rest.assert_converged(world);
        });
    }
}

#[test]
fn a_bad_flag_never_gets_past_one_host() {
    let (bad, good) = (Operator::new(&USUAL, OLD, "apiServer: {args: {bad-flag: 1}}"), Operator::new(&USUAL, OLD, ""));
    sweep(&built(&USUAL), &bad, Command::Apply, |world, seed| {
        for fault in [Some((Fault::Kill, seed as usize % 12)), None] {
            assert!(bad.apply(&Hands::new(world, fault, seed)).is_err());
            assert!(world.borrow().servers().len() >= 2);
        }
        good.apply(&Hands::new(world, None, seed)).unwrap();
        good.assert_converged(world);
    });
}

#[test]
fn workers_go_in_batches_after_one_alone() {
    let plan = |node| HostPlan { node, name: node.to_string(), turn: Some(<_>::default()), ..HostPlan::default() };
    let widths = |workers, parallel| {
        let graph = decide::graph((0..workers).map(plan).collect(), Vec::new(), Phase::Running, parallel);
        let (world, widths) = (RefCell::default(), RefCell::new(Vec::new()));
        let busy = std::cell::Cell::new(0);
        let count = async |step: &kubewright_engine::Step<_>, _| {
            match step.action {
                decide::Action::Begin(_) => widths.borrow_mut().push(busy.replace(busy.get() + 1) + 1),
                decide::Action::Release(..) => busy.set(busy.get() - 1),
                _ => {}
            }
            Ok(())
        };
        Hands::new(&world, None, 0).run(&graph, count).unwrap();
        widths.into_inner()
    };
    let many = widths(20, NonZeroUsize::MAX);
    assert_eq!((many.len(), &many[..2], many.iter().max()), (20, &[1, 1][..], Some(&4)));
    assert_eq!(widths(20, NonZeroUsize::MIN), [1; 20]);
    assert_eq!(widths(4, NonZeroUsize::MAX), [1; 4]);
}
