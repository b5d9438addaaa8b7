//! Waiting for what an operator builds.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::condition::rolled_out;
use super::{ObjectRef, PodWatch, Site};
use crate::wait::Unmet;

/// Operators call themselves degraded for a while as they start, and as they wait for their own parts.
const DEGRADED_PATIENCE: Duration = Duration::from_secs(120);

/// An operator's work on one object.
#[derive(Clone, Debug)]
pub struct Operated {
    /// The object that tells the operator what to build.
    pub subject: ObjectRef,
    /// The object with its conditions `Available`, `Progressing` and `Degraded`, which name the subject's generation.
    pub report: ObjectRef,
    /// The Deployments and DaemonSets that it may make, each after those that its pods need.
    pub workloads: Vec<ObjectRef>,
}

/// Follows an operator through one wait.
#[derive(Default)]
pub(super) struct OperatorWatch {
    pods: PodWatch,
    degraded_since: Option<Instant>,
}

impl OperatorWatch {
    pub(super) async fn look(&mut self, operated: &Operated, site: Site<'_>) -> Result<(), Unmet> {
        let degraded_since = self.degraded_since.take();
        // Pods say more than the operator does, and say it sooner.
        let mut absent = 0;
        for workload in &operated.workloads {
            let Some(live) = site.client.get(workload).await? else {
                absent += 1;
                continue;
            };
            if let Err(finding) = rolled_out(&live, site.absent_nodes) {
                return Err(self.pods.of_workload(site.client, &live, format!("{workload}: {finding}")).await);
            }
        }
        let subject = site.client.get(&operated.subject).await?.unwrap_or_default();
        let report = site.client.get(&operated.report).await?.unwrap_or_default();
        match standing(&report, subject["metadata"]["generation"].as_u64()) {
            Standing::Available => Ok(()),
            // It counts the pods of nodes that are down, and so will not finish before they return.
            Standing::Progressing(_) if site.absent_nodes > 0 && absent < operated.workloads.len() => Ok(()),
            Standing::Progressing(finding) | Standing::Unknown(finding) => Err(Unmet::Yet(finding)),
            Standing::Degraded(finding) => {
                let since = self.degraded_since.insert(degraded_since.unwrap_or_else(Instant::now));
                Err(if since.elapsed() > DEGRADED_PATIENCE { Unmet::Ever(finding) } else { Unmet::Yet(finding) })
            }
        }
    }
}

#[derive(Debug, PartialEq)]
enum Standing {
    Available,
    Progressing(String),
    Degraded(String),
    Unknown(String),
}

fn standing(report: &Value, generation: Option<u64>) -> Standing {
    let current = |wanted: &str, status: &str| {
        let mut conditions = report["status"]["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| {
            condition["type"] == wanted
                && condition["status"] == status
                && condition["observedGeneration"].as_u64() >= generation
        })
    };
    let message = |condition: &Value| condition["message"].as_str().unwrap_or("it gives no reason").trim().to_owned();
    if let Some(degraded) = current("Degraded", "True") {
        return Standing::Degraded(format!("it is degraded: {}", message(degraded)));
    }
    if let Some(progressing) = current("Progressing", "True") {
        return Standing::Progressing(message(progressing));
    }
    match (current("Available", "True"), current("Progressing", "False"), current("Degraded", "False")) {
        (Some(_), Some(_), Some(_)) => Standing::Available,
        _ => Standing::Unknown("the operator has not reported on the latest settings".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn report(generation: u64, statuses: [&str; 3]) -> Value {
        let conditions = ["Available", "Progressing", "Degraded"].into_iter().zip(statuses).map(
            |(name, status)| json!({"type": name, "status": status, "observedGeneration": generation, "message": name}),
        );
        json!({"status": {"conditions": conditions.collect::<Vec<_>>()}})
    }

    #[test]
    fn all_three_conditions_count() {
        let of = |statuses| standing(&report(2, statuses), Some(2));
        assert_eq!(of(["True", "False", "False"]), Standing::Available);
        assert_eq!(of(["True", "True", "False"]), Standing::Progressing("Progressing".into()));
        assert_eq!(of(["True", "True", "True"]), Standing::Degraded("it is degraded: Degraded".into()));
        assert!(matches!(of(["False", "False", "False"]), Standing::Unknown(_)));
    }

    #[test]
    fn a_report_on_earlier_settings_counts_for_nothing() {
        for report in [report(1, ["True", "False", "False"]), report(1, ["False", "False", "True"]), Value::Null] {
            assert!(matches!(standing(&report, Some(2)), Standing::Unknown(_)));
        }
    }
}
