//! The `api` block.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::{is_dotted_number, is_node_name};
use crate::{Bgp, Flaw, KubeVipApi};

/// The address that the control-plane hosts share.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Api {
    /// An unused IP address on the hosts' segment (the VIP). With `external`, your load balancer's address or DNS name.
    pub address: ApiAddress,
    /// The port that the API answers on at that address. With `keepalived`, not 2379-2381, 6440 or 10248-10259, which
    /// the control plane uses. With `kube-vip`, only 6443.
    #[serde(default = "default_port")]
    #[schemars(range(min = 1))]
    pub port: u16,
    /// What holds the address.
    #[serde(default)]
    pub provider: ApiProvider,
    /// How the network learns where the address is. `bgp` needs `kube-vip`.
    #[serde(default)]
    pub announce: Announce,
    /// Settings of the `keepalived` provider.
    #[serde(default)]
    pub keepalived: Keepalived,
    /// Settings of the `kube-vip` provider.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub kube_vip: KubeVipApi,
    /// Overrides of the top-level `bgp`.
    ///
    /// Read the result through `Spec::api_bgp`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub bgp: Bgp,
}

fn default_port() -> u16 {
    6443
}

impl Api {
    /// `host:port`, with an IPv6 address in brackets.
    pub fn endpoint(&self) -> String {
        match &self.address {
            ApiAddress::Ip(ip) => SocketAddr::new(*ip, self.port).to_string(),
            ApiAddress::Name(name) => format!("{name}:{}", self.port),
        }
    }
}

/// Settings of keepalived and HAProxy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Keepalived {
    /// The VRRP router ID, unique on the segment. By default, the address's last byte.
    #[schemars(range(min = 1))]
    pub router_id: Option<u8>,
    /// keepalived's image, in place of the catalog's.
    #[schemars(extend("format" = "image"))]
    pub image: Option<String>,
    /// HAProxy's image, in place of the catalog's.
    #[schemars(extend("format" = "image"))]
    pub haproxy_image: Option<String>,
}

keywords! {
    /// What holds the API's address.
    #[derive(Default)]
    ApiProvider {
        /// kube-vip, on the control-plane hosts.
        KubeVip = "kube-vip",
        /// keepalived and HAProxy, on the control-plane hosts.
        #[default]
        Keepalived = "keepalived",
        /// A load balancer that is run by someone else.
        External = "external",
    }
}

keywords! {
    /// How the network learns where an address is.
    #[derive(Default)]
    Announce {
        /// By ARP or neighbour discovery.
        #[default]
        Layer2 = "layer2",
        /// By BGP.
        Bgp = "bgp",
    }
}

/// Where the API answers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ApiAddress {
    /// An IP address.
    Ip(IpAddr),
    /// A DNS name, in lower case.
    Name(String),
}

stored_as_text!(ApiAddress, "api-address");

impl ApiAddress {
    /// The IP address, unless this is a name.
    pub fn ip(&self) -> Option<IpAddr> {
        match self {
            Self::Ip(ip) => Some(*ip),
            Self::Name(_) => None,
        }
    }
}

impl FromStr for ApiAddress {
    type Err = Flaw;

    fn from_str(text: &str) -> Result<Self, Flaw> {
        let name = text.to_ascii_lowercase();
        match super::parse_ip(text) {
            Ok(ip) => Ok(Self::Ip(ip)),
            Err(_) if is_node_name(&name) && !is_dotted_number(&name) => Ok(Self::Name(name)),
            Err(_) => Err(Flaw::new(
                "is not an IP address or a DNS name",
                "write the address alone, such as `192.0.2.10`; the port goes in `api.port`",
            )),
        }
    }
}

impl fmt::Display for ApiAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(ip) => ip.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}
