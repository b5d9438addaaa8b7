//! A plan, for people and for programs.

use kubewright_resources::Change;
use serde::Serialize;

use crate::{Picture, Problem};

/// What a command would do, or did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The changes; empty when there is nothing to do.
    pub changes: Vec<Change>,
    /// What the user should know before agreeing to them.
    pub warnings: Vec<String>,
    /// The hosts that could not be looked at, and why.
    pub unreachable: Vec<Problem>,
    /// The API is down, so what depends on it is planned only once it answers again.
    pub deferred: bool,
    /// The cluster that the changes lead to.
    #[serde(skip)]
    pub picture: Option<Picture>,
}
