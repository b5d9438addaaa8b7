//! The `kubernetes` block.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Flaw, K3s};

/// Which Kubernetes to run.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kubernetes {
    /// What installs and runs it.
    pub distribution: Distribution,
    /// The exact version. If omitted: the default on a new cluster, and what is running on an existing one.
    #[serde(default, deserialize_with = "read_version", serialize_with = "write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// Feature gates, for the control plane, the kubelets and kube-proxy alike.
    #[serde(default, skip_serializing_if = "super::is_default")]
    #[schemars(extend("propertyNames" = {"format": "feature-gate"}))]
    pub feature_gates: BTreeMap<String, bool>,
    /// Settings of the `k3s` distribution.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub k3s: K3s,
}

keywords! {
    /// What installs and runs Kubernetes.
    Distribution {
        /// Upstream Kubernetes, set up by kubeadm.
        Kubeadm = "kubeadm",
        /// k3s.
        K3s = "k3s",
    }
}

/// Parses `v1.34.3` or `1.34.3`.
pub(crate) fn parse_version(text: &str) -> Result<Version, Flaw> {
    let bare = text.strip_prefix(['v', 'V']).unwrap_or(text);
    bare.parse().map_err(|_| match format!("{bare}.0").parse::<Version>() {
        Ok(first) => Flaw::new("has no patch number", format!("write all three numbers, such as `v{first}`")),
        Err(_) => Flaw::new("is not a version", "write three numbers, such as `v1.34.3`"),
    })
}

pub(super) fn read_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Version>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    text.as_deref().map(parse_version).transpose().map_err(serde::de::Error::custom)
}

pub(super) fn write_version<S: Serializer>(version: &Option<Version>, serializer: S) -> Result<S::Ok, S::Error> {
    version.as_ref().map(|version| format!("v{version}")).serialize(serializer)
}
