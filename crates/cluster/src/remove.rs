//! `remove`, and the first half of `apply --replace`: taking one host out of the cluster.

use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kubewright_engine::Step;
use kubewright_resources::api::ObjectRef;
use kubewright_resources::host::undo_all;
use kubewright_resources::wait::{Unmet, until};
use kubewright_spec::{Host, Role};
use serde_json::json;

use crate::decide::{Leave, Leaver, Roll, can_leave, dialled};
use crate::etcd::Etcd;
use crate::lock::Enough;
use crate::observe::{Running, Server, Survey};
use crate::procedures::{Drain, Unmanaged};
use crate::{Error, Problem, Session, Summary, tunnel};

/// etcd lets no member go until those that stay have been in touch for five seconds.
const DEADLINE: Duration = Duration::from_secs(60);

/// Why a host leaves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leaving {
    ForGood,
    ToRejoin,
}

fn running<'s>(survey: &'s Survey<'_>) -> Result<&'s Running, Error> {
    let problem = Problem::new("no API server is ready, so no host can leave the cluster")
        .hint("repair it with `kubewright apply`; if etcd has lost its quorum, see `kubewright restore`");
    survey.running.as_ref().ok_or_else(|| Error::Refused([survey.unreachable_problems(), vec![problem]].concat()))
}

impl<'a> Session<'a> {
    /// The entry that the cluster file had for the node called `word`, if it has been dropped from there.
    pub async fn dropped_host(&self, word: &str) -> Result<Option<Host>, Error> {
        if self.spec.hosts.iter().any(|host| host.address == word) {
            return Ok(None);
        }
        let (survey, _) = self.survey(false).await?;
        let leaver = Leaver::find(self.spec, &survey, running(&survey)?, word)?;
        let Some(node) = leaver.node.filter(|_| leaver.host.is_none()) else { return Ok(None) };
        // A kubelet may write its own annotations, so only a plain name or address is dialled, and never this machine.
        let is_plain =
            |address: &&str| address.parse::<std::net::IpAddr>().is_ok() || kubewright_spec::is_node_name(address);
        // As a worker it has no share in the lock, which every run takes on the hosts of the file.
        let entry = json!({"address": dialled(node).filter(is_plain), "role": Role::Worker, "local": false});
        Ok(serde_json::from_value(entry).ok())
    }

    /// Drains a host, takes it out of etcd, resets it if it answers and deletes its Node, once `confirm` agrees.
    pub async fn remove(&self, word: &str, confirm: impl AsyncFn(&Summary) -> bool) -> Result<Summary, Error> {
        self.locked(Enough::Majority, self.depart(word, Leaving::ForGood, &confirm)).await
    }

    pub(crate) async fn depart(
        &self,
        word: &str,
        why: Leaving,
        confirm: &impl AsyncFn(&Summary) -> bool,
    ) -> Result<Summary, Error> {
        let (survey, _) = self.survey(true).await?;
        Error::refuse(survey.restore_objections())?;
        let leaver = Leaver::find(self.spec, &survey, running(&survey)?, word)?;
        let mut servers: Vec<_> = self.as_ready(&survey).collect().await;
        servers.sort_by_key(|(host, _)| leaver.host.is_some_and(|own| own.address == host.address));
        let (through, server) = servers.first().ok_or_else(|| Problem::new("the API does not stay up"))?;
        let roll = tunnel::read(server.roll_call()).await?;

        let mut summary = Summary::default();
        if why == Leaving::ToRejoin && leaver.is_sound(&roll) {
            self.progress.notice(&format!("{} is a sound member of the cluster, so it is not replaced", leaver.name));
            return Ok(summary);
        }
        let (graph, changes) = leaver.steps(&roll)?;
        summary.changes = changes;
        if leaver.host.is_some_and(|own| own.address == through.address) {
            let problem = Problem::new("has the only API server that is ready").on(&leaver.name);
            return Err(problem.hint("repair the others with `kubewright apply` first").into());
        }
        match why {
            Leaving::ForGood => leaver.check_not_endpoint(&survey)?,
            Leaving::ToRejoin => self.check_rejoining(&survey, &leaver, server).await?,
        }
        self.check_reset(&survey, &leaver)?;
        summary.warnings = warnings(&leaver, &roll);
        let emptied = leaver.seen.filter(|_| leaver.is_installed()).map(|seen| &seen.facts);
        summary.warnings.extend(crate::reset::losses(self.spec, emptied));
        if !summary.changes.is_empty() && !confirm(&summary).await {
            return Err(Problem::new("the removal was declined").into());
        }

        let perform = async |step: &Step<Leave>| {
            let done = self.leave(&step.action, &leaver, server).await;
            let explain =
                |problem: Problem| Problem { message: format!("{}: {}", step.title, problem.message), ..problem };
            done.map_err(|problem| explain(problem).on(&leaver.name).hint("fix the cause, then run the command again"))
        };
        let outcome = kubewright_engine::run(&graph, self.parallel, perform, |event| self.progress.step(event)).await;
        Error::fail(outcome.failed.into_iter().map(|(_, problem)| problem).collect()).map(|()| summary)
    }

