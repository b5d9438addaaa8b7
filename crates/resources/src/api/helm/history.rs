//! Helm's own record of a release: one Secret for each revision.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::api::perform::REQUEST_DEADLINE;
use crate::api::{ApiError, Client, Object, ObjectRef};
use crate::wait::{GaveUp, until};

const SEPARATOR: &str = "\n---\n";

/// The revisions of a release that no later one has superseded, oldest first.
pub(crate) struct History(pub(super) Vec<Revision>);

/// One attempt to install or upgrade.
pub(super) struct Revision {
    pub(super) secret: ObjectRef,
    record: Value,
}

impl History {
    /// Empty if the release is not installed.
    pub(crate) async fn read(client: &Client, release: &ObjectRef) -> Result<Self, ApiError> {
        let like = ObjectRef::new("v1", "Secret", &release.namespace, "");
        let secrets = client.list(&like, &format!("owner=helm,name={},status!=superseded", release.name)).await?;
        let mut revisions: Vec<_> = secrets.iter().filter_map(Revision::decode).collect();
        revisions.sort_by_key(|revision| revision.record["version"].as_u64());
        Ok(Self(revisions))
    }

    /// Like [`read`](Self::read), riding out an API that is briefly away.
    pub(crate) async fn await_read(client: &Client, release: &ObjectRef) -> Result<Self, GaveUp> {
        until(format!("the record of {release}"), REQUEST_DEADLINE, async || Ok(Self::read(client, release).await?))
            .await
    }

    pub(super) fn latest(&self) -> Option<&Revision> {
        self.0.last()
    }

    /// The objects of the latest revision.
    pub(crate) fn objects(&self) -> Vec<ObjectRef> {
        self.latest().map(Revision::objects).unwrap_or_default()
    }

    /// Those of its objects that roll out.
    pub(crate) fn workloads(&self) -> Vec<ObjectRef> {
        self.objects().into_iter().filter(ObjectRef::rolls_out).collect()
    }
}

impl Revision {
    /// The record is JSON, gzipped, in base64; the API adds its own base64.
    fn decode(secret: &Value) -> Option<Self> {
        let stored = BASE64_STANDARD.decode(secret["data"]["release"].as_str()?).ok()?;
        let mut text = String::new();
        GzDecoder::new(&BASE64_STANDARD.decode(stored).ok()?[..]).read_to_string(&mut text).ok()?;
        let [namespace, name] = ["namespace", "name"].map(|field| secret["metadata"][field].as_str());
        let record = Value::Object(serde_json::from_str(&text).ok()?);
        Some(Self { secret: ObjectRef::new("v1", "Secret", namespace?, name?), record })
    }

    pub(super) fn status(&self) -> &str {
        self.record["info"]["status"].as_str().unwrap_or("unknown")
    }

    pub(super) fn description(&self) -> &str {
        self.record["info"]["description"].as_str().unwrap_or_default()
    }

    pub(super) fn values(&self) -> &Value {
        &self.record["config"]
    }

    /// One that names no namespace gets the release's, even if its kind has none.
    pub(super) fn manifest(&self) -> impl Iterator<Item = Object> {
        self.documents().filter_map(|text| self.objects_in(text)).flatten()
    }

    pub(super) fn objects(&self) -> Vec<ObjectRef> {
        self.manifest().map(|object| object.reference()).collect()
    }

    fn documents(&self) -> impl Iterator<Item = &str> {
        self.record["manifest"].as_str().unwrap_or_default().split(SEPARATOR)
    }

    fn objects_in(&self, document: &str) -> Option<Vec<Object>> {
        let mut objects = Object::parse_all(document).ok()?;
        for object in objects.iter_mut().filter(|object| object.reference().namespace.is_empty()) {
            let metadata = object.0.get_mut("metadata")?.as_object_mut()?;
            metadata.insert("namespace".into(), self.secret.namespace.as_str().into());
        }
        Some(objects)
    }

    /// The revision's Secret, as it is once the revision has forgotten `spared` and whatever can't be read.
    pub(super) fn without(&self, spared: &[ObjectRef]) -> std::io::Result<Object> {
        let goes = |text: &&str| {
            self.objects_in(text).is_some_and(|all| all.iter().all(|one| !spared.contains(&one.reference())))
        };
        let mut record = self.record.clone();
        record["manifest"] = self.documents().filter(goes).collect::<Vec<_>>().join(SEPARATOR).into();
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        packed.write_all(record.to_string().as_bytes())?;
        let data = json!({"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed.finish()?))});
        let metadata = json!({"namespace": self.secret.namespace, "name": self.secret.name});
        Ok(Object(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_forgets_only_what_is_spared() {
        let document = |kind| format!("---\n# Source: a.yaml\napiVersion: v1\nkind: {kind}\nmetadata: {{name: a}}\n");
        let manifest = ["PersistentVolumeClaim", "Service", "Secret"].map(document).concat();
        let record = json!({"manifest": manifest, "info": {"status": "deployed"}});
        let revision = Revision { secret: ObjectRef::new("v1", "Secret", "shop", "revision"), record };
        let object = |kind| ObjectRef::new("v1", kind, "shop", "a");

        let after = Revision::decode(&revision.without(&[object("PersistentVolumeClaim")]).unwrap().0).unwrap();
        assert_eq!(after.objects(), [object("Service"), object("Secret")]);
        assert_eq!((after.status(), after.secret.name.as_str()), ("deployed", "revision"));
    }
}
