//! What can be known to go wrong with the load balancer's pools on one host.

use std::net::IpAddr;

use kubewright_spec::{Announce, BalancerProvider, LoadBalancer, Pool};

use crate::Problem;
use crate::observe::Network;

/// No pool holds an address of the host's. One without a subnet may be a Service's, once the host is in the cluster.
pub(super) fn taken(balancer: &LoadBalancer, network: &Network, node: &[IpAddr], is_new: bool) -> Vec<Problem> {
    let held = network.links.iter().flat_map(|link| link.networks());
    let own = held.filter(|held| is_new || held.prefix_len() < held.max_prefix_len() || node.contains(&held.addr()));
    let clashes = own.map(|held| held.addr()).filter_map(|address| {
        let pool = balancer.pools.iter().find(|pool| pool.addresses.iter().any(|range| range.contains(address)))?;
        let message = format!("has the address {address}, which lies in the pool `{}`", pool.name);
        Some(Problem::new(message).hint("give `loadBalancer.pools` only addresses that no machine has"))
    });
    clashes.collect()
}

/// Each range that is announced by ARP lies on a segment of some host, at an interface that may announce it.
pub(crate) fn off_segment(balancer: &LoadBalancer, networks: &[&Network]) -> Vec<Problem> {
    let pools = balancer.pools.iter().filter(|pool| balancer.announce_for(pool) == Announce::Layer2);
    let ranges = pools.flat_map(|pool| pool.addresses.iter().map(move |range| (pool, range)));
    let problems = ranges.filter_map(|(pool, range)| {
        let links = interfaces(balancer, pool);
        let segments = networks.iter().flat_map(|network| network.segments());
        let segments = segments.filter(|route| links.is_empty() || links.contains(&route.link.as_str()));
        let mut segments: Vec<_> =
            segments.filter(|route| route.to.addr().is_ipv4() == range.first.is_ipv4()).collect();
        if segments.iter().any(|route| route.to.contains(&range.first) && route.to.contains(&range.last)) {
            return None;
        }
        segments.retain(|route| !matches!(route.to.addr(), IpAddr::V6(address) if address.is_unicast_link_local()));
        let found: std::collections::BTreeSet<_> =
            segments.iter().map(|route| format!("{} on {}", route.to, route.link)).collect();
        let found = match found.is_empty() {
            true => "none of its family".into(),
            false => found.into_iter().take(MOST_SHOWN).collect::<Vec<_>>().join(", "),
        };
        let place = if links.is_empty() { String::new() } else { format!(" at {}", links.join(" or ")) };
        let message =
            format!("the pool `{}` has {range}, on none of the hosts' networks{place}: they have {found}", pool.name);
        Some(Problem::new(message).hint("choose free addresses in a network of the hosts, or use `announce: bgp`"))
    });
    problems.collect()
}

const MOST_SHOWN: usize = 4;

fn interfaces<'a>(balancer: &'a LoadBalancer, pool: &'a Pool) -> Vec<&'a str> {
    match balancer.provider {
        BalancerProvider::KubeVip => balancer.kube_vip_interface().into_iter().collect(),
        _ => balancer.interfaces_for(pool).iter().map(String::as_str).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn network() -> Network {
        let addresses = json!([{"local": "10.0.0.5", "prefixlen": 24}, {"local": "10.0.0.80", "prefixlen": 32}]);
        let links = json!([{"ifname": "eth0", "addr_info": addresses}]).to_string();
        Network::parse(&links, [r#"[{"dst": "10.0.0.0/24", "dev": "eth0"}]"#, "[]"])
    }

    fn balancer(range: &str, announce: &str, interfaces: &[&str]) -> LoadBalancer {
        let pools = json!([{"name": "a", "addresses": [range], "interfaces": interfaces}]);
        serde_json::from_value(json!({"provider": "metallb", "announce": announce, "pools": pools})).unwrap()
    }

    #[test]
    fn a_layer_2_pool_lies_on_a_segment() {
        let found = |range, announce, links: &[&str]| off_segment(&balancer(range, announce, links), &[&network()]);
        assert!(found("10.0.0.80-10.0.0.90", "layer2", &["eth0"]).is_empty());
        assert!(found("10.0.1.0/24", "bgp", &[]).is_empty());
        assert_eq!(found("10.0.0.80", "layer2", &["eth1"]).len(), 1);
        let message =
            "the pool `a` has 10.0.0.250-10.0.1.4, on none of the hosts' networks: they have 10.0.0.0/24 on eth0";
        assert_eq!(found("10.0.0.250-10.0.1.4", "layer2", &[])[0].message, message);
    }

    #[test]
    fn a_pool_holds_no_address_of_a_host() {
        let found = |range, is_new| taken(&balancer(range, "layer2", &[]), &network(), &[], is_new).len();
        assert_eq!([found("10.0.0.0/28", false), found("10.0.0.80", true), found("10.0.0.80", false)], [1, 1, 0]);
    }
}
