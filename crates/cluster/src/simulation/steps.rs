//! What each step does to the world. Which steps there are, their order and the gate's verdict are the product's.

use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::pin::pin;
use std::task::Poll;

use futures::future::{Either, poll_fn, select};
use kube::ResourceExt;
use kubewright_components::{Cluster, ETCD_STARTED, MEMBER_FILE, Member as Record};
use kubewright_engine::{Graph, Step};
use kubewright_resources::host::{Resource, Work};

use super::world::{Machine, Server, World, address, host_at, name};
use crate::decide::{Action, CORDON_ANNOTATION, Health, Leave, can_leave, can_pause};

/// A wait gives up after so many looks at a world in which nothing has changed.
const PATIENCE: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// The step fails, at some point of its work.
    Fail,
    /// The run dies, with every step that is under way.
    Kill,
    /// This host is cut off.
    Cut(u8),
}

pub(super) type Done = Result<(), String>;

/// One command's hold on the world.
pub(super) struct Hands<'w> {
    pub(super) world: &'w RefCell<World>,
    /// The fault, and the number of the step at which it strikes.
    fault: Option<(Fault, usize)>,
    seed: Cell<u64>,
    pub(super) steps: Cell<usize>,
    is_killed: Cell<bool>,
}

impl<'w> Hands<'w> {
    pub(super) fn new(world: &'w RefCell<World>, fault: Option<(Fault, usize)>, seed: u64) -> Self {
        Self { world, fault, seed: seed.into(), steps: 0.into(), is_killed: false.into() }
    }

    fn random(&self, below: usize) -> usize {
        self.seed.set(self.seed.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
        (self.seed.get() >> 33) as usize % below
    }

    /// Lets other steps go on for a moment, whose length the seed decides.
    async fn pause(&self) {
        let mut rounds = 1 + self.random(3);
        let later = |context: &mut std::task::Context<'_>| {
            context.waker().wake_by_ref();
            rounds = rounds.saturating_sub(1);
            if rounds == 0 && !self.is_killed.get() { Poll::Ready(()) } else { Poll::Pending }
        };
        poll_fn(later).await;
    }

    async fn until(&self, what: &str, holds: impl Fn(&World) -> bool) -> Done {
        let (mut clock, mut looks) = (0, 0);
        while !holds(&self.world.borrow()) {
            let now = self.world.borrow().clock;
            (clock, looks) = (now, if now == clock { looks + 1 } else { 0 });
            if looks > PATIENCE {
                return Err(format!("gave up waiting for {what}"));
            }
            self.pause().await;
        }
        Ok(())
    }

    /// Changes the world, which must not lose a quorum that it has.
    fn change(&self, how: impl FnOnce(&mut World)) {
        let mut world = self.world.borrow_mut();
        let had_quorum = world.has_quorum() && world.voters() > 2;
        how(&mut world);
        world.settle();
        assert!(world.has_quorum() || !had_quorum, "quorum is lost");
        let broken =
            world.machines.values().filter(|machine| machine.server.as_ref().is_some_and(|it| it.has_bad_flag));
        assert!(broken.count() <= 1, "a bad change reaches a second host");
    }

    fn on(&self, host: u8, how: impl FnOnce(&mut Machine)) -> Done {
        if self.world.borrow().machines[&host].is_cut {
            return Err("the connection was lost".into());
        }
        self.change(|world| how(world.machine(host)));
        Ok(())
    }

    async fn through(&self, entry: u8, how: impl FnOnce(&mut World)) -> Done {
        self.until("the API", |world| world.health(entry) == Health::Well).await?;
        self.change(how);
        Ok(())
    }

    /// Runs a graph with the product's scheduler. `perform` is told whether its step is to fail.
    pub(super) fn run<A>(&self, graph: &Graph<A>, perform: impl AsyncFn(&Step<A>, bool) -> Done) -> Done {
        let step = async |step: &Step<A>| {
            let number = self.steps.replace(self.steps.get() + 1);
            let fault = self.fault.filter(|(_, at)| *at == number).map(|(fault, _)| fault);
            let strike = async {
                self.pause().await;
                match fault {
                    Some(Fault::Kill) => self.is_killed.set(true),
                    Some(Fault::Cut(host)) => self.world.borrow_mut().machine(host).is_cut = true,
                    _ => {}
                }
            };
            let work = async {
                self.pause().await;
                perform(step, matches!(fault, Some(Fault::Fail))).await
            };
            let (done, ()) = futures::join!(work, strike);
            done.map_err(|finding| format!("{:?} {}: {finding}", step.host, step.title))
        };
        let run = pin!(kubewright_engine::run(graph, NonZeroUsize::MAX, step, |_| ()));
        let killed = poll_fn(|_| if self.is_killed.get() { Poll::Ready(()) } else { Poll::Pending });
        let done = match futures::executor::block_on(select(killed, run)) {
            Either::Left(_) => Err("killed".into()),
            Either::Right((outcome, _)) => {
                outcome.failed.into_iter().next().map_or(Ok(()), |(_, finding)| Err(finding))
            }
        };
        // What was stopped is started again by the kubelet, or by systemd.
        let mut world = self.world.borrow_mut();
        world.machines.values_mut().for_each(|it| (it.is_etcd_restarting, it.is_server_restarting) = (false, false));
        world.settle();
        done
    }

