//! `status`: what each part of the cluster says of itself, however much of it is down.

use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::{Api, ListParams};
use kubewright_components::distribution::kubeadm::{ADDRESS_ANNOTATION, KUBELET_HEALTH_PORT};
use kubewright_resources::host::check_health;
use kubewright_spec::{Host, Role};
use serde::Serialize;

use super::certificates::{DAY, warnings};
use super::date;
use crate::clock::now;
use crate::etcd::Etcd;
use crate::observe::{Seen, Server, Survey};
use crate::procedures::readiness;
use crate::{Error, Problem, Session, tunnel};

/// Where the add-ons' workloads are, beside those that bear a part's label.
const ADDON_NAMESPACES: [&str; 2] = ["kube-system", "calico-system"];

/// A cluster at a glance.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// There is no problem.
    pub healthy: bool,
    /// The file's hosts, in its order.
    pub hosts: Vec<HostStatus>,
    /// The shared address.
    pub address: Option<String>,
    /// The add-ons' workloads. Empty while the API is down.
    pub addons: Vec<Workload>,
    /// When the newest backup on any host was taken.
    pub last_backup: Option<String>,
    /// What will need attention.
    pub warnings: Vec<String>,
    /// What does now.
    pub problems: Vec<Problem>,
}

/// One host. What is unknown, or does not apply, is absent.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostStatus {
    /// Its node's name.
    pub name: String,
    /// Its `address` in the file.
    pub address: String,
    /// Its role.
    pub role: Role,
    /// SSH reaches it.
    pub reachable: bool,
    /// `ready`, `cordoned`, `not ready`, `down` or `absent`.
    pub node: Option<&'static str>,
    /// Its version of Kubernetes.
    pub version: Option<String>,
    /// `leader`, `follower`, `no quorum`, `down` or `no data`.
    pub etcd: Option<&'static str>,
    /// `ready`, `not ready` or `down`.
    pub api: Option<&'static str>,
    /// It has the shared address.
    pub holds_address: bool,
    /// The days until the first of its certificates expires.
    pub certificate_days: Option<i64>,
}

/// A Deployment or a DaemonSet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Workload {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// The tag of its first image.
    pub version: Option<String>,
    /// How many of its pods are ready.
    pub ready: i32,
    /// How many should be.
    pub wanted: i32,
}

