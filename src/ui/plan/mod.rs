//! A plan, as text.

use std::collections::HashSet;

use console::{Term, style};
use kubewright_cluster::{Picture, Summary};
use kubewright_resources::{Change, Verb};
use kubewright_spec::Role;

use super::count;
use super::fold::{alters, fold, group};
use super::screen::{self, hanging};

const MOST_NAMES: usize = 6;
/// Where the values of the picture start.
const PICTURE_INDENT: usize = 17;

/// How much of each change to show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// A line each.
    Lines,
    /// Also the diff of whatever exists already.
    Diffs,
    /// Every diff and every host, with only identical changes folded.
    Everything,
}

/// The picture of the cluster, and the changes under the hosts that share them.
pub fn describe(summary: &Summary, detail: Detail) -> String {
    describe_within(summary, detail, screen::width(&Term::stdout()).unwrap_or(usize::from(u16::MAX)))
}

fn describe_within(summary: &Summary, detail: Detail, width: usize) -> String {
    let is_whole = detail == Detail::Everything;
    let most = if is_whole { usize::MAX } else { MOST_NAMES };
    let mut text: String = summary.picture.iter().map(|picture| pictured(picture, most, width)).collect();
    let shared = fold(summary, |change| is_whole || (detail == Detail::Diffs && alters(change)), is_whole);
    for (hosts, lines) in group(shared.into_iter().map(|(change, hosts)| (hosts, lines(&change, width)))) {
        let heading = hanging("", 4, &heading(&hosts, summary.picture.as_ref(), most), width);
        text += &format!("{}\n{}\n", style(heading).bold(), lines.concat());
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

fn pictured(picture: &Picture, most: usize, width: usize) -> String {
    // A host's name stays beside its address.
    const GLUE: &str = "\u{a0}";
    let hosts = |role| {
        let labels: Vec<_> = picture.hosts_with(role).iter().map(|host| host.label().replace(' ', GLUE)).collect();
        Vec::from_iter((!labels.is_empty()).then(|| some_of(&labels, most)))
    };
    let rows = [
        ("API", Vec::from_iter(picture.api.clone())),
        ("Control plane", hosts(Role::ControlPlane)),
        ("Workers", hosts(Role::Worker)),
        ("Pods", vec![picture.pods.clone()]),
        ("Services", vec![picture.services.clone()]),
        ("Pool", picture.pools.clone()),
        ("BGP peer", picture.routers.clone()),
    ];
    let mut text = format!("{}\n", style(format!("Cluster {}", picture.title)).bold());
    for (label, values) in rows {
        let lead = format!("{:PICTURE_INDENT$}", format!("  {label}"));
        text.extend(values.iter().map(|value| hanging(&lead, PICTURE_INDENT, value, width).replace(GLUE, " ") + "\n"));
    }
    text + "\n"
}

fn heading(hosts: &[Option<String>], picture: Option<&Picture>, most: usize) -> String {
    let names: Vec<_> = hosts.iter().map(|host| host.clone().unwrap_or_else(|| "cluster".into())).collect();
    let kinds = picture
        .filter(|_| names.len() > most)
        .into_iter()
        .flat_map(|picture| [("hosts", picture.hosts.iter().collect()), ("workers", picture.hosts_with(Role::Worker))]);
    let named: HashSet<_> = names.iter().collect();
    let mut whole =
        kinds.filter(|(_, all)| all.len() == names.len() && all.iter().all(|host| named.contains(&host.name)));
    whole.next().map_or_else(|| some_of(&names, most), |(kind, _)| format!("all {} {kind}", names.len()))
}

fn some_of(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

fn lines(change: &Change, width: usize) -> String {
    let verb = match change.action {
        Verb::Create => style("create ").green(),
        Verb::Update => style("update ").yellow(),
        Verb::Remove => style("remove ").red(),
        Verb::Start => style("start  ").green(),
        Verb::Restart => style("restart").yellow(),
        Verb::Run => style("run    ").cyan(),
    };
    let note = change.note.as_ref().map(|note| format!(" {}", style(format!("({note})")).dim())).unwrap_or_default();
    let mut text = hanging(&format!("  {verb} "), 12, &format!("{}{note}", change.resource), width) + "\n";
    for line in change.diff.iter().flat_map(|diff| diff.lines()) {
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

#[cfg(test)]
mod tests;