    /// Returns how the host was.
    async fn gate(&self, host: u8) -> Result<Health, String> {
        let passes = |world: &World| {
            !world.etcd_runs(host) || !world.has_quorum() || can_pause(&world.roll(), address(host)).is_ok()
        };
        self.until("the gate", passes).await?;
        Ok(self.world.borrow().health(host))
    }

    async fn await_return(&self, host: u8, was: Health) -> Done {
        self.until("the host to serve again", |world| world.health(host) >= was).await
    }

    async fn put(&self, cluster: &Cluster<'_>, node: usize, work: &Work, fails: bool) -> Done {
        let (node, all) = (&cluster.nodes[node], work.resources().count());
        let (host, version) = (host_at(node.address), &cluster.versions.kubernetes);
        let count = if fails { self.random(all.max(1)) } else { all };
        let has_bad_flag = serde_json::json!(cluster.spec.control_plane).to_string().contains("bad-flag");
        let before = self.world.borrow().machines[&host].kubelet.clone();
        self.on(host, |machine| {
            machine.state.assume(work, count);
            for resource in work.resources().take(count) {
                match resource {
                    Resource::File(file) if file.path == MEMBER_FILE => machine.record = Record::parse(&file.text).ok(),
                    Resource::File(file) if file.path == ETCD_STARTED => machine.etcd_has_served = true,
                    Resource::Binary { program, .. } if ["kubelet", "k3s"].contains(&&*program.name) => {
                        machine.kubelet_program = Some(program.version.clone());
                    }
                    Resource::Generated(file) if file.path.ends_with("/etcd.yaml") => {
                        machine.etcd_manifest.clone_from(&node.etcd);
                        machine.is_etcd_restarting = true;
                    }
                    Resource::Generated(file) if file.path.ends_with("/kube-apiserver.yaml") => {
                        machine.server = Some(Server { version: version.clone(), has_bad_flag });
                        machine.is_server_restarting = true;
                    }
                    Resource::StaticPod(pod) if work.interrupts() && pod.name == "etcd" => {
                        machine.is_etcd_restarting = true
                    }
                    Resource::File(file) if file.path.ends_with("first-start.yaml") => {
                        machine.etcd_manifest.clone_from(&node.etcd)
                    }
                    Resource::Unit(unit) if unit.name == "k3s" => {
                        machine.kubelet.clone_from(&machine.kubelet_program);
                        machine.server = machine.kubelet.clone().map(|version| Server { version, has_bad_flag });
                        machine.is_etcd_restarting = true;
                    }
                    Resource::Unit(unit) if ["kubelet", "k3s-agent"].contains(&&*unit.name) => {
                        machine.kubelet.clone_from(&machine.kubelet_program)
                    }
                    _ => {}
                }
            }
        })?;
        self.check_kubelet(host, before);
        self.pause().await;
        let restarts = |name| {
            work.resources().any(|it| matches!(it, Resource::StaticPod(it) | Resource::Unit(it) if it.name == name))
        };
        self.change(|world| {
            let machine = world.machine(host);
            machine.is_etcd_restarting &= !restarts("etcd") && !restarts("k3s");
            machine.is_server_restarting &= !restarts("kube-apiserver");
        });
        if fails { Err("it fails".into()) } else { Ok(()) }
    }

    /// A kubelet changes its version only on a drained node, and after the API servers that it talks to.
    fn check_kubelet(&self, host: u8, before: Option<semver::Version>) {
        let world = self.world.borrow();
        let own = &world.machines[&host];
        if before.is_some() && before != own.kubelet {
            assert!(world.drained.contains(&name(host)), "a kubelet is upgraded under its pods");
            let servers = world.machines.iter().filter(|(other, _)| **other == host || own.server.is_none());
            let mut servers = servers.filter_map(|(_, machine)| machine.server.as_ref());
            assert!(servers.all(|server| Some(&server.version) >= own.kubelet.as_ref()), "a kubelet is too new");
        }
    }

    async fn cordon(&self, entry: u8, node: &str, on: bool) -> Done {
        let change = |world: &mut World| {
            let Some(live) = world.nodes.get_mut(node) else { return };
            live.annotations_mut().retain(|key, _| key != CORDON_ANNOTATION);
            live.annotations_mut().extend(on.then(|| (CORDON_ANNOTATION.into(), "true".into())));
            world.drained.retain(|other| other != node);
            world.drained.extend(on.then(|| node.into()));
        };
        self.through(entry, change).await
    }

