//! Keeping a cluster recoverable, and recovering it: `backup`, `restore`, `certs renew`, `status` and `support`.
//!
//! All of these work over SSH alone.

mod archive;
mod backup;
mod bolt;
mod certificates;
mod founder;
mod redact;
mod restore;
mod route;
mod status;
mod support;
mod transfer;

use kubewright_components::recovery::libraries;
use kubewright_engine::{Graph, Step};
use kubewright_remote::Script;
use kubewright_spec::{Datastore, Role};

pub use archive::Backup;
pub use backup::Taken;
pub use status::{HostStatus, Status, Workload};
pub use transfer::Destination;

use crate::observe::{Seen, Survey};
use crate::{Error, Problem, Session};

/// `2027-01-04 13:40 UTC`.
fn date(seconds: i64) -> String {
    let time = time::OffsetDateTime::from_unix_timestamp(seconds).unwrap_or(time::OffsetDateTime::UNIX_EPOCH);
    format!("{} {:02}:{:02} UTC", time.date(), time.hour(), time.minute())
}

impl<'a> Survey<'a> {
    pub(crate) fn control_plane_hosts(&self) -> impl Iterator<Item = &Seen<'a>> {
        self.seen.iter().filter(|seen| seen.host.role == Role::ControlPlane)
    }

    fn remains(&self) -> Vec<route::Remains<'_>> {
        self.control_plane_hosts().map(|seen| route::Remains::of(&seen.host.address, &seen.facts)).collect()
    }

    /// Why nothing but a restore may change the cluster.
    pub(crate) fn restore_objections(&self) -> Vec<Problem> {
        route::objections(&self.remains())
    }
}

impl Session<'_> {
    /// Adds the shell of backups, restores and renewals.
    fn recovering(&self, script: Script) -> Script {
        libraries(self.spec.kubernetes.distribution).into_iter().fold(script, Script::with)
    }

    async fn run_on(&self, seen: &Seen<'_>, script: &Script) -> Result<String, Problem> {
        self.remote(seen.host)?.run(script).await.map_err(|error| Problem::new(error).on(&seen.host.address))
    }

    /// Does `work` on all of `hosts`: at once, or `singly` and then only until one fails.
    async fn on_each<'s, 'h: 's>(
        &self,
        title: &str,
        hosts: impl IntoIterator<Item = &'s Seen<'h>>,
        singly: bool,
        work: impl AsyncFn(&'s Seen<'h>) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        let mut graph = Graph::default();
        for seen in hosts {
            graph.add(Step::new(title, seen).on(seen.name()).exclusive_if(singly), []);
        }
        let perform = async |step: &Step<&'s Seen<'h>>| work(step.action).await;
        let outcome = kubewright_engine::run(&graph, self.parallel, perform, |event| self.progress.step(event)).await;
        let explain = |(step, problem): (&Step<&Seen<'_>>, Problem)| {
            let problem = problem.hint("fix the cause, then run the command again");
            Problem { message: format!("{title}: {}", problem.message), ..problem }.on(step.action.name())
        };
        Error::fail(outcome.failed.into_iter().map(explain).collect())
    }

    /// Refuses to back up or restore a datastore that is not on the hosts.
    fn check_datastore(&self, survey: &Survey<'_>) -> Result<(), Problem> {
        match self.spec.datastore(survey.datastore()) {
            Datastore::External => Err(Problem::new("the cluster's datastore is external")
                .hint("back it up and restore it with its own tools, and keep k3s's token with it")),
            _ => Ok(()),
        }
    }

    /// Refuses hosts of another cluster than the file's.
    fn check_ownership(&self, survey: &Survey<'_>) -> Result<(), Error> {
        let identity = survey.seen.iter().find_map(|seen| seen.facts.standing.identity.as_ref());
        let foreign = |seen: &Seen<'_>| {
            let standing = &seen.facts.standing;
            let message = match &standing.member {
                Some(member) if member.cluster.name != self.spec.name => {
                    format!("belongs to the cluster `{}`, not to `{}`", member.cluster.name, self.spec.name)
                }
                None if standing.identity.is_some() || !standing.traces.is_empty() => {
                    "has a Kubernetes that Kubewright did not set up".into()
                }
                _ if standing.identity.is_some() && standing.identity.as_ref() != identity => {
                    "belongs to another cluster than the hosts before it in the file".into()
                }
                _ => return None,
            };
            Some(Problem::new(message).on(&seen.host.address).hint("keep only this cluster's hosts in the file"))
        };
        Error::refuse(survey.seen.iter().filter_map(foreign).collect())
    }
}

#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
