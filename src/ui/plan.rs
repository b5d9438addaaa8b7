//! A plan, as text.

use std::collections::HashMap;

use console::style;
use kubewright_cluster::Summary;
use kubewright_resources::{Change, Verb};

use super::count;

const MOST_NAMES: usize = 6;

/// How much of each change to show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// A line each.
    Lines,
    /// Also the diff of whatever exists already. `render` shows new files.
    Diffs,
}

/// The changes, under the hosts that share them.
pub fn describe(summary: &Summary, detail: Detail) -> String {
    let mut text = String::new();
    let shown = summary.changes.iter().map(|change| (lines(change, detail), change.host.as_deref()));
    let by_hosts = group(group(shown).into_iter().map(|(lines, hosts)| (hosts, lines)));
    for (hosts, lines) in by_hosts {
        text += &format!("{}\n{}\n", style(heading(&hosts)).bold(), lines.concat());
    }
    text += &match summary.changes.len() {
        0 if summary.deferred => String::new(),
        0 => "Nothing to do.\n".into(),
        changes => format!("{}.\n", count(changes, "change")),
    };
    if summary.deferred {
        text += "The API does not answer. What depends on it is planned once it does.\n";
    }
    text
}

/// The values of each key, with the keys in the order of their first appearance.
fn group<K: Clone + Eq + std::hash::Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut groups, mut places) = (Vec::<(K, Vec<V>)>::new(), HashMap::new());
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        match groups.get_mut(place) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}

fn heading(hosts: &[Option<&str>]) -> String {
    let names: Vec<_> = hosts.iter().take(MOST_NAMES).map(|host| host.unwrap_or("cluster")).collect();
    match hosts.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn lines(change: &Change, detail: Detail) -> String {
    let verb = match change.action {
        Verb::Create => style("create ").green(),
        Verb::Update => style("update ").yellow(),
        Verb::Remove => style("remove ").red(),
        Verb::Start => style("start  ").green(),
        Verb::Restart => style("restart").yellow(),
        Verb::Run => style("run    ").cyan(),
    };
    let note = change.note.as_ref().map(|note| format!(" {}", style(format!("({note})")).dim())).unwrap_or_default();
    let mut text = format!("  {verb} {}{note}\n", change.resource);
    let diff = change.diff.iter().filter(|_| detail == Detail::Diffs && change.action != Verb::Create);
    for line in diff.flat_map(|diff| diff.lines()) {
        // What a host's file holds must not be able to steer the terminal.
        let safe = style(line.replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}"));
        let line = match line.chars().next() {
            Some('+') => safe.green(),
            Some('-') => safe.red(),
            _ => safe.dim(),
        };
        text += &format!("      {line}\n");
    }
    text
}
