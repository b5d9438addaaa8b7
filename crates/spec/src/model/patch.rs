//! The escape hatches that components share.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A block that is passed on as written, with its YAML types, nulls and empty values.
pub type FreeMap = serde_json::Map<String, Value>;

/// A change to one of a component's objects, whether it comes from upstream's manifest or from Kubewright.
/// Patches are merged last, in order. Maps merge key by key, and null deletes a key. Lists of maps that all have a
/// `name` merge by that name, and any other value is replaced. A patch that matches no object is an error.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Patch {
    /// The object's kind, such as `DaemonSet`.
    #[schemars(extend("format" = "text"))]
    pub kind: String,
    /// The object's name.
    #[schemars(extend("format" = "text"))]
    pub name: String,
    /// The object's namespace. If omitted, any matches.
    #[schemars(extend("format" = "dns-label"))]
    pub namespace: Option<String>,
    /// What to merge in, starting at the object's root.
    ///
    /// Always a map.
    #[schemars(schema_with = "free_schema")]
    pub patch: Value,
}

impl Patch {
    /// Whether the patch is for this object. Letter case is free in the kind.
    pub fn matches(&self, kind: &str, name: &str, namespace: Option<&str>) -> bool {
        self.kind.eq_ignore_ascii_case(kind)
            && self.name == name
            && self.namespace.as_deref().is_none_or(|own| Some(own) == namespace)
    }
}

pub(super) fn free_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "format": "free-form"})
}
