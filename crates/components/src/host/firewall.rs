//! The [openings](super::openings), in the words of ufw and of firewalld.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use kubewright_resources::host::{Part, Process, Resource};
use kubewright_spec::{Firewall, Host};

use super::openings::{Scope, Traffic, openings};
use super::{NOTICE, paths};
use crate::{Cluster, Node, Peer};

pub(super) const PART: &str = "firewall";

type Openings = BTreeSet<(Scope, Traffic)>;

pub(super) fn part(cluster: &Cluster<'_>, node: &Node<'_>) -> Option<Part> {
    let os = &node.quirks.os;
    if !(os.has_ufw || os.has_firewalld) || cluster.spec.system_for(node.host).firewall == Some(Firewall::Keep) {
        return None;
    }
    let inward = match &cluster.peers {
        Some(peers) => openings(cluster, node, peers),
        // The firewall may be just what keeps the API down.
        None => openings(cluster, node, &listed_peers(cluster)),
    };
    let pods = cluster.spec.network.pods.iter().flat_map(|&pods| [Scope::From(pods), Scope::To(pods)]);
    let onward = pods.map(|scope| (scope, Traffic::Everything)).collect();

    let mut resources = Vec::new();
    if os.has_ufw {
        let routed = ufw(&onward).into_iter().map(|rule| format!("route {rule}"));
        resources.extend(ufw(&inward).into_iter().chain(routed).map(Resource::UfwRule));
    }
    if os.has_firewalld {
        let zone = zone(&cluster.spec.network.pods);
        let files = [zone, policy("kubewright-in", "HOST", &inward), policy("kubewright-via", "ANY", &onward)];
        let reload = Resource::Reload(Process::new("firewalld", paths(&files)));
        resources.extend(files.into_iter().chain([reload]));
    }
    Some(Part { deferred: cluster.peers.is_none(), ..Part::new(PART, resources) })
}

/// The hosts that answer, and what the cluster file tells of the others.
fn listed_peers(cluster: &Cluster<'_>) -> Vec<Peer> {
    let peer = |host: &Host| match cluster.nodes.iter().find(|node| std::ptr::eq(node.host, host)) {
        Some(node) => node.peer.clone(),
        None => {
            let addresses = host.node_addresses.iter().copied().chain(host.address.parse().ok()).collect();
            Peer { name: host.address.clone(), role: host.role, addresses, pod_subnets: Vec::new() }
        }
    };
    cluster.spec.hosts.iter().map(peer).collect()
}

/// A single address goes without its prefix length.
fn place(network: IpNet) -> String {
    if network.prefix_len() == network.max_prefix_len() { network.addr().to_string() } else { network.to_string() }
}

fn ports(first: u16, last: u16, between: char) -> String {
    if first == last { first.to_string() } else { format!("{first}{between}{last}") }
}

/// The rules, spelt as `ufw show added` spells them. Each call to ufw is slow, so ports share a rule.
fn ufw(openings: &Openings) -> BTreeSet<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &(scope, traffic) in openings {
        match traffic {
            Traffic::Tcp(first, last) => groups.entry((scope, Some("tcp"))).or_default().push(ports(first, last, ':')),
            Traffic::Udp(first, last) => groups.entry((scope, Some("udp"))).or_default().push(ports(first, last, ':')),
            // ufw has no word for IP in IP.
            Traffic::IpInIp | Traffic::Everything => drop(groups.insert((scope, None), Vec::new())),
        }
    }
    let rule = |((scope, protocol), ports): ((Scope, Option<&str>), Vec<String>)| {
        let ports = ports.join(",");
        match (scope, protocol) {
            (Scope::Anyone, Some(protocol)) => format!("allow {ports}/{protocol}"),
            (Scope::Anyone, None) => "allow from any".into(),
            (Scope::From(from), Some(protocol)) => {
                format!("allow from {} to any port {ports} proto {protocol}", place(from))
            }
            (Scope::From(from), None) => format!("allow from {}", place(from)),
            (Scope::To(to), Some(protocol)) => format!("allow to {} port {ports} proto {protocol}", place(to)),
            (Scope::To(to), None) => format!("allow to {}", place(to)),
        }
    };
    groups.into_iter().map(rule).collect()
}

/// No policy is asked about traffic within one zone, so the pods get their own.
///
/// Of zones whose sources overlap, the first by name counts. The networks are given in halves, as firewalld refuses a
/// source that the owner has already put in another zone.
fn zone(pods: &[IpNet]) -> Resource {
    let halves = pods.iter().flat_map(|pods| pods.subnets(pods.prefix_len() + 1).into_iter().flatten());
    let sources: String = halves.map(|half| format!("  <source address=\"{half}\"/>\n")).collect();
    firewalld_file("zones/0-kubewright", "zone", "ACCEPT", &sources)
}

fn firewalld_file(name: &str, element: &str, target: &str, body: &str) -> Resource {
    let notice = NOTICE.trim_start_matches("# ").trim_end();
    let head = format!("<{element} target=\"{target}\">\n  <description>{notice}</description>");
    let text = format!("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n{head}\n{body}</{element}>\n");
    Resource::file(format!("/etc/firewalld/{name}.xml"), text)
}

/// A policy holds for every zone, so the zones stay as their owner has them.
fn policy(name: &str, egress: &str, openings: &Openings) -> Resource {
    let rule = |&(scope, traffic): &(Scope, Traffic)| {
        let end = |element, network: IpNet| {
            let family = if network.addr().is_ipv4() { "ipv4" } else { "ipv6" };
            format!(r#"<rule family="{family}"><{element} address="{}"/>"#, place(network))
        };
        let start = match scope {
            Scope::Anyone => "<rule>".into(),
            Scope::From(network) => end("source", network),
            Scope::To(network) => end("destination", network),
        };
        let what = match traffic {
            Traffic::Tcp(first, last) => format!(r#"<port port="{}" protocol="tcp"/>"#, ports(first, last, '-')),
            Traffic::Udp(first, last) => format!(r#"<port port="{}" protocol="udp"/>"#, ports(first, last, '-')),
            Traffic::IpInIp => r#"<protocol value="4"/>"#.into(),
            Traffic::Everything => String::new(),
        };
        format!("  {start}{what}<accept/></rule>\n")
    };
    let rules: String = openings.iter().map(rule).collect();
    let body = format!("  <ingress-zone name=\"ANY\"/>\n  <egress-zone name=\"{egress}\"/>\n{rules}");
    firewalld_file(&format!("policies/{name}"), "policy", "CONTINUE", &body)
}
