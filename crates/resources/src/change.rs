//! A line of a plan.

use serde::Serialize;

/// What is done to a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    /// It is not there yet.
    Create,
    /// It differs.
    Update,
    /// It is no longer wanted.
    Remove,
    /// It is not running.
    Start,
    /// It runs with an outdated configuration.
    Restart,
    /// It is a procedure.
    Run,
}

/// One difference between what is and what should be. Holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// The host, unless the change is to the cluster as a whole.
    pub host: Option<String>,
    /// What is done.
    pub action: Verb,
    /// The thing, such as `file /etc/containerd/config.toml`.
    pub resource: String,
    /// Why, or to what.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// A unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Change {
    /// A change to `resource`.
    pub fn new(action: Verb, resource: impl ToString) -> Self {
        Self { host: None, action, resource: resource.to_string(), note: None, diff: None }
    }

    /// Names the host.
    #[must_use]
    pub fn on(self, host: &str) -> Self {
        Self { host: Some(host.to_owned()), ..self }
    }

    /// Adds the [note](Self::note).
    #[must_use]
    pub fn noting(self, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..self }
    }

    /// Adds the diff between two texts, if there is one.
    #[must_use]
    pub fn diffing(self, old: &str, new: &str) -> Self {
        let diff = || similar::TextDiff::from_lines(old, new).unified_diff().context_radius(2).to_string();
        Self { diff: (old != new).then(diff), ..self }
    }
}
