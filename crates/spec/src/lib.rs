//! The cluster file: its types, defaults and validation.
//!
//! [`Spec::load`] reports every problem at once, each at its line. It works in three passes:
//!
//! 1. `tree` reads the YAML into values that know their positions.
//! 2. `shape` checks them against the schema derived from the types in `model`, and puts a stand-in wherever a value
//!    is refused, so that a [`Spec`] can always be built.
//! 3. `rules` checks how that spec's settings fit together, passing over the stand-ins.
//!
//! To add a setting, add a field in `model`. If it is a string with a syntax, name one of the `formats` in its schema.
//! If it depends on other settings, add a function in `rules`.

mod formats;
mod free_form;
mod load;
pub mod manual;
mod model;
mod problem;
mod report;
mod rules;
mod schema;
mod shape;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;

pub use model::*;
pub use problem::{Flaw, Invalid, Problem, mention_no_break_space};
pub use syntax::is_node_name;
