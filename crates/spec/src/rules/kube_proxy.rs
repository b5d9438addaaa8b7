//! Rules about `network.kubeProxy`.

use crate::report::Report;
use crate::{CalicoDataplane, Cni, KubeProxyMode, Spec};

const MODE: &str = "network.kubeProxy.mode";
const CONFIG: &str = "network.kubeProxy.config";

fn is_known(report: &Report) -> bool {
    let keys = [MODE, "network.cni", "network.calico.dataplane", "network.cilium.kubeProxyReplacement"];
    keys.iter().all(|key| report.is_sound(key))
}

/// Exactly one thing steers Services' traffic, in a way that the CNI can work with.
pub(super) fn mode(spec: &Spec, report: &mut Report) {
    let Some(mode) = spec.network.kube_proxy.mode.filter(|_| is_known(report)) else { return };
    let (cni, dataplane) = (spec.network.cni, spec.network.calico.dataplane);
    let is_replaced = spec.cilium_replaces_kube_proxy() || (cni == Cni::Calico && dataplane == CalicoDataplane::Ebpf);
    if mode == KubeProxyMode::None {
        if !is_replaced && cni != Cni::None {
            let remedy = "choose a mode, or use Cilium's `kubeProxyReplacement` or Calico's `dataplane: ebpf`";
            report.refuse(MODE, "is `none`, but nothing else would make Services work", remedy);
        }
    } else if is_replaced {
        report.refuse(MODE, format!("is `{mode}`, but `{cni}` is set to replace kube-proxy"), "remove `mode`");
    } else if cni == Cni::Calico && (mode == KubeProxyMode::Nftables) != (dataplane == CalicoDataplane::Nftables) {
        let message = format!("`{mode}` does not work with Calico's `{dataplane}` data plane");
        report.refuse(MODE, message, "use `nftables` both here and in `network.calico.dataplane`, or in neither");
    }
}

/// The configuration has a kube-proxy to act on, and leaves alone what other settings decide.
pub(super) fn config(spec: &Spec, report: &mut Report) {
    let config = &spec.network.kube_proxy.config;
    if config.is_empty() || !is_known(report) {
        return;
    }
    if spec.kube_proxy_mode() == KubeProxyMode::None {
        return report.refuse(CONFIG, "has no effect, since kube-proxy is not installed", "remove it");
    }
    for (name, owner) in [("mode", MODE), ("clusterCIDR", "network.pods")] {
        if config.contains_key(name) {
            report.refuse(&format!("{CONFIG}.{name}"), "cannot be set here", format!("set `{owner}`"));
        }
    }
    for name in ["apiVersion", "kind"].into_iter().filter(|name| config.contains_key(*name)) {
        report.refuse(&format!("{CONFIG}.{name}"), "cannot be set here", "remove it");
    }
    if spec.needs_strict_arp()
        && config.get("ipvs").and_then(|ipvs| ipvs.get("strictARP")).is_some_and(|set| set != true)
    {
        let message = "must be true, or every node would answer for the addresses announced on layer 2";
        report.refuse(&format!("{CONFIG}.ipvs.strictARP"), message, "remove it");
    }
}
