//! Helm releases. The real `helm` changes them, on a control-plane host; reading them needs only the API.

mod history;
mod perform;
mod values;

use kubewright_artifacts::Blob;
use serde_json::Value;

pub(super) use history::History;
pub(super) use perform::uninstall;

use super::{ApiError, Client, Object, ObjectRef};
use crate::{Change, Verb, fingerprint};

/// Where `helm` must be on the control-plane hosts. It is off `PATH`, so that the user's own is left alone.
pub const HELM: &str = "/usr/local/lib/kubewright/helm";

/// No API serves this kind. It lets a release be owned, moved and pruned as an object is.
const KIND: &str = "Helm release";

/// A chart, installed under a name.
#[derive(Clone)]
pub struct Release {
    /// Its name.
    pub name: String,
    /// Its namespace, which is created if it is missing.
    pub namespace: String,
    /// The chart's `.tgz`.
    pub chart: Blob,
    /// Every value that is not the chart's default.
    pub values: Value,
}

/// A release as the cluster has it.
#[derive(Clone, Debug)]
pub(super) struct Installed {
    shown_values: String,
    /// Why it must be upgraded, if it must.
    flaw: Option<String>,
}

impl Release {
    /// What it is known by in the inventory and in [`Condition::Released`](super::Condition::Released).
    pub fn reference(&self) -> ObjectRef {
        Self::named(&self.namespace, &self.name)
    }

    /// The [reference](Self::reference) of the release with this name.
    pub fn named(namespace: &str, name: &str) -> ObjectRef {
        ObjectRef::new("helm.sh/v1", KIND, namespace, name)
    }

    /// The values as YAML, without those that look secret.
    pub fn shown_values(&self) -> String {
        values::shown(&self.values)
    }

    /// The objects that Helm last made of it, unless it is not installed with this chart and these values.
    pub async fn manifest(&self, client: &Client) -> Result<Option<Vec<Object>>, ApiError> {
        let history = History::read(client, &self.reference()).await?;
        let current = history.latest().filter(|it| it.status() == "deployed" && it.description() == self.description());
        Ok(current.map(|revision| revision.manifest().collect()))
    }

    /// Describes a revision that is made from this. An upgrade or a rollback by hand describes itself otherwise.
    fn description(&self) -> String {
        format!("Kubewright {}", fingerprint([self.chart.digest().hex(), self.values.to_string()]))
    }

    pub(super) async fn observe(&self, client: &Client) -> Result<Option<Installed>, ApiError> {
        let history = History::read(client, &self.reference()).await?;
        let Some(latest) = history.latest() else { return Ok(None) };
        let shown_values = values::shown(latest.values());
        let mut flaw = match (latest.status(), latest.description()) {
            ("deployed", made_from) if made_from == self.description() => None,
            ("deployed", made_from) if !made_from.starts_with("Kubewright ") => Some("it was changed by hand".into()),
            ("deployed", _) if shown_values == self.shown_values() => Some("its chart or a hidden value".into()),
            ("deployed", _) => Some("its values".into()),
            (status, _) => Some(format!("its last revision is {status}")),
        };
        for workload in history.workloads() {
            if flaw.is_none() && client.get_metadata(&workload).await?.is_none() {
                flaw = Some(format!("{workload} is missing"));
            }
        }
        Ok(Some(Installed { shown_values, flaw }))
    }

    pub(super) fn change(&self, installed: Option<&Installed>) -> Option<Change> {
        let Some(Installed { shown_values, flaw }) = installed else {
            return Some(Change::new(Verb::Create, self.reference()).diffing("", &self.shown_values()));
        };
        let update = Change::new(Verb::Update, self.reference()).noting(flaw.as_ref()?);
        Some(update.diffing(shown_values, &self.shown_values()))
    }
}

impl std::fmt::Debug for Release {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}", self.reference())
    }
}

impl ObjectRef {
    pub(super) fn is_release(&self) -> bool {
        self.kind == KIND
    }
}
