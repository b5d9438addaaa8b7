//! When certificates end, and renewing them.

use std::time::Duration;

use kubewright_components::distribution::kubeadm::{KUBELET_CERTIFICATE, KUBELET_HEALTH_PORT};
use kubewright_components::distribution::layout;
use kubewright_resources::host::{Watchdog, changing, check_health};
use kubewright_resources::wait::Unmet;
use kubewright_resources::{Change, Verb};
use kubewright_spec::{Distribution, Role};
use secrecy::ExposeSecret;

use super::date;
use crate::clock::now;
use crate::lock::Enough;
use crate::observe::{Certificate, Upkeep};
use crate::observe::{Seen, Survey};
use crate::pki::Signer;
use crate::{Error, Problem, Session, Summary, tunnel};

pub(super) const DAY: i64 = 24 * 60 * 60;
const WARN_WITHIN: i64 = 90 * DAY;
const RENEW_WITHIN: i64 = 30 * DAY;
const RETURN_DEADLINE: Duration = Duration::from_secs(240);
/// Exists from before the first file is renewed until all that reads them has been restarted.
const RENEWING: &str = "/var/lib/kubewright/renewing";

/// How soon a host's certificates must be renewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    None,
    Near,
    Due,
    /// It may not work until they are.
    Expired,
}

impl Certificate {
    fn urgency(&self, now: i64) -> Urgency {
        match self.expires - now {
            ..=0 => Urgency::Expired,
            left if left <= RENEW_WITHIN => Urgency::Due,
            // A kubelet renews this by itself, as late as 36 days before its end.
            left if left <= WARN_WITHIN && self.path != KUBELET_CERTIFICATE => Urgency::Near,
            _ => Urgency::None,
        }
    }
}

impl Upkeep {
    fn leaves(&self) -> impl Iterator<Item = &Certificate> {
        self.certificates.iter().filter(|certificate| !certificate.is_authority)
    }

    /// When the first of those that can be renewed ends.
    pub(super) fn expires(&self) -> Option<i64> {
        self.leaves().map(|leaf| leaf.expires).min()
    }

    fn urgency(&self, now: i64) -> Urgency {
        let unfinished = if self.is_renewing { Urgency::Due } else { Urgency::None };
        self.leaves().map(|leaf| leaf.urgency(now)).fold(unfinished, Ord::max)
    }
}

/// What `plan` and `status` say of certificates near their end.
pub(super) fn warnings(survey: &Survey<'_>) -> Vec<String> {
    let now = now();
    let end = |expires: i64| format!("{} on {}", if expires > now { "will expire" } else { "expired" }, date(expires));
    let mut warnings = Vec::new();
    let remedies = [
        (Urgency::Expired, "run `kubewright certs renew`"),
        (Urgency::Due, "`kubewright apply` renews them"),
        (Urgency::Near, "`kubewright apply` renews them in their last 30 days, and `kubewright certs renew` at once"),
    ];
    for (urgency, remedy) in remedies {
        let first = |seen: &Seen<'_>| {
            let upkeep = &seen.facts.upkeep;
            let leaves = upkeep.leaves().filter(|leaf| leaf.urgency(now) == urgency && upkeep.urgency(now) == urgency);
            leaves.map(|leaf| leaf.expires).min()
        };
        let hosts: Vec<_> = survey.seen.iter().filter_map(|seen| Some((first(seen)?, seen.name()))).collect();
        if let Some((expires, name)) = hosts.iter().min() {
            let others = if hosts.len() > 1 { format!(" and {} more", hosts.len() - 1) } else { String::new() };
            warnings.push(format!("certificates on {name}{others} {}; {remedy}", end(*expires)));
        }
    }
    let all = survey.seen.iter().flat_map(|seen| &seen.facts.upkeep.certificates);
    let authority =
        all.filter(|own| own.is_authority && own.urgency(now) > Urgency::None).min_by_key(|own| own.expires);
    warnings.extend(
        authority.map(|own| format!("the authority {} {}; Kubewright can't renew it", own.path, end(own.expires))),
    );
    warnings
}

