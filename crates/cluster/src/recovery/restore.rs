//! `restore`: from a backup, or from the members that have survived.

use std::time::Duration;

use futures::future::join_all;
use kubewright_components::recovery::key_files;
use kubewright_components::{MEMBER_FILE, Member, host_parts};
use kubewright_remote::Script;
use kubewright_resources::host::{self, changing};
use kubewright_resources::{Change, Verb};
use kubewright_spec::{Datastore, Role, Spec};
use serde_json::json;

use super::archive::{Backup, Snapshot};
use super::bolt::{Database, Splice};
use super::date;
use super::founder::Founder;
use super::route::{Origin, Route, next_revision, route};
use super::transfer::{DEADLINE, Upload, download};
use crate::clock::now;
use crate::etcd::peer_url;
use crate::lock::Enough;
use crate::observe::{Restore, Stage};
use crate::observe::{Seen, Survey, check_unclaimed};
use crate::offline::{Needs, watched};
use crate::pki::{self, Authority};
use crate::{Error, Problem, Session, Summary, decide, tunnel};

const NEIGHBOUR: Duration = Duration::from_secs(3);
const ETCD_PORT: u16 = 2379;

/// All that is written to the hosts, worked out before the first of them is changed.
struct Prepared<'a> {
    /// The hosts as they will be once they are emptied, and the seed has the data.
    foreseen: Survey<'a>,
    authority: Authority,
    /// Records what is on the seed, so that `reset` takes away what comes after.
    membership: host::Work,
    name: String,
    peer_url: String,
}

impl Backup {
    fn is_sqlite(&self) -> bool {
        matches!(self.snapshot, Snapshot::Sqlite(_))
    }

    /// The keys, if this is a backup of the cluster that `spec` describes.
    pub(super) fn authority(&self, spec: &Spec) -> Result<Authority, Problem> {
        let (cluster, distribution) = (&self.member.cluster, spec.kubernetes.distribution);
        if cluster.name != spec.name || cluster.distribution != distribution.to_string() {
            let message = format!("the backup is of the {} cluster {:?}", cluster.distribution, cluster.name);
            return Err(Problem::new(message).hint("use that cluster's file, or another backup"));
        }
        Authority::from_files(|path| self.file(path))
            .filter(|authority| authority.is_whole(cluster.encrypt_secrets))
            .filter(|authority| authority.is_whole(cluster.encrypt_secrets))
            .ok_or_else(|| Problem::new("the backup lacks some of the cluster's keys").hint("use another backup"))
    }
}

impl<'a> Session<'a> {
    /// Brings the cluster back from `backup`, or without one from the newest data that a surviving member has.
    /// It asks `confirm` once. What the hosts held is set aside.
    pub async fn restore(
        &self,
        backup: Option<Backup>,
        confirm: impl AsyncFn(&Summary) -> bool,
    ) -> Result<Summary, Error> {
        self.locked(Enough::ThoseThatAnswer, async {
            let survey = self.survey_hosts(true).await?;
            self.check_ownership(&survey)?;
            self.check_datastore(&survey)?;
            let hosts: Vec<_> = survey.control_plane_hosts().collect();
            let is_sqlite = backup.as_ref().is_some_and(Backup::is_sqlite);
            let origin = match backup {
                Some(_) => Origin::File,
                None if survey.datastore() == Some(Datastore::Sqlite) => {
                    return Err(Problem::new("SQLite has no quorum to lose").hint("name a backup to restore").into());
                }
                None => Origin::Survivors { has_quorum: self.has_quorum(&survey).await },
            };
            let records = || survey.seen.iter().filter_map(|seen| seen.facts.standing.member.as_ref());
            let entry = backup.iter().map(|backup| &backup.member).chain(records()).next();
            let favourite =
                hosts.iter().position(|seen| Some(&seen.host.address) == entry.map(|own| &own.cluster.address));
            let route = route(&survey.remains(), origin, favourite, now());
            let mut summary = Summary { unreachable: survey.unreachable_problems(), ..Summary::default() };
            // A bare host is left bare until it joins.
            let is_involved =
                |seen: &&Seen<'_>| seen.facts.standing.member.is_some() || seen.facts.upkeep.restore.is_some();
            let mut involved: Vec<_> = hosts.iter().copied().filter(is_involved).collect();
            let began =
                match route.map_err(|problem| Error::Refused([&summary.unreachable[..], &[problem]].concat()))? {
                    Route::Resume { began } => began,
                    Route::Anew { began, seed, survivors } => {
                        let prepared = self.prepare(&survey, hosts[seed], backup.as_ref()).await?;
                        self.check_absentees(&survey, hosts[seed]).await?;
                        if let Some(api) = self.spec.api.as_ref().filter(|_| involved.is_empty()) {
                            // The cluster may still run on other hosts, and its nodes would trust a twin.
                            check_unclaimed(&**self.remote(hosts[seed].host)?, api).await?;
                        }
                        describe(&mut summary, &survey, hosts[seed], backup.as_ref());
                        if !confirm(&summary).await {
                            return Err(Problem::new("the restore was declined").into());
                        }
                        involved.extend(Some(hosts[seed]).filter(|seed| !is_involved(seed)));
                        self.note(&involved, began, Stage::Emptying).await?;
                        self.empty(&involved, began).await?;
                        let snapshot = match backup {
                            Some(backup) => backup.snapshot,
                            None => self.newest(survivors.iter().map(|&index| hosts[index]).collect(), began).await?,
                        };
                        self.sow(&prepared, hosts[seed], &snapshot, began).await?;
                        self.note(&involved, began, Stage::Starting).await?;
                        began
                    }
                };
            let agreed = !summary.changes.is_empty();
            let confirm = async |plan: &Summary| agreed || confirm(plan).await;
            let finish = async {
                let applied = self.converge(Vec::new(), &confirm).await?;
                if !is_sqlite {
                    return Ok(applied);
                }
                self.restart_watchers(&survey).await?;
                self.converge(applied.changes, &confirm).await
            };
            let applied = finish.await.map_err(|error: Error| {
                let restored = Problem::new("the data is restored, but the cluster is not yet whole")
                    .hint("fix the cause, then run the restore again");
                Error::Failed([error.problems(), &[restored]].concat())
            })?;
            self.note(&involved, began, Stage::Finished).await?;
            summary.changes.extend(applied.changes);
            Ok(summary)
        })
        .await
    }

