//! The cluster's record of what each part put in the API: the ConfigMap `kube-system/kubewright`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::MANAGER;
use super::{ApiError, Client, Error, Object, ObjectRef};

const FORMAT: u32 = 1;

/// One key of the ConfigMap, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    format: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) version: Option<String>,
    /// The last version that became ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ready_version: Option<String>,
    /// The first version that became ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) first_version: Option<String>,
    /// The part's objects and Helm releases.
    pub(super) objects: Vec<ObjectRef>,
    /// What each provision was last made from.
    #[serde(default)]
    pub(super) provisions: BTreeMap<String, String>,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            format: FORMAT,
            version: None,
            ready_version: None,
            first_version: None,
            objects: Vec::new(),
            provisions: BTreeMap::new(),
        }
    }
}

impl Record {
    /// Stores the record of `part`, or drops it if it is empty. Each part manages its own key.
    pub(super) async fn store(&self, client: &Client, part: &str) -> Result<(), ApiError> {
        let data = if *self == Self::default() { json!({}) } else { json!({part: json!(self).to_string()}) };
        let metadata = json!({"namespace": "kube-system", "name": MANAGER});
        let object = Object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
        client.apply_as(&object, &format!("{MANAGER}-{part}"), false).await.map(drop)
    }
}

/// What each part has put in the API.
#[derive(Clone, Debug, Default)]
pub struct Inventory(pub(super) BTreeMap<String, Record>);

impl Inventory {
    /// Reads it from the cluster.
    pub async fn read(client: &Client) -> Result<Self, Error> {
        Self::parse(&client.get(&ObjectRef::new("v1", "ConfigMap", "kube-system", MANAGER)).await?.unwrap_or_default())
    }

    /// Reads it from its ConfigMap.
    pub fn parse(config_map: &Value) -> Result<Self, Error> {
        let records = config_map["data"].as_object().into_iter().flatten().map(|(part, text)| {
            let record = text.as_str().and_then(|text| serde_json::from_str::<Record>(text).ok());
            let record = record.filter(|record| record.format == FORMAT);
            Ok((part.clone(), record.ok_or_else(|| Error::NewerInventory(part.clone()))?))
        });
        records.collect::<Result<_, _>>().map(Self)
    }

    /// The version that a part has installed.
    pub fn version(&self, part: &str) -> Option<&str> {
        self.0.get(part)?.version.as_deref()
    }

    /// The last version of a part that became ready.
    pub fn ready_version(&self, part: &str) -> Option<&str> {
        self.0.get(part)?.ready_version.as_deref()
    }

    /// The first version of a part that became ready.
    pub fn first_version(&self, part: &str) -> Option<&str> {
        self.0.get(part)?.first_version.as_deref()
    }

    /// Whether any part has a Helm release.
    pub fn has_releases(&self) -> bool {
        self.0.values().flat_map(|record| &record.objects).any(ObjectRef::is_release)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_reads_and_a_newer_one_is_refused() {
        let record = r#"{"format":1,"version":"1.2.3","objects":[{"apiVersion":"v1","kind":"Namespace","name":"a"}],
            "provisions":{"b":"c"}}"#;
        let inventory = Inventory::parse(&json!({"data": {"part": record}})).unwrap();
        assert_eq!(inventory.version("part"), Some("1.2.3"));
        assert_eq!(inventory.0["part"].objects, [ObjectRef::new("v1", "Namespace", "", "a")]);
        assert!(Inventory::parse(&json!({"data": {"part": record.replace(":1,", ":2,")}})).is_err());
    }
}
