//! Rules about `network.calico`. The limits are the Tigera operator's.

use ipnet::IpNet;

use super::{family, refuse_older};
use crate::report::Report;
use crate::{BalancerProvider, Calico, CalicoDataplane, Cni, EffectiveCalicoPool, Encapsulation, Spec};

const MIN_IPV6_MTU: u16 = 1280;

fn block<'a>(spec: &'a Spec, report: &Report) -> Option<&'a Calico> {
    (spec.network.cni == Cni::Calico && report.is_sound("network.cni")).then_some(&spec.network.calico)
}

/// The version has the features that are asked of it, and the MTU suits the cluster's families.
pub(super) fn settings(spec: &Spec, report: &mut Report) {
    let Some(calico) = block(spec, report) else { return };
    let (key, version) = ("network.calico.version", calico.version.as_ref());
    if spec.load_balancer.provider == BalancerProvider::Calico {
        refuse_older(report, key, version, (3, 30), "handing out Services' addresses");
    } else if calico.dataplane == CalicoDataplane::Nftables {
        refuse_older(report, key, version, (3, 29), "the nftables data plane");
    } else {
        refuse_older(report, key, version, (3, 28), "Kubewright");
    }
    if calico.mtu.is_some_and(|mtu| mtu < MIN_IPV6_MTU) && spec.network.pods.iter().any(|pods| pods.addr().is_ipv6()) {
        report.refuse("network.calico.mtu", "is too small for IPv6", format!("use {MIN_IPV6_MTU} or more"));
    }
}

/// Each pool is of a family that the cluster has, and fits in its pod network.
pub(super) fn pools(spec: &Spec, report: &mut Report) {
    let network = &spec.network;
    if block(spec, report).is_none() || !report.is_whole("network.pods", &network.pods) {
        return;
    }
    let pools = network.calico_pools();
    for name in ["IPv4", "IPv6"] {
        let key = format!("network.calico.pools.{}", name.to_ascii_lowercase());
        match network.pods.iter().zip(&pools).find(|(pods, _)| family(pods.addr()) == name) {
            Some((pods, pool)) => {
                sizes(&key, pods, pool, report);
                encapsulation(spec, &key, pods, pool.encapsulation, report);
            }
            None if report.is_written(&key) => {
                let remedy = "remove it, or add this family to the pod and Service networks";
                report.refuse(&key, format!("is {name}, but `network.pods` has no {name} CIDR"), remedy);
            }
            None => {}
        }
    }
}

fn sizes(key: &str, pods: &IpNet, pool: &EffectiveCalicoPool, report: &mut Report) {
    let (cidr, size) = (pool.cidr, pool.block_size);
    let (cidr_key, size_key) = (format!("{key}.cidr"), format!("{key}.blockSize"));
    let (shortest, longest) = (pods.max_prefix_len() - 12, pods.max_prefix_len());
    if !pods.contains(&cidr) {
        let message = format!("`{cidr}` is not within `network.pods` (`{pods}`)");
        report.refuse(&cidr_key, message, "leave it out to use the whole pod network");
    }
    if !(shortest..=longest).contains(&size) {
        let message = format!("{size} is not a block size for {}", family(pods.addr()));
        report.refuse(&size_key, message, format!("use {shortest} to {longest}"));
    } else if pods.contains(&cidr) && size < cidr.prefix_len() && report.is_sound(&cidr_key) {
        let message = format!("a /{size} block does not fit in the pool `{cidr}`");
        report.refuse(&size_key, message, format!("set `blockSize` to {} or more", cidr.prefix_len()));
    }
}

fn encapsulation(spec: &Spec, key: &str, pods: &IpNet, chosen: Encapsulation, report: &mut Report) {
    let key = format!("{key}.encapsulation");
    if pods.addr().is_ipv6() && matches!(chosen, Encapsulation::Ipip | Encapsulation::IpipCrossSubnet) {
        report.refuse(&key, format!("`{chosen}` cannot carry IPv6"), "use `VXLAN`, `VXLANCrossSubnet` or `None`");
    } else if chosen.needs_bgp() && spec.cni_bgp().is_none() && report.is_sound("network.calico.bgp.enabled") {
        let message = format!("`{chosen}` needs BGP to spread its routes, but `network.calico.bgp.enabled` is false");
        report.refuse(&key, message, "turn BGP on, or use `VXLAN` or `VXLANCrossSubnet`");
    }
}
