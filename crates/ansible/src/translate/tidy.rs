//! Keeping the file short, and secrets out of it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::values;

/// The blocks of a host that the file has at its top level too, and whether a host's own values win key by key.
const SHARED: [(&str, bool); 3] = [("ssh", true), ("system", false), ("kubelet", false)];
/// The keys below which anything may be written.
const FREE_FORM: [&str; 8] = ["args", "serverArgs", "agentArgs", "k3sArgs", "values", "config", "env", "patch"];
const SECRET_ENDINGS: [&str; 9] =
    ["password", "passwd", "pass", "secret", "token", "secretkey", "apikey", "privatekey", "vpnauth"];

/// Whether a host's setting within a block may end up at the top level.
pub fn may_hoist(path: &str) -> bool {
    path.split_once('.').is_some_and(|(block, _)| SHARED.iter().any(|(shared, _)| *shared == block))
}

/// Moves what all hosts say to the top level. Where a host can override it, what most of them say is enough.
pub fn hoist(file: &mut Json, hosts: &mut [Json]) {
    for (block, can_override) in SHARED {
        let keys = hosts.first().into_iter().flat_map(|host| values::entries(&host[block]));
        for key in keys.map(|(key, _)| key.clone()).collect::<BTreeSet<_>>() {
            let mut counts = BTreeMap::<String, (usize, &Json)>::new();
            for value in hosts.iter().map(|host| &host[block][&key]) {
                counts.entry(value.to_string()).or_insert((0, value)).0 += 1;
            }
            let Some((count, common)) = counts.values().max_by_key(|(count, _)| *count) else { continue };
            if counts.contains_key("null") || (counts.len() > 1 && (!can_override || *count == 1)) {
                continue;
            }
            let common = (*common).clone();
            for own in hosts.iter_mut().filter_map(|host| host.get_mut(block)?.as_object_mut()) {
                own.retain(|name, value| *name != key || *value != common);
            }
            values::merge(&mut file[block][&key], common);
        }
    }
    hosts.iter_mut().filter_map(Json::as_object_mut).for_each(|host| host.retain(|_, value| !values::is_empty(value)));
}

pub fn any_text(value: &Json, test: &impl Fn(&str) -> bool) -> bool {
    match value {
        Json::String(text) => test(text),
        Json::Array(items) => items.iter().any(|item| any_text(item, test)),
        Json::Object(map) => map.iter().any(|(key, value)| test(key) || any_text(value, test)),
        _ => false,
    }
}

/// Takes out of the value for `path` what looks like a secret, and gives the keys of what it took.
pub fn remove_secrets(path: &str, value: &mut Json, is_sealed: &impl Fn(&str) -> bool) -> Vec<String> {
    let mut removed = Vec::new();
    if !keep(path, value, is_sealed, &mut removed) {
        *value = Json::Null;
    }
    removed
}

fn keep(path: &str, value: &mut Json, is_sealed: &impl Fn(&str) -> bool, removed: &mut Vec<String>) -> bool {
    match value {
        Json::Array(items) => items.retain_mut(|item| keep(path, item, is_sealed, removed)),
        Json::Object(map) => map.retain(|key, value| keep(&format!("{path}.{key}"), value, is_sealed, removed)),
        Json::String(text) => {
            let is_free_form = path.rsplit('.').skip(1).any(|key| FREE_FORM.contains(&key));
            let is_named = is_secret_pair(path, text)
                || text.split_once('=').is_some_and(|(name, text)| is_secret_pair(name, text));
            if has_login(text) || text.contains("PRIVATE KEY") || (is_free_form && (is_named || is_sealed(text))) {
                removed.push(path.to_owned());
                return false;
            }
        }
        _ => {}
    }
    true
}

fn is_secret_pair(name: &str, text: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    let is_harmless = text.is_empty() || text.starts_with('/') || text.parse::<bool>().is_ok();
    !is_harmless && !name.ends_with("configsecret") && SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether `text` holds a URL with a password.
fn has_login(text: &str) -> bool {
    text.split("://")
        .skip(1)
        .any(|rest| rest.split_once('@').is_some_and(|(login, _)| login.contains(':') && !login.contains('/')))
}
