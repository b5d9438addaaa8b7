//! The `loadBalancer` block.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Subnets, Ipv6Subnets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{parse_cidr, parse_ip};
use crate::{Announce, Bgp, Flaw, KubeVipServices, Metallb};

/// Addresses for Services of type `LoadBalancer`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct LoadBalancer {
    /// What hands out and announces the addresses.
    pub provider: BalancerProvider,
    /// How the network learns where an address is.
    pub announce: Announce,
    /// The addresses to hand out. A provider needs at least one pool.
    pub pools: Vec<Pool>,
    /// The interfaces that announce on layer 2; any may if there are none. kube-vip takes at most one.
    #[schemars(extend("items" = {"type": "string", "format": "interface"}))]
    pub interfaces: Vec<String>,
    /// Overrides of the top-level `bgp`.
    ///
    /// Read the result through `Spec::balancer_bgp`.
    #[serde(skip_serializing_if = "super::is_default")]
    pub bgp: Bgp,
    /// Settings of the `metallb` provider.
    #[serde(skip_serializing_if = "super::is_default")]
    pub metallb: Metallb,
    /// Settings of the `kube-vip` provider.
    #[serde(skip_serializing_if = "super::is_default")]
    pub kube_vip: KubeVipServices,
}

impl LoadBalancer {
    /// How `pool` is announced. Only MetalLB's pools can differ from `announce`.
    pub fn announce_for(&self, pool: &Pool) -> Announce {
        pool.announce.filter(|_| self.provider == BalancerProvider::Metallb).unwrap_or(self.announce)
    }

    /// Whether `announce` is the block's way of announcing or that of some pool.
    pub fn uses(&self, announce: Announce) -> bool {
        self.announce == announce || self.pools.iter().any(|pool| self.announce_for(pool) == announce)
    }

    /// The interfaces that announce `pool` on layer 2: its own, or else the block's. Any may if there are none.
    pub fn interfaces_for<'a>(&'a self, pool: &'a Pool) -> &'a [String] {
        if pool.interfaces.is_empty() { &self.interfaces } else { &pool.interfaces }
    }

    /// The communities of `pool` as numbers, with the names in `metallb.communities` looked up.
    pub fn communities_for<'a>(&'a self, pool: &'a Pool) -> Vec<&'a str> {
        pool.communities.iter().map(|name| self.metallb.communities.get(name).unwrap_or(name).as_str()).collect()
    }

    /// The interface on which kube-vip puts Services' addresses. If none: each host's own, or `lo` under BGP.
    pub fn kube_vip_interface(&self) -> Option<&str> {
        self.kube_vip.interface.as_ref().or(self.interfaces.first()).map(String::as_str)
    }
}

keywords! {
    /// What hands out and announces Services' addresses.
    #[derive(Default)]
    BalancerProvider {
        /// MetalLB.
        Metallb = "metallb",
        /// kube-vip, with its cloud provider.
        KubeVip = "kube-vip",
        /// Cilium 1.18 or later, when it is the CNI.
        Cilium = "cilium",
        /// Calico 3.30 or later, when it is the CNI; by BGP only.
        Calico = "calico",
        /// k3s's own, which uses the nodes' addresses.
        Servicelb = "servicelb",
        /// Nothing.
        #[default]
        None = "none",
    }
}

