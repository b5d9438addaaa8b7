//! What it means for things in the API to be ready.

use std::time::Duration;

use serde_json::Value;

use super::helm::History;
use super::operator::OperatorWatch;
use super::{ObjectRef, Operated, PodWatch, Site};
use crate::wait::{GaveUp, Unmet, until};

/// Long enough to pull large images. Pods that can't recover end the wait sooner.
const DEADLINE: Duration = Duration::from_secs(600);

/// Something to wait for.
#[derive(Clone, Debug)]
pub enum Condition {
    /// A workload's pods are all of its latest revision, and available.
    RolledOut(ObjectRef),
    /// Every workload of a [Helm release](super::Release::reference) has rolled out.
    Released(ObjectRef),
    /// An object has a status condition of this type that is true.
    Is(ObjectRef, &'static str),
    /// A CRD is established. An object of its kind is named too, as a server lists the kinds that it serves in far less
    /// than the size of their schemas.
    Established(ObjectRef, ObjectRef),
    /// An operator has built all that its object now asks for, and finds nothing amiss.
    Operated(Operated),
}

impl Condition {
    pub(super) async fn wait(&self, site: Site<'_>) -> Result<(), GaveUp> {
        let get = async |object| site.client.get(object).await?.ok_or_else(|| Unmet::yet("it does not exist"));
        match self {
            Self::RolledOut(object) => {
                let mut pods = PodWatch::default();
                let look = async || {
                    let live = get(object).await?;
                    let Err(finding) = rolled_out(&live, site.absent_nodes) else { return Ok(()) };
                    Err(pods.of_workload(site.client, &live, finding).await)
                };
                until(format!("{object} to roll out"), DEADLINE, look).await
            }
            Self::Released(release) => {
                for workload in History::await_read(site.client, release).await?.workloads() {
                    Box::pin(Self::RolledOut(workload).wait(site)).await?;
                }
                Ok(())
            }
            Self::Is(object, condition) => {
                let look = async || holds(&get(object).await?, condition).map_err(Unmet::Yet);
                until(format!("{object} to be {condition}"), DEADLINE, look).await
            }
            Self::Established(crd, like) if site.client.serves(like, &crd.name).await => Ok(()),
            Self::Established(crd, _) => Box::pin(Self::Is(crd.clone(), "Established").wait(site)).await,
            Self::Operated(operated) => {
                let mut watch = OperatorWatch::default();
                until(format!("{} to be Available", operated.report), DEADLINE, async || {
                    watch.look(operated, site).await
                })
                .await
            }
        }
    }
}

/// Whether `object` has a true status condition of type `wanted`; if not, what it says.
pub(super) fn holds(object: &Value, wanted: &str) -> Result<(), String> {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    match conditions.find(|condition| condition["type"] == wanted) {
        Some(condition) if condition["status"] == "True" => Ok(()),
        Some(condition) => Err(condition["message"].as_str().unwrap_or("it gives no reason").to_owned()),
        None => Err("it has not reported yet".into()),
    }
}

pub(super) fn rolled_out(workload: &Value, absent_nodes: u64) -> Result<(), String> {
    let count = |field: &str| workload["status"][field].as_u64().unwrap_or(0);
    if Some(count("observedGeneration")) < workload["metadata"]["generation"].as_u64() {
        return Err("its controller has not seen it yet".into());
    }
    let (wanted, updated, available, old) = if workload["kind"] == "DaemonSet" {
        let wanted = count("desiredNumberScheduled").saturating_sub(absent_nodes);
        (wanted, count("updatedNumberScheduled"), count("numberAvailable"), 0)
    } else {
        let wanted = workload["spec"]["replicas"].as_u64().unwrap_or(1);
        // Pods on a dead node move only minutes later, so one that serves must do.
        let wanted = if absent_nodes > 0 && count("availableReplicas") > 0 { 1 } else { wanted };
        let updated = count("updatedReplicas");
        (wanted, updated, count("availableReplicas"), count("replicas").saturating_sub(updated))
    };
    // Then its owner decides when the pods are replaced.
    let strategy = &workload["spec"]["updateStrategy"];
    let is_held = strategy["type"] == "OnDelete" || strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    if available < wanted || (!is_held && (updated < wanted || old > 0)) {
        return Err(format!("of {wanted} pods, {updated} are up to date and {available} available"));
    }
    Ok(())
}