    /// `entry` is the host whose API server is asked, and `authority` the one that the plan has found or made.
    pub(super) async fn act(
        &self,
        step: &Step<Action>,
        fails: bool,
        cluster: &Cluster<'_>,
        entry: u8,
        authority: usize,
    ) -> Done {
        let host = |node: &usize| host_at(cluster.nodes[*node].address);
        let gate = async |node| if step.exclusive { self.gate(host(node)).await } else { Ok(Health::Down) };
        match &step.action {
            Action::Put(node, work) => {
                let was = gate(node).await?;
                self.put(cluster, *node, work, fails).await?;
                self.await_return(host(node), was).await
            }
            Action::Change(node, work, rolls_back) => {
                let was = gate(node).await?;
                let previous = self.world.borrow().machines[&host(node)].clone();
                let change =
                    async { self.put(cluster, *node, work, fails).await.and(self.await_return(host(node), was).await) };
                let done = change.await;
                // The step that fails may be the rollback itself.
                if done.is_err() && *rolls_back && !fails {
                    self.on(host(node), |machine| {
                        (machine.server, machine.state) = (previous.server, previous.state);
                        machine.state.assume(work, 0);
                    })?;
                }
                done
            }
            _ if fails => Err("it fails".into()),
            Action::Admit(node) => self.on(host(node), |machine| {
                assert!(machine.authority.is_none_or(|own| own == authority), "a host gets a second authority");
                (machine.authority, machine.has_keys) = (Some(authority), cluster.nodes[*node].is_control_plane());
            }),
            Action::Enrol(node) if cluster.spec.is_k3s() => {
                let check = |world: &mut World| {
                    let learners =
                        world.members.iter().filter(|it| it.is_learner).filter_map(|it| it.address().map(host_at));
                    assert!(
                        learners.filter(|it| *it != host(node)).all(|it| world.machines[&it].is_cut),
                        "two join at once"
                    );
                };
                self.through(entry, check).await
            }
            Action::Enrol(node) => {
                let is_listed = |world: &World| world.member(host(node)).is_some();
                self.until("room", |world| is_listed(world) || world.members.iter().all(|it| !it.is_learner)).await?;
                self.through(entry, |world| {
                    if !is_listed(world) {
                        world.add_member(host(node), true);
                    }
                })
                .await
            }
            Action::Promote(node) => {
                let own = Some(address(host(node)));
                let is_up = |world: &World| world.etcd_runs(host(node)) && !world.machines[&host(node)].is_cut;
                self.until("it to catch up", |world| is_up(world) && world.health(entry) == Health::Well).await?;
                self.change(|world| world.members.iter_mut().for_each(|it| it.is_learner &= it.address() != own));
                Ok(())
            }
            Action::AwaitServer(node) => self.await_return(host(node), Health::Well).await,
            Action::AwaitEndpoint => self.until("the API", |world| !world.servers().is_empty()).await,
            Action::Mark(fields) => {
                self.through(entry, |world| drop(world.nodes.insert(fields.name.clone(), fields.node()))).await
            }
            Action::AwaitNode(node) | Action::AwaitVersion(node) => {
                let reports = |world: &World| world.nodes.get(&name(host(node))).is_some_and(|it| it.status.is_some());
                self.until("the node", reports).await?;
                self.on(host(node), |_| ())
            }
            Action::Wake(node) | Action::Begin(node) => self.on(host(node), |_| ()),
            Action::Drain(node) => {
                self.gate(host(node)).await?;
                self.cordon(entry, &name(host(node)), true).await
            }
            Action::Reboot(node) => {
                let was = gate(node).await?;
                assert!(self.world.borrow().drained.contains(&name(host(node))), "a host is rebooted under its pods");
                self.on(host(node), |machine| machine.is_etcd_restarting = true)?;
                self.pause().await;
                self.on(host(node), |machine| machine.is_etcd_restarting = false)?;
                self.await_return(host(node), was).await
            }
            Action::Release(node, _) => self.cordon(entry, &name(host(node)), false).await,
            Action::Apply(_) => self.through(entry, |_| ()).await,
        }
    }

    pub(super) async fn leave(&self, step: &Step<Leave>, fails: bool, host: u8, entry: u8) -> Done {
        match &step.action {
            _ if fails => Err("it fails".into()),
            Leave::Drain(node) => self.cordon(entry, node, true).await,
            Leave::Etcd(id) => {
                self.until("etcd", |world| world.health(entry) == Health::Well && can_leave(&world.roll(), id).is_ok())
                    .await?;
                self.change(|world| world.members.retain(|member| member.id != *id));
                Ok(())
            }
            Leave::Reset => self.on(host, |machine| *machine = Machine::default()),
            Leave::Forget(node) => {
                self.cordon(entry, node, false).await?;
                self.through(entry, |world| drop(world.nodes.remove(node))).await
            }
        }
    }
}
