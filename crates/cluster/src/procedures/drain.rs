//! Moving pods off a node, as their disruption budgets allow.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use kube::api::{Api, EvictParams, ListParams, Patch, PatchParams};
use kubewright_resources::api::ApiError;
use kubewright_resources::wait::{Unmet, until};
use serde_json::json;

use crate::decide::{CORDON_ANNOTATION, is_reporting};
use crate::observe::Server;
use crate::{Problem, Session};

const PATCH_DEADLINE: Duration = Duration::from_secs(60);
/// A budget that holds for this long is worth telling of.
const TELL_AFTER: Duration = Duration::from_secs(10);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(400);

/// What becomes of a pod that no controller would make again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unmanaged {
    /// It stays on the node, which is going to run it again.
    Keep,
    Evict,
}

/// One node's cordon and drain.
pub(crate) struct Drain<'a> {
    session: &'a Session<'a>,
    client: kube::Client,
    node: &'a str,
}

fn controller(pod: &Pod) -> Option<(&str, &str)> {
    let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true))?;
    Some((&owner.kind, &owner.uid))
}

/// Static pods, a DaemonSet's and those that have ended stay.
fn must_go(pod: &Pod, unmanaged: Unmanaged) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let stays = match controller(pod) {
        Some((kind, _)) => kind == "DaemonSet",
        None => unmanaged == Unmanaged::Keep,
    };
    !stays
        && !pod.annotations().contains_key("kubernetes.io/config.mirror")
        && !matches!(phase, Some("Succeeded" | "Failed"))
}

/// The pods to evict now. Of several replicas on the node, one waits for the others, budget or not.
fn due(pods: &[Pod]) -> Vec<&Pod> {
    let mut replicas = HashMap::<_, usize>::new();
    pods.iter().filter_map(controller).for_each(|owner| *replicas.entry(owner).or_default() += 1);
    let mut held = HashSet::new();
    let running = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    running.filter(|pod| !controller(pod).is_some_and(|owner| replicas[&owner] > 1 && held.insert(owner))).collect()
}

fn title(pod: &Pod) -> String {
    format!("pod {}/{}", pod.namespace().unwrap_or_default(), pod.name_any())
}

impl<'a> Drain<'a> {
    pub(crate) fn new(session: &'a Session<'a>, server: &Server, node: &'a str) -> Self {
        Self { session, client: server.api.kube(), node }
    }

    /// Cordons the node and waits until its pods have gone. If they do not, the node takes pods again.
    pub(crate) async fn run(&self, unmanaged: Unmanaged) -> Result<(), Problem> {
        self.cordon(true).await?;
        let (started, mut has_told) = (Instant::now(), false);
        let is_empty = async || {
            let obstacles = self.round(unmanaged).await.map_err(ApiError::from)?;
            if obstacles.is_empty() {
                return Ok(());
            }
            let lines: String = obstacles.iter().map(|(pod, why)| format!("\n{pod}: {why}")).collect();
            if started.elapsed() > TELL_AFTER && !std::mem::replace(&mut has_told, true) {
                self.session.progress.notice(&format!(
                    "{}: the drain waits for{}",
                    self.node,
                    lines.replace('\n', "\n  ")
                ));
            }
            tokio::time::sleep(BETWEEN_ROUNDS).await;
            Err(Unmet::Yet(format!("these are still there:{lines}")))
        };
        let Err(gave_up) = until("its pods to leave", self.session.drain_deadline, is_empty).await else {
            return Ok(());
        };
        self.uncordon().await?;
        let remedy = "make room for them on other nodes or relax their budgets, or wait longer with `--drain-timeout`; \
            then run the command again";
        Err(Problem::new(gave_up).hint(remedy))
    }

    /// Lifts the cordon, unless it is someone else's.
    pub(crate) async fn uncordon(&self) -> Result<(), Problem> {
        self.cordon(false).await
    }

