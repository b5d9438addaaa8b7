//! Folds the changes that hosts have in common, so that a plan for a hundred is as long as one for five.

use std::collections::HashMap;
use std::hash::Hash;

use kubewright_cluster::Summary;
use kubewright_resources::{Change, Verb};

/// A host has a route for each of the others. More than this many are counted.
const MOST_ROUTES: usize = 4;
/// A change that has more different diffs than this shows only the first.
const MOST_DIFFS: usize = 3;

/// A change, and the hosts that have it. `None` is the cluster.
pub type Shared = (Change, Vec<Option<String>>);

/// Each change once, with only the diffs that are `shown`. With `exactly`, only identical changes are folded.
pub fn fold(summary: &Summary, shown: impl Fn(&Change) -> bool, exactly: bool) -> Vec<Shared> {
    let mut changes = summary.changes.clone();
    changes.iter_mut().filter(|change| !shown(change)).for_each(|change| change.diff = None);
    let changes = if exactly { changes } else { count_routes(changes) };
    let hosts = summary.picture.iter().flat_map(|picture| &picture.hosts);
    let addresses: HashMap<_, _> = hosts.map(|host| (host.name.as_str(), &host.addresses)).collect();
    let general = |change: &Change, text: &str| match change.host.as_deref().filter(|_| !exactly) {
        Some(host) => {
            let own = addresses.get(host).into_iter().copied().flatten();
            own.fold(replace_word(text, host, "<name>"), |text, own| replace_word(&text, &own.to_string(), "<address>"))
        }
        None => text.to_owned(),
    };

    let line = |change: &Change| (change.action as u8, general(change, &change.resource), change.note.clone());
    let mut shared = Vec::new();
    for ((_, resource, _), alike) in group(changes.iter().map(|change| (line(change), change))) {
        let diffs = alike.iter().map(|change| (change.diff.as_ref().map(|diff| general(change, diff)), *change));
        let variants = group(diffs);
        if variants.len() > MOST_DIFFS && !exactly {
            let (mut change, hosts) = merged(&alike, &resource, alike[0].diff.clone());
            let sample = format!("as on {}; -v shows each host's", alike[0].host.as_deref().unwrap_or_default());
            change.note = Some(change.note.iter().map(|note| format!("{note}; ")).collect::<String>() + &sample);
            shared.push((change, hosts));
        } else {
            shared.extend(variants.into_iter().map(|(diff, alike)| merged(&alike, &resource, diff)));
        }
    }
    shared
}

/// One change for all that are `alike`: in their own words where they agree, and otherwise in the general ones.
fn merged(alike: &[&Change], resource: &str, diff: Option<String>) -> Shared {
    let mut change = alike[0].clone();
    if alike.iter().any(|other| other.resource != change.resource) {
        change.resource = resource.into();
    }
    if alike.iter().any(|other| other.diff != change.diff) {
        change.diff = diff;
    }
    (change, alike.iter().map(|change| change.host.clone()).collect())
}

fn count_routes(changes: Vec<Change>) -> Vec<Change> {
    let key =
        |change: &Change| change.resource.starts_with("route ").then(|| (change.host.clone(), change.action as u8));
    let mut counts = HashMap::<_, (usize, bool)>::new();
    changes.iter().filter_map(key).for_each(|key| counts.entry(key).or_default().0 += 1);
    let counted = changes.into_iter().filter_map(|change| match key(&change).and_then(|key| counts.get_mut(&key)) {
        Some((routes, told)) if *routes > MOST_ROUTES => (!std::mem::replace(told, true)).then(|| Change {
            resource: format!("{routes} routes"),
            note: None,
            diff: None,
            ..change
        }),
        _ => Some(change),
    });
    counted.collect()
}

/// Replaces `word` where it is not a part of a longer name or address.
fn replace_word(text: &str, word: &str, new: &str) -> String {
    let is_inner = |letter: char| letter.is_ascii_alphanumeric();
    let (mut replaced, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(word) {
        if !text[..at].ends_with(is_inner) && !text[at + word.len()..].starts_with(is_inner) {
            replaced.extend([&text[done..at], new]);
            done = at + word.len();
        }
    }
    replaced + &text[done..]
}

/// Whether a diff says more than the line above it. `render` shows new files.
pub fn alters(change: &Change) -> bool {
    change.action != Verb::Create
}

/// The values of each key, with the keys in the order of their first appearance.
pub fn group<K: Clone + Eq + Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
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