impl Session<'_> {
    /// Looks at every host, and at the cluster if it answers. Changes nothing.
    pub async fn status(&self) -> Result<Status, Error> {
        let (survey, server, unread) = match self.survey(false).await {
            Ok((survey, server)) => (survey, server, Vec::new()),
            Err(error) => (self.survey_hosts(false).await?, None, error.problems().to_vec()),
        };
        let hosts = join_all(self.spec.hosts.iter().map(|host| self.host_status(&survey, host)));
        let addons = OptionFuture::from(server.as_ref().map(|server| tunnel::read(workloads(server))));
        let (hosts, addons) = tokio::join!(hosts, addons);
        let (hosts, findings): (Vec<HostStatus>, Vec<Vec<Problem>>) = hosts.into_iter().unzip();

        let mut problems = [survey.unreachable_problems(), unread, survey.restore_objections()].concat();
        problems.extend(self.check_ownership(&survey).err().iter().flat_map(|error| error.problems().to_vec()));
        problems.extend(findings.into_iter().flatten());
        let addons = addons.transpose().map_err(|problem| problems.push(problem)).ok().flatten().unwrap_or_default();
        problems.extend(addons.iter().filter(|addon| addon.ready < addon.wanted).map(|addon| {
            Problem::new(format!("{} has {} of {} pods ready", addon.name, addon.ready, addon.wanted))
                .hint(format!("see `kubectl -n {} get pods`", addon.namespace))
        }));
        // That explains a lost quorum, and has a gentler remedy.
        let has_expired = hosts.iter().any(|host| host.certificate_days.is_some_and(|days| days < 0));
        let has_etcd = |states: &[&str]| hosts.iter().any(|host| host.etcd.is_some_and(|etcd| states.contains(&etcd)));
        if has_etcd(&["no quorum", "down"]) && !has_etcd(&["leader", "follower"]) && !has_expired {
            let remedy = "bring its hosts back and run `kubewright apply`; if most are lost for good, run \
                `kubewright restore --survivor`";
            problems.push(Problem::new("etcd has no quorum").hint(remedy));
        }
        problems.extend(self.address_problem(&survey).await);

        let mut warnings = warnings(&survey);
        let is_stray = |node: &&Node| hosts.iter().all(|host| host.name != node.name_any());
        let strays = survey.running.iter().flat_map(|running| &running.nodes).filter(is_stray);
        warnings.extend(strays.map(|node| format!("node {} is not in the cluster file", node.name_any())));
        Ok(Status {
            healthy: problems.is_empty(),
            hosts,
            address: self.spec.api.as_ref().map(|api| api.endpoint()),
            addons,
            last_backup: survey.seen.iter().filter_map(|seen| seen.facts.upkeep.last_backup).max().map(date),
            warnings,
            problems,
        })
    }

    async fn host_status(&self, survey: &Survey<'_>, host: &Host) -> (HostStatus, Vec<Problem>) {
        let seen = survey.seen.iter().find(|seen| seen.host.address == host.address);
        let live = survey.running.as_ref().and_then(|running| match seen {
            Some(seen) => running.node(seen.name()),
            None => running.nodes.iter().find(|node| node.annotations().get(ADDRESS_ANNOTATION) == Some(&host.address)),
        });
        let name =
            seen.map(|seen| seen.name().into()).or_else(|| live.map(ResourceExt::name_any)).or(host.name.clone());
        let member = seen.and_then(|seen| seen.facts.standing.member.as_ref());
        let reported = live.and_then(|node| Some(node.status.as_ref()?.node_info.as_ref()?.kubelet_version.clone()));
        let shared = self.spec.api.as_ref().and_then(|api| api.address.ip());
        let mut status = HostStatus {
            name: name.unwrap_or_else(|| host.address.clone()),
            address: host.address.clone(),
            role: host.role,
            reachable: seen.is_some(),
            node: survey.running.as_ref().map(|_| "absent"),
            version: reported.or_else(|| member.map(|member| format!("v{}", member.versions.kubernetes))),
            etcd: None,
            api: None,
            holds_address: seen
                .zip(shared)
                .is_some_and(|(seen, shared)| seen.facts.network.link_holding(shared).is_some()),
            certificate_days: seen
                .and_then(|seen| seen.facts.upkeep.expires())
                .map(|end| (end - now()).div_euclid(DAY)),
        };
        let mut findings = Vec::new();
        if let Some(live) = live {
            let is_cordoned = live.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
            let ready = readiness(live, self.spec.network.cni);
            status.node = Some(if ready.is_err() {
                "not ready"
            } else if is_cordoned {
                "cordoned"
            } else {
                "ready"
            });
            findings
                .extend(ready.err().filter(|_| seen.is_some()).map(|cause| format!("its node is not ready: {cause}")));
        }
        match seen {
            Some(_) if member.is_none() => {
                status.node = Some("absent");
                findings = vec!["is not in the cluster".into()];
            }
            Some(seen) => findings.extend(self.probe(survey, seen, &mut status).await),
            None => {}
        }
        let mut remedy = "run `kubewright apply`; `kubewright support FILE` collects the logs";
        if status.certificate_days.is_some_and(|days| days < 0) {
            findings.insert(0, "its certificates have expired".into());
            remedy = "run `kubewright certs renew`";
        }
        let problem = (!findings.is_empty()).then(|| Problem::new(findings.join("\n")).on(&status.name).hint(remedy));
        (status, problem.into_iter().collect())
    }

    /// Asks the host's own programs, and returns what is wrong with them.
    async fn probe(&self, survey: &Survey<'_>, seen: &Seen<'_>, status: &mut HostStatus) -> Vec<String> {
        let (Ok(remote), server) = (self.remote(seen.host), self.server_on(survey, seen)) else { return Vec::new() };
        let (kubelet, api, etcd) = tokio::join!(
            tokio::time::timeout(std::time::Duration::from_secs(4), check_health(&**remote, "", KUBELET_HEALTH_PORT)),
            OptionFuture::from(server.as_ref().map(async |server| api_state(&server.api.kube()).await)),
            OptionFuture::from(server.as_ref().and_then(|server| server.etcd.as_ref()).map(etcd_state)),
        );
        let mut findings = Vec::new();
        if !matches!(kubelet, Ok(Ok(()))) {
            status.node = Some("down");
            findings.push("its kubelet does not answer".into());
        } else if status.node == Some("absent") {
            findings.push("its Node is missing".into());
        }
        if seen.host.role == Role::ControlPlane && !seen.facts.standing.has_etcd_data {
            status.etcd = Some("no data");
            findings.push("it has none of the cluster's data".into());
        }
        let mut state = |what: &str, (state, finding): State| {
            findings.extend(finding.map(|finding| {
                let finding = if finding.trim().is_empty() { state.into() } else { finding.replace('\n', " ") };
                format!("{what}: {finding:.150}")
            }));
            state
        };
        status.etcd = etcd.map(|etcd| state("etcd", etcd)).or(status.etcd);
        status.api = api.map(|api| state("API server", api));
        findings
    }

    /// Asks from a worker if there is one, as the holder reaches its own address in any case.
    async fn address_problem(&self, survey: &Survey<'_>) -> Option<Problem> {
        let api = self.spec.api.as_ref().filter(|_| survey.running.is_some())?;
        let from = survey.seen.iter().max_by_key(|seen| seen.host.role == Role::Worker)?;
        let credentials = survey.authority()?.operator(crate::pki::Signer::Kubernetes).ok()?;
        let client =
            tunnel::client(self.remote(from.host).ok()?, &api.address.to_string(), api.port, &credentials).ok()?;
        let finding = tunnel::ready(&client).await.err()?;
        let message = format!("the API does not answer at {} from {}: {finding}", api.endpoint(), from.name());
        Some(Problem::new(message).hint("run `kubewright apply`"))
    }
}

