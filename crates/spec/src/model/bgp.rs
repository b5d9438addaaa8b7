//! The `bgp` block, and what each component makes of it.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{Announce, ApiProvider, BalancerProvider, Cni, Host, Labels, Secret, Spec};

/// The port that BGP routers listen on.
pub const BGP_PORT: u16 = 179;
/// Calico's own default, for a mesh of nodes with no other peers.
const MESH_ASN: u32 = 64512;

/// BGP settings as written. A component's own block overrides the top-level one key by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Bgp {
    /// The cluster's own AS number.
    #[schemars(range(min = 1))]
    pub asn: Option<u32>,
    /// The routers to dial. In a component's block, `[]` means none, in place of the top-level ones.
    #[schemars(extend("x-keep-empty" = true))]
    pub peers: Option<Vec<BgpPeer>>,
}

/// A router. A setting that names components is refused for the others.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BgpPeer {
    /// A name for the peer's objects and for pools to refer to. By default, one such as `peer-192-0-2-1`.
    #[schemars(extend("format" = "dns-label"))]
    pub name: Option<String>,
    /// The router's address.
    pub address: IpAddr,
    /// The router's AS number.
    #[schemars(range(min = 1))]
    pub asn: u32,
    /// The router's port. kube-vip always dials 179.
    #[serde(default = "default_port")]
    #[schemars(range(min = 1))]
    pub port: u16,
    /// The session's TCP MD5 password.
    pub password: Option<Secret>,
    /// Whether the router is more than one hop away. Calico always allows that.
    #[serde(default)]
    pub multihop: bool,
    /// The address to dial from, on the one host that dials this peer. MetalLB, and kube-vip for the API, where all
    /// of a host's peers have the same one.
    pub source_address: Option<IpAddr>,
    /// The labels of the nodes that dial this peer; all do if it is empty. MetalLB, Calico, Cilium (where any two
    /// peers' selectors are equal or exclude each other) and kube-vip for the API (which goes by this file's labels).
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "super::labels_schema")]
    pub node_selector: Labels,
    /// Seconds of silence that end the session. MetalLB and Cilium.
    #[schemars(range(min = 3))]
    pub hold_time: Option<u16>,
    /// Seconds between keepalives, less than the hold time. Cilium, and MetalLB unless it is native.
    #[schemars(range(min = 1))]
    pub keepalive_time: Option<u16>,
    /// The cluster's AS number towards this peer alone. MetalLB with FRR, from v0.16.
    #[schemars(range(min = 1))]
    pub local_asn: Option<u32>,
}

fn default_port() -> u16 {
    BGP_PORT
}

impl BgpPeer {
    /// A DNS label that is unique among a component's peers: `name`, or one such as `peer-192-0-2-1`.
    pub fn object_name(&self) -> String {
        self.name.clone().unwrap_or_else(|| match self.address {
            IpAddr::V4(ip) => format!("peer-{}", ip.to_string().replace('.', "-")),
            IpAddr::V6(ip) => format!("peer-{}", ip.segments().map(|part| format!("{part:x}")).join("-")),
        })
    }
}

/// What one component speaks BGP with, once overrides are applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EffectiveBgp {
    /// The cluster's own AS number.
    pub asn: u32,
    /// The routers, in the file's order. There may be none, except for kube-vip without peers in its `env`.
    pub peers: Vec<BgpPeer>,
}

impl EffectiveBgp {
    /// The peers that `host` dials, going by [`Host::has_labels`].
    pub fn peers_for<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a BgpPeer> {
        self.peers.iter().filter(|peer| host.has_labels(&peer.node_selector))
    }
}

/// A block that may give a component its AS number or its peers.
#[derive(Clone, Copy)]
pub(crate) struct BgpLayer<'a> {
    pub(crate) key: &'static str,
    pub(crate) asn: Option<u32>,
    pub(crate) peers: Option<&'a [BgpPeer]>,
}

/// A program that speaks BGP.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    KubeVipApi,
    KubeVipServices,
    Metallb,
    Calico,
    Cilium,
}

impl Speaker {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::KubeVipApi => "kube-vip for the API",
            Self::KubeVipServices => "kube-vip for Services",
            Self::Metallb => "MetalLB",
            Self::Calico => "Calico",
            Self::Cilium => "Cilium",
        }
    }

    /// The key of its own BGP block.
    pub(crate) fn block(self) -> &'static str {
        match self {
            Self::KubeVipApi => "api.bgp",
            Self::KubeVipServices | Self::Metallb => "loadBalancer.bgp",
            Self::Calico => "network.calico.bgp",
            Self::Cilium => "network.cilium.bgp",
        }
    }
}

impl Spec {
    /// What kube-vip announces the API's address with, if it does so by BGP.
    pub fn api_bgp(&self) -> Option<EffectiveBgp> {
        self.api_speaker().map(|speaker| self.effective_bgp(speaker))
    }

