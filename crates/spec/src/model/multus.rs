//! The `network.multus` block.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{FreeMap, Patch};

/// Settings of Multus, which gives pods further interfaces beside the CNI's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Multus {
    /// Whether to install it.
    pub enabled: bool,
    /// The version. If omitted: the catalog's default on a new cluster, and what is running on an existing one.
    #[serde(deserialize_with = "super::read_version", serialize_with = "super::write_version")]
    #[schemars(with = "Option<String>", extend("format" = "version"))]
    pub version: Option<Version>,
    /// How it runs on each node.
    pub mode: MultusMode,
    /// Whether a pod may use only the networks of its own namespace and of `default`.
    pub namespace_isolation: bool,
    /// The networks that pods may ask for.
    pub networks: Vec<MultusNetwork>,
    /// Changes to Multus's objects.
    pub patches: Vec<Patch>,
}

keywords! {
    /// How Multus runs on each node.
    #[derive(Default)]
    MultusMode {
        /// As a plugin alone.
        #[default]
        Thin = "thin",
        /// As a daemon, behind a small plugin.
        Thick = "thick",
    }
}

/// A NetworkAttachmentDefinition.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MultusNetwork {
    /// Its name, a DNS label that is unique in its namespace.
    #[schemars(extend("format" = "dns-label"))]
    pub name: String,
    /// Its namespace.
    #[serde(default = "super::default_namespace")]
    #[schemars(extend("format" = "dns-label"))]
    pub namespace: String,
    /// The CNI configuration, with `type` or `plugins`. The file may give it as a block or as JSON text.
    #[schemars(schema_with = "config_schema")]
    pub config: FreeMap,
}

impl MultusNetwork {
    /// The text of `spec.config`: `config` as JSON, with this network's name and `cniVersion` 0.3.1 if it lacks them.
    pub fn config_json(&self) -> String {
        let mut config = self.config.clone();
        config.entry("cniVersion").or_insert_with(|| "0.3.1".into());
        config.entry("name").or_insert_with(|| self.name.as_str().into());
        serde_json::Value::Object(config).to_string()
    }
}

fn config_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["object", "string"], "format": "free-form-or-json"})
}
