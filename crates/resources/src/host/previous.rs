//! Rolling back the work that has left a running host unhealthy.

use kubewright_remote::{Remote, Script};

use super::perform::note;
use super::receipt::PENDING;
use super::{Error, Key, Kind, Process, Resource, Work, changing, health};

fn script() -> Script {
    changing().with(include_str!("previous.sh"))
}

/// Drops the copies that [`Work::keep_previous`] has made.
pub async fn forget_previous(remote: &dyn Remote) -> Result<(), Error> {
    remote.run(&script().then("forget_previous")).await?;
    Ok(())
}

impl Work {
    /// Whether it stops a process, or changes what one reads.
    pub fn disturbs(&self) -> bool {
        self.interrupts() || !self.outdated.is_empty()
    }

    /// Whether images are all that it puts on the host.
    pub fn brings_only_images(&self) -> bool {
        self.puts.iter().all(|put| matches!(put.resource, Resource::Image(..)))
    }

    /// What it writes, starts or removes.
    fn keys(&self) -> impl Iterator<Item = Key> {
        self.puts.iter().map(|put| put.resource.key()).chain(self.undos.iter().cloned())
    }

    fn files(&self) -> impl Iterator<Item = Key> {
        self.keys().filter(|key| matches!(key.kind, Kind::File | Kind::Generated | Kind::Binary))
    }

    /// The processes that it restarts, each with whether it is a unit.
    pub(super) fn restarted(&self) -> impl Iterator<Item = (&Process, bool)> {
        self.puts.iter().filter(|put| put.restart).filter_map(|put| match &put.resource {
            Resource::Unit(unit) => Some((unit, true)),
            Resource::StaticPod(pod) => Some((pod, false)),
            _ => None,
        })
    }

    /// Copies the files that the work is about to change, if any process depends on them.
    pub async fn keep_previous(&self, remote: &dyn Remote) -> Result<(), Error> {
        if self.disturbs() {
            remote.run(&self.files().fold(script(), |script, key| script.call("keep_previous", [&key.name]))).await?;
        }
        Ok(())
    }

    /// Puts back its own files and those that its processes read, and restarts these. The next plan has the work again.
    pub async fn roll_back(&self, remote: &dyn Remote) -> Result<(), Error> {
        // A plain file is compared by its text, and its status says whether that is secret.
        let is_undone = |key: &Key| match key.kind {
            Kind::File => self.undos.contains(key),
            kind => matches!(kind, Kind::Unit | Kind::Pod),
        };
        let pending = self.keys().filter(is_undone);
        let script = pending.fold(script(), |script, key| note(script, &key, &self.part, PENDING));
        let mut script = self.retire_pods(script.then("commit_notes"));
        let inputs = self.restarted().flat_map(|(process, _)| process.inputs.iter().cloned());
        for path in self.files().map(|key| key.name).chain(inputs).collect::<std::collections::BTreeSet<_>>() {
            script = script.call("put_previous", [path]);
        }
        for (process, is_unit) in self.restarted() {
            script = match is_unit {
                true => script.call("put_unit", [&process.name, "restart"]),
                false => script.call("restart_pod", [&process.name]),
            };
        }
        for unit in self.undos.iter().filter(|key| key.kind == Kind::Unit) {
            script = script.call("put_unit", [&unit.name, "start"]);
        }
        remote.run(&script).await?;
        for (process, is_unit) in self.restarted() {
            match is_unit {
                true => health::await_start(remote, process).await?,
                false if process.must_settle => health::await_settling(remote, process).await?,
                false => {}
            }
        }
        Ok(())
    }
}
