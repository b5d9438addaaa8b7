//! Rules about the settings of load-balancer pools.

use super::{family, refuse_idle};
use crate::report::Report;
use crate::syntax::is_community;
use crate::{Announce, BalancerProvider, LoadBalancer, MetallbMode, Pool, Spec};

const USE_FRR: &str = "set `loadBalancer.metallb.mode: frr-k8s`";

/// Each pool's settings are ones that the provider can honour, in the way that the pool is announced.
pub(super) fn settings(spec: &Spec, report: &mut Report) {
    let balancer = &spec.load_balancer;
    if matches!(balancer.provider, BalancerProvider::None | BalancerProvider::Servicelb)
        || !report.is_sound("loadBalancer.provider")
        || !report.is_sound("loadBalancer.announce")
    {
        return;
    }
    for (key, pool) in report.items("loadBalancer.pools", &balancer.pools) {
        if !report.is_sound(&format!("{key}.announce")) || !is_honoured(balancer, &key, pool, report) {
            continue;
        }
        if balancer.provider == BalancerProvider::KubeVip {
            kube_vip_namespace(&key, pool, report);
        }
        match balancer.announce_for(pool) {
            Announce::Layer2 => {
                for field in ["peers", "communities", "localPref", "aggregationLength", "aggregationLengthV6"] {
                    refuse_idle(report, &format!("{key}.{field}"), "`announce: bgp`");
                }
            }
            Announce::Bgp => {
                refuse_idle(report, &format!("{key}.interfaces"), "`announce: layer2`");
                communities(balancer, &key, pool, report);
                routes(balancer, &key, pool, report);
                audience(spec, &key, pool, report);
            }
        }
    }
    // MetalLB refuses the name itself, even if no pool uses it.
    let key = "loadBalancer.metallb.communities";
    let has_large = balancer.metallb.communities.values().any(|value| value.starts_with("large"));
    if has_large && is_native(balancer, report) && report.is_clean(key) {
        report.refuse(key, "has a large community, which only MetalLB with FRR takes", USE_FRR);
    }
}

fn is_honoured(balancer: &LoadBalancer, key: &str, pool: &Pool, report: &mut Report) -> bool {
    use BalancerProvider::{Calico, Cilium, KubeVip, Metallb};
    let provider = balancer.provider;
    let mut is_honoured = true;
    for (field, is_set, others) in [
        ("announce", pool.announce.is_some_and(|own| own != balancer.announce), [].as_slice()),
        ("autoAssign", !pool.auto_assign, &[Calico]),
        ("avoidBuggyIPs", pool.avoid_buggy_ips, &[]),
        ("namespaces", !pool.namespaces.is_empty(), &[KubeVip, Cilium]),
        ("interfaces", !pool.interfaces.is_empty(), &[]),
        ("peers", !pool.peers.is_empty(), &[]),
        ("communities", !pool.communities.is_empty(), &[Calico]),
        ("localPref", pool.local_pref.is_some(), &[]),
        ("aggregationLength", pool.aggregation_length.is_some(), &[]),
        ("aggregationLengthV6", pool.aggregation_length_v6.is_some(), &[]),
    ] {
        if is_set && provider != Metallb && !others.contains(&provider) {
            let message = format!("`{provider}` cannot honour it for a pool");
            report.refuse(&format!("{key}.{field}"), message, "remove it, or use `provider: metallb`");
            is_honoured = false;
        }
    }
    is_honoured
}

/// kube-vip's cloud provider looks for taken addresses only in the Service's own namespace.
fn kube_vip_namespace(key: &str, pool: &Pool, report: &mut Report) {
    let key = format!("{key}.namespaces");
    match &pool.namespaces[..] {
        [_, _, ..] => {
            report.refuse(
                &key,
                "`kube-vip` would hand out an address once in each",
                "give each namespace its own pool",
            );
        }
        [only] if only == "global" => {
            report.refuse(
                &key,
                "`kube-vip` takes `global` for every namespace",
                "remove it, or use `provider: metallb`",
            );
        }
        _ => {}
    }
}

fn is_native(balancer: &LoadBalancer, report: &Report) -> bool {
    balancer.provider == BalancerProvider::Metallb
        && balancer.metallb.mode == MetallbMode::Native
        && report.is_sound("loadBalancer.metallb.mode")
}

fn communities(balancer: &LoadBalancer, key: &str, pool: &Pool, report: &mut Report) {
    if !report.is_clean("loadBalancer.metallb.communities") {
        return;
    }
    let takes_large = balancer.provider == BalancerProvider::Metallb && !is_native(balancer, report);
    for (key, community) in report.items(&format!("{key}.communities"), &balancer.communities_for(pool)) {
        if !is_community(community) {
            let remedy = "write its numbers, such as `65535:65282`, or name it in `loadBalancer.metallb.communities`";
            report.refuse(&key, "is not the name of a community", remedy);
        } else if community.starts_with("large") && !takes_large {
            report.refuse(&key, "is a large community, which only MetalLB with FRR sends", USE_FRR);
        }
    }
}

fn routes(balancer: &LoadBalancer, key: &str, pool: &Pool, report: &mut Report) {
    let list = format!("{key}.addresses");
    if !report.is_whole(&list, &pool.addresses) {
        return;
    }
    for (key, range) in report.items(&list, &pool.addresses) {
        if range.first.is_ipv6() && is_native(balancer, report) {
            report.refuse(&key, "is IPv6, which MetalLB in `native` mode cannot announce by BGP", USE_FRR);
        }
    }
    for (field, length, wanted) in [
        ("aggregationLength", pool.aggregation_length, "IPv4"),
        ("aggregationLengthV6", pool.aggregation_length_v6, "IPv6"),
    ] {
        let (key, Some(length)) = (format!("{key}.{field}"), length) else { continue };
        let ranges = pool.addresses.iter().filter(|range| family(range.first) == wanted);
        match ranges.filter_map(|range| range.cidrs().iter().map(|cidr| cidr.prefix_len()).min()).max() {
            None => report.refuse(&key, format!("has no effect on a pool without {wanted} addresses"), "remove it"),
            Some(shortest) if length < shortest => {
                let message = format!("a /{length} route would cover addresses outside the pool");
                report.refuse(&key, message, format!("use {shortest} or more"));
            }
            Some(_) => {}
        }
    }
}

/// The peers that a pool names exist, and one of them can hear its local preference.
fn audience(spec: &Spec, key: &str, pool: &Pool, report: &mut Report) {
    let is_known = report.is_clean("bgp") && report.is_clean("loadBalancer.bgp");
    let Some(bgp) = spec.balancer_bgp().filter(|bgp| is_known && !bgp.peers.is_empty()) else { return };
    for (key, name) in report.items(&format!("{key}.peers"), &pool.peers) {
        if !bgp.peers.iter().any(|peer| peer.object_name() == *name) {
            report.refuse(&key, format!("no peer is named `{name}`"), "give one of the BGP peers this `name`");
        }
    }
    if pool.local_pref.is_some() && bgp.peers.iter().all(|peer| peer.asn != peer.local_asn.unwrap_or(bgp.asn)) {
        report.refuse(
            &format!("{key}.localPref"),
            "has no effect, since no peer is in the cluster's own AS",
            "remove it",
        );
    }
}
