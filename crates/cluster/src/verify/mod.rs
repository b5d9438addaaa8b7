//! `verify`: proof that the cluster works.

mod addons;
mod balancer;
mod control_plane;
mod multus;
mod probes;
mod traffic;

use kubewright_components::Cluster;
use kubewright_spec::Cni;
use serde::Serialize;

use crate::observe::{Running, Server, Survey};
use crate::pki::Authority;
use crate::{Error, Problem, Session};

/// One thing that was tried.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// What it shows.
    pub name: String,
    /// Whether it holds.
    pub passed: bool,
    /// What was found.
    pub detail: String,
}

impl Check {
    fn new(name: impl Into<String>, result: Result<String, String>) -> Self {
        Self { name: name.into(), passed: result.is_ok(), detail: result.unwrap_or_else(|finding| finding) }
    }

    /// A check that passes, with `detail`, if there are no `findings`.
    fn unless(name: impl Into<String>, findings: impl IntoIterator<Item = String>, detail: String) -> Self {
        let findings: Vec<_> = findings.into_iter().collect();
        Self::new(name, if findings.is_empty() { Ok(detail) } else { Err(findings.join("\n")) })
    }
}

/// The cluster under test.
struct Subject<'a> {
    session: &'a Session<'a>,
    survey: &'a Survey<'a>,
    cluster: &'a Cluster<'a>,
    running: &'a Running,
    server: &'a Server,
    authority: &'a Authority,
}

impl Session<'_> {
    /// Tries the cluster with real traffic. What it creates is deleted again, also when `interrupted` ends it early.
    pub async fn verify(&self, interrupted: impl Future<Output = ()>) -> Result<Vec<Check>, Error> {
        let (survey, server) = self.survey(false).await?;
        let (Some(server), Some(running), Some(authority)) = (&server, &survey.running, survey.authority()) else {
            let down =
                Problem::new("no control-plane host has an API server that is ready").hint("run `kubewright apply`");
            return Err(Error::Failed([survey.unreachable_problems(), vec![down]].concat()));
        };
        let mut resolved = self.resolve(&survey).await.map_err(|error| Error::Failed(error.problems().to_vec()))?;
        let parts = self.complete(&mut resolved.cluster).await.map_err(|error| {
            error.problems().iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("\n")
        });
        let subject =
            Subject { session: self, survey: &survey, cluster: &resolved.cluster, running, server, authority };

        let mut checks = vec![subject.nodes(&resolved.strays), subject.versions()];
        let (etcd, api, addons) = tokio::join!(subject.etcd(), subject.api(), subject.addons(parts));
        checks.extend(etcd.into_iter().chain(api).chain([addons]));
        let has_network = running.nodes.iter().all(|node| crate::procedures::readiness(node, Cni::Bridge).is_ok());
        if self.spec.network.cni == Cni::None && !has_network {
            self.progress.notice("pod traffic was not tried, as no CNI is installed");
        } else {
            checks.extend(subject.traffic(interrupted).await);
        }
        Ok(checks)
    }
}
