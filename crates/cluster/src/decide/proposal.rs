//! Values for a first cluster file, from what the hosts are.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use kubewright_spec::{AddressRange, Role, Spec, is_node_name};

use super::node::identify;
use super::preflight::CONTROL_PLANE_MIB;
use crate::Problem;
use crate::observe::Seen;

/// Where to look for a /16 that the hosts do not use: from the usual ones on, then in the other private ranges.
const PODS: [(u8, u8); 3] = [(10, 244), (172, 24), (100, 80)];
const SERVICES: [(u8, u8); 3] = [(10, 96), (172, 20), (100, 72)];
/// How many addresses at the top of the segment are looked at. DHCP servers and people start at the bottom.
const CANDIDATES: usize = 40;
const POOL_SIZE: usize = 10;

/// What suits some hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// One for each host, in the order given.
    pub hosts: Vec<ProposedHost>,
    /// A pod network that no host has a route into.
    pub pods: IpNet,
    /// A Service network of the same kind.
    pub services: IpNet,
    /// Whether all hosts are on one segment.
    pub one_segment: bool,
    /// An address on the control plane's segment at which nothing answers.
    pub shared: Option<IpAddr>,
    /// More such addresses.
    pub pool: Option<AddressRange>,
}

/// What suits one host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProposedHost {
    /// Its role.
    pub role: Role,
    /// Its host name, unless that can't name a node.
    pub name: String,
    /// The interface for the cluster's traffic.
    pub interface: String,
    /// The node's address.
    pub address: IpAddr,
    pub(crate) segment: Option<IpNet>,
}

