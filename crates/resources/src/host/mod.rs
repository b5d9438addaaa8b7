//! Things on a host.
//!
//! [`State`] is what a host has, [`Part`]s are what it should have, [`diff`] gives the [`Work`]
//! between the two, and [`Work::perform`] does it.

mod claim;
mod diff;
mod engine;
mod fetched;
mod foresee;
mod health;
mod key;
mod memory;
mod perform;
mod previous;
mod receipt;
mod resource;
mod state;

pub use claim::Claims;
pub use diff::{Work, diff};
pub use engine::Engine;
pub use fetched::{discard_fetched, fetch};
pub use foresee::foresee;
pub use health::{Watchdog, check_health};
pub use key::{Key, Kind};
pub use perform::{changing, undo_all};
pub use previous::forget_previous;
pub use receipt::Receipt;
pub use resource::{File, Generated, Leftover, Part, Process, Resource, Setting};
pub use state::State;

/// The shell for packages and for the operating system's settings.
const SYSTEM: &str = concat!(include_str!("packages.sh"), include_str!("settings.sh"));

/// Why something could not be done on a host.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A script failed, or the connection did.
    #[error(transparent)]
    Remote(#[from] kubewright_remote::Error),
    /// An artifact could not be had.
    #[error(transparent)]
    Artifact(#[from] kubewright_artifacts::Error),
    /// A process did not become healthy.
    #[error(transparent)]
    Unhealthy(#[from] crate::wait::GaveUp),
    /// The receipt is of a format that this release does not know.
    #[error("its receipt starts with `{0}`, a format newer than this Kubewright\nhint: upgrade Kubewright")]
    NewerReceipt(String),
}
