//! From a survey to a plan. Nothing here does I/O.

mod datastore;
mod drift;
mod graph;
mod membership;
mod node;
mod pools;
mod preflight;
mod proposal;
mod resolve;
mod subnets;

pub(crate) use graph::{Action, HostPlan, graph};
pub(crate) use membership::{Phase, quorum_survives};
pub(crate) use node::identify;
pub(crate) use pools::off_segment;
pub(crate) use preflight::{firewall_warning, preflight};
pub(crate) use proposal::propose;
pub use proposal::{Proposal, ProposedHost};
pub(crate) use resolve::{Resolved, resolve};
