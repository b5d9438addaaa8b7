//! Why pods are not ready, and whether they ever will be.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, LogParams};
use serde_json::Value;

use super::condition::holds;
use super::{Client, ObjectRef};
use crate::wait::Unmet;

/// Covers the kubelet's first retry, which is enough for a registry's hiccup.
const PULL_PATIENCE: Duration = Duration::from_secs(20);
/// Covers nodes that are still becoming ready.
const SCHEDULING_PATIENCE: Duration = Duration::from_secs(120);
/// Add-ons do crash once or twice while what they need comes up.
const MOST_CRASHES: u64 = 3;

/// Follows pods through one wait.
#[derive(Default)]
pub struct PodWatch {
    /// When each pod was first seen in each kind of trouble.
    since: HashMap<(String, &'static str), Instant>,
    /// Each container's count of restarts when it was first seen.
    restarts: HashMap<(String, String), u64>,
}

impl PodWatch {
    /// Explains `finding` by the pods of a Deployment or DaemonSet. Those of older images are passed over.
    pub(super) async fn of_workload(&mut self, client: &Client, workload: &Value, finding: String) -> Unmet {
        let labels = workload["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let selector: Vec<_> = labels.map(|(key, value)| format!("{key}={}", text(value))).collect();
        let like = ObjectRef::new("v1", "Pod", text(&workload["metadata"]["namespace"]), "");
        let mut pods = client.list(&like, &selector.join(",")).await.unwrap_or_default();
        pods.retain(|pod| images(pod).eq(images(&workload["spec"]["template"])));
        self.explain(client, &pods, finding).await
    }

    /// Explains `finding` by the state of `pods`, and says whether waiting on can help.
    pub async fn explain(&mut self, client: &Client, pods: &[Value], finding: String) -> Unmet {
        let mut detail = None;
        for pod in pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()) {
            let Some((trouble, hopeless)) = self.trouble(client, pod).await else { continue };
            let node = pod["spec"]["nodeName"].as_str().map(|node| format!(" on {node}")).unwrap_or_default();
            let trouble = format!("pod {}{node}: {trouble}", text(&pod["metadata"]["name"]));
            if hopeless {
                return Unmet::Ever(trouble);
            }
            detail.get_or_insert(trouble);
        }
        Unmet::Yet(detail.map_or(finding.clone(), |detail| format!("{finding}; {detail}")))
    }

    /// What is wrong with a pod, and whether that is final.
    async fn trouble(&mut self, client: &Client, pod: &Value) -> Option<(String, bool)> {
        let name = text(&pod["metadata"]["name"]);
        let mut lasted = |kind| self.since.entry((name.into(), kind)).or_insert_with(Instant::now).elapsed();
        if pod["spec"]["nodeName"].is_null() {
            return Some((holds(pod, "PodScheduled").err()?, lasted("scheduling") > SCHEDULING_PATIENCE));
        }
        if pod["status"]["phase"] == "Failed" {
            let said = format!("{}: {}", text(&pod["status"]["reason"]), text(&pod["status"]["message"]));
            // A controller replaces such a pod.
            return Some((said, pod["metadata"]["ownerReferences"].is_null()));
        }
        let containers = ["initContainerStatuses", "containerStatuses"].map(|field| pod["status"][field].as_array());
        let mut passing = None;
        for container in containers.into_iter().flatten().flatten().filter(|container| container["ready"] != true) {
            let waiting = &container["state"]["waiting"];
            let said = format!("{}: {}", text(&waiting["reason"]), text(&waiting["message"]));
            match text(&waiting["reason"]) {
                "InvalidImageName" | "ErrImageNeverPull" => return Some((said, true)),
                "ErrImagePull" | "ImagePullBackOff" => {
                    let hint = "hint: check the image's name, and that the host reaches its registry";
                    return Some((format!("{said}\n{hint}"), lasted("pull") > PULL_PATIENCE));
                }
                "" => {}
                _ => passing = Some(said.trim_end_matches([':', ' ']).to_owned()),
            }
            let (container, count) = (text(&container["name"]), container["restartCount"].as_u64().unwrap_or(0));
            let first = *self.restarts.entry((name.into(), container.into())).or_insert(count);
            if count >= first + MOST_CRASHES {
                let log = last_words(client, pod, container, !waiting.is_null()).await;
                return Some((format!("container {container} keeps exiting. Its last log lines:\n{log}"), true));
            }
        }
        passing.or_else(|| holds(pod, "Ready").err()).map(|trouble| (trouble, false))
    }
}

async fn last_words(client: &Client, pod: &Value, container: &str, previous: bool) -> String {
    let pods = Api::<Pod>::namespaced(client.kube(), text(&pod["metadata"]["namespace"]));
    let wanted = LogParams { container: Some(container.into()), previous, tail_lines: Some(8), ..Default::default() };
    let log = pods.logs(text(&pod["metadata"]["name"]), &wanted).await.unwrap_or_default();
    log.lines().map(|line| format!("  {line:.500}")).collect::<Vec<_>>().join("\n")
}

fn images(pod: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["initContainers", "containers"].map(|field| pod["spec"][field].as_array());
    lists.into_iter().flatten().flatten().map(|container| &container["image"])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
