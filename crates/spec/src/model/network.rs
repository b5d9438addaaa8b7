//! The `network` block.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Calico, Cilium, Flannel, Flaw, KubeProxy, Multus, PortRange};

const DEFAULT_PODS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 244, 0, 0), 16);
const DEFAULT_SERVICES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 16);

/// The pod and Service networks.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Network {
    /// What connects the pods.
    pub cni: Cni,
    /// The pods' addresses: one CIDR, or one of each family, of which the first is the cluster's primary one. IPv4 /8
    /// to /24 or IPv6 /48 to /64, with room for a /24 or a /64 for each host.
    #[serde(deserialize_with = "read_cidrs")]
    #[schemars(schema_with = "cidrs_schema")]
    pub pods: Vec<IpNet>,
    /// The Services' addresses, in the same families and order as the pods'. IPv4 /12 to /28 or IPv6 /108 to /124.
    #[serde(deserialize_with = "read_cidrs")]
    #[schemars(schema_with = "cidrs_schema")]
    pub services: Vec<IpNet>,
    /// The ports that Services of type `NodePort` may have.
    #[serde(skip_serializing_if = "super::is_default")]
    pub node_ports: PortRange,
    /// Settings of the `flannel` CNI.
    #[serde(skip_serializing_if = "super::is_default")]
    pub flannel: Flannel,
    /// Settings of the `calico` CNI.
    #[serde(skip_serializing_if = "super::is_default")]
    pub calico: Calico,
    /// Settings of the `cilium` CNI.
    #[serde(skip_serializing_if = "super::is_default")]
    pub cilium: Cilium,
    /// Further interfaces for pods.
    #[serde(skip_serializing_if = "super::is_default")]
    pub multus: Multus,
    /// What steers Services' traffic.
    #[serde(skip_serializing_if = "super::is_default")]
    pub kube_proxy: KubeProxy,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            cni: Cni::default(),
            pods: vec![DEFAULT_PODS.into()],
            services: vec![DEFAULT_SERVICES.into()],
            node_ports: PortRange::default(),
            flannel: Flannel::default(),
            calico: Calico::default(),
            cilium: Cilium::default(),
            multus: Multus::default(),
            kube_proxy: KubeProxy::default(),
        }
    }
}

keywords! {
    /// What connects the pods.
    #[derive(Default)]
    Cni {
        /// Flannel.
        Flannel = "flannel",
        /// Calico.
        Calico = "calico",
        /// Cilium.
        Cilium = "cilium",
        /// The reference bridge plugin, with routes between hosts on one segment.
        #[default]
        Bridge = "bridge",
        /// Nothing: you install a network yourself.
        None = "none",
    }
}

/// The prefix length of the share of `pods` that each node gets.
pub fn node_prefix(pods: &IpNet) -> u8 {
    match pods {
        IpNet::V4(_) => 24,
        IpNet::V6(_) => 64,
    }
}

/// Parses an IP address. One in IPv4-mapped form is taken as the IPv4 address that it names.
pub(crate) fn parse_ip(text: &str) -> Result<IpAddr, Flaw> {
    let flaw = |_| Flaw::new("is not an IP address", "write the address alone, such as `192.0.2.11` or `fd00::11`");
    text.parse().map(|ip: IpAddr| ip.to_canonical()).map_err(flaw)
}

/// Parses a CIDR that has no host bits set.
pub(crate) fn parse_cidr(text: &str) -> Result<IpNet, Flaw> {
    // Not `IpNet::from_str`, which accepts leading zeros that other programs read as octal.
    let cidr = text
        .split_once('/')
        .and_then(|(ip, prefix)| IpNet::new(parse_ip(ip).ok()?, prefix.parse().ok()?).ok())
        .ok_or_else(|| {
            Flaw::new("is not a CIDR", "write an address and a prefix length, such as `10.244.0.0/16`; list several")
        })?;
    if cidr != cidr.trunc() {
        return Err(Flaw::new("has host bits set", format!("write `{}`, or use a longer prefix", cidr.trunc())));
    }
    Ok(cidr)
}

fn read_cidrs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Cidrs {
        One(IpNet),
        Many(Vec<IpNet>),
    }
    Ok(match Cidrs::deserialize(deserializer)? {
        Cidrs::One(cidr) => vec![cidr],
        Cidrs::Many(cidrs) => cidrs,
    })
}

fn cidrs_schema(_: &mut SchemaGenerator) -> Schema {
    let cidr = json_schema!({"type": "string", "format": "cidr"});
    json_schema!({"anyOf": [{"type": "array", "items": cidr}, cidr]})
}
