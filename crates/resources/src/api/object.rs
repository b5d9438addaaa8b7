//! Kubernetes objects, as plain data.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Names an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ObjectRef {
    /// A reference. The namespace is empty for a cluster-scoped object.
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    /// A reference to a Namespace.
    pub(super) fn namespace(name: &str) -> Self {
        Self::new("v1", "Namespace", "", name)
    }

    /// What stays the same when an object moves to another version of its API.
    pub fn identity(&self) -> [&str; 4] {
        let group = self.api_version.split_once('/').map_or("", |(group, _)| group);
        let namespace = if self.namespace.is_empty() { "default" } else { &self.namespace };
        [group, &self.kind, namespace, &self.name]
    }

    /// Whether it is a workload whose pods roll out.
    pub fn rolls_out(&self) -> bool {
        self.api_version == "apps/v1" && ["DaemonSet", "Deployment", "StatefulSet"].contains(&&*self.kind)
    }

    /// Whether deleting it would destroy data along with it.
    pub(super) fn holds_data(&self) -> bool {
        ["CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim"].contains(&&*self.kind)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

/// A whole object, as in a manifest.
#[derive(Clone, PartialEq)]
pub struct Object(pub Value);

impl Object {
    /// Reads YAML as `kubectl` does. Errors quote no line, since one may hold a secret.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, String> {
        let options = serde_saphyr::options! {
            legacy_octal_numbers: true,
            with_snippet: false,
            duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        };
        let documents: Vec<Value> =
            serde_saphyr::from_multiple_with_options(text, options).map_err(|error| error.to_string())?;
        let objects = documents.into_iter().filter(|document| !document.is_null()).flat_map(|mut document| {
            match (document["kind"] == "List", document.get_mut("items")) {
                (true, Some(Value::Array(items))) => std::mem::take(items),
                _ => vec![document],
            }
        });
        let check = |(index, object): (usize, Object)| {
            let named = object.reference();
            match [named.api_version, named.kind, named.name].contains(&String::new()) {
                true => Err(format!("object {} lacks `apiVersion`, `kind` or `metadata.name`", index + 1)),
                false => Ok(object),
            }
        };
        objects.map(Object).enumerate().map(check).collect()
    }

    /// Its name.
    pub fn reference(&self) -> ObjectRef {
        let text = |pointer| self.0.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        ObjectRef::new(text("/apiVersion"), text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
    }

    /// The object as YAML, with a Secret's values hidden.
    pub fn shown(&self) -> String {
        let mut value = self.0.clone();
        if value["kind"] == "Secret" {
            for field in ["/data", "/stringData", "/metadata/annotations"] {
                let values = value.pointer_mut(field).and_then(Value::as_object_mut);
                values.into_iter().flat_map(|map| map.values_mut()).for_each(|value| *value = "(hidden)".into());
            }
        }
        crate::yaml(&value)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.reference())
    }
}
