//! The `network.flannel` block.

use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::Patch;

/// Settings of Flannel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Flannel {
    /// The version. If omitted: the catalog's default on a new cluster, and what is running on an existing one.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// How packets travel between nodes. It can't be changed later.
    pub backend: FlannelBackend,
    /// The interface that Flannel uses on every node (`--iface`). By default, the one with the node's address.
    #[schemars(extend("format" = "interface"))]
    pub interface: Option<String>,
    /// Changes to Flannel's objects.
    pub patches: Vec<Patch>,
}

keywords! {
    /// How Flannel's packets travel between nodes. The word is `Backend.Type` in `net-conf.json`.
    #[derive(Default)]
    FlannelBackend {
        /// In VXLAN.
        #[default]
        Vxlan = "vxlan",
        /// Bare, between hosts on one segment.
        HostGw = "host-gw",
        /// Encrypted, by WireGuard.
        Wireguard = "wireguard",
    }
}
