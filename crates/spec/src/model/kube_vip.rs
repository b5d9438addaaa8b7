//! The `api.kubeVip` and `loadBalancer.kubeVip` blocks.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::Patch;

/// kube-vip as the holder of the API's address, on the control-plane hosts.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct KubeVipApi {
    /// The version. If omitted: the catalog's default on a new cluster, and what is running on an existing one.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// The whole image reference, in place of the catalog's. `version` then says which release it holds.
    #[schemars(extend("format" = "image"))]
    pub image: Option<String>,
    /// The interface that takes the address on every host. By default each host's own, or `lo` under BGP.
    #[schemars(extend("format" = "interface"))]
    pub interface: Option<String>,
    /// Seconds for which the leader's lease holds, more than `renewDeadline`. A leader is elected under BGP too.
    #[schemars(range(min = 1))]
    pub lease_duration: u16,
    /// Seconds for which the leader tries to renew its lease before it gives the address up.
    #[schemars(range(min = 1))]
    pub renew_deadline: u16,
    /// Seconds between tries to take or renew the lease, less than `renewDeadline`.
    #[schemars(range(min = 1))]
    pub retry_period: u16,
    /// kube-vip's environment variables, which win over those that Kubewright sets.
    #[schemars(schema_with = "env_schema")]
    pub env: BTreeMap<String, String>,
    /// Changes to kube-vip's objects, its static Pod included.
    pub patches: Vec<Patch>,
}

impl Default for KubeVipApi {
    fn default() -> Self {
        Self {
            version: None,
            image: None,
            interface: None,
            lease_duration: 5,
            renew_deadline: 3,
            retry_period: 1,
            env: BTreeMap::new(),
            patches: Vec::new(),
        }
    }
}

/// kube-vip as the announcer of Services' addresses, on every host, with the cloud provider that hands them out.
///
/// See `Spec::kube_vip_shares_sessions` for when it runs beside the API's kube-vip under BGP.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct KubeVipServices {
    /// The version. If omitted: the catalog's default on a new cluster, and what is running on an existing one.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// The cloud provider's version, with the same default.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub cloud_provider_version: Option<Version>,
    /// kube-vip's whole image reference, in place of the catalog's. `version` then says which release it holds.
    #[schemars(extend("format" = "image"))]
    pub image: Option<String>,
    /// The interface that takes the addresses. By default each host's own, or `lo` under BGP.
    ///
    /// Read it through `LoadBalancer::kube_vip_interface`.
    #[schemars(extend("format" = "interface"))]
    pub interface: Option<String>,
    /// Whether each Service elects its own holder (`svc_election`), in place of one host holding them all.
    pub per_service_election: bool,
    /// kube-vip's environment variables, which win over those that Kubewright sets.
    #[schemars(schema_with = "env_schema")]
    pub env: BTreeMap<String, String>,
    /// Changes to the objects of kube-vip and its cloud provider.
    pub patches: Vec<Patch>,
}

fn env_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": {"format": "variable"},
        "additionalProperties": {"type": "string"},
    })
}
