//! Making a plan: observe, refuse what is bound to fail, and compare.

use futures::future::{OptionFuture, join_all, try_join_all};
use kubewright_components::{Cluster, Node, api_parts, host_parts};
use kubewright_engine::Graph;
use kubewright_resources::{Change, Verb, api, host};

use crate::adopt::Adoption;
use crate::decide::{self, Action, Health, HostPlan, Phase, Resolved};
use crate::observe::{Facts, Server, Survey, check_unclaimed, fetch_inputs};
use crate::offline::{Needs, watched};
use crate::{Error, Problem, Session, Summary, tunnel};

/// Everything that `apply` needs, as data.
pub(crate) struct Plan<'a> {
    pub(crate) survey: Survey<'a>,
    pub(crate) resolved: Resolved<'a>,
    pub(crate) graph: Graph<Action>,
    pub(crate) summary: Summary,
    pub(crate) preparation: crate::prepare::Preparation<'a>,
    /// What begins, if that calls for a backup before the graph.
    pub(crate) backs_up: Option<&'static str>,
    /// The cluster is someone else's until this has been done.
    pub(crate) adoption: Option<Adoption<'a>>,
}

impl<'a> Session<'a> {
    /// What `apply` would do. Changes nothing.
    pub async fn plan(&self) -> Result<Summary, Error> {
        Ok(self.make_plan(false).await?.summary)
    }

    /// Whether `--limit` lets a host be changed.
    pub(crate) fn selects(&self, address: &str, name: &str) -> bool {
        self.limit.is_empty() || self.limit.iter().any(|limit| limit == address || limit.eq_ignore_ascii_case(name))
    }

    /// Refuses a `--limit` that names no host.
    pub(crate) fn check_limit(&self, survey: &Survey<'_>) -> Result<(), Error> {
        let names: Vec<_> = survey
            .seen
            .iter()
            .map(|seen| seen.name())
            .chain(self.spec.hosts.iter().map(|host| &*host.address))
            .collect();
        let unknown = self.limit.iter().filter(|limit| !names.iter().any(|name| name.eq_ignore_ascii_case(limit)));
        let problem = |limit| {
            Problem::new(format!("`--limit {limit}` names no host"))
                .hint("give an `address` from the cluster file, or a node's name")
        };
        Error::refuse(unknown.map(problem).collect())
    }

    /// Resolves the cluster. A refusal also names the hosts that do not answer, which often explain
    /// it, and what preflight finds, so that everything can be mended at once.
    pub(crate) async fn resolve(&self, survey: &Survey<'a>) -> Result<Resolved<'a>, Error> {
        let selected = |node: &Node<'_>| self.selects(&node.host.address, &node.peer.name);
        let problems = match decide::resolve(self.spec, survey, &self.store, selected) {
            Ok(resolved) if resolved.objections.is_empty() => return Ok(resolved),
            Ok(resolved) => [resolved.objections.clone(), self.preflight(survey, &resolved).await].concat(),
            Err(problems) => problems,
        };
        let mut unreachable = survey.unreachable_problems();
        unreachable.retain(|problem| !problems.contains(problem));
        Err(Error::Refused([unreachable, problems].concat()))
    }

    /// The nodes that may be changed, each with its index and its facts.
    fn chosen<'r>(&self, survey: &'r Survey<'_>, cluster: &'r Cluster<'r>) -> Vec<(usize, &'r Node<'r>, &'r Facts)> {
        let nodes =
            cluster.nodes.iter().enumerate().filter(|(_, node)| self.selects(&node.host.address, &node.peer.name));
        nodes.filter_map(|(index, node)| Some((index, node, survey.facts(node.host)?))).collect()
    }

    /// Fetches what the components need, and returns what belongs in the API.
    pub(crate) async fn complete(&self, cluster: &mut Cluster<'_>) -> Result<Vec<api::Part>, Error> {
        if let Err(refusal) = watched(&self.store, self.progress, fetch_inputs(cluster, &self.store)).await {
            return Err(self.with_all_missing(cluster, refusal).await);
        }
        let parts = api_parts(cluster).map_err(Problem::new)?;
        self.preload(cluster, &parts).await?;
        Ok(parts)
    }

