//! The step graph and its scheduler. Knows nothing of Kubernetes.
//!
//! A [`Graph`] is plain data. [`run`] starts each step as soon as the steps it needs are done.

mod graph;
mod scheduler;

pub use graph::{Graph, Step, StepId};
pub use scheduler::{Event, Outcome, run};
