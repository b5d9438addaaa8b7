//! What must be done, with a reboot, before a host can run a kubelet at all.
//!
//! It comes before the graph. A reboot changes what a host has, so the rest is planned anew afterwards.

mod container;
mod proxmox;

use futures::future::join_all;
use kubewright_components::{Cluster, modules};
use kubewright_engine::{Graph, Step};
use kubewright_resources::host::{self, Part, Resource, Work};
use kubewright_resources::{Change, Verb};
use kubewright_spec::Host;

use proxmox::Guest;

use crate::decide::{HostPlan, file_for_flags, is_guest};
use crate::observe::{Seen, Survey};
use crate::{Error, Problem, Session, Summary};

enum Task {
    /// Adds the cgroup flags on a Raspberry Pi, and reboots it.
    Flags(Work),
    /// Changes a container's settings on its hypervisor.
    Container { guest: Guest, modules: String, restart: bool },
}

/// What the hosts need first.
#[derive(Default)]
pub(crate) struct Preparation<'a> {
    tasks: Vec<(&'a Host, String, Task)>,
    changes: Vec<Change>,
    warnings: Vec<String>,
}

impl<'a> Preparation<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Puts it at the head of a plan.
    pub(crate) fn announce(&self, summary: &mut Summary) {
        summary.changes.splice(..0, self.changes.iter().cloned());
        summary.warnings.extend(self.warnings.iter().cloned());
    }

    fn add(&mut self, seen: &Seen<'a>, task: Task, changes: impl IntoIterator<Item = Change>) {
        self.changes.extend(changes.into_iter().map(|change| change.on(seen.name())));
        self.tasks.push((seen.host, seen.name().into(), task));
    }
}

impl<'a> Session<'a> {
    /// Works out what the hosts need first, and refuses what their systems can't give. Changes nothing.
    pub(crate) async fn foresee(
        &self,
        survey: &Survey<'a>,
        cluster: &Cluster<'_>,
        plans: &[HostPlan],
    ) -> Result<Preparation<'a>, Error> {
        let preparation = self.preparation(survey).await?;
        let ask = async |plan: &HostPlan| {
            let host = cluster.nodes[plan.node].host;
            // What such a host can do is known only afterwards.
            let is_changing = preparation.tasks.iter().any(|(other, ..)| std::ptr::eq(*other, host));
            let Some(remote) = self.remote(host).ok().filter(|_| !is_changing) else { return Vec::new() };
            let obstacles =
                host::foresee(&**remote, plan.all_works()).await.unwrap_or_else(|error| vec![error.to_string()]);
            obstacles.into_iter().map(|obstacle| Problem::new(obstacle).on(&host.address)).collect()
        };
        Error::refuse(join_all(plans.iter().map(ask)).await.concat()).map(|()| preparation)
    }

    async fn preparation(&self, survey: &Survey<'a>) -> Result<Preparation<'a>, Error> {
        let hosts: Vec<_> = survey.seen.iter().filter(|seen| self.selects(&seen.host.address, seen.name())).collect();
        let mut preparation = Preparation::default();
        let reboot = |why: &str| Change::new(Verb::Run, "reboot").noting(why);
        for seen in &hosts {
            let Some(file) = file_for_flags(&seen.facts) else { continue };
            let part = Part::new("boot", [Resource::CgroupFlags(file.into())]);
            // Deferred, it is not taken for all that the host should have.
            for work in host::diff(&[Part { deferred: true, ..part }], &seen.facts.state) {
                let changes = [work.changes.clone(), vec![reboot("to turn the memory controller on")]].concat();
                preparation.add(seen, Task::Flags(work), changes);
            }
        }

        if !self.spec.proxmox.is_empty() && !survey.seen.iter().any(|seen| is_guest(self.spec, &seen.facts)) {
            preparation.warnings.push("`proxmox` is not used, as no host that answers is an LXC container".into());
        }
        let mut problems = Vec::new();
        for (seen, guest) in self.guests(&hosts).await {
            let (name, is_new) = (seen.name(), seen.facts.standing.identity.is_none());
            match guest {
                Err(problem) if is_new => problems.push(problem),
                Err(problem) => preparation.warnings.push(format!("{name}: {}", problem.message)),
                Ok(guest) if guest.container.is_unprivileged() => problems.push(
                    Problem::new(format!("is {guest}, which is unprivileged"))
                        .hint("make it anew as a privileged container, or use a virtual machine")
                        .on(&seen.host.address),
                ),
                Ok(guest) => {
                    let modules = modules(&self.spec.system_for(seen.host)).join("\n");
                    let is_stale = !guest.container.runs_unconfined();
                    if is_stale && !is_new {
                        preparation.warnings.push(format!("{name}: {guest} takes up its settings when it next starts"));
                    }
                    let restart = (is_stale && is_new).then(|| reboot("to take up the container's settings"));
                    let changes: Vec<_> = guest.change(&modules).into_iter().chain(restart).collect();
                    if !changes.is_empty() {
                        preparation.add(seen, Task::Container { guest, modules, restart: is_stale && is_new }, changes);
                    }
                }
            }
        }
        Error::refuse(problems).map(|()| preparation)
    }

    /// Carries `preparation` out, makes sure that it has had its effect, and goes on with the `rest`.
    pub(crate) async fn prepare_machines(
        &self,
        preparation: Preparation<'a>,
        rest: impl Future<Output = Result<Summary, Error>>,
    ) -> Result<Summary, Error> {
        let mut graph = Graph::default();
        for (host, name, task) in &preparation.tasks {
            graph.add(Step::new("prepare the machine", (*host, task)).on(name), []);
        }
        let perform = async |step: &Step<(&Host, &Task)>| {
            let (host, task) = step.action;
            self.carry_out(host, task).await.map_err(|problem| problem.on(&host.address))
        };
        let outcome = kubewright_engine::run(&graph, self.parallel, perform, |event| self.progress.step(event)).await;
        Error::fail(outcome.failed.into_iter().map(|(_, problem)| problem).collect())?;

        let afterwards = async {
            let left = self.preparation(&self.survey_hosts(true).await?).await?;
            let stuck = left.tasks.iter().map(|(host, _, task)| {
                let (message, remedy) = match task {
                    Task::Flags(_) => {
                        ("its kernel did not get the cgroup flags", "add them where its boot loader looks")
                    }
                    Task::Container { .. } => ("its container did not take up its settings", "stop it and start it"),
                };
                Problem::new(message).hint(remedy).on(&host.address)
            });
            Error::fail(stuck.collect())?;
            rest.await
        };
        let summary = afterwards.await.map_err(|error| Error::Failed(error.problems().to_vec()))?;
        Ok(Summary { changes: [preparation.changes, summary.changes].concat(), ..summary })
    }

    async fn carry_out(&self, host: &Host, task: &Task) -> Result<(), Problem> {
        match task {
            Task::Flags(work) => {
                work.perform(&**self.remote(host)?, &self.store).await.map_err(Problem::new)?;
                self.reboot_host(host).await
            }
            Task::Container { guest, modules, restart } => {
                guest.configure(modules).await?;
                if *restart { self.through_reboot(host, guest.restart()).await } else { Ok(()) }
            }
        }
    }
}
