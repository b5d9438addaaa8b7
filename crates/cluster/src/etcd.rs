//! etcd's members, through its JSON gateway.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use futures::future::join_all;
use kubewright_components::{API_PORT, socket};
use kubewright_remote::Remote;
use kubewright_spec::Distribution;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Problem;
use crate::pki::{Authority, Credentials, Signer};
use crate::tunnel::{self, Unanswered};

const CLIENT_PORT: u16 = 2379;
/// k3s keeps the client port for gRPC, and serves the gateway here, on loopback only.
const K3S_GATEWAY_PORT: u16 = 2382;
const PEER_PORT: u16 = 2380;

/// The URL at which the member on a host meets the others.
pub(crate) fn peer_url(address: IpAddr) -> String {
    format!("https://{}", socket(address, PEER_PORT))
}

/// An entry in etcd's member list.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Member {
    #[serde(rename = "ID")]
    pub(crate) id: String,
    pub(crate) name: String,
    #[serde(rename = "peerURLs")]
    pub(crate) peer_urls: Vec<String>,
    /// Empty until the member has first served.
    #[serde(rename = "clientURLs")]
    pub(crate) client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub(crate) is_learner: bool,
}

impl Member {
    /// Its name; one that has not started yet has none.
    pub(crate) fn title(&self) -> &str {
        if self.name.is_empty() { self.peer_urls.first().unwrap_or(&self.id) } else { &self.name }
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        Some(self.peer_urls.first()?.strip_prefix("https://")?.parse::<SocketAddr>().ok()?.ip())
    }
}

/// etcd, as seen from one host.
#[derive(Clone)]
pub(crate) struct Etcd {
    pub(crate) remote: Arc<dyn Remote>,
    /// The member that is asked.
    pub(crate) address: IpAddr,
    credentials: Credentials,
    /// On k3s, for the API servers: another host's member can be asked only through the one beside it.
    api_credentials: Option<Credentials>,
}

impl Etcd {
    /// The member at `address`, which is on the host `remote`.
    pub(crate) fn new(remote: &Arc<dyn Remote>, address: IpAddr, authority: &Authority) -> Result<Self, Problem> {
        let is_k3s = authority.layout.distribution == Distribution::K3s;
        let api_credentials = is_k3s.then(|| authority.operator(Signer::Kubernetes)).transpose()?;
        Ok(Self {
            remote: Arc::clone(remote),
            address,
            credentials: authority.operator(Signer::Etcd)?,
            api_credentials,
        })
    }

    async fn ask(&self, address: IpAddr, path: &str, body: Option<Value>) -> Result<Value, Unanswered> {
        let (address, port) = match (&self.api_credentials, address) {
            (None, _) => (address, CLIENT_PORT),
            (Some(_), IpAddr::V4(_)) => (Ipv4Addr::LOCALHOST.into(), K3S_GATEWAY_PORT),
            (Some(_), IpAddr::V6(_)) => (Ipv6Addr::LOCALHOST.into(), K3S_GATEWAY_PORT),
        };
        let client = tunnel::client(&self.remote, &address.to_string(), port, &self.credentials);
        let client = client.map_err(|problem| Unanswered::Failed(problem.message))?;
        let answer = tunnel::ask(&client, path, body.map(|body| body.to_string())).await?;
        serde_json::from_str(&answer).map_err(|error| Unanswered::Failed(error.to_string()))
    }

    /// Whether nothing listens on the member's port.
    pub(crate) async fn is_stopped(&self) -> bool {
        self.ask(self.address, "/version", None).await == Err(Unanswered::NothingListens)
    }

    /// The members, as a quorum of them has it.
    pub(crate) async fn members(&self) -> Result<Vec<Member>, String> {
        let answer = self.ask(self.address, "/v3/cluster/member/list", Some(json!({"linearizable": true}))).await?;
        Vec::deserialize(&answer["members"]).map_err(|error| error.to_string())
    }

    /// Whether the member at `address` can serve a read that a quorum confirms.
    pub(crate) async fn health(&self, address: IpAddr) -> Result<(), String> {
        if let Some(credentials) = self.api_credentials.as_ref().filter(|_| address != self.address) {
            let api = tunnel::client(&self.remote, &address.to_string(), API_PORT, credentials);
            tunnel::ask(&api.map_err(|problem| problem.message)?, "/readyz/etcd", None).await?;
            return Ok(());
        }
        let answer = self.ask(address, "/health", None).await?;
        if answer["health"] == "true" { Ok(()) } else { Err(answer["reason"].to_string()) }
    }

    /// Whether the member that is asked is the leader.
    pub(crate) async fn leads(&self) -> Result<bool, String> {
        let answer = self.ask(self.address, "/v3/maintenance/status", Some(json!({}))).await?;
        Ok(answer["leader"] == answer["header"]["member_id"])
    }

    /// Every member, with its health.
    pub(crate) async fn roll_call(&self) -> Result<Vec<(Member, Result<(), String>)>, String> {
        let check = async |member: Member| match member.address() {
            Some(address) => (member, self.health(address).await),
            None => (member, Err("it has no address".into())),
        };
        Ok(join_all(self.members().await?.into_iter().map(check)).await)
    }

    /// Adds the member at `address` as a learner, unless it is listed already.
    pub(crate) async fn add_learner(&self, address: IpAddr) -> Result<(), String> {
        if self.members().await?.iter().all(|member| member.address() != Some(address)) {
            let learner = json!({"peerURLs": [peer_url(address)], "isLearner": true});
            self.ask(self.address, "/v3/cluster/member/add", Some(learner)).await?;
        }
        Ok(())
    }

    pub(crate) async fn remove(&self, id: &str) -> Result<(), String> {
        self.ask(self.address, "/v3/cluster/member/remove", Some(json!({"ID": id}))).await?;
        Ok(())
    }

    /// Gives the member at `address` its vote. etcd refuses until the learner has caught up.
    pub(crate) async fn promote(&self, address: IpAddr) -> Result<(), String> {
        let members = self.members().await?;
        let member = members.iter().find(|member| member.address() == Some(address)).ok_or("it is not a member")?;
        if member.is_learner {
            self.ask(self.address, "/v3/cluster/member/promote", Some(json!({"ID": member.id}))).await?;
        }
        Ok(())
    }
}
