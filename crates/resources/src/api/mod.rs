//! Things in the Kubernetes API.
//!
//! [`State`] is what the cluster has, [`Part`]s are what it should have, [`diff`] gives the [`Work`]
//! between the two, and [`Work::perform`] does it. Nodes belong to their kubelets, so only
//! [some of their fields](NodeFields) are Kubewright's.

mod client;
mod condition;
mod conversion;
mod diff;
mod helm;
mod inventory;
mod node;
mod object;
mod operator;
mod part;
mod perform;
mod pods;
mod state;

pub use client::{ApiError, Client};
pub use condition::Condition;
pub use diff::{Work, diff};
pub use helm::{HELM, Release};
pub use inventory::Inventory;
pub use node::NodeFields;
pub use object::{Object, ObjectRef};
pub use operator::Operated;
pub use part::{Item, Part, Provision};
pub use perform::Site;
pub use pods::PodWatch;
pub use state::State;

/// Why something could not be done in the API.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request was refused, or a condition did not come to hold.
    #[error(transparent)]
    GaveUp(#[from] crate::wait::GaveUp),
    /// The cluster could not be read.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// A provision's script failed.
    #[error(transparent)]
    Remote(#[from] kubewright_remote::Error),
    /// A chart could not be read.
    #[error(transparent)]
    Artifact(#[from] kubewright_artifacts::Error),
    /// The inventory is of a format that this release does not know.
    #[error("cannot read `{0}` in ConfigMap kube-system/kubewright\nhint: upgrade Kubewright")]
    NewerInventory(String),
}
