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

/// What the kubelet sets whenever it starts.
const KUBELETS: [(&str, &str); 6] = [
    ("kernel.keys.root_maxbytes", "25000000"),
    ("kernel.keys.root_maxkeys", "1000000"),
    ("kernel.panic", "10"),
    ("kernel.panic_on_oops", "1"),
    ("vm.overcommit_memory", "1"),
    ("vm.panic_on_oom", "0"),
];

/// No kernel setting takes away what the pod network needs, or is one that the kubelet would undo.
pub(super) fn sysctls(spec: &Spec, report: &mut Report) {
    let own = report.items("hosts", &spec.hosts).into_iter().map(|(key, host)| (format!("{key}.system"), &host.system));
    for (block, system) in own.chain([("system".to_owned(), &spec.system)]) {
        for (name, value) in &system.sysctls {
            let (key, name) = (format!("{block}.sysctls.{name}"), name.replace('/', "."));
            if let Some((_, its)) = KUBELETS.iter().find(|(known, its)| *known == name && its != value) {
                report.refuse(&key, format!("is set to {its} by the kubelet"), "remove it");
            }
            let is_ipv6 = name.contains('6');
            let is_used = spec.network.pods.iter().any(|pods| pods.addr().is_ipv6() == is_ipv6);
            if is_used && NEEDED_ON.contains(&name.as_str()) && value != "1" {
                let remedy = "remove it; Kubewright sets it to 1";
                report.refuse(&key, "would cut the pods off", remedy);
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
