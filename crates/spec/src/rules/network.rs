//! Rules about the `network` block as a whole. The limits on the networks' sizes are kubeadm's.

use ipnet::IpNet;

use super::{family, refuse_idle, refuse_older};
use crate::report::Report;
use crate::{Cni, Spec, node_prefix};

/// The controller manager hands out at most 2^16 node networks from one CIDR.
const MAX_NODE_BITS: u8 = 16;
/// Four bits are the fewest that hold the ten addresses that kubeadm asks for.
const MIN_SERVICE_BITS: u8 = 4;
const MAX_SERVICE_BITS: u8 = 20;

/// Each network has at most one CIDR of a family, and both have the same families in the same order.
pub(super) fn families(spec: &Spec, report: &mut Report) {
    let pods = families_of("network.pods", &spec.network.pods, report);
    let services = families_of("network.services", &spec.network.services, report);
    let (Some(pods), Some(services)) = (pods, services) else { return };
    if pods != services {
        let (key, own, other, theirs) = if report.is_written("network.services") {
            ("network.services", services, "network.pods", pods)
        } else {
            ("network.pods", pods, "network.services", services)
        };
        let default = if report.is_written(other) { "" } else { " by default" };
        let message = format!("is {own}, but `{other}` is {theirs}{default}");
        report.refuse(key, message, "give the pod and Service networks the same families, in the same order");
    }
}

fn families_of(key: &str, cidrs: &[IpNet], report: &mut Report) -> Option<String> {
    if !report.is_whole(key, cidrs) {
        return None;
    }
    match cidrs.iter().map(|cidr| family(cidr.addr())).collect::<Vec<_>>().as_slice() {
        [only] => Some((*only).to_owned()),
        [first, second] if first != second => Some(format!("{first} then {second}")),
        _ => {
            report.refuse(key, "has several CIDRs of one family", "give one CIDR, or one IPv4 and one IPv6");
            None
        }
    }
}

/// The pod network has a share for every host, and no more shares than can be handed out.
pub(super) fn pod_sizes(spec: &Spec, report: &mut Report) {
    let hosts = spec.hosts.len().max(1);
    let needed_bits = u8::try_from(hosts.next_power_of_two().ilog2()).unwrap_or(u8::MAX);
    for (key, cidr) in report.items("network.pods", &spec.network.pods) {
        let node = node_prefix(cidr);
        let (shortest, longest) = (node - MAX_NODE_BITS, node.saturating_sub(needed_bits));
        let message = if cidr.prefix_len() > longest {
            let room = node.checked_sub(cidr.prefix_len()).map_or(0, |bits| 1_u64 << bits);
            format!("`{cidr}` is too small: each host takes a /{node}, so it has room for {room} of {hosts}")
        } else if cidr.prefix_len() < shortest {
            format!("`{cidr}` is too large: Kubernetes splits it into at most 65536 networks of /{node}")
        } else {
            continue;
        };
        report.refuse(&key, message, format!("set `network.pods` to a CIDR from /{shortest} to /{longest}"));
    }
}

/// The Service network is of a size that the API server accepts.
pub(super) fn service_sizes(spec: &Spec, report: &mut Report) {
    for (key, cidr) in report.items("network.services", &spec.network.services) {
        let (shortest, longest) = (cidr.max_prefix_len() - MAX_SERVICE_BITS, cidr.max_prefix_len() - MIN_SERVICE_BITS);
        let message = if cidr.prefix_len() > longest {
            format!("`{cidr}` is too small: the cluster's DNS takes the tenth address")
        } else if cidr.prefix_len() < shortest {
            format!("`{cidr}` is too large: a Service network has at most {MAX_SERVICE_BITS} host bits")
        } else {
            continue;
        };
        report.refuse(&key, message, format!("use a CIDR from /{shortest} to /{longest}"));
    }
}

/// Flannel is new enough to take a node's addresses from its Node.
pub(super) fn flannel_version(spec: &Spec, report: &mut Report) {
    let version = spec.network.flannel.version.as_ref().filter(|_| spec.network.cni == Cni::Flannel);
    refuse_older(report, "network.flannel.version", version, (0, 26), "Kubewright");
}

/// Only the chosen CNI has settings.
pub(super) fn idle_blocks(spec: &Spec, report: &mut Report) {
    for cni in [Cni::Flannel, Cni::Calico, Cni::Cilium] {
        if spec.network.cni != cni && report.is_sound("network.cni") {
            refuse_idle(report, &format!("network.{cni}"), &format!("`cni: {cni}`"));
        }
    }
}
