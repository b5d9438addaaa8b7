//! What a cluster needs from outside: working it out, packing it, and getting it before any host changes.

mod access;
mod charts;
mod fleet;
pub(crate) mod imagined;
mod needs;
mod pack;
mod workloads;

use std::time::Duration;

use kubewright_artifacts::Store;

pub(crate) use access::open_store;
pub(crate) use needs::Needs;
pub use pack::{Artifact, Contents, Packer};

use crate::Progress;

/// Runs `work`, and reports the downloads that it sets off.
pub(crate) async fn watched<T>(store: &Store, progress: &dyn Progress, work: impl Future<Output = T>) -> T {
    let report = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            progress.transfers(&store.transfers());
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        never = report => never,
    };
    progress.transfers(&store.transfers());
    outcome
}
