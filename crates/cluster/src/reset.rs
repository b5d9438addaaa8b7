//! `reset`: takes off the hosts what their receipts list, and nothing else.

use kubewright_engine::{Graph, Step};
use kubewright_resources::host::undo_all;
use kubewright_resources::{Change, Verb};

use crate::lock::Enough;
use crate::observe::{Seen, Survey};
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
            if chosen.iter().any(|seen| seen.facts.upkeep.last_backup.is_some()) {
                let loss = "the backups in /var/lib/kubewright/backups are deleted too; copy any that you need first";
                summary.warnings.push(loss.into());
            }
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
        } else if !self.limit.is_empty() && seen.facts.datastore == Some(kubewright_spec::Datastore::Sqlite) {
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