fn change(seen: &Seen<'_>) -> Change {
    Change::new(Verb::Run, "renew the certificates, and restart what uses them").on(seen.name())
}

impl Session<'_> {
    fn due<'s, 'h>(&self, survey: &'s Survey<'h>, urgency: Urgency) -> Vec<&'s Seen<'h>> {
        let now = now();
        self.renewable(survey).filter(|seen| seen.facts.upkeep.urgency(now) == urgency).collect()
    }

    fn renewable<'s, 'h>(&self, survey: &'s Survey<'h>) -> impl Iterator<Item = &'s Seen<'h>> {
        survey.seen.iter().filter(|seen| {
            let has_some = seen.facts.standing.member.is_some() && seen.facts.upkeep.expires().is_some();
            has_some && self.selects(&seen.host.address, seen.name())
        })
    }

    /// Adds to a plan the renewals that are due, and the warnings of those to come.
    pub(crate) fn plan_renewals(&self, survey: &Survey<'_>, summary: &mut Summary) {
        let due = [Urgency::Expired, Urgency::Due].into_iter().flat_map(|urgency| self.due(survey, urgency));
        let due: Vec<_> = due.collect();
        summary.changes.extend(due.iter().copied().map(change));
        summary.warnings.extend(warnings(survey).into_iter().chain(outage(survey, &due)));
    }

    /// Does `work`, after renewing what has expired, which it may need, and before renewing what
    /// is merely due, which may need the repairs that it makes.
    pub(crate) async fn renewing_around<T>(
        &self,
        survey: &Survey<'_>,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.renew(survey, &self.due(survey, Urgency::Expired)).await?;
        let done = work.await?;
        self.renew(survey, &self.due(survey, Urgency::Due)).await.map(|()| done)
    }

    /// Gives every host new certificates for a year, once `confirm` agrees. Needs only SSH.
    pub async fn renew_certificates(&self, confirm: impl AsyncFn(&Summary) -> bool) -> Result<Summary, Error> {
        self.locked(Enough::ThoseThatAnswer, async {
            let survey = self.survey_hosts(true).await?;
            self.check_limit(&survey)?;
            self.check_ownership(&survey)?;
            Error::refuse(survey.restore_objections())?;
            let hosts: Vec<_> = self.renewable(&survey).collect();
            let mut summary = Summary {
                changes: hosts.iter().copied().map(change).collect(),
                warnings: outage(&survey, &hosts).into_iter().collect(),
                unreachable: survey.unreachable_problems(),
                ..Summary::default()
            };
            if survey.authority().is_none() {
                let none = Problem::new("no control-plane host that answers has the cluster's keys")
                    .hint("bring one back, or build the cluster with `kubewright apply`");
                return Err(Error::Refused([summary.unreachable, vec![none]].concat()));
            }
            summary.unreachable.retain(|problem| problem.host.as_ref().is_some_and(|host| self.selects(host, "")));
            if !hosts.is_empty() && !confirm(&summary).await {
                return Err(Problem::new("the renewal was declined").into());
            }
            self.renew(&survey, &hosts).await?;
            let serves = async |seen: &Seen<'_>| self.await_return(&survey, seen, true).await;
            let servers = hosts.iter().copied().filter(|seen| seen.facts.standing.has_etcd_data);
            self.on_each("wait for the API server", servers, false, serves).await.map(|()| summary)
        })
        .await
    }

    /// All hosts get their files before any restarts, as one alone with new ones has no quorum.
    async fn renew(&self, survey: &Survey<'_>, hosts: &[&Seen<'_>]) -> Result<(), Error> {
        let write = async |seen: &Seen<'_>| {
            let mut script = self.recovering(changing()).call("put_file", [RENEWING, "644", ""]);
            if self.spec.kubernetes.distribution == Distribution::Kubeadm {
                let authority = survey.authority().ok_or_else(|| Problem::new("no host has the cluster's keys"))?;
                let user = format!("system:node:{}", seen.name());
                let own = authority.issue(Signer::Kubernetes, &user, "system:nodes", time::Duration::days(365))?;
                let pem = [&own.certificate, own.key.expose_secret()].concat();
                script = script
                    .with(include_str!("../procedures/admit.sh"))
                    .call("put_kubelet_certificate", [KUBELET_CERTIFICATE, &pem]);
            }
            self.run_on(seen, &script.call("renew_files", [seen.host.role.to_string()])).await.map(drop)
        };
        self.on_each("renew the certificates", hosts.iter().copied(), false, write).await?;

        let restart = async |seen: &Seen<'_>| {
            let server = self.server_on(survey, seen);
            let had_api = match &server {
                Some(server) => {
                    if let Some(etcd) = &server.etcd {
                        crate::procedures::pass(etcd).await?;
                    }
                    tunnel::ready(&server.api.kube()).await.is_ok()
                }
                None => false,
            };
            let script = self.recovering(changing()).call("restart_renewed", [seen.host.role.to_string()]);
            self.run_on(seen, &script.call("rm", [RENEWING])).await?;
            self.await_return(survey, seen, had_api).await
        };
        let (mut servers, workers): (Vec<&Seen<'_>>, _) =
            hosts.iter().partition(|seen| seen.host.role == Role::ControlPlane);
        // Quorum can spare the others only once those that have expired are back.
        servers.sort_by_key(|seen| seen.facts.upkeep.expires());
        self.on_each("restart", servers, true, restart).await?;
        self.on_each("restart", workers, false, restart).await
    }

    /// Waits for a worker's kubelet, or for an API server that is `expected` to be ready.
    async fn await_return(&self, survey: &Survey<'_>, seen: &Seen<'_>, expected: bool) -> Result<(), Problem> {
        let (remote, server) = (self.remote(seen.host)?, self.server_on(survey, seen).filter(|_| expected));
        let is_back = async || match &server {
            Some(server) => tunnel::ready(&server.api.kube()).await.map_err(Unmet::Yet),
            None if seen.host.role == Role::Worker => check_health(&**remote, "the kubelet", KUBELET_HEALTH_PORT).await,
            None => Ok(()),
        };
        let watchdog = Watchdog::new(&**remote, layout(self.spec.kubernetes.distribution).units(seen.host.role));
        watchdog.until("the host to serve again", RETURN_DEADLINE, is_back).await.map_err(Problem::new)
    }
}

