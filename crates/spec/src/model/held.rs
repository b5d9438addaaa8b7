//! Secrets that come with the spec, as those of an Ansible inventory do.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Secret, Spec};

/// A secret in memory, which is known by its name. Its value is never written out.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Held {
    /// The environment variable that it stands in for.
    pub name: String,
    #[serde(skip_serializing, deserialize_with = "read")]
    pub(super) value: SecretString,
}

fn read<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<SecretString, D::Error> {
    String::deserialize(deserializer).map(Into::into)
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Held {}

impl Spec {
    /// The same spec, with these values in place of the environment variables of their names.
    pub fn holding(self, secrets: &BTreeMap<String, SecretString>) -> Result<Self, serde_json::Error> {
        if secrets.is_empty() {
            return Ok(self);
        }
        let mut written = serde_json::to_value(self)?;
        hold(&mut written, secrets);
        let held = secrets.iter().map(|(name, value)| Secret::Held(Held { name: name.clone(), value: value.clone() }));
        Ok(Self { held: held.collect(), ..serde_json::from_value(written)? })
    }
}

fn hold(value: &mut Value, secrets: &BTreeMap<String, SecretString>) {
    if let Some((name, secret)) = value["env"].as_str().and_then(|name| secrets.get_key_value(name)) {
        *value = json!({"held": {"name": name, "value": secret.expose_secret()}});
    } else if let Value::Array(items) = value {
        items.iter_mut().for_each(|item| hold(item, secrets));
    } else if let Value::Object(map) = value {
        // Whatever is free-form goes to the cluster as it is.
        let typed = map.iter_mut().filter(|(key, _)| !["values", "config", "patch", "labels"].contains(&key.as_str()));
        typed.for_each(|(_, value)| hold(value, secrets));
    }
}
