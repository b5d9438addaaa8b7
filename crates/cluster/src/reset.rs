//! `reset`: takes off the hosts what their receipts list, and nothing else.

use kubewright_engine::{Graph, Step};
use kubewright_resources::host::undo_all;
use kubewright_resources::{Change, Verb};
use kubewright_spec::{BundledAddon, Datastore, Spec};

use crate::lock::Enough;
use crate::observe::{Facts, Seen, Survey};
use crate::{Error, Problem, Session, Summary};

impl Session<'_> {
    /// Destroys the cluster and its data, once `confirm` agrees. Needs only SSH.
    pub async fn reset(&self, confirm: impl AsyncFn(&Summary) -> bool) -> Result<Summary, Error> {
        self.locked(Enough::ThoseThatAnswer, async {
            let (survey, _) = self.survey(true).await?;
            self.check_limit(&survey)?;
            let is_chosen = |seen: &&Seen<'_>| {
                self.selects(&seen.host.address, seen.name()) && !seen.facts.state.receipt.is_empty()
            };
            let chosen: Vec<_> = survey.seen.iter().filter(is_chosen).collect();
            Error::refuse(chosen.iter().filter_map(|seen| self.objection(&survey, seen)).collect())?;

            let mut summary = Summary { unreachable: survey.unreachable_problems(), ..Summary::default() };
            summary.unreachable.retain(|problem| problem.host.as_ref().is_some_and(|host| self.selects(host, "")));
            summary.warnings.extend(losses(self.spec, chosen.iter().map(|seen| &seen.facts)));
            let mut graph = Graph::default();
            for seen in chosen {
                summary
                    .changes
                    .extend(seen.facts.state.receipt.keys().map(|key| Change::new(Verb::Remove, key).on(seen.name())));
                graph.add(Step::new("reset", seen).on(seen.name()), []);
            }
            let guests = self.guests_to_release(&survey, &mut summary).await;
            if !summary.changes.is_empty() && !confirm(&summary).await {
                return Err(Problem::new("the reset was declined").into());
            }
            let reset = async |step: &Step<&Seen<'_>>| {
                let Seen { host, facts } = step.action;
                let undone = undo_all(&**self.remote(host)?, &facts.state.receipt).await;
                undone.map_err(|error| {
                    Problem::new(error).on(&host.address).hint("fix the cause, then run `kubewright reset` again")
                })
            };
            let outcome = kubewright_engine::run(&graph, self.parallel, reset, |event| self.progress.step(event)).await;
            Error::fail(outcome.failed.into_iter().map(|(_, problem)| problem).collect())?;
            let released = futures::future::join_all(guests.iter().map(|guest| guest.release())).await;
            Error::fail(released.into_iter().filter_map(Result::err).collect()).map(|()| summary)
        })
        .await
    }

    pub(crate) fn objection(&self, survey: &Survey<'_>, seen: &Seen<'_>) -> Option<Problem> {
        let standing = &seen.facts.standing;
        let member = standing.member.as_ref()?;
        let is_listed = |running: &crate::observe::Running| {
            running.members.iter().any(|listed| listed.address().as_ref() == member.node.addresses.first())
        };
        let trusts_another = |other: &Seen<'_>| {
            standing
                .identity
                .as_ref()
                .zip(other.facts.standing.identity.as_ref())
                .is_some_and(|(own, other)| own != other)
        };
        let problem = if member.cluster.name != self.spec.name {
            Problem::new(format!("belongs to the cluster `{}`, not to `{}`", member.cluster.name, self.spec.name))
                .hint("reset it with that cluster's file")
        } else if self.limit.is_empty() && survey.seen.iter().any(trusts_another) {
            Problem::new("the hosts belong to different clusters of one name")
                .hint("keep only one cluster's hosts in the file, or name the one to reset with `--limit`")
        } else if let Some(problem) = crate::decide::objection_to_reset(&seen.facts) {
            problem
        } else if !self.limit.is_empty() && seen.facts.datastore == Some(Datastore::Sqlite) {
            Problem::new("has the cluster's only database").hint("to destroy the whole cluster, drop `--limit`")
        } else if !self.limit.is_empty() && standing.has_etcd_data && survey.running.as_ref().is_none_or(is_listed) {
            Problem::new("is a member of etcd, which would go on counting it towards quorum")
                .hint("take it out with `kubewright remove`, or reset the whole cluster")
        } else {
            return None;
        };
        Some(problem.on(&seen.host.address))
    }
}

/// The user's own data that goes when these hosts are reset, although no change names it.
pub(crate) fn losses<'f>(spec: &Spec, hosts: impl IntoIterator<Item = &'f Facts>) -> Vec<String> {
    let hosts = Vec::from_iter(hosts);
    let has_backups = hosts.iter().any(|facts| facts.upkeep.last_backup.is_some());
    let has_volumes =
        !hosts.is_empty() && spec.is_k3s() && !spec.kubernetes.k3s.disable.contains(&BundledAddon::LocalStorage);
    let data = [
        has_backups.then_some("the backups in /var/lib/kubewright/backups"),
        has_volumes.then_some("the local-path volumes in /var/lib/rancher/k3s/storage"),
    ];
    data.into_iter().flatten().map(|data| format!("{data} are deleted too; copy any that you need first")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backups_and_k3ss_volumes_are_named_before_they_go() {
        let lost = |kubernetes: &str, hosts: &[Facts]| {
            let head = "apiVersion: kubewright/v1\nname: a\nhosts: [{address: 192.0.2.1, role: control-plane}]";
            let spec = Spec::parse(&format!("{head}\nkubernetes: {{{kubernetes}}}"), "cluster.yaml".as_ref()).unwrap();
            losses(&spec, hosts).join("\n")
        };
        let mut hosts = [Facts::default()];
        assert_eq!(lost("distribution: kubeadm", &hosts), "");
        assert_eq!(lost("distribution: k3s, k3s: {disable: [local-storage]}", &hosts), "");
        assert_eq!(lost("distribution: k3s", &[]), "");
        assert!(lost("distribution: k3s", &hosts).contains("/var/lib/rancher/k3s/storage"));
        hosts[0].upkeep.last_backup = Some(1);
        assert!(lost("distribution: kubeadm", &hosts).contains("/var/lib/kubewright/backups"));
    }
}
