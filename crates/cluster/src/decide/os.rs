//! Preflight of a host's operating system and disk.

use kubewright_components::{Cluster, Node, Platform};
use kubewright_spec::{Cni, Distribution, Firewall, Spec};

use crate::Problem;
use crate::observe::Facts;

/// What the programs and images of a new node take.
pub(super) const INSTALL_MIB: u64 = 2048;
/// With less of its disk free, a kubelet deletes images that no pod uses. Unless k3s starts it, it also evicts.
const COLLECTS_PERCENT: u64 = 15;
const K3S_EVICTS_PERCENT: u64 = 5;

/// The cgroup controllers that a kubelet needs and the running kernel lacks.
pub(super) fn lacking_controllers(facts: &Facts) -> Vec<&'static str> {
    let needed = ["cpu", "cpuset", "memory", "pids"].into_iter();
    needed.filter(|needed| facts.cgroup_controllers.iter().all(|has| has != needed)).collect()
}

/// The file of a Raspberry Pi that must gain the cgroup flags. The running kernel decides, not what the file says.
pub(crate) fn file_for_flags(facts: &Facts) -> Option<&str> {
    let is_mendable = lacking_controllers(facts).iter().any(|lacking| ["cpuset", "memory"].contains(lacking));
    facts.condition.boot_file.as_deref().filter(|_| is_mendable && facts.quirks.os.platform == Platform::Machine)
}

/// Whether the host is a container whose settings Kubewright may change on its hypervisor.
pub(crate) fn is_guest(spec: &Spec, facts: &Facts) -> bool {
    facts.quirks.os.platform == Platform::Lxc && !spec.proxmox.is_empty()
}

/// Whether the host lacks `br_netfilter`, and neither a package nor its hypervisor will bring it.
pub(super) fn lacks_bridge_filter(spec: &Spec, facts: &Facts) -> bool {
    let os = &facts.quirks.os;
    os.absent_modules.iter().any(|module| module == "br_netfilter")
        && os.packages_for_module("br_netfilter").is_empty()
        && !is_guest(spec, facts)
}

/// What keeps a host from becoming a node.
pub(super) fn problems(cluster: &Cluster<'_>, node: &Node<'_>, facts: &Facts) -> Vec<Problem> {
    let (spec, condition) = (cluster.spec, &facts.condition);
    let is_kubeadm = spec.kubernetes.distribution == Distribution::Kubeadm;
    let mut problems = Vec::new();
    let mut refuse = |message: &str, remedy: &str| problems.push(Problem::new(message).hint(remedy));
    if is_kubeadm && condition.is_32_bit && facts.machine.ends_with("64") {
        refuse("has a 32-bit system on its 64-bit kernel", "install a 64-bit system, or use k3s");
    }
    if facts.quirks.os.platform == Platform::Lxc && condition.has_read_only_sysctls && !is_guest(spec, facts) {
        let remedy = "list its hypervisor under `proxmox`, or give it `lxc.mount.auto: proc:rw sys:rw` yourself";
        refuse("is an LXC container in which the kubelet can't change the kernel's settings", remedy);
    }
    if file_for_flags(facts).is_some() && spec.is_local(node.host) {
        let remedy = "add `cgroup_enable=memory` to the line in its `cmdline.txt`, and reboot it yourself";
        refuse("needs a reboot, but Kubewright itself runs on it", remedy);
    }
    let evicts = if is_kubeadm { COLLECTS_PERCENT } else { K3S_EVICTS_PERCENT };
    if let Some(message) = too_full(spec, node, facts, evicts).filter(|_| facts.free_disk_mib >= INSTALL_MIB) {
        let remedy = "make room there, or set other thresholds in `kubelet.config.evictionHard`";
        refuse(&format!("{message}, so the kubelet would evict pods and delete images"), remedy);
    }
    problems
}

/// Says so if less than `percent` of the disk is free, or would be once the node is installed.
fn too_full(spec: &Spec, node: &Node<'_>, facts: &Facts, percent: u64) -> Option<String> {
    let is_tuned = [&spec.kubelet, &node.host.kubelet]
        .iter()
        .any(|kubelet| kubelet.config.contains_key("evictionHard") || kubelet.args.0.contains_key("eviction-hard"));
    let (free, size) = (facts.free_disk_mib, facts.condition.disk_mib);
    let needed = size * percent / 100 + if facts.standing.identity.is_none() { INSTALL_MIB } else { 0 };
    (size > 0 && free < needed && !is_tuned && !facts.condition.has_own_thresholds)
        .then(|| format!("has {free} of {size} MiB free in /var/lib, and needs {needed} to keep {percent} % free"))
}

/// What is likely to cause trouble, but is no reason to refuse.
pub(crate) fn warnings(cluster: &Cluster<'_>, node: &Node<'_>, facts: &Facts) -> Vec<String> {
    let (spec, os, is_new) = (cluster.spec, &facts.quirks.os, facts.standing.identity.is_none());
    let mut warnings = Vec::new();
    if is_new && (os.has_ufw || os.has_firewalld) {
        if spec.system_for(node.host).firewall == Some(Firewall::Keep) {
            warnings.push("its firewall is left as it is; it must let in the other hosts and the pod network".into());
        } else if spec.network.cni == Cni::None {
            warnings.push("its firewall is not opened for what your own CNI sends between nodes".into());
        }
    }
    if is_new && os.has_firewalld && spec.system_for(node.host).firewall != Some(Firewall::Keep) {
        warnings.push("firewalld will be reloaded, so make sure that its rule for SSH is a permanent one".into());
    }
    if is_new && facts.condition.is_adrift {
        warnings.push(
            "no time server keeps its clock, on which certificates depend; try `timedatectl set-ntp true`".into(),
        );
    }
    let is_kubeadm = spec.kubernetes.distribution == Distribution::Kubeadm;
    if is_new
        && is_kubeadm
        && facts.condition.has_loopback_resolver
        && !facts.quirks.resolved
        && spec.dns.corefile.is_none()
    {
        warnings.push("its name server is on the loopback, so CoreDNS would ask itself; set `dns.corefile`".into());
    }
    let full = too_full(spec, node, facts, COLLECTS_PERCENT);
    warnings.extend(full.map(|message| format!("{message}; with less, the kubelet deletes images")));
    warnings.into_iter().map(|warning| format!("{}: {warning}", node.peer.name)).collect()
}
