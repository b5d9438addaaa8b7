//! The `loadBalancer.metallb` block.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{Labels, Patch, TaintEffect};

/// Settings of MetalLB.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Metallb {
    /// The version. If omitted: the catalog's default on a new cluster, and what is running on an existing one.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// Which of upstream's manifests to install, and so what speaks BGP.
    pub mode: MetallbMode,
    /// Names for BGP communities, which pools may use in place of the numbers.
    #[schemars(extend(
        "propertyNames" = {"format": "label-value"},
        "additionalProperties" = {"type": "string", "format": "community"},
    ))]
    pub communities: BTreeMap<String, String>,
    /// The labels of the nodes that run speakers, added to upstream's selector. The controller is not affected.
    #[schemars(schema_with = "super::labels_schema")]
    pub node_selector: Labels,
    /// Tolerations to add to every one of MetalLB's workloads.
    pub tolerations: Vec<Toleration>,
    /// How much the controller and the speakers log.
    pub log_level: MetallbLogLevel,
    /// Changes to MetalLB's objects, its pools, peers and advertisements included.
    pub patches: Vec<Patch>,
}

keywords! {
    /// What speaks BGP for MetalLB. The word is the one in the manifest's name.
    #[derive(Default)]
    MetallbMode {
        /// MetalLB itself, for IPv4 only.
        #[default]
        Native = "native",
        /// FRR, inside the speakers' pods.
        Frr = "frr",
        /// FRR-K8s, a DaemonSet of its own.
        FrrK8s = "frr-k8s",
    }
}

keywords! {
    /// A value of MetalLB's `--log-level`.
    #[derive(Default)]
    MetallbLogLevel {
        /// Everything.
        All = "all",
        /// Details for debugging.
        Debug = "debug",
        /// Ordinary events.
        #[default]
        Info = "info",
        /// Warnings and errors.
        Warn = "warn",
        /// Errors.
        Error = "error",
        /// Nothing.
        None = "none",
    }
}

/// A pod's toleration, as Kubernetes spells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Toleration {
    /// The taint's key. If omitted, with `Exists`, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "label-key"))]
    pub key: Option<String>,
    /// How the taint's value is compared.
    pub operator: TolerationOperator,
    /// The taint's value, with `Equal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "label-value"))]
    pub value: Option<String>,
    /// The taint's effect. If omitted, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<TaintEffect>,
}

keywords! {
    /// How a toleration compares a taint's value.
    #[derive(Default)]
    TolerationOperator {
        /// It must be the same.
        #[default]
        Equal = "Equal",
        /// It may be anything.
        Exists = "Exists",
    }
}
