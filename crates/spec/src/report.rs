//! Gathers problems, and remembers where each setting was written and which ones could not be read.
//!
//! Settings are named by keys such as `hosts[2].ssh.port`.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use crate::tree::Position;
use crate::{Flaw, Problem};

#[derive(Default)]
pub(crate) struct Report {
    problems: Vec<Problem>,
    positions: HashMap<String, Position>,
    stand_ins: HashSet<String>,
    /// The stand-ins, and every block around one.
    tainted: HashSet<String>,
}

impl Report {
    /// Records where `key` was written.
    pub(crate) fn locate(&mut self, key: &str, at: Position) {
        self.positions.insert(key.to_owned(), at);
    }

    /// Records that the spec does not hold what the user meant for `key`.
    pub(crate) fn mark_stand_in(&mut self, key: &str) {
        self.stand_ins.insert(key.to_owned());
        self.tainted.extend(lineage(key).map(str::to_owned));
    }

    /// Adds a problem at an exact position.
    pub(crate) fn add(&mut self, at: Position, key: &str, flaw: Flaw) {
        self.problems.push(at.problem(key, flaw));
    }

    /// Adds a problem at `key`, or at the nearest block around it that was written. Does nothing if `key` is unsound.
    pub(crate) fn refuse(&mut self, key: &str, message: impl Into<String>, remedy: impl Into<String>) {
        if self.is_sound(key) {
            let at = lineage(key).find_map(|key| self.positions.get(key)).copied().unwrap_or(Position::START);
            self.add(at, key, Flaw::new(message, remedy));
        }
    }

    /// Whether the spec holds what the user meant for `key`. A rule asks this of every other key that it reads.
    pub(crate) fn is_sound(&self, key: &str) -> bool {
        self.stand_ins.is_empty() || !lineage(key).any(|key| self.stand_ins.contains(key))
    }

    /// Whether `key` and everything in it are sound.
    pub(crate) fn is_clean(&self, key: &str) -> bool {
        self.is_sound(key) && !self.tainted.contains(key)
    }

    /// Whether `key` has a value in the file, as opposed to a default.
    pub(crate) fn is_written(&self, key: &str) -> bool {
        self.positions.contains_key(key)
    }

    /// The sound items of the list at `key`, each with its own key.
    pub(crate) fn items<'a, T>(&self, key: &str, list: &'a [T]) -> Vec<(String, &'a T)> {
        let keyed = list.iter().enumerate().map(|(index, item)| (format!("{key}[{index}]"), item));
        keyed.filter(|(key, _)| self.is_sound(key)).collect()
    }

    /// Whether the list at `key` and all of its items are sound.
    pub(crate) fn is_whole<T>(&self, key: &str, list: &[T]) -> bool {
        self.is_sound(key) && self.items(key, list).len() == list.len()
    }

    /// The problems in the file's order, if there are any. One that aliases repeat is given once.
    pub(crate) fn finish(mut self) -> Result<(), Vec<Problem>> {
        let mut seen = HashSet::new();
        self.problems.retain(|problem| {
            let field = problem.key.rsplit('.').next().map(str::to_owned);
            seen.insert((problem.line, problem.column, field, problem.message.clone()))
        });
        self.problems.sort_by_key(|problem| (problem.line, problem.column));
        if self.problems.is_empty() { Ok(()) } else { Err(self.problems) }
    }
}

/// `key`, then each block around it, ending with the file's own empty key.
fn lineage(key: &str) -> impl Iterator<Item = &str> {
    successors(Some(key), |key| (!key.is_empty()).then(|| &key[..key.rfind(['.', '[']).unwrap_or(0)]))
}
