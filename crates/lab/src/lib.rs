//! Real hosts on one Linux machine, on a sealed network.
//!
//! Each host runs systemd and sshd under runc, and is plugged into a bridge that leads nowhere else. The lab only
//! provides hosts and a bundle: it builds a cluster by running Kubewright's own executable, as a user would.
#![cfg(target_os = "linux")]

mod access;
mod cgroups;
mod cluster_file;
mod error;
mod folder;
mod host;
mod lab;
mod layout;
mod routers;
mod status;
mod supplies;
mod switch;
mod system;

pub use error::{Error, Result};
pub use lab::{Action, Lab};
pub use status::{HostStatus, Paths, Status};

/// Is told each slow step as it begins.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);
