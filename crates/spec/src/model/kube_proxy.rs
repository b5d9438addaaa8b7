//! The `network.kubeProxy` block.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Announce, ApiProvider, BalancerProvider, CalicoDataplane, Cni, FreeMap, Spec};

/// Settings of kube-proxy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct KubeProxy {
    /// How it steers traffic. By default `none` when Cilium or Calico's `ebpf` replaces it, `nftables` with Calico's,
    /// and otherwise `iptables`.
    ///
    /// Read it through `Spec::kube_proxy_mode`.
    pub mode: Option<KubeProxyMode>,
    /// Merged last into the KubeProxyConfiguration, as a patch is. It never holds `mode` or `clusterCIDR`.
    #[schemars(schema_with = "super::free_schema")]
    pub config: FreeMap,
}

keywords! {
    /// How kube-proxy steers Services' traffic.
    KubeProxyMode {
        /// By iptables.
        Iptables = "iptables",
        /// By IPVS.
        Ipvs = "ipvs",
        /// By nftables.
        Nftables = "nftables",
        /// It is not installed, because the CNI does its work.
        None = "none",
    }
}

impl Spec {
    /// kube-proxy's mode. By default: `None` when Cilium replaces it or Calico uses eBPF, nftables when Calico uses
    /// that, and otherwise iptables.
    pub fn kube_proxy_mode(&self) -> KubeProxyMode {
        let network = &self.network;
        network.kube_proxy.mode.unwrap_or(match (network.cni, network.calico.dataplane) {
            (Cni::Calico, CalicoDataplane::Ebpf) => KubeProxyMode::None,
            (Cni::Calico, CalicoDataplane::Nftables) => KubeProxyMode::Nftables,
            _ if self.cilium_replaces_kube_proxy() => KubeProxyMode::None,
            _ => KubeProxyMode::Iptables,
        })
    }

    /// Whether kube-proxy needs `ipvs.strictARP: true`: in IPVS mode, when MetalLB or kube-vip announces on layer 2.
    pub fn needs_strict_arp(&self) -> bool {
        let balancer = &self.load_balancer;
        let for_services = matches!(balancer.provider, BalancerProvider::Metallb | BalancerProvider::KubeVip)
            && balancer.uses(Announce::Layer2);
        let for_api =
            self.api.iter().any(|api| api.provider == ApiProvider::KubeVip && api.announce == Announce::Layer2);
        self.kube_proxy_mode() == KubeProxyMode::Ipvs && (for_services || for_api)
    }
}