    pub(crate) async fn make_plan(&self, changing: bool) -> Result<Plan<'a>, Error> {
        let (survey, server, adoption) = self.survey_to_adopt(changing).await?;
        let mut plan = self.plan_from(survey, server.as_ref()).await?;
        adoption.iter().for_each(|adoption| adoption.precede(&mut plan.summary));
        Ok(Plan { adoption, ..plan })
    }

    pub(crate) async fn plan_from(&self, survey: Survey<'a>, server: Option<&Server>) -> Result<Plan<'a>, Error> {
        self.progress.phase("plan");
        self.check_limit(&survey)?;
        Error::refuse(survey.restore_objections())?;
        let mut resolved = self.resolve(&survey).await?;
        let parts = match self.complete(&mut resolved.cluster).await {
            // The add-ons' versions are unknown now, and a missing manifest must not keep the API from being repaired.
            Err(_) if resolved.phase == Phase::Silent => Vec::new(),
            parts => parts?,
        };
        let nodes = self.chosen(&survey, &resolved.cluster);
        let hosts = try_join_all(
            nodes.iter().map(|&(index, node, facts)| self.plan_host(&survey, &resolved, index, node, facts)),
        );
        let (problems, hosts, cluster) =
            tokio::join!(self.preflight(&survey, &resolved), hosts, self.plan_api(&survey, &resolved, &parts, server));
        let needs = Needs::of(hosts.iter().flatten().flat_map(|(host, _)| host.all_works()));
        Error::refuse([problems, needs.missing(&self.store).await].concat())?;
        let (hosts, changes): (Vec<_>, Vec<_>) = hosts?.into_iter().unzip();
        let cluster = cluster?;
        let version = &resolved.cluster.versions.kubernetes;
        Error::refuse(decide::check_order(&survey, version, &hosts))?;
        let preparation = self.foresee(&survey, &resolved.cluster, &hosts).await?;

        let mut summary = Summary {
            changes: changes
                .into_iter()
                .flatten()
                .chain(cluster.iter().flat_map(|work| work.changes.clone()))
                .collect(),
            picture: Some(crate::Picture::of(&resolved.cluster)),
            warnings: self.spec.warnings(),
            unreachable: survey.unreachable_problems(),
            deferred: resolved.phase == Phase::Silent || resolved.postpones,
        };
        let is_claimed = |seen: &crate::observe::Seen<'_>| host::Claims::are_untouched(&seen.facts.state.receipt);
        let takes_over = resolved.phase == Phase::Running && survey.control_plane_hosts().all(is_claimed);
        let upgrade = decide::begins_upgrade(&survey, version, &hosts).then(|| ("upgrade", format!("v{version}")));
        let mut backup = upgrade.or(takes_over.then(|| ("takeover", "the takeover".into())));
        if let Some((reason, _)) =
            backup.take_if(|_| resolved.cluster.datastore == kubewright_spec::Datastore::External)
        {
            summary.warnings.push(format!("the datastore is external, so back it up yourself before this {reason}"));
        }
        let backs_up = backup.as_ref().map(|(reason, _)| *reason);
        summary
            .changes
            .splice(..0, backup.map(|(_, what)| Change::new(Verb::Run, "backup").noting(format!("before {what}"))));
        self.plan_renewals(&survey, &mut summary);
        let stray = |name| {
            format!("node {name} is not in the cluster file; it is left running until `kubewright remove {name}`")
        };
        summary.warnings.extend(resolved.strays.iter().map(stray));
        summary.warnings.extend(needs.package_warning(&self.store));
        summary
            .warnings
            .extend(nodes.iter().flat_map(|(_, node, facts)| decide::warnings(&resolved.cluster, node, facts)));
        preparation.announce(&mut summary);
        let graph = decide::graph(hosts, cluster, resolved.phase, self.parallel);
        summary.warnings.extend(decide::outage(&survey).filter(|_| graph.steps().any(|step| step.exclusive)));
        Ok(Plan { survey, resolved, graph, summary, backs_up, preparation, adoption: None })
    }

    async fn preflight(&self, survey: &Survey<'_>, resolved: &Resolved<'_>) -> Vec<Problem> {
        let cluster = &resolved.cluster;
        let nodes = self.chosen(survey, cluster);
        let mut problems: Vec<_> =
            nodes.iter().flat_map(|(_, node, facts)| decide::preflight(cluster, node, facts)).collect();
        problems.extend(crate::pki::own::check(self.spec, survey.authority()));
        // A host that does not answer may be the one on a pool's segment.
        if survey.unreachable.is_empty() {
            let networks: Vec<_> = survey.seen.iter().map(|seen| &seen.facts.network).collect();
            problems.extend(decide::off_segment(&self.spec.load_balancer, &networks));
        }
        let tunnels =
            nodes.iter().filter(|(_, _, facts)| facts.standing.identity.is_none() || survey.running.is_none());
        let tunnels = join_all(tunnels.map(async |(_, node, _)| {
            let allowed = self.remote(node.host).ok()?.may_dial().await;
            let problem = Problem::new("its sshd forbids forwarding, and it has no bash to relay connections instead");
            (!allowed).then(|| problem.on(&node.host.address).hint("install bash, or set `AllowTcpForwarding local`"))
        }));
        let address = async {
            let (api, (_, node, _)) =
                (self.spec.api.as_ref()?, nodes.iter().find(|(_, node, _)| node.is_control_plane())?);
            let remote = self.remote(node.host).ok().filter(|_| resolved.phase == Phase::Founding)?;
            check_unclaimed(&**remote, api).await.err()
        };
        let (tunnels, address) = tokio::join!(tunnels, address);
        problems.extend(tunnels.into_iter().flatten().chain(address));
        if resolved.phase == Phase::Founding {
            problems.extend(survey.unreachable_problems());
            let founders = cluster.nodes.iter().filter(|node| node.is_control_plane());
            let left_out = founders.filter(|node| !self.selects(&node.host.address, &node.peer.name));
            problems.extend(
                left_out.map(|node| {
                    Problem::new("is left out of the founding").on(&node.host.address).hint("drop `--limit`")
                }),
            );
        }
        problems
    }

    async fn plan_host(
        &self,
        survey: &Survey<'_>,
        resolved: &Resolved<'_>,
        index: usize,
        node: &Node<'_>,
        facts: &Facts,
    ) -> Result<(HostPlan, Vec<Change>), Problem> {
        let parts = host_parts(&resolved.cluster, node).map_err(Problem::new)?;
        let mut state = facts.state.clone();
        let probed = state.complete(&**self.remote(node.host)?, &parts).await;
        probed.map_err(|error| Problem::new(error).on(&node.host.address))?;

        let works = host::diff(&parts, &state);
        let (mut plan, changes) =
            decide::host_plan(survey, resolved, (index, node, facts), works, !self.limit.is_empty());
        if let Some(turn) = plan.turn.as_mut().filter(|_| node.is_control_plane()) {
            turn.health = self.health(survey, node).await?;
        }
        Ok((plan, changes))
    }

    /// How a control-plane host is.
    pub(crate) async fn health(&self, survey: &Survey<'_>, node: &Node<'_>) -> Result<Health, Problem> {
        let Some((authority, datastore)) = survey.authority().zip(survey.datastore()) else { return Ok(Health::Down) };
        let server = Server::new(self.remote(node.host)?, node.address, authority, datastore)?;
        let (etcd, api) = (server.etcd.as_ref().map(|etcd| etcd.health(node.address)), server.api.kube());
        Ok(match tokio::join!(OptionFuture::from(etcd), tunnel::ready(&api)) {
            (Some(Err(_)), _) => Health::Down,
            (_, Err(_)) => Health::Ailing,
            _ => Health::Well,
        })
    }

    async fn plan_api(
        &self,
        survey: &Survey<'_>,
        resolved: &Resolved<'_>,
        parts: &[api::Part],
        server: Option<&Server>,
    ) -> Result<Vec<api::Work>, Error> {
        // A host's part may depend on an early one, so `--limit` does not hold those back.
        let early: Vec<_> = parts.iter().filter(|part| part.early).cloned().collect();
        let is_whole = self.limit.is_empty() || resolved.phase == Phase::Founding;
        let parts = if is_whole { parts } else { &early };
        let state = match (resolved.phase, server.zip(survey.running.as_ref())) {
            (Phase::Founding, _) => api::State::default(),
            (_, Some((server, running))) => {
                tunnel::read(api::State::observe(&server.api, running.inventory.clone(), parts)).await?
            }
            _ => return Ok(Vec::new()),
        };
        let immutable = |(object, field)| {
            Problem::new(format!("{object} differs in `{field}`, which Kubernetes does not let anyone change"))
                .hint("give it a new name, or delete it with `kubectl delete` so that it is made again")
        };
        Error::refuse(state.immutable().into_iter().map(immutable).collect())?;
        Ok(api::diff(parts, &state).into_iter().filter(|work| is_whole || work.early).collect())
    }
}
