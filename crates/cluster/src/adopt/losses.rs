//! Settings that a cluster has and its file lacks. Taking over changes no setting, so each is refused by name.

use kubewright_resources::host::{Part, Resource};
use serde_json::Value;

use crate::Problem;

/// The values of settings with these words in their names are not shown.
const PRIVATE: [&str; 5] = ["token", "secret", "password", "datastore-endpoint", "access-key"];

/// The refusal of a `setting` that `program` runs with, where `key` is its place in the cluster file.
pub(super) fn lost(program: &str, (setting, value): (&str, &str), key: &str) -> Problem {
    let is_private = PRIVATE.iter().any(|word| setting.to_lowercase().contains(word)) && value != "true";
    let value = if is_private { "…" } else { value };
    Problem::new(format!("{program} runs with `{setting}: {value}`, which the cluster file would change"))
        .hint(format!("say the same in `{key}`, as taking a cluster over changes no setting"))
}

/// The text that `parts` give the file at `path`.
pub(super) fn wanted_text<'p>(parts: &'p [Part], path: &str) -> &'p str {
    let text = |resource: &'p Resource| match resource {
        Resource::File(file) if file.path == path => Some(file.text.as_str()),
        _ => None,
    };
    parts.iter().flat_map(|part| &part.resources).find_map(text).unwrap_or_default()
}

/// Each setting of `found`, by its dotted path, that is not as `wanted` has it. kubeadm writes out the zero value of
/// whatever is not set, so those do not count.
pub(super) fn differences<'v>(found: &'v Value, wanted: &Value) -> Vec<(String, &'v Value)> {
    let Some(settings) = found.as_object() else { return Vec::new() };
    let differ = |(name, value): (&String, &'v Value)| match value {
        Value::Object(_) => differences(value, &wanted[name])
            .into_iter()
            .map(|(path, value)| (format!("{name}.{path}"), value))
            .collect(),
        _ if *value == wanted[name] || is_zero(value) => Vec::new(),
        _ => vec![(name.clone(), value)],
    };
    settings.iter().flat_map(differ).collect()
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::String(text) => matches!(text.as_str(), "" | "0" | "0s"),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == 0,
    }
}
