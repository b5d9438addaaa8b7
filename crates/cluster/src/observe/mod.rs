//! Looking at the hosts, and at the cluster on them. Changes nothing.

mod distribution;
mod facts;
mod inputs;
mod network;
mod os;
mod runtime;
mod shared_address;
mod upkeep;
mod workloads;

use std::sync::Arc;

use futures::future::join_all;
use futures::stream::{FuturesUnordered, Stream, StreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Api, ListParams};
use kubewright_components::{API_PORT, often_present};
use kubewright_remote::Remote;
use kubewright_resources::api::{ApiError, Client, Inventory};
use kubewright_spec::{Datastore, Host};

pub(crate) use facts::{Facts, Standing};
pub(crate) use inputs::{fetch_inputs, fetch_public_inputs};
pub(crate) use network::{Network, Route};
pub(crate) use shared_address::check_unclaimed;
pub(crate) use upkeep::{Certificate, Restore, Stage, Upkeep};
pub(crate) use workloads::{addon_of, workloads};

use crate::etcd::{Etcd, Member};
use crate::pki::{Authority, Signer};
use crate::{Error, Problem, Session, tunnel};

/// Everything that a plan is made from.
#[derive(Clone)]
pub(crate) struct Survey<'a> {
    /// The hosts that answer, in the file's order.
    pub(crate) seen: Vec<Seen<'a>>,
    /// The hosts that do not. They are unknown, never empty.
    pub(crate) unreachable: Vec<(&'a Host, Problem)>,
    /// The cluster, if one of its API servers is ready.
    pub(crate) running: Option<Running>,
}

/// A host that answers.
#[derive(Clone)]
pub(crate) struct Seen<'a> {
    pub(crate) host: &'a Host,
    pub(crate) facts: Facts,
}

/// What a cluster says of itself.
#[derive(Clone, Default)]
pub(crate) struct Running {
    pub(crate) nodes: Vec<Node>,
    /// Empty unless the datastore is etcd.
    pub(crate) members: Vec<Member>,
    pub(crate) inventory: Inventory,
    /// The `address` of the host whose API server said so.
    pub(crate) through: String,
}

/// The API server and the etcd member on one control-plane host.
pub(crate) struct Server {
    pub(crate) api: Client,
    /// Absent on SQLite and on an external datastore.
    pub(crate) etcd: Option<Etcd>,
}

impl Seen<'_> {
    /// What its node is called, or would be.
    pub(crate) fn name(&self) -> &str {
        let recorded = self.facts.standing.member.as_ref().map(|member| &member.node.name);
        self.host.name.as_ref().or(recorded).unwrap_or(&self.facts.hostname)
    }
}

impl Running {
    pub(crate) fn node(&self, name: &str) -> Option<&Node> {
        // The API lists objects in the order of their names.
        let index = self.nodes.binary_search_by_key(&Some(name), |node| node.metadata.name.as_deref());
        self.nodes.get(index.ok()?)
    }
}

impl Server {
    pub(crate) fn new(
        remote: &Arc<dyn Remote>,
        address: std::net::IpAddr,
        authority: &Authority,
        datastore: Datastore,
    ) -> Result<Self, Problem> {
        let api = tunnel::client(remote, &address.to_string(), API_PORT, &authority.operator(Signer::Kubernetes)?)?;
        let etcd = (datastore == Datastore::Etcd).then(|| Etcd::new(remote, address, authority)).transpose()?;
        Ok(Self { api: Client::new(api), etcd })
    }

    /// etcd's members, each with its health.
    pub(crate) async fn roll_call(&self) -> Result<Vec<(Member, Result<(), String>)>, String> {
        match &self.etcd {
            Some(etcd) => etcd.roll_call().await,
            None => Ok(Vec::new()),
        }
    }

    /// etcd's members. Any other datastore has none.
    pub(crate) async fn members(&self) -> Result<Vec<Member>, String> {
        match &self.etcd {
            Some(etcd) => etcd.members().await,
            None => Ok(Vec::new()),
        }
    }
}

impl<'a> Survey<'a> {
    /// The cluster's authority, from any host that has it whole.
    pub(crate) fn authority(&self) -> Option<&Authority> {
        self.seen.iter().find_map(|seen| seen.facts.authority.as_ref())
    }

