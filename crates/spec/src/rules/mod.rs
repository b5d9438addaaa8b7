//! How settings must fit together.
//!
//! A rule reads the spec and calls [`Report::refuse`] with the key that is at fault. Before it relies on any other
//! key, it asks [`Report::is_sound`], so that one mistake gives one problem.

mod addons;
mod addresses;
mod api;
mod artifacts;
mod balancer;
mod bgp;
mod calico;
mod cilium;
mod hosts;
mod k3s;
mod kube_proxy;
mod kubernetes;
mod multus;
mod network;
mod peers;
mod pools;
mod registries;
mod settings;
mod system;

use std::collections::HashMap;
use std::hash::Hash;
use std::net::IpAddr;

use semver::Version;

use crate::Spec;
use crate::report::Report;

pub(crate) use bgp::warnings as bgp_warnings;
pub(crate) use k3s::defaults as k3s_defaults;

const RULES: &[fn(&Spec, &mut Report)] = &[
    kubernetes::version,
    k3s::idle_settings,
    k3s::datastore,
    k3s::arguments,
    hosts::roles,
    hosts::distinct_machines,
    hosts::distinct_names,
    hosts::distinct_taints,
    hosts::local_settings,
    hosts::node_families,
    system::sysctls,
    system::proxy,
    system::hypervisors,
    network::families,
    network::pod_sizes,
    network::service_sizes,
    network::idle_blocks,
    network::flannel_version,
    calico::settings,
    calico::pools,
    cilium::routing,
    cilium::replacement,
    cilium::parts,
    cilium::ipv6,
    cilium::interfaces,
    cilium::values,
    multus::settings,
    kube_proxy::mode,
    kube_proxy::config,
    api::provider,
    api::port,
    api::family,
    api::kube_vip,
    balancer::provider,
    balancer::pools,
    balancer::idle_settings,
    balancer::tolerations,
    pools::settings,
    bgp::idle_blocks,
    bgp::sources,
    bgp::router_ids,
    peers::settings,
    peers::honoured,
    peers::kube_vip_has_peers,
    peers::ends,
    peers::cilium_selectors,
    peers::one_session,
    addons::entries,
    artifacts::mirrors,
    registries::entries,
    registries::runtimes,
    settings::arguments,
    settings::files,
    settings::node_ports,
    addresses::usable,
    addresses::disjoint,
];

/// Runs every rule.
pub(crate) fn check(spec: &Spec, report: &mut Report) {
    for rule in RULES {
        rule(spec, report);
    }
}

/// Refuses each sound key whose value an earlier one already has.
fn refuse_repeats<T: Eq + Hash>(report: &mut Report, values: Vec<(String, T)>, what: &str, remedy: &str) {
    let mut firsts = HashMap::new();
    for (key, value) in values {
        match firsts.get(&value) {
            Some(first) => report.refuse(&key, format!("is the same {what} as `{first}`"), remedy),
            None if report.is_sound(&key) => drop(firsts.insert(value, key)),
            None => {}
        }
    }
}

/// Refuses `key`, if it is written, as idle for want of `needed`.
fn refuse_idle(report: &mut Report, key: &str, needed: &str) {
    if report.is_written(key) {
        report.refuse(key, format!("has no effect without {needed}"), format!("remove it, or use {needed}"));
    }
}

/// Refuses the version at `key` if it comes before the minor release that brought `feature`.
fn refuse_older(report: &mut Report, key: &str, version: Option<&Version>, first: (u64, u64), feature: &str) {
    if let Some(version) = version.filter(|version| (version.major, version.minor) < first) {
        let remedy = format!("use {}.{} or later", first.0, first.1);
        report.refuse(key, format!("`v{version}` is too old for {feature}"), remedy);
    }
}

/// Refuses `key` if the cluster is known to lack the family of `ip`, and says whether it did.
fn refuse_foreign_family(spec: &Spec, report: &mut Report, key: &str, ip: IpAddr) -> bool {
    let pods = &spec.network.pods;
    let is_foreign =
        matches!(pods.as_slice(), [only] if family(only.addr()) != family(ip)) && report.is_whole("network.pods", pods);
    if is_foreign {
        let message = format!("is {0}, but `network.pods` has no {0} CIDR", family(ip));
        report.refuse(key, message, "use the cluster's family, or add this one to the pod and Service networks");
    }
    is_foreign
}

fn family(ip: IpAddr) -> &'static str {
    if ip.is_ipv4() { "IPv4" } else { "IPv6" }
}