    async fn cordon(&self, on: bool) -> Result<(), Problem> {
        let nodes = Api::<Node>::all(self.client.clone());
        let attempt = async || {
            let Some(live) = nodes.get_opt(self.node).await? else { return Ok(()) };
            let is_cordoned = live.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
            let is_ours = live.annotations().contains_key(CORDON_ANNOTATION);
            if (on && is_cordoned) || (!on && !is_ours) {
                return Ok(());
            }
            let annotations = json!({CORDON_ANNOTATION: on.then_some("true")});
            let metadata = json!({"resourceVersion": live.resource_version(), "annotations": annotations});
            let patch = json!({"metadata": metadata, "spec": {"unschedulable": on.then_some(true)}});
            nodes.patch(self.node, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
        };
        let accepted = async || Ok(attempt().await.map_err(ApiError::from)?);
        until("the cordon to be changed", PATCH_DEADLINE, accepted).await.map_err(Problem::new)
    }

    /// Asks for each eviction that is due, and returns the pods that are still there, with the reason.
    async fn round(&self, unmanaged: Unmanaged) -> Result<BTreeMap<String, String>, kube::Error> {
        // No pod ends on a node whose kubelet is gone.
        if !Api::<Node>::all(self.client.clone()).get_opt(self.node).await?.as_ref().is_some_and(is_reporting) {
            return Ok(BTreeMap::new());
        }
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", self.node));
        let mut pods = Api::<Pod>::all(self.client.clone()).list(&on_node).await?.items;
        pods.retain(|pod| must_go(pod, unmanaged));
        let waits = |pod: &Pod| match pod.metadata.deletion_timestamp {
            Some(_) if pod.finalizers().is_empty() => "it is ending".into(),
            Some(_) => format!("it is ending, with the finalizers {}", pod.finalizers().join(", ")),
            None => "it leaves after its other replicas".into(),
        };
        let mut obstacles: BTreeMap<_, _> = pods.iter().map(|pod| (title(pod), waits(pod))).collect();
        obstacles.extend(join_all(due(&pods).into_iter().map(async |pod| (title(pod), self.evict(pod).await))).await);
        Ok(obstacles)
    }

    /// Returns what keeps the pod.
    async fn evict(&self, pod: &Pod) -> String {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
        match pods.evict(&pod.name_any(), &EvictParams::default()).await {
            Ok(_) => "it is ending".into(),
            // The cause names the budget.
            Err(kube::Error::Api(status)) => {
                let cause = status.details.iter().flat_map(|details| &details.causes).next();
                cause.map_or(&status.message, |cause| &cause.message).clone()
            }
            Err(error) => ApiError::from(error).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(name: &str, owner: Option<(&str, &str)>) -> Pod {
        let reference =
            |(kind, uid)| json!({"apiVersion": "v1", "kind": kind, "name": uid, "uid": uid, "controller": true});
        let owners = Vec::from_iter(owner.map(reference));
        serde_json::from_value(json!({"metadata": {"name": name, "ownerReferences": owners}})).unwrap()
    }

    #[test]
    fn a_pod_that_nothing_would_make_again_is_evicted_only_from_a_host_that_leaves() {
        let pods = [pod("bare", None), pod("daemon", Some(("DaemonSet", "a"))), pod("web", Some(("ReplicaSet", "b")))];
        assert_eq!(pods.each_ref().map(|pod| must_go(pod, Unmanaged::Keep)), [false, false, true]);
        assert_eq!(pods.each_ref().map(|pod| must_go(pod, Unmanaged::Evict)), [true, false, true]);
    }

    #[test]
    fn one_replica_waits_for_the_others() {
        let pods = [("a1", "a"), ("a2", "a"), ("a3", "a"), ("b1", "b")]
            .map(|(name, set)| pod(name, Some(("ReplicaSet", set))));
        assert_eq!(due(&pods).into_iter().map(Pod::name_any).collect::<Vec<_>>(), ["a2", "a3", "b1"]);
        assert_eq!(due(&pods[..1]).len(), 1);
    }
}