    /// The datastore that the cluster is on now, if a host that answers has run with one.
    pub(crate) fn datastore(&self) -> Option<Datastore> {
        self.seen.iter().filter_map(|seen| seen.facts.datastore).min()
    }

    pub(crate) fn unreachable_problems(&self) -> Vec<Problem> {
        self.unreachable.iter().map(|(_, problem)| problem.clone()).collect()
    }

    pub(crate) fn facts(&self, host: &Host) -> Option<&Facts> {
        // Hosts are in the file's order, which is their order in memory.
        let index = self.seen.binary_search_by_key(&std::ptr::from_ref(host), |seen| std::ptr::from_ref(seen.host));
        Some(&self.seen.get(index.ok()?)?.facts)
    }
}

impl<'a> Session<'a> {
    /// The connection to one of the file's hosts.
    pub(crate) fn remote(&self, host: &Host) -> Result<&Arc<dyn Remote>, Problem> {
        let remote = self.spec.hosts.element_offset(host).and_then(|index| self.remotes.get(index));
        remote
            .ok_or_else(|| Problem::new("is not in the cluster file").on(&host.address))?
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Gathers every host's facts.
    pub(crate) async fn survey_hosts(&self, changing: bool) -> Result<Survey<'a>, Error> {
        self.progress.phase("look at the hosts");
        let gather = async |host: &'a Host| match self.remote(host) {
            Ok(remote) => {
                let facts = Facts::gather(&**remote, &often_present(self.spec, host), changing).await;
                Ok(facts.map_err(|problem| problem.on(&host.address)))
            }
            Err(problem) => Err(problem),
        };
        let mut survey = Survey { seen: Vec::new(), unreachable: Vec::new(), running: None };
        let mut problems = Vec::new();
        for (host, result) in self.spec.hosts.iter().zip(join_all(self.spec.hosts.iter().map(gather)).await) {
            match result {
                Ok(Ok(facts)) => survey.seen.push(Seen { host, facts }),
                Ok(Err(problem)) => problems.push(problem),
                Err(problem) => survey.unreachable.push((host, problem)),
            }
        }
        Error::refuse(problems).map(|()| survey)
    }

    /// Gathers every host's facts, then asks the first API server that is ready. Returns that server too.
    pub(crate) async fn survey(&self, changing: bool) -> Result<(Survey<'a>, Option<Server>), Error> {
        let mut survey = self.survey_hosts(changing).await?;
        let server = self.survey_cluster(&mut survey).await?;
        Ok((survey, server))
    }

    /// Adds what the first API server that is ready says, and returns that server.
    pub(crate) async fn survey_cluster(&self, survey: &mut Survey<'a>) -> Result<Option<Server>, Error> {
        self.progress.phase("look at the cluster");
        let Some((host, server)) = self.as_ready(survey).next().await else { return Ok(None) };

        let (nodes, all) = (Api::<Node>::all(server.api.kube()), ListParams::default());
        let (nodes, members, inventory) = tokio::try_join!(
            tunnel::read(async { nodes.list(&all).await.map_err(ApiError::from) }),
            tunnel::read(server.members()),
            tunnel::read(Inventory::read(&server.api)),
        )
        .map_err(|problem| problem.on(&host.address))?;
        survey.running = Some(Running { nodes: nodes.items, members, inventory, through: host.address.clone() });
        Ok(Some(server))
    }

    /// The API server and the etcd member of a host that has the cluster's data.
    pub(crate) fn server_on(&self, survey: &Survey<'_>, seen: &Seen<'_>) -> Option<Server> {
        let address = *seen.facts.standing.member.as_ref()?.node.addresses.first()?;
        Server::new(self.remote(seen.host).ok()?, address, survey.authority()?, seen.facts.datastore?).ok()
    }

    /// The hosts whose API servers are ready, as they answer.
    pub(crate) fn as_ready(&self, survey: &Survey<'a>) -> impl Stream<Item = (&'a Host, Server)> + Unpin + use<'a> {
        let servers = survey.seen.iter().filter_map(|seen| {
            let (host, server) = (seen.host, self.server_on(survey, seen)?);
            Some(async move { tunnel::ready(&server.api.kube()).await.ok().map(|()| (host, server)) })
        });
        servers.collect::<FuturesUnordered<_>>().filter_map(std::future::ready)
    }
}