fn outage(survey: &Survey<'_>, hosts: &[&Seen<'_>]) -> Option<String> {
    let absent = survey.unreachable.iter().filter(|(host, _)| host.role == Role::ControlPlane);
    let is_few = survey.control_plane_hosts().count() + absent.count() < 3;
    (is_few && hosts.iter().any(|seen| seen.host.role == Role::ControlPlane))
        .then(|| "API outage: with fewer than three control-plane hosts, none can be renewed unnoticed".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::recovery::seeded(500))]

        #[test]
        fn a_host_is_renewed_exactly_when_a_leaf_is_in_its_last_30_days_or_a_renewal_is_unfinished(
            days in prop::collection::vec((-5..120i64, any::<bool>()), 0..5), is_renewing: bool,
        ) {
            let certificate = |&(days, is_authority): &(i64, bool)| Certificate { path: String::new(), expires: days * DAY, is_authority };
            let upkeep = Upkeep { certificates: days.iter().map(certificate).collect(), is_renewing, ..Upkeep::default() };
            let first = days.iter().filter(|(_, is_authority)| !is_authority).map(|(days, _)| *days).min().unwrap_or(365);
            prop_assert_eq!(upkeep.urgency(0) >= Urgency::Due, first <= 30 || is_renewing);
            prop_assert_eq!(upkeep.urgency(0) >= Urgency::Near, first <= 90 || is_renewing);
            prop_assert_eq!(upkeep.urgency(0) == Urgency::Expired, first <= 0);
        }
    }
}
