//! An entry of `hosts`.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Kubelet, Ssh, Taint};

/// Labels, or a selector that asks for all of them.
pub type Labels = BTreeMap<String, String>;

/// One machine.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Host {
    /// What SSH dials: an IP address, a DNS name or an `ssh_config` alias. Hosts may share one if their SSH port or
    /// jump host differs.
    #[schemars(extend("format" = "ssh-host"))]
    pub address: String,
    /// What the host does in the cluster.
    pub role: Role,
    /// The node's name. Found on the host if omitted.
    #[schemars(extend("format" = "node-name"))]
    pub name: Option<String>,
    /// The node's addresses, one for each family of the cluster. Found on the host if omitted.
    #[serde(default)]
    pub node_addresses: Vec<IpAddr>,
    /// The network interface that carries the cluster's traffic. Found on the host if omitted.
    #[schemars(extend("format" = "interface"))]
    pub interface: Option<String>,
    /// The host's BGP router ID, for kube-vip and Cilium. By default the node's IPv4 address, or a hash of its IPv6
    /// one.
    ///
    /// Read it through `Host::bgp_router_id`.
    pub router_id: Option<Ipv4Addr>,
    /// The node's labels. A value is the text typed, so `1.10` stays `1.10`.
    #[serde(default)]
    #[schemars(schema_with = "labels_schema")]
    pub labels: Labels,
    /// The node's taints: `key=value:Effect` or `key:Effect`, with `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    #[serde(default)]
    pub taints: Vec<Taint>,
    /// The container runtime.
    #[serde(default)]
    pub runtime: Runtime,
    /// Settings of this host's kubelet, over the top-level `kubelet`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub kubelet: Kubelet,
    /// Further arguments of this host's k3s, over those of its role.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub k3s_args: crate::Arguments,
    /// How to reach this host, where that differs from the top-level `ssh`.
    #[serde(default)]
    pub ssh: Ssh,
    /// What is done to its operating system, where that differs from the top-level `system`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub system: crate::System,
    /// Whether this is the machine that Kubewright runs on. By default, only `localhost` with no SSH port or jump is.
    pub local: Option<bool>,
}

impl Host {
    /// Whether the file shows that the node has all of `selector`: in `labels`, or as the label that Kubernetes sets
    /// for its role, its operating system or a `name` given here.
    pub fn has_labels(&self, selector: &Labels) -> bool {
        let label = |key: &str| match key {
            _ if self.labels.contains_key(key) => self.labels.get(key).map(String::as_str),
            "node-role.kubernetes.io/control-plane" => (self.role == Role::ControlPlane).then_some(""),
            "kubernetes.io/hostname" => self.name.as_deref(),
            "kubernetes.io/os" => Some("linux"),
            _ => None,
        };
        selector.iter().all(|(key, value)| label(key) == Some(value.as_str()))
    }

    /// The host's BGP router ID, given its node's addresses: `routerId`, or else the IPv4 address, or else a stable
    /// hash of the IPv6 one that lies in 10.0.0.0/8.
    pub fn bgp_router_id(&self, node_addresses: &[IpAddr]) -> Ipv4Addr {
        self.router_id.unwrap_or_else(|| Self::default_router_id(node_addresses))
    }

    /// The router ID of a node with these addresses, if its host sets none.
    pub fn default_router_id(node_addresses: &[IpAddr]) -> Ipv4Addr {
        let ipv4 = node_addresses.iter().find_map(|ip| if let IpAddr::V4(ip) = ip { Some(*ip) } else { None });
        ipv4.unwrap_or_else(|| {
            let text = node_addresses.first().map(IpAddr::to_string).unwrap_or_default();
            let fnv1a =
                text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
            let [_, b, c, d] = fnv1a.to_be_bytes();
            Ipv4Addr::new(10, b, c, d)
        })
    }
}

pub(super) fn labels_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": {"format": "label-key"},
        "additionalProperties": {"type": "string", "format": "label-value"},
    })
}

keywords! {
    /// What a host does in the cluster.
    Role {
        /// Runs the API server and etcd.
        ControlPlane = "control-plane",
        /// Runs only pods.
        Worker = "worker",
    }
}

keywords! {
    /// A container runtime.
    #[derive(Default)]
    Runtime {
        /// containerd.
        #[default]
        Containerd = "containerd",
        /// CRI-O.
        Crio = "crio",
        /// Docker Engine, through cri-dockerd.
        Docker = "docker",
    }
}
