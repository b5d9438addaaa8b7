//! Rules about `system`, `proxy` and `proxmox`.

use super::{refuse_idle, refuse_repeats};
use crate::Spec;
use crate::report::Report;

/// The kernel settings without which no pod reaches another.
const NEEDED_ON: [&str; 4] = [
    "net.ipv4.ip_forward",
    "net.ipv6.conf.all.forwarding",
    "net.bridge.bridge-nf-call-iptables",
    "net.bridge.bridge-nf-call-ip6tables",
];

/// No kernel setting takes away what the pod network needs.
pub(super) fn sysctls(spec: &Spec, report: &mut Report) {
    let own = report.items("hosts", &spec.hosts).into_iter().map(|(key, host)| (format!("{key}.system"), &host.system));
    for (block, system) in own.chain([("system".to_owned(), &spec.system)]) {
        for (name, value) in &system.sysctls {
            let is_ipv6 = name.contains('6');
            let is_used = spec.network.pods.iter().any(|pods| pods.addr().is_ipv6() == is_ipv6);
            if is_used && NEEDED_ON.contains(&name.replace('/', ".").as_str()) && value != "1" {
                let remedy = "remove it; Kubewright sets it to 1";
                report.refuse(&format!("{block}.sysctls.{name}"), "would cut the pods off", remedy);
            }
        }
    }
}

/// A proxy has a URL, and a password has a user.
pub(super) fn proxy(spec: &Spec, report: &mut Report) {
    let Some(proxy) = spec.proxy.as_ref().filter(|_| report.is_clean("proxy")) else { return };
    if proxy.http.is_none() && proxy.https.is_none() {
        report.refuse("proxy", "names no proxy", "set `http` or `https`, or remove the block");
    }
    if proxy.user.is_none() {
        refuse_idle(report, "proxy.password", "`proxy.user`");
    }
}

/// No hypervisor is listed twice.
pub(super) fn hypervisors(spec: &Spec, report: &mut Report) {
    let listed = report.items("proxmox", &spec.proxmox).into_iter();
    let machines = listed.map(|(key, it)| (format!("{key}.address"), (it.address.to_ascii_lowercase(), it.ssh.port)));
    refuse_repeats(report, machines.collect(), "machine", "list each machine once");
}
