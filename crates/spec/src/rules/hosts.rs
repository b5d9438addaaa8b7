//! Rules about `hosts`.

use super::{family, refuse_foreign_family, refuse_repeats};
use crate::model::parse_ip;
use crate::report::Report;
use crate::{Role, Spec, Ssh};

/// Something runs the control plane, and something runs pods.
pub(super) fn roles(spec: &Spec, report: &mut Report) {
    let is_known = |index| report.is_sound(&format!("hosts[{index}].role"));
    if !report.is_sound("hosts") || !(0..spec.hosts.len()).all(is_known) {
        return;
    }
    if spec.hosts_with(Role::ControlPlane).next().is_none() {
        report.refuse("hosts", "has no control-plane host", "give one host `role: control-plane`, or three for HA");
    }
    if spec.hosts_with(Role::Worker).next().is_none() && !spec.schedulable() {
        let message = "is false and there are no workers, so nothing could run";
        report.refuse("controlPlane.schedulable", message, "add a worker, or remove this setting");
    }
}

/// No machine is listed twice. Hosts may share an address if they differ in SSH port or jump host.
pub(super) fn distinct_machines(spec: &Spec, report: &mut Report) {
    #[derive(PartialEq, Eq, Hash)]
    enum Machine {
        Local,
        Remote { address: String, port: u16, jump: Option<String> },
    }

    let mut machines = Vec::new();
    for (key, host) in report.items("hosts", &spec.hosts) {
        if !["ssh.port", "ssh.jump", "local"].iter().all(|field| report.is_sound(&format!("{key}.{field}"))) {
            continue;
        }
        let Ssh { port, jump, .. } = spec.ssh_for(host);
        let address = parse_ip(&host.address).map_or_else(|_| host.address.to_ascii_lowercase(), |ip| ip.to_string());
        let remote = Machine::Remote { address, port: port.unwrap_or(22), jump };
        machines.push((format!("{key}.address"), if spec.is_local(host) { Machine::Local } else { remote }));
    }
    refuse_repeats(report, machines, "machine", "list each machine once");
}

/// No two nodes have one name.
pub(super) fn distinct_names(spec: &Spec, report: &mut Report) {
    let hosts = report.items("hosts", &spec.hosts).into_iter();
    let names = hosts.filter_map(|(key, host)| Some((format!("{key}.name"), host.name.as_ref()?))).collect();
    refuse_repeats(report, names, "name", "give each node its own name");
}

/// A node has one taint for each key and effect.
pub(super) fn distinct_taints(spec: &Spec, report: &mut Report) {
    for (key, host) in report.items("hosts", &spec.hosts) {
        let taints = report.items(&format!("{key}.taints"), &host.taints).into_iter();
        let taints = taints.map(|(key, taint)| (key, (&taint.key, taint.effect))).collect();
        refuse_repeats(report, taints, "key and effect", "keep one of the two");
    }
}

/// A host that is reached without SSH has no SSH settings of its own, which would be ignored.
pub(super) fn local_settings(spec: &Spec, report: &mut Report) {
    for (key, host) in report.items("hosts", &spec.hosts) {
        if !spec.is_local(host) || !report.is_sound(&format!("{key}.local")) {
            continue;
        }
        for field in ["user", "port", "key", "jump"] {
            let key = format!("{key}.ssh.{field}");
            if report.is_written(&key) {
                let message = "has no effect on a local host, which is reached without SSH";
                report.refuse(&key, message, "remove it, or set `local: false` on the host");
            }
        }
    }
}

/// Node addresses, where given, are one for each family of the pod network.
pub(super) fn node_families(spec: &Spec, report: &mut Report) {
    let pods = &spec.network.pods;
    let is_dual_stack = matches!(pods.as_slice(), [first, second] if family(first.addr()) != family(second.addr()))
        && report.is_whole("network.pods", pods);
    for (host_key, host) in report.items("hosts", &spec.hosts) {
        let list = format!("{host_key}.nodeAddresses");
        let mut families = Vec::new();
        for (key, &ip) in report.items(&list, &host.node_addresses) {
            if !refuse_foreign_family(spec, report, &key, ip) {
                families.push((key, family(ip)));
            }
        }
        if is_dual_stack && host.node_addresses.len() == 1 && families.len() == 1 {
            let remedy = "give an IPv4 and an IPv6 address, or leave `nodeAddresses` out";
            report.refuse(&list, "has one address, but the cluster is dual stack", remedy);
        }
        refuse_repeats(report, families, "family", "give a node one address of each family");
    }
}
