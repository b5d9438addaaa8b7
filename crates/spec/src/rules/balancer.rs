//! Rules about the `loadBalancer` block.

use super::{refuse_foreign_family, refuse_idle, refuse_repeats};
use crate::report::Report;
use crate::{Announce, BalancerProvider, Cni, Distribution, Spec, TolerationOperator};

const PROVIDER: &str = "loadBalancer.provider";
const INTERFACES: &str = "loadBalancer.interfaces";
const POOLS: &str = "loadBalancer.pools";

/// The provider goes with the distribution, the CNI and the block's other settings.
pub(super) fn provider(spec: &Spec, report: &mut Report) {
    let balancer = &spec.load_balancer;
    let provider = balancer.provider;
    if !report.is_sound(PROVIDER) {
        return;
    }
    let unmet = match provider {
        BalancerProvider::Servicelb if spec.kubernetes.distribution != Distribution::K3s => {
            Some(("kubernetes.distribution", "k3s"))
        }
        BalancerProvider::Cilium if spec.network.cni != Cni::Cilium => Some(("network.cni", "cilium")),
        BalancerProvider::Calico if spec.network.cni != Cni::Calico => Some(("network.cni", "calico")),
        _ => None,
    };
    if let Some((key, value)) = unmet.filter(|(key, _)| report.is_sound(key)) {
        report.refuse(PROVIDER, format!("`{provider}` needs `{key}: {value}`"), "change one of the two");
    }

    let announces = !matches!(provider, BalancerProvider::None | BalancerProvider::Servicelb);
    if !announces && !balancer.pools.is_empty() {
        let remedy = "choose a provider, such as `metallb`, or remove the pools";
        report.refuse(POOLS, format!("has no effect with `provider: {provider}`"), remedy);
    }
    if announces && balancer.pools.is_empty() {
        let remedy = "add a pool, such as `{name: default, addresses: [192.0.2.80-192.0.2.90]}`";
        report.refuse(POOLS, format!("`{provider}` needs addresses to hand out"), remedy);
    }
    match balancer.announce {
        Announce::Bgp if !announces => {
            report.refuse("loadBalancer.announce", format!("`{provider}` does not speak BGP"), "remove `announce`");
        }
        Announce::Layer2 if provider == BalancerProvider::Calico => {
            report.refuse("loadBalancer.announce", "`calico` announces only by BGP", "set `announce: bgp`");
        }
        _ => {}
    }
}

/// Pools have their own names, and addresses of the cluster's families.
pub(super) fn pools(spec: &Spec, report: &mut Report) {
    let mut names = Vec::new();
    for (key, pool) in report.items(POOLS, &spec.load_balancer.pools) {
        names.push((format!("{key}.name"), &pool.name));
        for (key, range) in report.items(&format!("{key}.addresses"), &pool.addresses) {
            refuse_foreign_family(spec, report, &key, range.first);
        }
    }
    refuse_repeats(report, names, "name", "give each pool its own name");
}

/// Only the chosen provider has settings, and only for the ways in which it announces.
pub(super) fn idle_settings(spec: &Spec, report: &mut Report) {
    let balancer = &spec.load_balancer;
    if !report.is_sound(PROVIDER) {
        return;
    }
    for (key, provider) in
        [("loadBalancer.metallb", BalancerProvider::Metallb), ("loadBalancer.kubeVip", BalancerProvider::KubeVip)]
    {
        if balancer.provider != provider {
            refuse_idle(report, key, &format!("`provider: {provider}`"));
        }
    }
    if !report.is_sound("loadBalancer.announce") || !report.is_clean(POOLS) {
        return;
    }
    if balancer.provider == BalancerProvider::Metallb && !balancer.uses(Announce::Bgp) {
        refuse_idle(report, "loadBalancer.metallb.communities", "`announce: bgp`");
    }
    let announces = !matches!(balancer.provider, BalancerProvider::None | BalancerProvider::Servicelb);
    let given = balancer.interfaces.len() + usize::from(balancer.kube_vip.interface.is_some());
    if !announces || !balancer.uses(Announce::Layer2) {
        refuse_idle(report, INTERFACES, "a provider and `announce: layer2`");
    } else if balancer.provider == BalancerProvider::KubeVip && given > 1 {
        report.refuse(INTERFACES, "`kube-vip` announces on one interface", "name one, here or in `kubeVip.interface`");
    }
}

/// MetalLB's tolerations are ones that Kubernetes accepts.
pub(super) fn tolerations(spec: &Spec, report: &mut Report) {
    let of_metallb = report.items("loadBalancer.metallb.tolerations", &spec.load_balancer.metallb.tolerations);
    for (key, toleration) in [of_metallb, report.items("dns.tolerations", &spec.dns.tolerations)].concat() {
        match toleration.operator {
            _ if !report.is_clean(&key) => {}
            TolerationOperator::Equal if toleration.key.is_none() => {
                report.refuse(&key, "has no `key`", "add one, or set `operator: Exists` to tolerate every taint");
            }
            TolerationOperator::Exists if toleration.value.as_ref().is_some_and(|value| !value.is_empty()) => {
                refuse_idle(report, &format!("{key}.value"), "`operator: Equal`");
            }
            _ => {}
        }
    }
}