    /// SQLite's revision can't be raised, so whatever has seen the old data must start afresh.
    async fn restart_watchers(&self, survey: &Survey<'_>) -> Result<(), Error> {
        let restart = async |seen: &Seen<'_>| {
            let script = self.recovering(changing()).call("restart_watchers", [seen.host.role.to_string()]);
            self.run_on(seen, &script).await.map(drop)
        };
        let ran = survey.seen.iter().filter(|seen| seen.facts.has_kubelet_certificate);
        self.on_each("restart the containers", ran, false, restart).await
    }

    async fn has_quorum(&self, survey: &Survey<'_>) -> bool {
        let members = survey.control_plane_hosts().filter_map(|seen| self.server_on(survey, seen)?.etcd);
        join_all(members.map(async |etcd| etcd.members().await.is_ok())).await.contains(&true)
    }

    /// A member that runs on, out of reach, would serve the old data beside the new.
    async fn check_absentees(&self, survey: &Survey<'_>, seed: &Seen<'_>) -> Result<(), Error> {
        let remote = self.remote(seed.host)?;
        let absent = survey.unreachable.iter().filter(|(host, _)| host.role == Role::ControlPlane);
        let alive = absent.map(async |(host, problem)| {
            let address = host.node_addresses.first().map_or_else(|| host.address.clone(), ToString::to_string);
            let message = format!("its etcd member still runs, but SSH does not reach it: {}", problem.message);
            let problem = Problem::new(message).on(&host.address).hint("mend its SSH, or turn it off");
            tunnel::something_serves(&**remote, &address, ETCD_PORT, NEIGHBOUR).await.then_some(problem)
        });
        Error::refuse(join_all(alive).await.into_iter().flatten().collect())
    }

    /// Refuses what the `apply` that follows would refuse, and fetches what the seed needs.
    async fn prepare(
        &self,
        survey: &Survey<'a>,
        seed: &Seen<'a>,
        backup: Option<&Backup>,
    ) -> Result<Prepared<'a>, Error> {
        let own = seed.facts.authority.clone().zip(seed.facts.standing.member.clone());
        let (authority, mut template) = match backup {
            Some(backup) => (backup.authority(self.spec)?, backup.member.clone()),
            None => own.ok_or_else(|| Problem::new("has no record of its cluster").on(&seed.host.address))?,
        };
        let identity = authority.file(&format!("{}.crt", authority.layout.server_ca)).and_then(pki::identity);
        let is_other =
            |seen: &&Seen<'_>| seen.facts.standing.identity.as_ref().is_some_and(|own| Some(own) != identity.as_ref());
        let other = |seen: &Seen<'_>| {
            Problem::new("belongs to another cluster than the backup's, with other keys")
                .on(&seen.host.address)
                .hint("if that cluster is no longer wanted, remove it with `kubewright reset`")
        };
        Error::refuse(survey.seen.iter().filter(is_other).map(other).collect())?;
        let version = &template.versions.kubernetes;
        if let Some(wanted) = self.spec.kubernetes.version.as_ref().filter(|wanted| *wanted != version) {
            let message = format!("`kubernetes.version` is v{wanted}, but the data is from v{version}");
            return Err(Problem::new(message).hint(format!("set it to v{version}, restore, and then upgrade")).into());
        }

        let datastore = if backup.is_some_and(Backup::is_sqlite) { Datastore::Sqlite } else { Datastore::Etcd };
        let node = decide::identify(self.spec, seed).map_err(|problem| problem.on(&seed.host.address))?;
        let (name, peer_url) = (node.peer.name.clone(), peer_url(node.address));
        if !template.cluster.shared {
            template.cluster.address = node.address.to_string();
        }
        let seen = survey.seen.iter().map(|seen| Seen { host: seen.host, facts: seen.facts.clone() }).collect();
        let mut foreseen = Survey { seen, unreachable: survey.unreachable.clone(), running: None };
        for Seen { host, facts } in &mut foreseen.seen {
            let is_seed = host.address == seed.host.address;
            let standing = &mut facts.standing;
            let peer = standing.member.as_ref().map(|own| &own.node).or(is_seed.then_some(&node.peer)).cloned();
            standing.member = peer.map(|peer| {
                let mut record: Member = template.clone();
                record.etcd_members = is_seed.then(|| format!("{name}={peer_url}")).into_iter().collect();
                (record.node, record.founder) = (peer, is_seed);
                record
            });
            (standing.has_etcd_data, standing.etcd_has_served) = (is_seed, false);
            facts.pod_images.clear();
            (facts.datastore, facts.k3s_version) = (is_seed.then_some(datastore), None);
            if is_seed {
                (standing.identity, facts.authority) = (identity.clone(), Some(authority.clone()));
            }
        }

        let mut cluster = self.resolve(&foreseen).await?.cluster;
        // The add-ons' versions are unknown until the API is back. What the host's own parts lack shows below.
        let _ = self.complete(&mut cluster).await;
        let node = cluster.nodes.iter().find(|node| node.host.address == seed.host.address);
        let node = node.ok_or_else(|| Problem::new("cannot be started").on(&seed.host.address))?;
        Error::refuse(decide::preflight(&cluster, node, &seed.facts))?;
        let (parts, mut state) = (host_parts(&cluster, node).map_err(Problem::new)?, seed.facts.state.clone());
        state.complete(&**self.remote(seed.host)?, &parts).await.map_err(Problem::new)?;
        let works = host::diff(&parts, &state);
        Error::refuse(watched(&self.store, self.progress, Needs::of(&works).fetch(&self.store)).await)?;
        let membership = works.into_iter().next().unwrap_or_default();
        Ok(Prepared { foreseen, authority, membership, name, peer_url })
    }

    async fn note(&self, hosts: &[&Seen<'_>], began: i64, stage: Stage) -> Result<(), Error> {
        let script = self.recovering(changing()).call("note_restore", [json!(Restore::new(began, stage)).to_string()]);
        let noted = join_all(hosts.iter().map(|seen| self.run_on(seen, &script))).await;
        Error::fail(noted.into_iter().filter_map(Result::err).collect())
    }

    async fn empty(&self, hosts: &[&Seen<'_>], began: i64) -> Result<(), Error> {
        let keys = key_files(self.spec.kubernetes.distribution).map(String::from);
        let script = self.recovering(changing()).call("set_aside", [began.to_string()].into_iter().chain(keys));
        let set_aside = async |seen: &Seen<'_>| self.run_on(seen, &script).await.map(drop);
        self.on_each("set the data aside", hosts.iter().copied(), false, set_aside).await
    }

    /// The database with the highest revision. A member applies only what a quorum has accepted.
    async fn newest(&self, survivors: Vec<&Seen<'_>>, began: i64) -> Result<Snapshot, Error> {
        self.progress.phase("compare the survivors' data");
        let send = self.recovering(Script::new("")).call("send_set_aside", [began.to_string()]);
        let (mut newest, mut problems) = (None, Vec::new());
        for seen in survivors {
            let fetch = async {
                let file = tempfile::tempfile().map_err(Problem::new)?;
                download(&**self.remote(seen.host)?, &send, file).await
            };
            // Data that merely failed to arrive may be the newest.
            let bytes = fetch.await.map_err(|problem| Error::Failed(vec![problem.on(&seen.host.address)]))?;
            match Database::open(&bytes).and_then(|database| database.revision()) {
                Ok(revision) if newest.as_ref().is_some_and(|(_, best, _)| *best >= revision) => {}
                Ok(revision) => newest = Some((bytes, revision, seen.name())),
                Err(cause) => problems.push(Problem::new(format!("cannot use its data: {cause}")).on(seen.name())),
            }
        }
        let Some((bytes, revision, name)) = newest else {
            let remedy = "restore from a backup, with `kubewright restore FILE`";
            return Err(Error::Failed(problems.into_iter().map(|problem| problem.hint(remedy)).collect()));
        };
        problems.iter().for_each(|problem| self.progress.notice(&problem.to_string()));
        self.progress.notice(&format!("{name} has the newest data, at revision {revision}"));
        Ok(Snapshot::Etcd(bytes, revision))
    }

    /// Writes each host's record and keys, and last of all the seed's data.
    async fn sow(
        &self,
        prepared: &Prepared<'_>,
        seed: &Seen<'_>,
        snapshot: &Snapshot,
        began: i64,
    ) -> Result<(), Error> {
        let record = async |seen: &Seen<'_>| {
            if seen.host.address == seed.host.address {
                prepared.membership.perform(&**self.remote(seen.host)?, &self.store).await.map_err(Problem::new)?;
            }
            let record = format!("{:#}\n", json!(seen.facts.standing.member));
            let mut script = changing().call("put_file", [MEMBER_FILE, "644", &record]);
            for (path, text) in prepared.authority.files().filter(|_| seen.facts.authority.is_some()) {
                script = script.call("put_file", [path, if path.ends_with(".crt") { "644" } else { "600" }, text]);
            }
            self.run_on(seen, &script.call("sync", ["-f", "/etc", MEMBER_FILE])).await.map(drop)
        };
        let recorded = prepared.foreseen.seen.iter().filter(|seen| seen.facts.standing.member.is_some());
        self.on_each("membership", recorded, false, record).await?;

        let founder = Founder { name: &prepared.name, peer_url: &prepared.peer_url, began };
        let put = async |seen: &Seen<'_>| {
            let Upload { arguments, input } = data(&founder, snapshot).await.map_err(Problem::new)?;
            let script = self.recovering(changing()).call("put_data", arguments).within(DEADLINE);
            self.remote(seen.host)?.feed(&script, input).await.map(drop).map_err(Problem::new)
        };
        self.on_each("restore the data", [seed], false, put).await
    }
}

