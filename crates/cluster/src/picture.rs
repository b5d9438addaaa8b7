//! A cluster at a glance.

use std::collections::HashMap;
use std::net::IpAddr;

use kubewright_components::{Cluster, Peer};
use kubewright_spec::{Announce, ApiProvider, BalancerProvider, Role, Spec};

/// The hosts, addresses and routers of a cluster, in words.
#[derive(Clone, Debug)]
pub struct Picture {
    /// The cluster's name, distribution and version.
    pub title: String,
    /// The hosts, in the file's order.
    pub hosts: Vec<PicturedHost>,
    /// Where the API answers and what holds that address, if the control plane shares one.
    pub api: Option<String>,
    /// The pod networks and the CNI.
    pub pods: String,
    /// The Service networks.
    pub services: String,
    /// Each pool of addresses for Services, and what announces it.
    pub pools: Vec<String>,
    /// Each BGP peer, and what is announced to it.
    pub routers: Vec<String>,
}

/// A host of a [`Picture`].
#[derive(Clone, Debug)]
pub struct PicturedHost {
    /// Its node's name; failing that, what SSH dials.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// Its node's addresses; none if it does not answer.
    pub addresses: Vec<IpAddr>,
}

impl PicturedHost {
    /// Its name and first address.
    pub fn label(&self) -> String {
        let address = self.addresses.first().map_or("no answer".into(), ToString::to_string);
        format!("{} ({address})", self.name)
    }
}

impl Picture {
    pub(crate) fn of(cluster: &Cluster<'_>) -> Self {
        let peers: HashMap<_, _> =
            cluster.nodes.iter().map(|node| (std::ptr::from_ref(node.host), &node.peer)).collect();
        let peers = cluster.spec.hosts.iter().map(|host| peers.get(&std::ptr::from_ref(host)).copied());
        Self::new(cluster.spec, &format!("v{}", cluster.versions.kubernetes), peers)
    }

    /// The picture of `spec`, given for each of its hosts the node, if that is known.
    pub fn new<'a>(spec: &Spec, version: &str, nodes: impl Iterator<Item = Option<&'a Peer>>) -> Self {
        let hosts = spec.hosts.iter().zip(nodes).map(|(host, node)| PicturedHost {
            name: node.map(|node| &node.name).or(host.name.as_ref()).unwrap_or(&host.address).clone(),
            role: host.role,
            addresses: node.map(|node| node.addresses.clone()).unwrap_or_default(),
        });
        let api = spec.api.as_ref().map(|api| match api.provider {
            ApiProvider::External => format!("{}, by your load balancer", api.endpoint()),
            provider => format!("{}, by {provider} {}", api.endpoint(), way(api.announce)),
        });
        let balancer = &spec.load_balancer;
        let pools = balancer.pools.iter().map(|pool| {
            let way = way(balancer.announce_for(pool));
            format!("{}: {}, by {} {way}", pool.name, listed(&pool.addresses), balancer.provider)
        });
        let on_nodes = (balancer.provider == BalancerProvider::Servicelb).then(|| "the nodes' addresses".into());
        let multus = if spec.network.multus.enabled { " with Multus" } else { "" };
        Self {
            title: format!("{}: {} {version}", spec.name, spec.kubernetes.distribution),
            hosts: hosts.collect(),
            api,
            pods: format!("{}, CNI {}{multus}", listed(&spec.network.pods), spec.network.cni),
            services: listed(&spec.network.services),
            pools: pools.chain(on_nodes).collect(),
            routers: routers(spec),
        }
    }

    /// The hosts that have `role`.
    pub fn hosts_with(&self, role: Role) -> Vec<&PicturedHost> {
        self.hosts.iter().filter(|host| host.role == role).collect()
    }

    /// The picture as a Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        const MOST_BOXES: usize = 8;
        let mut lines = vec!["flowchart TB".to_owned(), format!("subgraph nodes[{}]", quoted(&self.title))];
        for (id, title, role) in
            [("control", "Control plane", Role::ControlPlane), ("workers", "Workers", Role::Worker)]
        {
            let hosts = self.hosts_with(role);
            let mut labels: Vec<_> = hosts.iter().take(MOST_BOXES).map(|host| host.label()).collect();
            if hosts.len() > MOST_BOXES {
                labels.push(format!("and {} more", hosts.len() - MOST_BOXES));
            }
            if !hosts.is_empty() {
                lines.push(format!("  subgraph {id}[{}]", quoted(title)));
                lines.extend(
                    labels.iter().zip(1..).map(|(label, number)| format!("    {id}{number}[{}]", quoted(label))),
                );
                lines.push("  end".into());
            }
        }
        lines.push("end".into());
        lines.extend(self.api.iter().map(|api| format!("api([{}]) --> control", quoted(&format!("API {api}")))));
        for (pool, number) in self.pools.iter().zip(1..) {
            lines.push(format!("pool{number}([{}]) --> nodes", quoted(&format!("Pool {pool}"))));
        }
        for (router, number) in self.routers.iter().zip(1..) {
            lines.push(format!("router{number}{{{{{}}}}} <-. BGP .-> nodes", quoted(router)));
        }
        lines.push(format!("nodes --- pods[{}]", quoted(&format!("Pods {}", self.pods))));
        lines.push(format!("nodes --- services[{}]", quoted(&format!("Services {}", self.services))));
        lines.join("\n  ") + "\n"
    }
}

fn way(announce: Announce) -> &'static str {
    if announce == Announce::Bgp { "over BGP" } else { "on layer 2" }
}

fn listed(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn routers(spec: &Spec) -> Vec<String> {
    let mut sessions: Vec<(String, Vec<&str>)> = Vec::new();
    for (user, bgp) in [("the API", spec.api_bgp()), ("the CNI", spec.cni_bgp()), ("Services", spec.balancer_bgp())] {
        for (peer, asn) in bgp.iter().flat_map(|bgp| bgp.peers.iter().map(|peer| (peer, bgp.asn))) {
            let session = format!("{} (AS {}), from AS {}", peer.address, peer.asn, peer.local_asn.unwrap_or(asn));
            match sessions.iter_mut().find(|(known, _)| *known == session) {
                Some((_, users)) => users.push(user),
                None => sessions.push((session, vec![user])),
            }
        }
    }
    sessions.into_iter().map(|(session, users)| format!("{session} for {}", users.join(" and "))).collect()
}

/// A label that stays text.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '#' | '<' | '>' | '&' | '`' | '%' => format!("#{};", u32::from(letter)),
        _ => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
