//! `backup`: a control-plane host takes it, and this machine fetches and checks it.

use std::cell::RefCell;

use kubewright_components::recovery::key_files;
use kubewright_remote::Script;
use serde::Serialize;

use super::archive::{Backup, Snapshot};
use super::transfer::{DEADLINE, Destination, download};
use crate::observe::{Seen, Survey};
use crate::{Error, Problem, Session};

/// How many of those from before a change each host keeps. A change that is resumed takes another.
const KEPT: u16 = 5;

/// A backup that has been written.
#[derive(Clone, Debug, Serialize)]
pub struct Taken {
    /// The host that took it.
    pub host: String,
    /// The version of Kubernetes.
    pub version: String,
    /// etcd's revision.
    pub revision: Option<u64>,
    /// Its size.
    pub bytes: u64,
}

impl Session<'_> {
    /// Writes all that it takes to rebuild the cluster from nothing. Any one healthy control-plane host will do.
    pub async fn backup(&self, destination: Destination) -> Result<Taken, Error> {
        let survey = self.survey_hosts(false).await?;
        self.check_ownership(&survey)?;
        self.check_datastore(&survey)?;
        Error::refuse(survey.restore_objections())?;
        self.progress.phase("take the backup");
        let mut problems = Vec::new();
        for seen in self.holders(&survey)? {
            match self.fetch_backup(seen, &destination).await {
                Ok(taken) => return destination.land().map(|()| taken).map_err(|problem| Error::Failed(vec![problem])),
                Err(problem) => problems.push(problem.on(&seen.host.address).hint("see `kubewright status`")),
            }
        }
        Err(Error::Failed([survey.unreachable_problems(), problems].concat()))
    }

    async fn fetch_backup(&self, seen: &Seen<'_>, destination: &Destination) -> Result<Taken, Problem> {
        let path = self.take_backup(seen, "manual", 1).await?;
        let send = self.recovering(Script::new("")).call("send", [path]);
        let fetched = download(&**self.remote(seen.host)?, &send, destination.file()?).await?;
        let unsound = |cause| Problem::new(format!("its backup is unsound: {cause}"));
        let backup = tokio::task::block_in_place(|| Backup::read(fetched.file)).map_err(unsound)?;
        backup.authority(self.spec)?;
        Ok(Taken {
            host: seen.name().into(),
            version: format!("v{}", backup.member.versions.kubernetes),
            revision: if let Snapshot::Etcd(_, revision) = backup.snapshot { Some(revision) } else { None },
            bytes: fetched.size,
        })
    }

    /// Has each control-plane host keep a checked backup, named for its `reason`. One is enough. Returns where it is.
    pub(crate) async fn keep_backup(&self, survey: &Survey<'_>, reason: &str) -> Result<String, Problem> {
        if let Err(problem) = self.check_datastore(survey) {
            return Ok(format!("none, as {}", problem.message));
        }
        let place = RefCell::new(None);
        let take = async |seen: &Seen<'_>| {
            let path = self.take_backup(seen, reason, KEPT).await?;
            place.replace(Some(format!("{}:{path}", seen.name())));
            Ok(())
        };
        let outcome = async { self.on_each("back up", self.holders(survey)?, false, take).await }.await;
        let problem = outcome.err().and_then(|error| error.problems().first().cloned());
        place.take().ok_or_else(|| problem.unwrap_or_else(|| Problem::new("no backup was taken")))
    }

    fn holders<'s, 'h>(&self, survey: &'s Survey<'h>) -> Result<Vec<&'s Seen<'h>>, Error> {
        let has_all = |seen: &&Seen<'_>| seen.facts.standing.has_etcd_data && seen.facts.authority.is_some();
        let holders: Vec<_> = survey.control_plane_hosts().filter(has_all).collect();
        let none = Problem::new("no control-plane host that answers has the cluster's data")
            .hint("bring one back, or build the cluster with `kubewright apply`");
        if holders.is_empty() {
            Err(Error::Failed([vec![none], survey.unreachable_problems()].concat()))
        } else {
            Ok(holders)
        }
    }

    async fn take_backup(&self, seen: &Seen<'_>, reason: &str, keep: u16) -> Result<String, Problem> {
        let keep = keep.to_string();
        let keys = key_files(self.spec.kubernetes.distribution).collect::<Vec<_>>();
        let script = self.recovering(Script::new("")).call("take_backup", [&[reason, &keep], &keys[..]].concat());
        let taken = self.run_on(seen, &script.within(DEADLINE)).await;
        let failed =
            |problem: Problem| Problem { message: format!("cannot take a backup: {}", problem.message), ..problem };
        Ok(taken.map_err(failed)?.trim().into())
    }
}