    /// What Services' addresses are announced with, if any pool is announced by BGP. When the provider is the CNI,
    /// this equals [`Spec::cni_bgp`]: there is one set of sessions for both.
    pub fn balancer_bgp(&self) -> Option<EffectiveBgp> {
        self.balancer_speaker().map(|speaker| self.effective_bgp(speaker))
    }

    /// What Calico or Cilium speaks BGP with. `None` means that its BGP is to be turned off.
    pub fn cni_bgp(&self) -> Option<EffectiveBgp> {
        self.cni_speaker().map(|speaker| self.effective_bgp(speaker))
    }

    /// Whether kube-vip announces both the API and Services by BGP, to the same peers.
    ///
    /// A router takes one session from an address. So the API's kube-vip must then also announce Services on the
    /// control-plane hosts (`svc_enable`), and the DaemonSet for Services must keep off those hosts.
    pub fn kube_vip_shares_sessions(&self) -> bool {
        self.balancer_speaker() == Some(Speaker::KubeVipServices) && self.api_bgp() == self.balancer_bgp()
    }

    /// Each program that speaks BGP, once.
    pub(crate) fn speakers(&self) -> Vec<Speaker> {
        let all = [self.api_speaker(), self.cni_speaker(), self.balancer_speaker()];
        let mut speakers: Vec<_> = all.into_iter().flatten().collect();
        speakers.dedup();
        speakers
    }

    fn api_speaker(&self) -> Option<Speaker> {
        let api = self.api.as_ref()?;
        (api.provider == ApiProvider::KubeVip && api.announce == Announce::Bgp).then_some(Speaker::KubeVipApi)
    }

    pub(crate) fn balancer_speaker(&self) -> Option<Speaker> {
        let speaker = match (self.load_balancer.provider, self.network.cni) {
            (BalancerProvider::Metallb, _) => Speaker::Metallb,
            (BalancerProvider::KubeVip, _) => Speaker::KubeVipServices,
            (BalancerProvider::Calico, Cni::Calico) => Speaker::Calico,
            (BalancerProvider::Cilium, Cni::Cilium) => Speaker::Cilium,
            _ => return None,
        };
        self.load_balancer.uses(Announce::Bgp).then_some(speaker)
    }

    pub(crate) fn cni_speaker(&self) -> Option<Speaker> {
        let (calico, cilium) = (&self.network.calico.bgp, &self.network.cilium.bgp);
        let (speaker, enabled, is_implied) = match self.network.cni {
            Cni::Calico => {
                let is_routed = self.network.calico_pools().iter().any(|pool| pool.encapsulation.needs_bgp());
                (Speaker::Calico, calico.enabled, is_routed || !is_default(calico))
            }
            Cni::Cilium => (Speaker::Cilium, cilium.enabled, !is_default(cilium)),
            _ => return None,
        };
        enabled.unwrap_or(is_implied || self.balancer_speaker() == Some(speaker)).then_some(speaker)
    }

    /// Every BGP block, the top-level one last.
    pub(crate) fn bgp_blocks(&self) -> Vec<BgpLayer<'_>> {
        fn layer<'a>(key: &'static str, asn: Option<u32>, peers: &'a Option<Vec<BgpPeer>>) -> BgpLayer<'a> {
            BgpLayer { key, asn, peers: peers.as_deref() }
        }
        let (calico, cilium, balancer) = (&self.network.calico.bgp, &self.network.cilium.bgp, &self.load_balancer.bgp);
        let mut blocks = Vec::from_iter(self.api.as_ref().map(|api| layer("api.bgp", api.bgp.asn, &api.bgp.peers)));
        blocks.extend([
            layer("network.calico.bgp", calico.asn, &calico.peers),
            layer("network.cilium.bgp", cilium.asn, &cilium.peers),
            layer("loadBalancer.bgp", balancer.asn, &balancer.peers),
            layer("bgp", self.bgp.asn, &self.bgp.peers),
        ]);
        blocks
    }

    /// The blocks that `speaker` reads, the one that wins first.
    pub(crate) fn bgp_layers(&self, speaker: Speaker) -> Vec<BgpLayer<'_>> {
        let is_balancer = self.balancer_speaker() == Some(speaker);
        let mut layers = self.bgp_blocks();
        layers.retain(|BgpLayer { key, .. }| {
            [speaker.block(), "bgp"].contains(key) || (is_balancer && *key == "loadBalancer.bgp")
        });
        layers
    }

    /// The peers of `speaker`, and the key of their list.
    pub(crate) fn bgp_peers(&self, speaker: Speaker) -> (String, &[BgpPeer]) {
        let found = self.bgp_layers(speaker).into_iter().find_map(|layer| Some((layer.key, layer.peers?)));
        let (block, peers) = found.unwrap_or(("bgp", &[]));
        (format!("{block}.peers"), peers)
    }

    fn effective_bgp(&self, speaker: Speaker) -> EffectiveBgp {
        let asn = self.bgp_layers(speaker).iter().find_map(|layer| layer.asn).unwrap_or(MESH_ASN);
        EffectiveBgp { asn, peers: self.bgp_peers(speaker).1.to_vec() }
    }
}
