//! From a survey to a plan. Nothing here does I/O.

mod datastore;
mod departure;
mod drift;
mod graph;
mod host_plan;
mod membership;
mod node;
mod os;
mod pools;
mod preflight;
mod proposal;
mod quorum;
mod resolve;
mod runtime;
mod subnets;
mod turn;
mod upgrade;

pub(crate) use departure::{Leave, Leaver, dialled};
pub(crate) use drift::fresh_versions;
pub(crate) use graph::{Action, graph};
pub(crate) use host_plan::{HostPlan, host_plan, reboots};
pub(crate) use membership::Phase;
pub(crate) use node::identify;
pub(crate) use os::{file_for_flags, is_guest, warnings};
pub(crate) use pools::off_segment;
pub(crate) use preflight::preflight;
pub(crate) use proposal::propose;
pub use proposal::{Proposal, ProposedHost};
pub(crate) use quorum::{Roll, can_leave, can_pause, outage};
pub(crate) use resolve::{Resolved, peer_of, resolve};
pub(crate) use runtime::objection_to_reset;
pub(crate) use turn::{CORDON_ANNOTATION, Health, is_reporting};
pub(crate) use upgrade::{begins_upgrade, check_order, kubelet_version, release};
