//! The user's own manifests and charts.
#![cfg(test)]

mod common;

use common::{cluster, spec};
use kubewright_artifacts::Blob;
use kubewright_components::{Content, Input, api_parts, host_parts, inputs};
use kubewright_resources::api::{Condition, Inventory, Item};
use serde_json::json;

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

/// The items of these add-ons, whose manifests have `texts` in turn.
fn items(addons: &str, texts: &[&str]) -> Result<Vec<String>, String> {
    let spec = spec(&format!("addons: {addons}"));
    let (mut cluster, mut texts) = (cluster(&spec), texts.iter());
    for input in inputs(&cluster).unwrap() {
        let content = match input {
            Input::ChartFile(_) => Content::Chart(Blob::from_bytes(b"a chart")),
            _ => texts.next().unwrap().to_string().into(),
        };
        cluster.inputs.0.push((input, content));
    }
    let parts = api_parts(&cluster).map_err(|error| error.to_string())?;
    let (addons, own) = parts.split_last().unwrap();
    assert!(own.iter().all(|part| addons.needs.contains(&part.name) && part.name != addons.name));
    let line = |item: &Item| match item {
        Item::Object(object) => object.reference().to_string(),
        Item::Release(release) => release.reference().to_string(),
        Item::Await(Condition::RolledOut(it) | Condition::Released(it) | Condition::Established(it, _)) => {
            format!("await {it}")
        }
        Item::Namespace(name) => format!("Namespace {name}"),
        other => format!("{other:?}"),
    };
    Ok(addons.items.iter().map(line).collect())
}

#[test]
fn they_come_in_order_with_each_object_in_its_namespace() {
    let manifest = "
{apiVersion: x.io/v1, kind: Widget, metadata: {name: a}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: b}}
---
{apiVersion: v1, kind: Service, metadata: {name: c, namespace: default}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: d, namespace: stray}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.x.io}
spec: {group: x.io, scope: Cluster, names: {kind: Widget}}
";
    let addons = "[{name: network, chart: a.tgz}, {name: coredns, manifest: b.yaml, namespace: shop}]";
    let expected = [
        "Namespace shop",
        "Helm release default/network",
        "await Helm release default/network",
        "CustomResourceDefinition widgets.x.io",
        "await CustomResourceDefinition widgets.x.io",
        "Widget a",
        "StatefulSet shop/b",
        "Service default/c",
        "ClusterRole d",
        "await StatefulSet shop/b",
    ];
    assert_eq!(items(addons, &[manifest]).unwrap(), expected);
}

#[test]
fn only_a_namespace_may_be_in_two() {
    let two = "[{name: a, manifest: a.yaml}, {name: b, manifest: b.yaml}]";
    assert_eq!(
        items(two, &["{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"; 2]).unwrap(),
        ["Namespace shop"]
    );
    assert!(items(two, &[SETTINGS; 2]).unwrap_err().contains("ConfigMap default/settings is already in add-on `a`"));
    let own = SETTINGS.replace("settings", "kube-proxy");
    let refusal = items("[{name: a, manifest: a.yaml, namespace: kube-system}]", &[&own]).unwrap_err();
    assert!(refusal.contains("is Kubewright's own"), "{refusal}");
}

#[test]
fn an_empty_file_and_a_wrong_digest_are_refused() {
    assert!(items("[{name: a, manifest: a.yaml}]", &["# nothing"]).unwrap_err().contains("holds no object"));
    for source in ["manifest: a.yaml", "chart: a.tgz"] {
        let addons = format!("[{{name: a, {source}, sha256: {}}}]", "ab".repeat(32));
        assert!(items(&addons, &[SETTINGS]).unwrap_err().contains("has the SHA-256"));
    }
}

#[test]
fn helm_is_on_control_plane_hosts_only_while_there_are_releases() {
    let is_transient = |blocks: &str, installed: &Inventory, node: usize| {
        let spec = spec(blocks);
        let mut cluster = cluster(&spec);
        cluster.installed = installed.clone();
        let parts = host_parts(&cluster, &cluster.nodes[node]).unwrap();
        parts.iter().find(|part| part.name == "Helm").map(|part| part.transient)
    };
    let record = json!({"format": 1, "objects": [{"apiVersion": "helm.sh/v1", "kind": "Helm release", "name": "a"}]});
    let one = Inventory::parse(&json!({"data": {"add-ons": record.to_string()}})).unwrap();
    let (chart, none) = ("addons: [{name: a, chart: a.tgz}]", Inventory::default());
    assert_eq!([is_transient(chart, &none, 0), is_transient("", &one, 0)], [Some(false), Some(true)]);
    assert_eq!([is_transient(chart, &none, 3), is_transient("", &none, 0)], [None, None]);
}
