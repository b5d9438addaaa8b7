//! A host's name, addresses and interface: as given, else as they were, else as found.

use std::net::IpAddr;

use kubewright_artifacts::Arch;
use kubewright_components::{Node, Peer, Quirks};
use kubewright_resources::host::Engine;
use kubewright_spec::{Host, Spec, is_node_name};

use crate::Problem;
use crate::observe::{Facts, Seen};

/// The node on a host, without its place in the cluster.
pub(crate) fn identify<'a>(spec: &Spec, seen: &Seen<'a>) -> Result<Node<'a>, Problem> {
    let Seen { host, facts } = seen;
    if !facts.missing.is_empty() {
        let message = format!("lacks {}", facts.missing.join(", "));
        return Err(Problem::new(message).hint("hosts need systemd, coreutils, util-linux and iproute2"));
    }
    let arch =
        Arch::from_uname(&facts.machine).filter(|arch| *arch != Arch::Arm || spec.is_k3s()).ok_or_else(|| {
            Problem::new(format!("has the architecture `{}`", facts.machine))
                .hint("Kubernetes is built for amd64 and arm64; k3s is also built for ARMv7")
        })?;
    let was = facts.standing.member.as_ref().map(|member| &member.node).filter(|_| facts.standing.identity.is_some());
    let name = host.name.clone().or_else(|| was.map(|was| was.name.clone())).unwrap_or_else(|| facts.hostname.clone());
    if !is_node_name(&name) || name == "localhost" || name.starts_with("localhost.") {
        return Err(Problem::new(format!("its host name `{name}` can't name a node")).hint("give the host a `name`"));
    }

    let mut addresses = Vec::new();
    for pods in &spec.network.pods {
        let ipv4 = pods.addr().is_ipv4();
        let of_family = |addresses: &[IpAddr]| addresses.iter().find(|address| address.is_ipv4() == ipv4).copied();
        let known = of_family(&host.node_addresses).or_else(|| of_family(&was?.addresses));
        addresses.push(known.map_or_else(|| find_address(spec, host, facts, ipv4, addresses.first().copied()), Ok)?);
    }
    let mut links = addresses.iter().map(|&address| {
        let link = facts.network.link_holding(address);
        let link = link.filter(|link| host.interface.as_ref().is_none_or(|given| *given == link.name));
        let place = host.interface.as_ref().map_or("any interface".into(), |given| format!("`{given}`"));
        let problem = Problem::new(format!("its node address {address} is not on {place}"));
        link.map(|link| (address, link))
            .ok_or(problem.hint("give the host that address, or correct `nodeAddresses` and `interface`"))
    });
    let (address, link) = links.next().ok_or_else(|| Problem::new("`network.pods` is empty"))??;
    links.try_for_each(|link| link.map(drop))?;

    let shared = spec.api.as_ref().and_then(|api| api.address.ip());
    let runtime_had_pods = Engine::of(&facts.state.receipt) == Some(Engine::HostsContainerd);
    let mut quirks =
        Quirks { brought_runtime: super::runtime::is_brought(host, facts), runtime_had_pods, ..facts.quirks.clone() };
    quirks.os.segments = addresses.iter().filter_map(|&address| Some(facts.network.segment_of(address)?.to)).collect();
    Ok(Node {
        host,
        address,
        interface: link.name.clone(),
        mtu: link.mtu,
        api_interface: shared.and_then(|shared| facts.network.segment_of(shared)).map(|route| route.link.clone()),
        peer: Peer { name, role: host.role, addresses, pod_subnets: Vec::new() },
        arch,
        quirks,
        etcd: None,
    })
}

/// The first of: the given interface, the one with the node's `other` address, the one that SSH
/// arrives on, the one on the segment of `api.address`, and the one with the default route.
fn find_address(spec: &Spec, host: &Host, facts: &Facts, ipv4: bool, other: Option<IpAddr>) -> Result<IpAddr, Problem> {
    let network = &facts.network;
    let shared = spec.api.as_ref().and_then(|api| api.address.ip());
    let dialled = host.address.parse().ok();
    let links = match &host.interface {
        Some(given) => {
            let names: Vec<_> = network.links.iter().map(|link| link.name.as_str()).collect();
            let missing =
                Problem::new(format!("has no interface `{given}`")).hint(format!("it has {}", names.join(", ")));
            vec![Some(network.link(given).ok_or(missing)?)]
        }
        None => vec![
            other.and_then(|other| network.link_holding(other)),
            dialled.and_then(|dialled| network.link_holding(dialled)),
            shared.and_then(|shared| network.link(&network.segment_of(shared)?.link)),
            network.default_link(ipv4),
        ],
    };
    let best = links.into_iter().flatten().find_map(|link| {
        let mut usable = link.lasting_addresses();
        usable.retain(|&address| address.is_ipv4() == ipv4 && (Some(address) != shared || Some(address) == dialled));
        dialled.filter(|dialled| usable.contains(dialled)).or(usable.first().copied())
    });
    best.ok_or_else(|| {
        Problem::new(format!("has no IPv{} address for the node", if ipv4 { 4 } else { 6 }))
            .hint("give it one, or name one with `nodeAddresses` or `interface`")
    })
}
