//! Kubewright's fields on a Node.
//!
//! Taints are one atomic list to server-side apply, shared with Kubernetes' own controllers. So the
//! Node is read, edited and written back, and an annotation says which labels and taints are ours.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams, PostParams};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ApiError, Client};
use crate::wait::{GaveUp, until};
use crate::{Change, Verb};

const OWNED: &str = "kubewright/owned";

/// What a Node should have, beside whatever others give it.
#[derive(Clone, Debug, Default)]
pub struct NodeFields {
    /// The node's name.
    pub name: String,
    /// Labels. One that is dropped from here is removed.
    pub labels: BTreeMap<String, String>,
    /// Taints. One that is dropped from here is removed.
    pub taints: Vec<Taint>,
    /// Annotations.
    pub annotations: BTreeMap<String, String>,
    /// The pods' subnets, where Kubewright assigns them. Set only on a Node that has none.
    pub pod_cidrs: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Owned {
    labels: Vec<String>,
    taints: Vec<String>,
}

fn taint_id(taint: &Taint) -> String {
    format!("{}:{}", taint.key, taint.effect)
}

impl NodeFields {
    /// The change that `live` needs.
    pub fn change(&self, live: Option<&Node>) -> Option<Change> {
        let verb = if live.is_some() { Verb::Update } else { Verb::Create };
        let live = live.cloned().unwrap_or_default();
        let next = self.onto(&live);
        let change = || Change::new(verb, format!("Node {}", self.name)).diffing(&shown(&live), &shown(&next));
        (next != live).then(change)
    }

    /// A Node with these fields alone.
    pub fn node(&self) -> Node {
        self.onto(&Node::default())
    }

    /// Sets the fields. A Node that does not exist is created, so that no pod can reach it before its taints do.
    pub async fn apply(&self, client: &Client) -> Result<(), GaveUp> {
        let nodes = Api::<Node>::all(client.kube());
        let attempt = async || match nodes.get_opt(&self.name).await? {
            Some(live) => nodes.patch(&self.name, &PatchParams::default(), &Patch::Merge(self.patch(&live))).await,
            None => nodes.create(&PostParams::default(), &self.node()).await,
        };
        let accepted = async || Ok(attempt().await.map(drop).map_err(ApiError::from)?);
        until(format!("Node {} to be accepted", self.name), Duration::from_secs(60), accepted).await
    }

    /// A merge patch that fails if the Node has changed since it was read.
    fn patch(&self, live: &Node) -> Value {
        let next = self.onto(live);
        let labels: BTreeMap<_, _> =
            live.labels().keys().chain(next.labels().keys()).map(|key| (key, next.labels().get(key))).collect();
        let spec = next.spec.clone().unwrap_or_default();
        json!({
            "metadata": {"resourceVersion": live.resource_version(), "labels": labels, "annotations": next.annotations()},
            "spec": {"taints": spec.taints, "podCIDR": spec.pod_cidr, "podCIDRs": spec.pod_cidrs},
        })
    }

    fn onto(&self, live: &Node) -> Node {
        let was = live.annotations().get(OWNED).and_then(|text| serde_json::from_str::<Owned>(text).ok());
        let was = was.unwrap_or_default();
        let now =
            Owned { labels: self.labels.keys().cloned().collect(), taints: self.taints.iter().map(taint_id).collect() };

        let mut node = live.clone();
        node.metadata.name = Some(self.name.clone());
        node.labels_mut().retain(|key, _| !was.labels.contains(key));
        node.labels_mut().extend(self.labels.clone());
        node.annotations_mut().extend(self.annotations.clone());
        node.annotations_mut().insert(OWNED.into(), json!(now).to_string());

        let spec = node.spec.get_or_insert_default();
        let is_wanted = |taint: &Taint| self.taints.iter().any(|wanted| line(wanted) == line(taint));
        let is_ours = |taint: &Taint| was.taints.iter().chain(&now.taints).any(|id| *id == taint_id(taint));
        let mut taints = spec.taints.take().unwrap_or_default();
        taints.retain(|taint| is_wanted(taint) || !is_ours(taint));
        let kept: Vec<_> = taints.iter().map(taint_id).collect();
        taints.extend(self.taints.iter().filter(|wanted| !kept.contains(&taint_id(wanted))).cloned());
        spec.taints = (!taints.is_empty()).then_some(taints);
        if spec.pod_cidr.is_none() && !self.pod_cidrs.is_empty() {
            spec.pod_cidr = self.pod_cidrs.first().cloned();
            spec.pod_cidrs = Some(self.pod_cidrs.clone());
        }
        node
    }
}

fn line(taint: &Taint) -> String {
    let value = taint.value.as_deref().filter(|value| !value.is_empty()).map(|value| format!("={value}"));
    format!("taint {}{}:{}\n", taint.key, value.unwrap_or_default(), taint.effect)
}

fn shown(node: &Node) -> String {
    let spec = node.spec.clone().unwrap_or_default();
    let labels = node.labels().iter().map(|(key, value)| format!("label {key}={value}\n"));
    let subnets = spec.pod_cidrs.iter().flatten().map(|subnet| format!("pods {subnet}\n"));
    labels.chain(spec.taints.iter().flatten().map(line)).chain(subnets).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taint(key: &str, value: &str) -> Taint {
        Taint { key: key.into(), value: Some(value.into()), effect: "NoSchedule".into(), ..Taint::default() }
    }

    #[test]
    fn ours_are_added_changed_and_removed_and_others_are_kept() {
        let fields = |label: &str, taints| NodeFields {
            name: "w1".into(),
            labels: [(label.into(), "x".into())].into(),
            taints,
            ..NodeFields::default()
        };
        let mut node = fields("old", vec![taint("changed", "1"), taint("dropped", "1")]).node();
        node.labels_mut().insert("theirs".into(), "y".into());
        node.spec.as_mut().unwrap().taints.as_mut().unwrap().push(taint("theirs", "1"));

        let wanted = fields("new", vec![taint("changed", "2")]);
        let next = wanted.onto(&node);
        assert_eq!(
            shown(&next),
            "label new=x\nlabel theirs=y\ntaint theirs=1:NoSchedule\ntaint changed=2:NoSchedule\n"
        );
        assert_eq!(wanted.patch(&node)["metadata"]["labels"], json!({"new": "x", "old": null, "theirs": "y"}));
        assert_eq!(wanted.change(Some(&next)), None);
    }
}