/// A named set of addresses. A setting is refused unless the provider is one that it names.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pool {
    /// The pool's name, a DNS label.
    #[schemars(extend("format" = "dns-label"))]
    pub name: String,
    /// Its addresses, of the cluster's families: `first-last` ranges, CIDRs or single addresses.
    pub addresses: Vec<AddressRange>,
    /// How this pool is announced, in place of the block's way. MetalLB.
    ///
    /// Read it through `LoadBalancer::announce_for`.
    pub announce: Option<Announce>,
    /// Whether Services get addresses from it without asking for it. `false`: MetalLB and Calico.
    #[serde(default = "default_auto_assign")]
    pub auto_assign: bool,
    /// Whether to skip addresses that end in `.0` or `.255`. MetalLB.
    #[serde(default, rename = "avoidBuggyIPs")]
    pub avoid_buggy_ips: bool,
    /// The only namespaces that it serves; all if there are none. MetalLB, Cilium, and kube-vip, which takes one:
    /// that namespace then uses no other pool.
    #[serde(default)]
    #[schemars(extend("items" = {"type": "string", "format": "dns-label"}))]
    pub namespaces: Vec<String>,
    /// The interfaces that announce it on layer 2, in place of the block's. MetalLB.
    ///
    /// Read them through `LoadBalancer::interfaces_for`.
    #[serde(default)]
    #[schemars(extend("items" = {"type": "string", "format": "interface"}))]
    pub interfaces: Vec<String>,
    /// The names of the only peers that hear of it; all if there are none. MetalLB.
    #[serde(default)]
    #[schemars(extend("items" = {"type": "string", "format": "dns-label"}))]
    pub peers: Vec<String>,
    /// Its routes' BGP communities: `65535:65282` for MetalLB and Calico, and `large:1:2:3` for MetalLB unless it is
    /// native. Names from `metallb.communities` work too.
    ///
    /// Read them through `LoadBalancer::communities_for`, which looks up names.
    #[serde(default)]
    #[schemars(extend("items" = {"type": "string", "format": "community-or-name"}))]
    pub communities: Vec<String>,
    /// Its routes' BGP local preference, which only peers in the cluster's own AS hear. MetalLB.
    pub local_pref: Option<u32>,
    /// The prefix length of its IPv4 routes, by default 32. MetalLB.
    #[schemars(range(min = 1, max = 32))]
    pub aggregation_length: Option<u8>,
    /// The prefix length of its IPv6 routes, by default 128. MetalLB.
    #[schemars(range(min = 1, max = 128))]
    pub aggregation_length_v6: Option<u8>,
}

fn default_auto_assign() -> bool {
    true
}

/// Consecutive addresses of one family, written as `first-last`, a CIDR or one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AddressRange {
    /// The lowest address.
    pub first: IpAddr,
    /// The highest address.
    pub last: IpAddr,
}

stored_as_text!(AddressRange, "address-range");

impl AddressRange {
    /// Whether `ip` lies in the range.
    pub fn contains(&self, ip: IpAddr) -> bool {
        (self.first..=self.last).contains(&ip)
    }

    /// The fewest CIDRs that make up exactly this range, lowest first.
    pub fn cidrs(&self) -> Vec<IpNet> {
        match (self.first, self.last) {
            (IpAddr::V4(first), IpAddr::V4(last)) => Ipv4Subnets::new(first, last, 0).map(IpNet::V4).collect(),
            (IpAddr::V6(first), IpAddr::V6(last)) => Ipv6Subnets::new(first, last, 0).map(IpNet::V6).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether the ranges share an address.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

impl From<IpNet> for AddressRange {
    fn from(cidr: IpNet) -> Self {
        Self { first: cidr.network(), last: cidr.broadcast() }
    }
}

impl From<IpAddr> for AddressRange {
    fn from(ip: IpAddr) -> Self {
        Self { first: ip, last: ip }
    }
}

impl FromStr for AddressRange {
    type Err = Flaw;

    fn from_str(text: &str) -> Result<Self, Flaw> {
        if text.contains('/') {
            return parse_cidr(text).map(Self::from);
        }
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (Ok(first), Ok(last)) = (parse_ip(first.trim()), parse_ip(last.trim())) else {
            let remedy = "write both ends in full, such as `192.0.2.80-192.0.2.90`, or a CIDR, or one address";
            return Err(Flaw::new("is not a range of addresses", remedy));
        };
        if first.is_ipv4() != last.is_ipv4() {
            return Err(Flaw::new("mixes IPv4 and IPv6", "write a range for each family"));
        }
        if first > last {
            return Err(Flaw::new("runs backwards", format!("write `{last}-{first}`")));
        }
        Ok(Self { first, last })
    }
}

impl fmt::Display for AddressRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }
    }
}
