//! Finding the hosts that are containers on their hypervisors, and changing their settings there.

use std::sync::Arc;

use futures::future::join_all;
use kubewright_remote::{Remote, Script};
use kubewright_resources::{Change, Verb};
use kubewright_spec::Hypervisor;

use super::container::Container;
use crate::decide::is_guest;
use crate::observe::{Seen, Survey};
use crate::{Problem, Session, Summary};

const PROXMOX: &str = include_str!("proxmox.sh");

/// A host's container.
#[derive(Clone)]
pub(crate) struct Guest {
    pub(super) container: Container,
    hypervisor: String,
    remote: Arc<dyn Remote>,
}

impl Session<'_> {
    /// The container of each of `hosts` that is a guest. No hypervisor is dialled if none is.
    pub(super) async fn guests<'s, 'a>(&self, hosts: &[&'s Seen<'a>]) -> Vec<(&'s Seen<'a>, Result<Guest, Problem>)> {
        let guests: Vec<_> = hosts.iter().copied().filter(|seen| is_guest(self.spec, &seen.facts)).collect();
        if guests.is_empty() {
            return Vec::new();
        }
        let reports = join_all(self.spec.proxmox.iter().map(|hypervisor| self.containers_on(hypervisor))).await;
        let find = |seen: &Seen<'_>| {
            let is_own =
                |guest: &&Guest| seen.facts.network.links.iter().any(|link| guest.container.has_mac(&link.mac));
            let silent = reports.iter().find_map(|report| report.as_ref().err());
            match (&reports.iter().flatten().flatten().filter(is_own).collect::<Vec<_>>()[..], silent) {
                ([guest], _) => Ok((*guest).clone()),
                ([], Some(problem)) => Err(problem.clone()),
                ([], None) => Err(Problem::new("is an LXC container on none of the machines under `proxmox`")
                    .hint("list the machine that it runs on")),
                ([one, other, ..], _) => Err(Problem::new(format!("has the MAC address of both {one} and {other}"))
                    .hint("give each container its own")),
            }
        };
        guests.into_iter().map(|seen| (seen, find(seen).map_err(|problem| problem.on(&seen.host.address)))).collect()
    }

    /// The containers whose settings `reset` takes back. Those that can't be found are passed over with a warning.
    pub(crate) async fn guests_to_release(&self, survey: &Survey<'_>, summary: &mut Summary) -> Vec<Guest> {
        let hosts: Vec<_> = survey.seen.iter().filter(|seen| self.selects(&seen.host.address, seen.name())).collect();
        let mut changed = Vec::new();
        for (seen, guest) in self.guests(&hosts).await {
            match guest.map(|guest| (guest.removal(), guest)) {
                Ok((Some(change), guest)) => {
                    summary.changes.push(change.on(seen.name()));
                    changed.push(guest);
                }
                Ok((None, _)) => {}
                Err(problem) => summary.warnings.push(format!("{}: {}", seen.name(), problem.message)),
            }
        }
        changed
    }

    async fn containers_on(&self, hypervisor: &Hypervisor) -> Result<Vec<Guest>, Problem> {
        let address = &hypervisor.address;
        let failed = |error: &dyn std::fmt::Display| Problem::new(format!("its hypervisor {address}: {error}"));
        let ssh = self.spec.ssh_for_hypervisor(hypervisor);
        let passwords = crate::session::Passwords::of(&ssh).map_err(|error| failed(&error))?;
        let remote = crate::session::log_in(address, ssh, passwords, &Default::default(), self.progress).await;
        let remote = remote.map_err(|error| failed(&error))?;
        let script = Script::new(include_str!("../sections.sh")).with(PROXMOX);
        let report = remote.run(&script.then("containers")).await.map_err(|error| failed(&error))?;
        let guest = |container| Guest { container, hypervisor: address.clone(), remote: Arc::clone(&remote) };
        Ok(Container::all(&report).into_iter().map(guest).collect())
    }
}

impl std::fmt::Display for Guest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "container {} on {}", self.container.id, self.hypervisor)
    }
}

impl Guest {
    /// What [`configure`](Self::configure) would change.
    pub(super) fn change(&self, modules: &str) -> Option<Change> {
        let lines = |lines: Vec<String>| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
        let change = Change::new(Verb::Update, self).diffing("", &lines(self.container.additions()));
        match self.container.modules == modules {
            true => change.diff.is_some().then_some(change),
            false => Some(change.noting(format!("the machine loads {}", modules.replace('\n', ", ")))),
        }
    }

    /// Adds the settings that it lacks, and has its machine load `modules`, one a line.
    pub(super) async fn configure(&self, modules: &str) -> Result<(), Problem> {
        let Container { id, config, added, .. } = &self.container;
        let additions = self.container.additions();
        let earlier = added.lines().filter(|line| additions.iter().all(|addition| addition != line));
        let added = earlier.chain(additions.iter().map(String::as_str)).collect::<Vec<_>>().join("\n");
        let arguments = [id.as_str(), config, &self.container.unconfined(), &added, modules];
        self.run(Script::new(PROXMOX).call("configure", arguments)).await
    }

    pub(super) async fn restart(&self) -> Result<(), Problem> {
        self.run(Script::new("").call("pct", ["reboot", &self.container.id])).await
    }

    /// What [`release`](Self::release) would change.
    fn removal(&self) -> Option<Change> {
        let Container { added, modules, .. } = &self.container;
        let change = Change::new(Verb::Remove, format!("settings of {self}")).noting("from its next start");
        (!added.is_empty() || !modules.is_empty()).then_some(change)
    }

    /// Takes back what [`configure`](Self::configure) did.
    pub(crate) async fn release(&self) -> Result<(), Problem> {
        let Container { id, config, .. } = &self.container;
        self.run(Script::new(PROXMOX).call("release", [id, config, &self.container.released()])).await
    }

    async fn run(&self, script: Script) -> Result<(), Problem> {
        self.remote.run(&script).await.map(drop).map_err(|error| Problem::new(format!("{self}: {error}")))
    }
}
