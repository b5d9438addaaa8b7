//! `apply`: plan, ask, fetch, and carry out.

use kubewright_resources::Change;

use crate::decide::Action;
use crate::lock::Enough;
use crate::pki::{Authority, Tokens};
use crate::plan::Plan;
use crate::procedures::Run;
use crate::remove::Leaving;
use crate::{Error, Problem, Session, Summary};

/// One plan brings the API back, and the next does what had to wait for it.
const MOST_PLANS: usize = 2;

/// Once there have been `changes`, a refusal is a failure.
fn after(changes: &[Change], error: Error) -> Error {
    match error {
        Error::Refused(problems) if !changes.is_empty() => Error::Failed(problems),
        error => error,
    }
}

impl Session<'_> {
    /// Makes the cluster match its file, and waits until it is ready. Each plan with changes is put
    /// to `confirm` first. Returns what was done, and the hosts that could not be reached.
    ///
    /// First, the cluster lets go of what it has of the hosts to be `replaced`.
    pub async fn apply(&self, replaced: &[String], confirm: impl AsyncFn(&Summary) -> bool) -> Result<Summary, Error> {
        self.locked(Enough::Majority, async {
            let mut changes = Vec::new();
            for word in replaced {
                let summary = self.depart(word, Leaving::ToRejoin, &confirm).await;
                changes.extend(summary.map_err(|error| after(&changes, error))?.changes);
            }
            self.converge(changes, &confirm).await
        })
        .await
    }

    /// Plans and carries out until nothing is left, under a lock that is held. `changes` have been made already.
    pub(crate) async fn converge(
        &self,
        mut changes: Vec<Change>,
        confirm: &impl AsyncFn(&Summary) -> bool,
    ) -> Result<Summary, Error> {
        for _ in 0..MOST_PLANS {
            let outcome = self.apply_once(confirm).await;
            self.discard_fetched().await;
            let summary = outcome.map_err(|error| after(&changes, error))?;
            changes.extend_from_slice(&summary.changes);
            if !summary.deferred {
                return Ok(Summary { changes, ..summary });
            }
        }
        Err(Error::Failed(vec![Problem::new("the API does not stay up").hint("run `kubewright apply` again")]))
    }

    async fn apply_once(&self, confirm: &impl AsyncFn(&Summary) -> bool) -> Result<Summary, Error> {
        let plan = self.make_plan(true).await?;
        if let Some(adoption) = plan.adoption.as_ref().filter(|_| !self.may_adopt) {
            return Err(adoption.unasked().into());
        }
        if !plan.summary.changes.is_empty() && !confirm(&plan.summary).await {
            return Err(Problem::new("the plan was declined").into());
        }
        self.progress.phase("fetch and check artifacts");
        let authority = async {
            match plan.survey.authority() {
                Some(authority) => Ok(authority.clone()),
                None => {
                    let kubernetes = &self.spec.kubernetes;
                    let (distribution, tokens) = (kubernetes.distribution, Tokens::read(&kubernetes.k3s)?);
                    let generate = move || Authority::generate(distribution, &tokens);
                    tokio::task::spawn_blocking(generate).await.map_err(Problem::new)??.with_own(self.spec)
                }
            }
        };
        let (fetched, authority) = tokio::join!(self.fetch(&plan), authority);
        Error::refuse(fetched)?;

        let Plan { survey, resolved, graph, summary, backs_up, preparation, adoption } = plan;
        if !preparation.is_empty() {
            return self.prepare_machines(preparation, Box::pin(self.apply_once(confirm))).await;
        }
        if let Some(adoption) = &adoption {
            self.take_over(adoption).await.map_err(|problem| Error::Failed(vec![problem]))?;
        }
        if let Some(reason) = backs_up {
            let place = self.keep_backup(&survey, reason).await;
            let remedy = format!("the {reason} has not begun; fix the cause, and apply again");
            let stop = if adoption.is_some() { Error::Failed } else { Error::Refused };
            let place = place.map_err(|problem| stop(vec![problem.hint(remedy)]))?;
            self.progress.notice(&format!("backup from before the {reason}: {place}"));
        }
        let nodes = &resolved.cluster.nodes;
        let through = survey.running.as_ref().map(|running| &running.through);
        let entry = nodes.iter().position(|node| match through {
            Some(host) => *host == node.host.address,
            None => node.is_control_plane() && !resolved.joiners.contains(&node.peer.name),
        });
        let entry = entry.ok_or_else(|| Problem::new("no control-plane host can be started"))?;
        let present = nodes.iter().filter(|node| self.selects(&node.host.address, &node.peer.name)).count();
        let absent_nodes =
            resolved.cluster.peers.as_ref().map_or(0, |peers| peers.len().saturating_sub(present)) as u64;
        let run = Run {
            session: self,
            survey: &survey,
            cluster: &resolved.cluster,
            authority: &authority?,
            entry,
            absent_nodes,
        };
        match self.renewing_around(&survey, async { Error::fail(run.execute(&graph).await) }).await {
            Ok(()) => Ok(summary),
            Err(error) => Err(Error::Failed([&summary.unreachable, error.problems()].concat())),
        }
    }

    /// Gets and checks every artifact that the plan will send, before any host is changed.
    pub(crate) async fn fetch(&self, plan: &Plan<'_>) -> Vec<Problem> {
        let works = plan.graph.steps().filter_map(|step| match &step.action {
            Action::Put(node, work) | Action::Change(node, work, _) => {
                Some((plan.resolved.cluster.nodes[*node].host, work))
            }
            _ => None,
        });
        self.fetch_for(&works.collect::<Vec<_>>()).await
    }
}
