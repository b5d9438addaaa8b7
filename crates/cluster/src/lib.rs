//! Preflight, membership, lifecycle procedures and verification.
//!
//! A [`Session`] holds the connections. Every command goes the same way through it: `observe`
//! gathers what is there, `decide` turns that into a plan without any I/O, and `procedures` carry
//! the plan out.

mod adopt;
mod apply;
mod boot;
mod clock;
mod decide;
mod etcd;
mod export;
mod lock;
mod observe;
mod offline;
mod picture;
mod pki;
mod plan;
mod prepare;
mod problem;
mod procedures;
mod propose;
mod recovery;
mod remove;
mod reset;
mod rolling_reboot;
mod session;
#[cfg(test)]
mod simulation;
mod summary;
mod tunnel;
mod verify;

pub use decide::{Proposal, ProposedHost};
pub use export::Rendered;
pub use offline::{Artifact, Contents, Packer};
pub use picture::{Picture, PicturedHost};
pub use problem::{Error, Problem};
pub use recovery::{Backup, Destination, HostStatus, Status, Taken, Workload};
pub use session::{Options, Progress, Session};
pub use summary::Summary;
pub use verify::Check;
