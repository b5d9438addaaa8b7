//! The `network.calico` block.

use ipnet::IpNet;
use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{BgpPeer, Network, Patch};

/// Settings of Calico, which the Tigera operator installs.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Calico {
    /// The version. If omitted: the catalog's default on a new cluster, and what is running on an existing one.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// What forwards and filters packets.
    pub dataplane: CalicoDataplane,
    /// Calico's BGP.
    ///
    /// Read it through `Spec::cni_bgp`.
    #[serde(skip_serializing_if = "is_default")]
    pub bgp: CalicoBgp,
    /// The IP pools: one for each family of `network.pods`.
    ///
    /// Read them through `Network::calico_pools`.
    pub pools: CalicoPools,
    /// The interface whose addresses Calico uses on every node. By default it uses the node's `InternalIP`s.
    #[schemars(extend("format" = "interface"))]
    pub interface: Option<String>,
    /// Whether pods may have host ports. By default, the operator decides.
    pub host_ports: Option<bool>,
    /// The pods' MTU. By default, Calico detects it.
    #[schemars(range(min = 576))]
    pub mtu: Option<u16>,
    /// Whether to run Calico's API server.
    pub api_server: bool,
    /// Changes to the operator's objects and to those made for it, such as the Installation `default`.
    pub patches: Vec<Patch>,
}

impl Default for Calico {
    fn default() -> Self {
        Self {
            version: None,
            dataplane: CalicoDataplane::default(),
            bgp: CalicoBgp::default(),
            pools: CalicoPools::default(),
            interface: None,
            host_ports: None,
            mtu: None,
            api_server: true,
            patches: Vec::new(),
        }
    }
}

keywords! {
    /// What forwards and filters packets for Calico.
    #[derive(Default)]
    CalicoDataplane {
        /// iptables.
        #[default]
        Iptables = "iptables",
        /// nftables, with kube-proxy in the same mode. Calico 3.29 or later.
        Nftables = "nftables",
        /// eBPF, in place of kube-proxy.
        Ebpf = "ebpf",
    }
}

/// Calico's BGP.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CalicoBgp {
    /// Whether Calico speaks BGP. By default it does if this block has another key, if a pool's encapsulation needs
    /// it, or if Calico is the load balancer.
    pub enabled: Option<bool>,
    /// The cluster's AS number, in place of the top-level one. With neither, and no peers, 64512.
    #[schemars(range(min = 1))]
    pub asn: Option<u32>,
    /// The routers to dial, in place of the top-level ones. `[]` means none.
    #[schemars(extend("x-keep-empty" = true))]
    pub peers: Option<Vec<BgpPeer>>,
    /// Whether every node peers with every other. By default they do.
    pub node_to_node_mesh: Option<bool>,
}

impl CalicoBgp {
    /// Whether every node peers with every other, when BGP is on.
    pub fn has_mesh(&self) -> bool {
        self.node_to_node_mesh.unwrap_or(true)
    }
}

/// The settings of each family's IP pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CalicoPools {
    /// The IPv4 pool.
    #[serde(skip_serializing_if = "is_default")]
    pub ipv4: CalicoPool,
    /// The IPv6 pool.
    #[serde(skip_serializing_if = "is_default")]
    pub ipv6: CalicoPool,
}

/// One family's IP pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CalicoPool {
    /// The pool's addresses, within `network.pods`. By default, all of that family's.
    #[schemars(with = "Option<String>", extend("format" = "cidr"))]
    pub cidr: Option<IpNet>,
    /// The prefix length of the blocks that nodes take: 20 to 32 (by default 26), or 116 to 128 (122).
    pub block_size: Option<u8>,
    /// How packets travel between nodes. All but VXLAN's two need BGP.
    pub encapsulation: Encapsulation,
    /// Whether traffic that leaves the cluster takes the node's address. By default it does.
    pub nat: Option<bool>,
    /// The nodes that use the pool, in Calico's selector syntax. By default `all()`.
    #[schemars(extend("format" = "text"))]
    pub node_selector: Option<String>,
}

keywords! {
    /// How Calico's packets travel between nodes. The words are the operator's.
    #[derive(Default)]
    Encapsulation {
        /// In IP-in-IP, for IPv4 only.
        Ipip = "IPIP",
        /// In IP-in-IP between subnets, and bare within one.
        IpipCrossSubnet = "IPIPCrossSubnet",
        /// In VXLAN.
        Vxlan = "VXLAN",
        /// In VXLAN between subnets, and bare within one.
        #[default]
        VxlanCrossSubnet = "VXLANCrossSubnet",
        /// Bare.
        None = "None",
    }
}

impl Encapsulation {
    /// Whether its routes are spread by BGP.
    pub fn needs_bgp(self) -> bool {
        !matches!(self, Self::Vxlan | Self::VxlanCrossSubnet)
    }
}

/// One of Calico's IP pools, with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EffectiveCalicoPool {
    /// The pool's addresses.
    pub cidr: IpNet,
    /// The prefix length of the blocks that nodes take.
    pub block_size: u8,
    /// How packets travel between nodes.
    pub encapsulation: Encapsulation,
    /// The operator's `natOutgoing`.
    pub nat: bool,
    /// The nodes that use the pool, in Calico's selector syntax.
    pub node_selector: String,
}

impl Network {
    /// Calico's pools: one for each CIDR of `pods`, in the same order.
    pub fn calico_pools(&self) -> Vec<EffectiveCalicoPool> {
        let resolve = |pods: &IpNet| {
            let (pool, block_size) = match pods {
                IpNet::V4(_) => (&self.calico.pools.ipv4, 26),
                IpNet::V6(_) => (&self.calico.pools.ipv6, 122),
            };
            EffectiveCalicoPool {
                cidr: pool.cidr.unwrap_or(*pods),
                block_size: pool.block_size.unwrap_or(block_size),
                encapsulation: pool.encapsulation,
                nat: pool.nat.unwrap_or(true),
                node_selector: pool.node_selector.clone().unwrap_or_else(|| "all()".to_owned()),
            }
        };
        self.pods.iter().map(resolve).collect()
    }
}