    /// The host that answers must be the one that is meant, and safe to reset.
    fn check_reset(&self, survey: &Survey<'_>, leaver: &Leaver<'_, '_>) -> Result<(), Problem> {
        let Some(seen) = leaver.seen.filter(|_| leaver.is_installed()) else { return Ok(()) };
        let recorded = seen.facts.standing.member.as_ref().filter(|_| seen.facts.standing.identity.is_some());
        match recorded.filter(|record| record.node.name != leaver.name && leaver.node.is_some()) {
            Some(record) => Err(Problem::new(format!("is the node `{}`, not `{}`", record.node.name, leaver.name))
                .on(&seen.host.address)
                .hint(format!("if that node is gone, run `kubectl delete node {}`", leaver.name))),
            None => self.objection(survey, seen).map_or(Ok(()), Err),
        }
    }

    /// Refuses what would keep a reinstalled host from joining, before anything of its old self is removed.
    async fn check_rejoining(
        &self,
        survey: &Survey<'a>,
        leaver: &Leaver<'_, 'a>,
        server: &Server,
    ) -> Result<(), Error> {
        let Some(host) = leaver.host else {
            let problem = Problem::new("is not in the cluster file").on(&leaver.name);
            return Err(problem.hint("add it there, or take it out for good with `kubewright remove`").into());
        };
        self.remote(host)?;
        if leaver.is_installed() {
            return Ok(());
        }
        let mut after = survey.clone();
        if let Some(running) = &mut after.running {
            running.nodes.retain(|node| leaver.node.is_none_or(|own| own.name_any() != node.name_any()));
            running.members.retain(|member| leaver.members.iter().all(|own| own.id != member.id));
        }
        // Another host that lost its data is no reason to refuse: each is replaced in turn.
        after.seen.retain(|seen| {
            seen.host.address == host.address || seen.host.role == Role::Worker || seen.facts.standing.has_etcd_data
        });
        let plan = self.plan_from(after, Some(server)).await?;
        Error::refuse(self.fetch(&plan).await)
    }

    async fn leave(&self, action: &Leave, leaver: &Leaver<'_, '_>, server: &Server) -> Result<(), Problem> {
        match action {
            Leave::Drain(node) => Drain::new(self, server, node).run(Unmanaged::Evict).await,
            Leave::Etcd(id) => leave_etcd(server.etcd.as_ref().ok_or_else(|| Problem::new("no etcd runs"))?, id).await,
            Leave::Reset => {
                let Some(seen) = leaver.seen else { return Ok(()) };
                undo_all(&**self.remote(seen.host)?, &seen.facts.state.receipt).await.map_err(Problem::new)
            }
            Leave::Forget(node) => {
                // k3s would turn away a reinstalled host of this name, as it has another password.
                let password = ObjectRef::new("v1", "Secret", "kube-system", &format!("{node}.node-password.k3s"));
                let password = (self.spec.is_k3s()).then_some(password);
                for object in password.into_iter().chain([ObjectRef::new("v1", "Node", "", node)]) {
                    // k3s holds a Node back for a while, and would then take it from under the host's successor.
                    let delete = async || {
                        server.api.delete(&object).await?;
                        server.api.get(&object).await?.map_or(Ok(()), |_| Err(Unmet::yet("it is still there")))
                    };
                    until(format!("{object} to be deleted"), DEADLINE, delete).await.map_err(Problem::new)?;
                }
                Ok(())
            }
        }
    }
}

/// Asks again whether quorum can do without the member, as a drain takes time, and ends when the list lacks it.
async fn leave_etcd(etcd: &Etcd, id: &str) -> Result<(), Problem> {
    let has_left = async || {
        let roll = etcd.roll_call().await.map_err(Unmet::Yet)?;
        if roll.iter().all(|(member, _)| member.id != id) {
            return Ok(());
        }
        can_leave(&roll, id).map_err(Unmet::Yet)?;
        etcd.remove(id).await.map_err(Unmet::Yet)?;
        Err(Unmet::yet("it is still listed"))
    };
    until("etcd to let the member go", DEADLINE, has_left).await.map_err(Problem::new)
}

fn warnings(leaver: &Leaver<'_, '_>, roll: &Roll) -> Vec<String> {
    let (name, mut warnings) = (&leaver.name, Vec::new());
    if leaver.seen.is_none() {
        warnings.push(format!(
            "{name} does not answer, so it is not reset and keeps its data and keys; if it comes back, remove it again"
        ));
    }
    let voters = roll.iter().filter(|(member, _)| !member.is_learner).count();
    if voters <= 3 && leaver.members.iter().any(|member| !member.is_learner) {
        warnings.push(format!("without {name}, etcd can't survive the loss of another member"));
    }
    warnings
}
