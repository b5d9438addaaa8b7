//! An Ansible inventory, as a cluster file.
//!
//! 1. `read` makes an [`Inventory`] of the files, as Ansible does.
//! 2. `projects` recognises whose playbooks it was written for, and holds each project's table of variables.
//! 3. `translate` fills a cluster file in from that table, and accounts for each variable that is left over. `jinja`
//!    evaluates only what it asks for.
//!
//! To carry a variable over, add a row to its project's table.

mod data;
mod inventory;
mod jinja;
mod limits;
mod problem;
mod projects;
mod read;
#[cfg(test)]
mod tests;
mod translate;

pub use inventory::Inventory;
pub use problem::{Origin, Problem, Refused};
pub use projects::reference;
pub use read::Request;
pub use read::vault::Vault;
pub use translate::{Translation, translate};