async fn data(founder: &Founder<'_>, snapshot: &Snapshot) -> std::io::Result<Upload> {
    let mut upload = Upload::new();
    match snapshot {
        Snapshot::Etcd(old, revision) => {
            for (name, head) in founder.files() {
                upload = upload.with(&name, Splice { head, ..Splice::default() }, old).await?;
            }
            let database = founder.database(&Database::open(old)?, next_revision(*revision, now()))?;
            upload = upload.with("member/snap/db", database, old).await?;
        }
        Snapshot::Sqlite(files) => {
            for (name, old) in ["state.db", "state.db-wal"].into_iter().zip(files) {
                upload = upload.with(name, Splice { kept: 0..old.size, ..Splice::default() }, old).await?;
            }
        }
    }
    Ok(upload)
}

fn describe(summary: &mut Summary, survey: &Survey<'_>, seed: &Seen<'_>, backup: Option<&Backup>) {
    for seen in survey.control_plane_hosts().filter(|seen| seen.facts.standing.has_etcd_data) {
        summary.changes.push(Change::new(Verb::Run, "stop the control plane, and set its data aside").on(seen.name()));
    }
    let source =
        backup.map_or("the survivors' newest data".into(), |backup| format!("the backup of {}", date(backup.taken)));
    summary.changes.push(Change::new(Verb::Run, format!("start from {source}")).on(seed.name()));
    summary.changes.push(Change::new(Verb::Run, "apply the cluster file, which joins the other hosts"));
    summary.warnings.push(match backup {
        Some(backup) if backup.is_sqlite() => {
            "API outage; every container restarts, and whatever has changed since that backup is undone".into()
        }
        Some(_) => "API outage, and whatever has changed in the cluster since that backup is undone".into(),
        None => "API outage, and writes that only the lost members had are gone".into(),
    });
    let absent = survey.unreachable.iter().filter(|(host, _)| host.role == Role::ControlPlane);
    summary.warnings.extend(absent.map(|(host, _)| {
        format!("{} is left out of etcd; keep it off until it is reinstalled, as it has the old data", host.address)
    }));
}
