//! The types of the cluster file. Their derived schema is the only description of its format.

/// Declares an enum of fixed words, which the file, the schema and `Display` all spell the same way.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)+
                })
            }
        }
    };
}

/// Stores a type as a string of the named format, through its `FromStr` and `Display`.
macro_rules! stored_as_text {
    ($name:ident, $format:literal) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "format": $format})
            }
        }
    };
}

mod addon;
mod api;
mod arguments;
mod artifacts;
mod backups;
mod balancer;
mod bgp;
mod calico;
mod cilium;
mod control_plane;
mod flannel;
mod held;
mod host;
mod k3s;
mod kube_proxy;
mod kube_vip;
mod kubernetes;
mod metallb;
mod multus;
mod network;
mod patch;
mod registry;
mod spec;
mod ssh;
mod system;
mod taint;

pub use addon::{Addon, Location};
pub use api::{Announce, Api, ApiAddress, ApiProvider, Keepalived};
pub use arguments::{Arguments, Kubelet, Oidc};
pub use artifacts::{Architecture, Artifacts, Fetch, FileMirror};
pub use backups::{Backups, Schedule};
pub use balancer::{AddressRange, BalancerProvider, LoadBalancer, Pool};
pub use bgp::{BGP_PORT, Bgp, BgpPeer, EffectiveBgp};
pub use calico::{Calico, CalicoBgp, CalicoDataplane, CalicoPool, CalicoPools, EffectiveCalicoPool, Encapsulation};
pub use cilium::{
    Cilium, CiliumAlgorithm, CiliumBalancerMode, CiliumBgp, CiliumLoadBalancer, CiliumRouting, DsrDispatch, Hubble,
    TunnelProtocol,
};
pub use control_plane::{Authorities, Authority, Component, ControlPlane, Etcd, HostFile, PortRange, Volume};
pub use flannel::{Flannel, FlannelBackend};
pub use held::Held;
pub use host::{Host, Labels, Role, Runtime};
pub use k3s::{BundledAddon, Datastore, ExternalDatastore, K3s};
pub use kube_proxy::{KubeProxy, KubeProxyMode};
pub use kube_vip::{KubeVipApi, KubeVipServices};
pub use kubernetes::{Distribution, Kubernetes};
pub use metallb::{Metallb, MetallbLogLevel, MetallbMode, Toleration, TolerationOperator};
pub use multus::{Multus, MultusMode, MultusNetwork};
pub use network::{Cni, Network, node_prefix};
pub use patch::{FreeMap, Patch};
pub use registry::{DOCKER_HUB, Mirror, Registries, Registry};
pub use spec::{Dns, Spec};
pub use ssh::{Secret, SecretError, Ssh};
pub use system::{Firewall, Hypervisor, Proxy, Selinux, Swap, System};
pub use taint::{Taint, TaintEffect};

pub(crate) use bgp::Speaker;
pub(crate) use control_plane::parse_san;
pub(crate) use kubernetes::parse_version;
pub(crate) use network::{parse_cidr, parse_ip};
pub(crate) use registry::{parse_registry, parse_repository};

use host::labels_schema;
use kubernetes::{read_version, write_version};
use patch::free_schema;

/// Keeps an unused component's block out of a serialized spec, where it would be refused.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn default_namespace() -> String {
    "default".to_owned()
}
