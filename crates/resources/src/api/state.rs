//! What the cluster has.

use std::collections::{BTreeMap, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::client::MANAGER;
use super::helm::Installed;
use super::{ApiError, Client, Inventory, Item, Object, ObjectRef, Part};
use crate::fingerprint;

const PART_LABEL: &str = "kubewright/part";
pub(super) const DIGEST_ANNOTATION: &str = "kubewright/digest";
const AT_ONCE: usize = 8;

/// How a live object compares with the wanted one.
#[derive(Clone, Debug)]
pub(super) enum Live {
    Current,
    /// With the object as it is and as it would become, where those are worth showing.
    Differs(Option<(Object, Object)>),
    /// It differs in this field, which the server lets nobody change.
    Immutable(String),
}

/// The inventory, and the objects that matter. The default is a cluster that does not exist yet.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub(super) inventory: Inventory,
    pub(super) live: HashMap<ObjectRef, Live>,
    pub(super) releases: HashMap<ObjectRef, Installed>,
}

impl State {
    /// Looks at every object of `parts`. Changes nothing.
    pub async fn observe(client: &Client, inventory: Inventory, parts: &[Part]) -> Result<Self, ApiError> {
        let items = parts.iter().flat_map(|part| part.items.iter().map(move |item| (part, item)));
        let wanted = items.flat_map(|(part, item)| match item {
            Item::Object(object) => vec![(object.reference(), Some((object, &part.name)))],
            Item::Provision(provision) => provision.creates.iter().map(|made| (made.clone(), None)).collect(),
            Item::Namespace(name) => vec![(ObjectRef::namespace(name), None)],
            Item::Absent(object) => vec![(object.clone(), None)],
            Item::Release(_) | Item::Await(_) | Item::Prune => Vec::new(),
        });
        let looks = stream::iter(wanted).map(async |(reference, wanted)| {
            let live = match wanted {
                Some((object, part)) => compare(client, object, part).await?,
                None => client.get_metadata(&reference).await?.map(|_| Live::Current),
            };
            Ok::<_, ApiError>(live.map(|live| (reference, live)))
        });
        let live: Vec<_> = looks.buffer_unordered(AT_ONCE).try_collect().await?;
        let mut releases = HashMap::new();
        for release in parts.iter().flat_map(Part::releases) {
            releases.extend(release.observe(client).await?.map(|installed| (release.reference(), installed)));
        }
        Ok(Self { inventory, live: live.into_iter().flatten().collect(), releases })
    }

    /// The objects that can't become what is wanted without being deleted first, each with the field in the way.
    pub fn immutable(&self) -> BTreeMap<&ObjectRef, &str> {
        let fields = self.live.iter().filter_map(|(object, live)| match live {
            Live::Immutable(field) => Some((object, field.as_str())),
            _ => None,
        });
        fields.collect()
    }
}

fn digest(object: &Object, part: &str) -> String {
    fingerprint([part, &object.0.to_string()])
}

/// The object as it is applied: with its owner, and a digest of what was asked for.
pub(super) fn marked(object: &Object, part: &str) -> Object {
    let digest = digest(object, part);
    let mut marked = object.clone();
    if let Some(metadata) = marked.0.get_mut("metadata").and_then(Value::as_object_mut) {
        for (field, key, value) in [("labels", PART_LABEL, part), ("annotations", DIGEST_ANNOTATION, &digest)] {
            match metadata.get_mut(field).and_then(Value::as_object_mut) {
                Some(map) => map.insert(key.into(), value.into()),
                None => metadata.insert(field.into(), json!({key: value})),
            };
        }
    }
    marked
}

async fn compare(client: &Client, wanted: &Object, part: &str) -> Result<Option<Live>, ApiError> {
    let reference = wanted.reference();
    // Schemas run to megabytes, and nobody reads their diffs.
    if reference.kind == "CustomResourceDefinition" {
        let live = client.get_metadata(&reference).await?;
        let is_current = |live: Value| live["metadata"]["annotations"][DIGEST_ANNOTATION] == digest(wanted, part);
        return Ok(live.map(|live| if is_current(live) { Live::Current } else { Live::Differs(None) }));
    }
    let wanted = &marked(wanted, part);
    let Some(live) = client.get(&reference).await? else { return Ok(None) };
    if covers(&live, &wanted.0) {
        return Ok(Some(Live::Current));
    }
    // Only the server knows how it would default and merge the object. It may also refuse for
    // want of something that an earlier item will bring, so its refusal is left to the real attempt.
    let next = match client.apply_as(wanted, MANAGER, true).await {
        Ok(next) => next,
        Err(error) => {
            return Ok(Some(error.immutable_field().map_or(Live::Differs(None), |it| Live::Immutable(it.into()))));
        }
    };
    let same_digest = live["metadata"]["annotations"] == next["metadata"]["annotations"];
    let (live, next) = (essence(live), essence(next));
    Ok(Some(if same_digest && live == next { Live::Current } else { Live::Differs(Some((live, next))) }))
}

/// Whether `live` has everything that `wanted` has. The server adds defaults and drops what is empty.
fn covers(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(key, field)| covers(&live[key], field)),
        Value::Array(items) => {
            let found = live.as_array().map_or(&[][..], Vec::as_slice);
            found.len() == items.len() && found.iter().zip(items).all(|(live, item)| covers(live, item))
        }
        scalar => live == scalar,
    }
}

/// The object without its bookkeeping.
fn essence(mut object: Value) -> Object {
    let bookkeeping = [
        ("", &["status"][..]),
        ("/metadata", &["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"]),
        ("/metadata/annotations", &[DIGEST_ANNOTATION]),
    ];
    for (pointer, keys) in bookkeeping {
        if let Some(map) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
            map.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
    Object(object)
}
