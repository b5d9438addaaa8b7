//! A host's record of the cluster that it belongs to.

use std::collections::BTreeMap;

use ipnet::IpNet;
use kubewright_resources::host::{Part, Resource};
use kubewright_spec::{Cni, Datastore, Dns, Spec};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Cluster, Job, Node, Peer, Versions, stage};

/// Where the [`Member`] is kept.
pub const MEMBER_FILE: &str = "/var/lib/kubewright/member.json";
/// Exists once the host's etcd member has served. After that it must never start without its data.
pub const ETCD_STARTED: &str = "/var/lib/kubewright/etcd-started";

const FORMAT: u32 = 1;

/// The settings that can't change once a cluster runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settled {
    /// The cluster's name.
    pub name: String,
    /// The distribution.
    pub distribution: String,
    /// The CNI.
    pub cni: String,
    /// Flannel's backend. Another would be shadowed by the links and routes that this one has left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// The pod network.
    pub pods: Vec<IpNet>,
    /// The Service network.
    pub services: Vec<IpNet>,
    /// The domain of the Services' names, unless it is the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    /// Whether Secrets are encrypted in the datastore.
    #[serde(default, rename = "encryptSecrets", skip_serializing_if = "std::ops::Not::not")]
    pub encrypt_secrets: bool,
    /// The name or address at which nodes reach the API.
    pub address: String,
    /// The port there.
    pub port: u16,
    /// Whether that is `api.address`, and not merely a control-plane host's own.
    pub shared: bool,
    /// What else k3s has settled, by the settings' keys.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub k3s: BTreeMap<String, String>,
    /// The jobs of the add-ons that it had when it was taken over, each with the file's [settings](Job::settings) then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kept: BTreeMap<Job, String>,
}

/// The key in [`Settled::k3s`] that says whether the datastore is an external one.
const EXTERNAL: &str = "kubernetes.k3s.externalDatastore";

fn settled_by_k3s(spec: &Spec) -> BTreeMap<String, String> {
    let given = |flag| spec.kubernetes.k3s.server_args.0.get(flag).map_or("left out".into(), |values| values.join(","));
    let settings = [
        (EXTERNAL, if spec.datastore(None) == Datastore::External { "given" } else { "left out" }.into()),
        ("kubernetes.k3s.serverArgs.cluster-dns", given("cluster-dns")),
        ("kubernetes.k3s.serverArgs.secrets-encryption-provider", given("secrets-encryption-provider")),
    ];
    settings.into_iter().filter(|_| spec.is_k3s()).map(|(key, value)| (key.into(), value)).collect()
}

impl Settled {
    /// What `spec` asks for. `fallback` is the API's address if the file has no `api`.
    pub fn new(spec: &Spec, fallback: &str) -> Self {
        Self {
            name: spec.name.clone(),
            distribution: spec.kubernetes.distribution.to_string(),
            cni: spec.network.cni.to_string(),
            backend: (spec.network.cni == Cni::Flannel).then(|| spec.network.flannel.backend.to_string()),
            pods: spec.network.pods.clone(),
            services: spec.network.services.clone(),
            domain: spec.dns.domain.clone().filter(|domain| domain != Dns::default().domain()),
            encrypt_secrets: spec.control_plane.encrypt_secrets,
            address: spec.api.as_ref().map_or_else(|| fallback.to_owned(), |api| api.address.to_string()),
            port: spec.api.as_ref().map_or(crate::API_PORT, |api| api.port),
            shared: spec.api.is_some(),
            k3s: settled_by_k3s(spec),
            kept: BTreeMap::new(),
        }
    }

    /// Whether the objects are kept in a database of the user's.
    pub fn has_external_datastore(&self) -> bool {
        self.k3s.get(EXTERNAL).is_some_and(|value| value == "given")
    }

    /// `address:port`, with brackets for IPv6.
    pub fn endpoint(&self) -> String {
        self.address
            .parse()
            .map_or_else(|_| format!("{}:{}", self.address, self.port), |ip| crate::socket(ip, self.port))
    }
}

/// What a host knows of its cluster and of its place in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    format: u32,
    /// The cluster.
    pub cluster: Settled,
    /// What it runs.
    pub versions: Versions,
    /// This node.
    pub node: Peer,
    /// Whether its etcd member is one of those that formed the cluster.
    pub founder: bool,
    /// The list that its etcd member first started with.
    pub etcd_members: Vec<String>,
}

impl Member {
    /// The record of a host that is no founder.
    pub fn joined(cluster: Settled, versions: Versions, node: Peer, etcd_members: Vec<String>) -> Self {
        Self { format: FORMAT, cluster, versions, node, founder: false, etcd_members }
    }

    /// Reads [`MEMBER_FILE`].
    pub fn parse(text: &str) -> Result<Self, String> {
        match serde_json::from_str::<Self>(text) {
            Ok(member) if member.format == FORMAT => Ok(member),
            Ok(member) => Err(format!("it has format {}, which is newer than this Kubewright", member.format)),
            Err(error) => Err(error.to_string()),
        }
    }
}

pub(crate) fn part(cluster: &Cluster<'_>, node: &Node<'_>) -> Part {
    let member = Member {
        format: FORMAT,
        cluster: cluster.settled.clone(),
        versions: cluster.versions.clone(),
        node: node.peer.clone(),
        founder: node.etcd.as_ref().is_some_and(|etcd| etcd.founder),
        etcd_members: node.etcd.iter().flat_map(|etcd| etcd.members.clone()).collect(),
    };
    Part::new(stage::MEMBERSHIP, [Resource::file(MEMBER_FILE, format!("{:#}\n", json!(member)))])
}
