//! Other projects' manifests, read and changed as objects.

use kubewright_artifacts::ImageRef;
use kubewright_resources::api::{Condition, Item, Object, ObjectRef};
use kubewright_spec::Patch;
use semver::Version;
use serde_json::Value;

use crate::{Cluster, Error, Input};

/// Objects, in the order of their file.
#[derive(Clone, Debug, Default)]
pub struct Manifest(pub Vec<Object>);

impl Manifest {
    /// Reads one of the cluster's inputs.
    pub fn read(cluster: &Cluster<'_>, input: &Input) -> Result<Self, Error> {
        Self::parse(cluster.inputs.text(input)?).map_err(|cause| Error(format!("cannot read {input}: {cause}")))
    }

    /// Reads YAML, as [`Object::parse_all`] does.
    pub fn parse(text: &str) -> Result<Self, String> {
        Object::parse_all(text).map(Self)
    }

    /// Adds an object at the end.
    pub fn push(&mut self, object: Value) {
        self.0.push(Object(object));
    }

    /// The object of this kind and name.
    pub fn object(&mut self, kind: &str, name: &str) -> Result<&mut Value, Error> {
        let mut objects = self.0.iter_mut().map(|object| &mut object.0);
        let found = objects.find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
        found.ok_or_else(|| Error(format!("the manifest has no {kind} `{name}`\nhint: choose another version")))
    }

    /// [Merges](merge) `patch` into the object of this kind and name.
    pub fn edit(&mut self, kind: &str, name: &str, patch: &Value) -> Result<(), Error> {
        self.object(kind, name).map(|object| merge(object, patch))
    }

    /// Applies the user's patches, which `key` names in the cluster file.
    pub fn patch(&mut self, key: &str, patches: &[Patch]) -> Result<(), Error> {
        for patch in patches {
            let is_for = |object: &&mut Object| {
                let named = object.reference();
                patch.matches(&named.kind, &named.name, Some(&named.namespace))
            };
            if self.0.iter_mut().filter(is_for).map(|object| merge(&mut object.0, &patch.patch)).count() == 0 {
                let hint = "hint: `kubewright render` without the patch shows the objects";
                return Err(Error(format!("`{key}`: there is no {} `{}` to patch\n{hint}", patch.kind, patch.name)));
            }
        }
        Ok(())
    }

    /// Every container of every workload, init containers included.
    pub fn containers(&mut self) -> impl Iterator<Item = &mut Value> {
        let pods = self.0.iter_mut().filter_map(|object| object.0.pointer_mut("/spec/template/spec")?.as_object_mut());
        let lists = pods.flatten().filter(|(field, _)| CONTAINER_LISTS.contains(&field.as_str()));
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
    }

    /// Gives a release's tag to the images whose name ends with `name`. Some releases' manifests name an earlier one.
    pub fn retag(&mut self, name: &str, version: &Version) {
        for container in self.containers() {
            let parts = container["image"].as_str().and_then(|image| image.rsplit_once(':'));
            let image = parts.filter(|(own, _)| own.ends_with(name)).map(|(own, _)| format!("{own}:v{version}"));
            if let Some(image) = image {
                container["image"] = image.into();
            }
        }
    }

    /// The objects in an order that works: namespaces and CRDs, which are then waited for; the
    /// rest; and last a wait for each workload.
    pub fn items(self) -> Vec<Item> {
        let those =
            |test: fn(&ObjectRef) -> bool| -> Vec<_> { self.0.iter().map(Object::reference).filter(test).collect() };
        let established: Vec<_> = self.0.iter().filter(|object| object.0["kind"] == CRD).map(established).collect();
        let rolled_out = those(ObjectRef::rolls_out).into_iter().map(Condition::RolledOut).map(Item::Await);
        let (first, rest): (Vec<_>, Vec<_>) =
            self.0.into_iter().partition(|object| object.0["kind"] == "Namespace" || object.0["kind"] == CRD);
        let (first, rest) = (first.into_iter().map(Item::Object), rest.into_iter().map(Item::Object));
        first.chain(established).chain(rest).chain(rolled_out).collect()
    }
}

pub(crate) const CRD: &str = "CustomResourceDefinition";
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

fn established(crd: &Object) -> Item {
    let spec = &crd.0["spec"];
    let [group, version, kind] = [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["kind"]];
    let [group, version, kind] = [group, version, kind].map(|field| field.as_str().unwrap_or_default());
    Item::Await(Condition::Established(crd.reference(), ObjectRef::new(&format!("{group}/{version}"), kind, "", "")))
}

fn containers_of(object: &Object) -> impl Iterator<Item = (ImageRef, &Value)> {
    let workload = object.0.pointer("/spec/jobTemplate").unwrap_or(&object.0);
    let pod = workload.pointer("/spec/template/spec").unwrap_or(&object.0["spec"]);
    let containers = CONTAINER_LISTS.into_iter().filter_map(|field| pod[field].as_array()).flatten();
    containers.filter_map(|container| Some((container["image"].as_str()?.parse().ok()?, container)))
}

/// The images that an object's pods run.
pub fn images(object: &Object) -> impl Iterator<Item = ImageRef> {
    containers_of(object).map(|(image, _)| image)
}

/// Whether an object's pods ask a registry even for an image that their host has.
pub fn always_pulls(object: &Object) -> bool {
    containers_of(object).any(|(image, container)| match container["imagePullPolicy"].as_str() {
        None | Some("") => image.tag() == Some("latest"),
        Some(policy) => policy == "Always",
    })
}

/// Maps merge key by key, and null deletes. Lists of maps that all have a `name` merge by it. The rest is replaced.
pub fn merge(target: &mut Value, patch: &Value) {
    let all_named = |items: &[Value]| items.iter().all(|item| item["name"].is_string());
    match (target, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                match change {
                    Value::Null => drop(fields.remove(key)),
                    _ => merge(fields.entry(key).or_insert(Value::Null), change),
                }
            }
        }
        (Value::Array(items), Value::Array(changes))
            if !changes.is_empty() && all_named(items) && all_named(changes) =>
        {
            for change in changes {
                match items.iter_mut().find(|item| item["name"] == change["name"]) {
                    Some(item) => merge(item, change),
                    None => items.push(change.clone()),
                }
            }
        }
        (target, Value::Object(_)) => {
            *target = Value::Object(serde_json::Map::new());
            merge(target, patch);
        }
        (target, _) => *target = patch.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn merging_follows_names_and_nulls() {
        let mut pod =
            json!({"args": ["a"], "gone": 1, "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]});
        merge(
            &mut pod,
            &json!({"args": ["b"], "gone": null, "new": {"x": null}, "env": [{"name": "B", "value": "3"}, {"name": "C"}]}),
        );
        let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "3"}, {"name": "C"}]);
        assert_eq!(pod, json!({"args": ["b"], "new": {}, "env": env}));
    }

    #[test]
    fn a_manifest_reads_as_kubectl_reads_it() {
        let text = "\u{feff}---\r\n# nothing\r\n---\r\nkind: List\r\nitems:\r\n- {apiVersion: v1, kind: A, metadata: {name: a}, mode: 0644}\r\n";
        assert_eq!(Manifest::parse(text).unwrap().0[0].0["mode"], 0o644);
        assert_eq!(Manifest::parse("kind: A").unwrap_err(), "object 1 lacks `apiVersion`, `kind` or `metadata.name`");
    }
}
