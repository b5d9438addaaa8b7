//! The `network.cilium` block. Its words are those of the chart's values.

use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::{Speaker, is_default};
use crate::{BgpPeer, Cni, FreeMap, KubeProxyMode, Patch, Spec};

/// Settings of Cilium, which is installed as a Helm release.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Cilium {
    /// The version. If omitted: the catalog's default on a new cluster, and what is running on an existing one.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// How packets travel between nodes: the chart's `routingMode`.
    pub routing: CiliumRouting,
    /// The tunnel's protocol, by default `vxlan`.
    ///
    /// Read it through the method of this name.
    pub tunnel_protocol: Option<TunnelProtocol>,
    /// Whether Cilium does kube-proxy's work; by default only with `kubeProxy.mode: none`. `dsr`, `hybrid`, `maglev`
    /// and layer 2 announcements need it.
    ///
    /// Read it through `Spec::cilium_replaces_kube_proxy`.
    pub kube_proxy_replacement: Option<bool>,
    /// How Services' traffic is spread, when Cilium does kube-proxy's work.
    pub load_balancer: CiliumLoadBalancer,
    /// Hubble, which observes traffic. `ui` needs `relay`, which needs `enabled`.
    pub hubble: Hubble,
    /// Whether Envoy runs as a DaemonSet of its own: the chart's `envoy.enabled`.
    pub envoy: bool,
    /// The interfaces that Cilium attaches to, where a final `+` is a wildcard. If there are none, it detects them.
    #[schemars(extend("items" = {"type": "string", "format": "device"}))]
    pub devices: Vec<String>,
    /// Cilium's BGP, from Cilium 1.18 on.
    ///
    /// Read it through `Spec::cni_bgp` and `Spec::cilium_exports_pod_cidr`.
    #[serde(skip_serializing_if = "is_default")]
    pub bgp: CiliumBgp,
    /// Helm values, merged over those that Kubewright sets. They may not contradict `routing`, `tunnelProtocol`,
    /// `kubeProxyReplacement` or Multus.
    #[schemars(schema_with = "super::free_schema")]
    pub values: FreeMap,
    /// Changes to the objects made beside the release: BGP resources, pools and announcement policies.
    pub patches: Vec<Patch>,
}

impl Default for Cilium {
    fn default() -> Self {
        Self {
            version: None,
            routing: CiliumRouting::default(),
            tunnel_protocol: None,
            kube_proxy_replacement: None,
            load_balancer: CiliumLoadBalancer::default(),
            hubble: Hubble::default(),
            envoy: true,
            devices: Vec::new(),
            bgp: CiliumBgp::default(),
            values: FreeMap::new(),
            patches: Vec::new(),
        }
    }
}

impl Cilium {
    /// The chart's `tunnelProtocol`: by default VXLAN. Native routing has none, unless DSR is dispatched by Geneve.
    pub fn tunnel_protocol(&self) -> Option<TunnelProtocol> {
        match self.routing {
            CiliumRouting::Tunnel => Some(self.tunnel_protocol.unwrap_or(TunnelProtocol::Vxlan)),
            CiliumRouting::Native => {
                (self.dsr_dispatch() == Some(DsrDispatch::Geneve)).then_some(TunnelProtocol::Geneve)
            }
        }
    }

    /// The chart's `loadBalancer.dsrDispatch`: by default Geneve in a tunnel and `opt` otherwise. SNAT has none.
    pub fn dsr_dispatch(&self) -> Option<DsrDispatch> {
        let default = if self.routing == CiliumRouting::Tunnel { DsrDispatch::Geneve } else { DsrDispatch::Opt };
        let balancer = &self.load_balancer;
        (balancer.mode != CiliumBalancerMode::Snat).then_some(balancer.dsr_dispatch.unwrap_or(default))
    }
}

