//! Rules over every address in the file: each is one that a machine can use, and has one purpose.

use std::cmp::Reverse;

use crate::model::parse_ip;
use crate::report::Report;
use crate::{AddressRange, ApiProvider, Spec};

const SPECIAL: &[(&str, &str)] = &[
    ("0.0.0.0/8", "unspecified"),
    ("127.0.0.0/8", "loopback"),
    ("169.254.0.0/16", "link-local"),
    ("224.0.0.0/4", "multicast"),
    ("255.255.255.255", "broadcast"),
    ("::", "unspecified"),
    ("::1", "loopback"),
    ("fe80::/10", "link-local"),
    ("ff00::/8", "multicast"),
];

/// What addresses are set aside for. Of two that clash, the later in this order is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    Pods,
    Services,
    Pool,
    /// What SSH dials. Behind a forwarded port or a jump host, several hosts may share it.
    Dialled,
    /// What SSH dials directly, and so the host's own.
    Host,
    Node,
    /// Someone else's load balancer, which may well run on one of the hosts.
    ExternalApi,
    /// A BGP router, which may also run on one of the hosts.
    Peer,
    Vip,
}

struct Claim {
    key: String,
    purpose: Purpose,
    range: AddressRange,
    /// The addresses, as a message shows them.
    text: String,
}

impl Claim {
    fn new(key: String, purpose: Purpose, addresses: impl Into<AddressRange> + ToString) -> Self {
        Self { key, purpose, text: addresses.to_string(), range: addresses.into() }
    }

    fn is_network(&self) -> bool {
        self.purpose <= Purpose::Pool
    }
}

fn claims(spec: &Spec, report: &Report) -> Vec<Claim> {
    let mut claims = Vec::new();
    for (list, purpose, cidrs) in [
        ("network.pods", Purpose::Pods, &spec.network.pods),
        ("network.services", Purpose::Services, &spec.network.services),
    ] {
        claims.extend(report.items(list, cidrs).into_iter().map(|(key, cidr)| Claim::new(key, purpose, *cidr)));
    }
    for (key, pool) in report.items("loadBalancer.pools", &spec.load_balancer.pools) {
        let ranges = report.items(&format!("{key}.addresses"), &pool.addresses);
        claims.extend(ranges.into_iter().map(|(key, range)| Claim::new(key, Purpose::Pool, *range)));
    }
    for (key, host) in report.items("hosts", &spec.hosts) {
        let nodes = report.items(&format!("{key}.nodeAddresses"), &host.node_addresses);
        claims.extend(nodes.into_iter().map(|(key, ip)| Claim::new(key, Purpose::Node, *ip)));
        if let Some(ip) = parse_ip(&host.address).ok().filter(|ip| !host.node_addresses.contains(ip)) {
            let ssh = spec.ssh_for(host);
            let is_direct = ssh.port.is_none_or(|port| port == 22) && ssh.jump.is_none();
            let purpose = if is_direct { Purpose::Host } else { Purpose::Dialled };
            claims.push(Claim::new(format!("{key}.address"), purpose, ip));
        }
    }
    if let Some(api) = &spec.api {
        let is_held = api.provider != ApiProvider::External && report.is_sound("api.provider");
        let purpose = if is_held { Purpose::Vip } else { Purpose::ExternalApi };
        claims.extend(api.address.ip().map(|ip| Claim::new("api.address".to_owned(), purpose, ip)));
    }
    for block in spec.bgp_blocks() {
        let peers = report.items(&format!("{}.peers", block.key), block.peers.unwrap_or_default()).into_iter();
        let remote = peers.filter(|(_, peer)| !peer.address.is_loopback());
        claims.extend(remote.map(|(key, peer)| Claim::new(format!("{key}.address"), Purpose::Peer, peer.address)));
    }
    claims.retain(|claim| report.is_sound(&claim.key));
    claims
}

/// No address that the cluster uses is one with a special meaning. SSH may dial anything.
pub(super) fn usable(spec: &Spec, report: &mut Report) {
    let special: Vec<_> = SPECIAL.iter().filter_map(|(cidr, kind)| Some((cidr.parse().ok()?, kind))).collect();
    for claim in claims(spec, report) {
        let found = special.iter().find(|(range, _)| claim.range.overlaps(range));
        if let Some((_, kind)) = found.filter(|_| !matches!(claim.purpose, Purpose::Dialled | Purpose::Host)) {
            let verb = if claim.is_network() { "includes" } else { "is among the" };
            let message = format!("`{}` {verb} {kind} addresses", claim.text);
            report.refuse(&claim.key, message, "use addresses that other machines can reach");
        }
    }
}

/// No address has two purposes.
pub(super) fn disjoint(spec: &Spec, report: &mut Report) {
    let mut claims = claims(spec, report);
    claims.sort_by_key(|claim| (claim.range.first, Reverse(claim.range.last), claim.purpose));
    // In this order a claim can only clash with what reaches it, so the farthest of each purpose is all that is kept.
    let mut farthest: Vec<&Claim> = Vec::new();
    for claim in &claims {
        if let Some(other) = farthest.iter().find(|other| clash(other, claim)) {
            refuse_clash(other, claim, report);
        }
        match farthest.iter_mut().find(|other| other.purpose == claim.purpose) {
            Some(other) if other.range.last < claim.range.last => *other = claim,
            Some(_) => {}
            None => farthest.push(claim),
        }
    }
}

fn clash(a: &Claim, b: &Claim) -> bool {
    use Purpose::{Dialled, ExternalApi, Host, Node, Peer, Pods, Services};
    let is_allowed_or_has_own_rule = matches!(
        (a.purpose.min(b.purpose), a.purpose.max(b.purpose)),
        (Pods, Pods)
            | (Services, Services)
            | (Dialled, Dialled | Host | Node)
            | (Host, Host)
            | (Dialled | Host | Node, ExternalApi)
            | (Dialled | Host | Node | ExternalApi | Peer, Peer)
    );
    a.range.overlaps(&b.range) && !is_allowed_or_has_own_rule
}

fn refuse_clash(a: &Claim, b: &Claim, report: &mut Report) {
    let is_default = |claim: &Claim| match claim.purpose {
        Purpose::Pods => !report.is_written("network.pods"),
        Purpose::Services => !report.is_written("network.services"),
        _ => false,
    };
    let rank = |claim: &Claim| (!is_default(claim), claim.purpose);
    let (other, culprit) = if rank(a) <= rank(b) { (a, b) } else { (b, a) };
    let (text, other_text) = (&culprit.text, &other.text);
    let owner = match other.purpose {
        Purpose::Pods => "network.pods",
        Purpose::Services => "network.services",
        _ => &other.key,
    };
    let default = if is_default(other) { "the default " } else { "" };
    let (message, remedy) = if other.is_network() {
        let verb = if culprit.is_network() { "overlaps" } else { "lies in" };
        (format!("`{text}` {verb} {default}`{owner}` (`{other_text}`)"), format!("change this or `{owner}`"))
    } else if culprit.purpose == Purpose::Vip {
        (format!("`{text}` is a host's address, at `{owner}`"), "use an address that no machine has".to_owned())
    } else {
        (format!("`{text}` is already used at `{owner}`"), "give each node its own address".to_owned())
    };
    report.refuse(&culprit.key, message, remedy);
}