/// A program's state in a word, and what is wrong with it.
type State = (&'static str, Option<String>);

async fn etcd_state(etcd: &Etcd) -> State {
    let leads = async {
        etcd.health(etcd.address).await?;
        etcd.leads().await
    };
    match leads.await {
        Ok(leads) => (if leads { "leader" } else { "follower" }, None),
        Err(finding) => (if etcd.is_stopped().await { "down" } else { "no quorum" }, Some(finding)),
    }
}

async fn api_state(api: &kube::Client) -> State {
    let Err(finding) = tunnel::ready(api).await else { return ("ready", None) };
    let is_stopped = tunnel::ask(api, "/livez/ping", None).await == Err(tunnel::Unanswered::NothingListens);
    (if is_stopped { "down" } else { "not ready" }, Some(finding))
}

async fn workloads(server: &Server) -> Result<Vec<Workload>, kube::Error> {
    let of_namespace = |namespace| ListParams::default().fields(&format!("metadata.namespace={namespace}"));
    let queries =
        ADDON_NAMESPACES.map(of_namespace).into_iter().chain([ListParams::default().labels("kubewright/part")]);
    let (deployments, sets) = (Api::<Deployment>::all(server.api.kube()), Api::<DaemonSet>::all(server.api.kube()));
    let lists =
        join_all(queries.map(async |query| tokio::try_join!(deployments.list(&query), sets.list(&query)))).await;
    let workload =
        |metadata: kube::api::ObjectMeta, pod: Option<k8s_openapi::api::core::v1::PodSpec>, ready, wanted| {
            let image = pod.and_then(|pod| {
                pod.containers.into_iter().next()?.image?.parse::<kubewright_artifacts::ImageRef>().ok()
            });
            let (name, namespace) = (metadata.name.unwrap_or_default(), metadata.namespace.unwrap_or_default());
            Workload { name, namespace, version: image.and_then(|image| image.tag().map(Into::into)), ready, wanted }
        };
    let mut all = std::collections::BTreeSet::new();
    for list in lists {
        let (deployments, sets) = list?;
        for Deployment { metadata, spec, status } in deployments {
            let (spec, ready) = (spec.unwrap_or_default(), status.and_then(|status| status.ready_replicas));
            all.insert(workload(metadata, spec.template.spec, ready.unwrap_or(0), spec.replicas.unwrap_or(1)));
        }
        for DaemonSet { metadata, spec, status } in sets {
            let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
            all.insert(workload(metadata, spec.template.spec, status.number_ready, status.desired_number_scheduled));
        }
    }
    Ok(all.into_iter().collect())
}