/// Everything but the shared address and the pool, which take a look at the segment.
pub(crate) fn propose(spec: &Spec, seen: &[Seen<'_>]) -> Result<Proposal, Vec<Problem>> {
    let (mut hosts, mut problems) = (Vec::new(), Vec::new());
    for one in seen {
        let standing = &one.facts.standing;
        let node = match standing.identity.is_some() || !standing.traces.is_empty() {
            true => Err(Problem::new("is part of a cluster already").hint("use that cluster's file, or leave it out")),
            false => identify(spec, one),
        };
        match node {
            Ok(node) => hosts.push(ProposedHost {
                role: Role::Worker,
                name: one.facts.hostname.clone(),
                segment: one.facts.network.segment_of(node.address).map(|route| route.to),
                interface: node.interface,
                address: node.address,
            }),
            Err(problem) => problems.push(problem.on(&one.host.address)),
        }
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    assign_roles(&mut hosts, &seen.iter().map(|one| one.facts.memory_mib).collect::<Vec<_>>());
    assign_names(&mut hosts);

    let networks = seen.iter().map(|one| &one.facts.network);
    let routed = networks.clone().flat_map(|network| network.routes.iter().map(|route| route.to));
    let held = networks.flat_map(|network| network.links.iter().flat_map(|link| link.networks()));
    // A VPN takes the place of the default route with two halves.
    let used: Vec<_> = routed.chain(held).filter(|network| network.prefix_len() > 1).collect();
    let (Some(pods), Some(services)) = (unused(PODS, &used), unused(SERVICES, &used)) else {
        let problem = Problem::new("the hosts have routes into every private network that was tried");
        return Err(vec![problem.hint("run `init` without hosts, and set `network.pods` and `network.services`")]);
    };
    let one_segment = hosts.iter().all(|host| host.segment.is_some() && host.segment == hosts[0].segment);
    Ok(Proposal { one_segment: one_segment || hosts.len() == 1, hosts, pods, services, shared: None, pool: None })
}

/// The control plane is the first three hosts that have the memory and share a segment, or else one host.
fn assign_roles(hosts: &mut [ProposedHost], memory_mib: &[u64]) {
    let able: Vec<_> = (0..hosts.len()).filter(|&index| memory_mib[index] >= CONTROL_PLANE_MIB).collect();
    let beside = |index: &usize| -> Vec<_> {
        able.iter().copied().filter(|&other| hosts[other].segment == hosts[*index].segment).collect()
    };
    let largest = (0..hosts.len()).min_by_key(|&index| Reverse(memory_mib[index]));
    let chosen = match able.iter().map(beside).find(|group| group.len() >= 3) {
        Some(group) => group[..3].to_vec(),
        None => Vec::from_iter(able.first().copied().or(largest)),
    };
    chosen.into_iter().for_each(|index| hosts[index].role = Role::ControlPlane);
}

/// Hosts that came from one image share a name. Then all are named for their roles.
fn assign_names(hosts: &mut [ProposedHost]) {
    let mut names = std::collections::HashSet::new();
    if hosts
        .iter()
        .all(|host| is_node_name(&host.name) && !host.name.starts_with("localhost") && names.insert(&host.name))
    {
        return;
    }
    for (role, prefix) in [(Role::ControlPlane, "cp"), (Role::Worker, "w")] {
        for (host, number) in hosts.iter_mut().filter(|host| host.role == role).zip(1..) {
            host.name = format!("{prefix}{number}");
        }
    }
}

fn unused(starts: [(u8, u8); 3], used: &[IpNet]) -> Option<IpNet> {
    let firsts = starts.into_iter().flat_map(|(a, b)| (b..b + 4).map(move |b| Ipv4Addr::new(a, b, 0, 0)));
    let mut networks = firsts.map(|first| IpNet::from(Ipv4Net::new_assert(first, 16)));
    networks.find(|network| !used.iter().any(|other| other.contains(network) || network.contains(other)))
}

impl ProposedHost {
    /// The addresses of its segment that may do for the API and a pool, lowest first. The last is often a router's.
    pub(crate) fn spare_addresses(&self) -> Vec<IpAddr> {
        let near = self.segment.and_then(|segment| IpNet::new(self.address, segment.prefix_len().max(24)).ok());
        let all: Vec<_> = near.iter().flat_map(|near| near.trunc().hosts().take(256)).collect();
        let below_last = all.len().saturating_sub(1);
        all[below_last.saturating_sub(CANDIDATES)..below_last].to_vec()
    }
}

impl Proposal {
    /// Takes the shared address and the pool from the top of the longest row of free `candidates`.
    pub(crate) fn take_addresses(&mut self, candidates: &[IpAddr], is_free: impl Fn(IpAddr) -> bool) {
        let rows =
            candidates.split(|&address| !is_free(address) || self.hosts.iter().any(|host| host.address == address));
        let row = rows.max_by_key(|row| row.len().min(POOL_SIZE + 1)).unwrap_or_default();
        if let Some((shared, pool)) = row[row.len().saturating_sub(POOL_SIZE + 1)..].split_first() {
            self.shared = Some(*shared);
            self.pool = pool.first().zip(pool.last()).map(|(&first, &last)| AddressRange { first, last });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(addresses: &[&str]) -> Vec<ProposedHost> {
        let host = |address: &&str| {
            let network: IpNet = address.parse().unwrap();
            let (name, interface) = ("ubuntu".into(), "eth0".into());
            ProposedHost {
                role: Role::Worker,
                name,
                interface,
                address: network.addr(),
                segment: Some(network.trunc()),
            }
        };
        addresses.iter().map(host).collect()
    }

    fn names(addresses: &[&str], memory_mib: &[u64]) -> Vec<String> {
        let mut hosts = hosts(addresses);
        assign_roles(&mut hosts, memory_mib);
        assign_names(&mut hosts);
        hosts.into_iter().map(|host| host.name).collect()
    }

    #[test]
    fn the_control_plane_is_three_able_hosts_on_one_segment_or_one_host() {
        let five = ["10.0.9.1/24", "10.0.0.2/24", "10.0.0.3/24", "10.0.0.4/24", "10.0.0.5/24"];
        assert_eq!(names(&five, &[4096, 4096, 900, 4096, 4096]), ["w1", "cp1", "w2", "cp2", "cp3"]);
        assert_eq!(names(&five[..3], &[900, 4096, 4096]), ["w1", "cp1", "w2"]);
        assert_eq!(names(&five[..2], &[900, 1000]), ["w1", "cp1"]);
    }

    #[test]
    fn networks_keep_clear_of_narrow_and_wide_routes() {
        let pods = |used: &str| unused(PODS, &[used.parse().unwrap()]).unwrap().to_string();
        assert_eq!(pods("192.168.1.0/24"), "10.244.0.0/16");
        assert_eq!(pods("10.244.7.0/24"), "10.245.0.0/16");
        assert_eq!(pods("10.0.0.0/8"), "172.24.0.0/16");
    }

    #[test]
    fn addresses_fit_the_segment_and_keep_clear_of_whatever_answers() {
        let taken = |host: &str, busy: &str| {
            let (hosts, pods) = (hosts(&[host]), "10.244.0.0/16".parse().unwrap());
            let candidates = hosts[0].spare_addresses();
            let mut proposal = Proposal { hosts, pods, services: pods, one_segment: true, shared: None, pool: None };
            proposal.take_addresses(&candidates, |address| address.to_string() != busy);
            format!("{:?} {:?}", proposal.shared, proposal.pool.map(|pool| pool.to_string()))
        };
        assert_eq!(taken("10.0.5.2/16", ""), r#"Some(10.0.5.243) Some("10.0.5.244-10.0.5.253")"#);
        assert_eq!(taken("10.0.0.2/24", "10.0.0.250"), r#"Some(10.0.0.239) Some("10.0.0.240-10.0.0.249")"#);
        assert_eq!(taken("10.0.0.2/29", "10.0.0.1"), r#"Some(10.0.0.3) Some("10.0.0.4-10.0.0.5")"#);
        assert_eq!(taken("10.0.0.1/30", ""), "None None");
    }
}