impl Spec {
    /// The chart's `kubeProxyReplacement`. By default it is on only with `kubeProxy.mode: none`.
    pub fn cilium_replaces_kube_proxy(&self) -> bool {
        let network = &self.network;
        let default = network.kube_proxy.mode == Some(KubeProxyMode::None);
        network.cni == Cni::Cilium && network.cilium.kube_proxy_replacement.unwrap_or(default)
    }

    /// Whether Cilium announces each node's pod CIDR by BGP.
    pub fn cilium_exports_pod_cidr(&self) -> bool {
        let default = self.balancer_speaker() != Some(Speaker::Cilium);
        self.cni_speaker() == Some(Speaker::Cilium) && self.network.cilium.bgp.export_pod_cidr.unwrap_or(default)
    }
}

keywords! {
    /// How Cilium's packets travel between nodes.
    #[derive(Default)]
    CiliumRouting {
        /// Bare, by routes between the nodes.
        Native = "native",
        /// In a tunnel.
        #[default]
        Tunnel = "tunnel",
    }
}

keywords! {
    /// The protocol of Cilium's tunnel.
    TunnelProtocol {
        /// VXLAN.
        Vxlan = "vxlan",
        /// Geneve.
        Geneve = "geneve",
    }
}

/// The chart's top-level `loadBalancer` values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CiliumLoadBalancer {
    /// How replies return to the client. In a tunnel, `dsr` and `hybrid` need `tunnelProtocol: geneve`.
    pub mode: CiliumBalancerMode,
    /// How a backend is chosen.
    pub algorithm: CiliumAlgorithm,
    /// How a backend learns the Service's address. By default `geneve` in a tunnel, and otherwise `opt`.
    ///
    /// Read it through `Cilium::dsr_dispatch`.
    pub dsr_dispatch: Option<DsrDispatch>,
}

keywords! {
    /// How replies return to a Service's client.
    #[derive(Default)]
    CiliumBalancerMode {
        /// Through the node that took the request.
        #[default]
        Snat = "snat",
        /// Directly.
        Dsr = "dsr",
        /// Directly for TCP only.
        Hybrid = "hybrid",
    }
}

keywords! {
    /// How Cilium chooses a Service's backend.
    #[derive(Default)]
    CiliumAlgorithm {
        /// At random.
        #[default]
        Random = "random",
        /// By consistent hashing.
        Maglev = "maglev",
    }
}

keywords! {
    /// How a backend that replies directly learns the Service's address.
    DsrDispatch {
        /// From an IP option.
        Opt = "opt",
        /// From an IP-in-IP header.
        Ipip = "ipip",
        /// From a Geneve option.
        Geneve = "geneve",
    }
}

/// Hubble's parts, each of which needs the one before.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Hubble {
    /// Whether the agents observe traffic.
    pub enabled: bool,
    /// Whether to run the relay, which gathers what they see.
    pub relay: bool,
    /// Whether to run the web interface.
    pub ui: bool,
}

impl Default for Hubble {
    fn default() -> Self {
        Self { enabled: true, relay: false, ui: false }
    }
}

/// Cilium's BGP control plane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CiliumBgp {
    /// Whether Cilium speaks BGP. By default it does if this block has another key, or if it is the load balancer
    /// with `announce: bgp`.
    pub enabled: Option<bool>,
    /// The cluster's AS number, in place of the top-level one.
    #[schemars(range(min = 1))]
    pub asn: Option<u32>,
    /// The routers to dial, in place of the top-level ones. `[]` means none.
    #[schemars(extend("x-keep-empty" = true))]
    pub peers: Option<Vec<BgpPeer>>,
    /// Whether to announce each node's pod CIDR. By default Cilium does, unless it announces Services by BGP.
    pub export_pod_cidr: Option<bool>,
    /// Seconds for which routers keep the routes of an agent that restarts. By default graceful restart is off.
    #[schemars(range(min = 1, max = 4095))]
    pub graceful_restart_time: Option<u16>,
}
