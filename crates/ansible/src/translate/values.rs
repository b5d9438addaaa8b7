//! Values as inventories write them, and as the cluster file takes them.

use serde_json::{Map, Value as Json, json};

use crate::jinja;
use crate::read::words::{self, Syntax};

/// How a variable's value becomes a setting's.
#[derive(Clone, Copy)]
pub enum Kind {
    Same,
    Text,
    Number,
    /// As Ansible's `bool` takes it.
    Flag,
    /// A list, or text with commas.
    List,
    /// A list, as text with commas.
    Joined,
    /// A map whose values are text.
    Texts,
    /// One of these words, each with what it becomes. `true` and `false` stand for any way to write them.
    Choice(&'static [(&'static str, &'static str)]),
    /// A list of `Name=true`.
    Gates,
    /// A list of `--name=value`.
    Flags,
    /// A list of maps with a `name` and a `value`.
    Pairs,

    /// The tag of an image's name.
    Tag,
}

impl Kind {
    pub fn convert(self, value: &Json) -> Option<Json> {
        Some(match self {
            Self::Same => value.clone(),
            Self::Text => json!(text(value)),
            Self::Number => json!(text(value).parse::<u64>().ok()?),
            Self::Flag => json!(is_on(value)),
            Self::List => json!(list(value)),
            Self::Joined => json!(list(value).join(",")),
            Self::Texts => value.as_object()?.iter().map(|(key, value)| (key, text(value))).collect(),
            Self::Choice(choices) => {
                let (written, flag) = (text(value), is_on(value).to_string());
                let find = |word: &str| choices.iter().find(|(from, _)| from.eq_ignore_ascii_case(word));
                let (_, chosen) = find(&written).or_else(|| find(&flag))?;
                chosen.parse::<bool>().map_or_else(|_| json!(chosen), Json::from)
            }
            Self::Gates => {
                let gate = |gate: &String| gate.split_once('=').map(|(name, on)| (name.to_owned(), jinja::is_on(on)));
                list(value).iter().map(gate).collect::<Option<_>>()?
            }
            Self::Flags => {
                let line = items(value).iter().map(text).collect::<Vec<_>>().join(" ");
                grouped(flags(&line).ok()?).into()
            }
            Self::Pairs => items(value).iter().map(|pair| (text(&pair["name"]), text(&pair["value"]))).collect(),
            Self::Tag => json!(text(value).split('@').next()?.rsplit_once(':')?.1),
        })
    }
}

pub fn text(value: &Json) -> String {
    match value {
        Json::String(text) => text.trim().to_owned(),
        Json::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn is_on(value: &Json) -> bool {
    jinja::is_on(&text(value))
}

/// Whether a value says nothing: null, or an empty text, list or map.
pub fn is_empty(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.trim().is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(entries) => entries.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

/// Whether a value asks for nothing.
pub fn is_off(value: &Json) -> bool {
    is_empty(value)
        || value["enabled"] == false
        || ["[]", "false", "no", "off", "0"].contains(&&*text(value).to_lowercase())
}

/// A list's items. Any other value is its own only item.
pub fn items(value: &Json) -> &[Json] {
    match value {
        Json::Array(items) => items,
        _ if is_empty(value) => &[],
        _ => std::slice::from_ref(value),
    }
}

pub fn entries(value: &Json) -> impl Iterator<Item = (&String, &Json)> {
    value.as_object().into_iter().flatten()
}

pub fn list(value: &Json) -> Vec<String> {
    let joined = items(value).iter().map(text).collect::<Vec<_>>().join(",");
    joined.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
}

/// A list, or its only item.
pub fn one_or_all(items: Vec<String>) -> Json {
    if let [only] = &items[..] { json!(only) } else { json!(items) }
}

/// Seconds, from a number or from a duration such as `1m30s`.
pub fn seconds(value: &Json) -> Option<u64> {
    text(value).split_inclusive(['h', 'm', 's']).try_fold(0_u64, |sum, part| {
        let unit = if part.ends_with('h') {
            3600
        } else if part.ends_with('m') {
            60
        } else {
            1
        };
        sum.checked_add(part.trim_end_matches(['h', 'm', 's']).parse::<u64>().ok()?.checked_mul(unit)?)
    })
}

/// The flags of a command line, as `--name value`, `--name=value` or a `--switch`, which has the value `true`.
pub fn flags(line: &str) -> Result<Vec<(String, String)>, &'static str> {
    let mut words = words::split(line, Syntax::Arguments)?.into_iter().peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        // What could not be evaluated may have been any number of flags.
        if word == jinja::facts::UNKNOWN {
            continue;
        }
        let flag = word.strip_prefix('-').ok_or("a word belongs to no flag")?.trim_start_matches('-');
        flags.push(match flag.split_once('=') {
            Some((name, value)) => (name.to_owned(), value.to_owned()),
            None => {
                // `--kubelet-arg --max-pods=200` is a flag with a value.
                let value = words.next_if(|next| !next.starts_with('-') || flag.ends_with("-arg"));
                (flag.to_owned(), value.unwrap_or_else(|| "true".into()))
            }
        });
    }
    Ok(flags)
}

/// Flags as the cluster file's arguments: a name with several values has a list.
pub fn grouped(flags: impl IntoIterator<Item = (String, String)>) -> Map<String, Json> {
    let mut grouped = std::collections::BTreeMap::<_, Vec<_>>::new();
    flags.into_iter().for_each(|(name, value)| grouped.entry(name).or_default().push(value));
    grouped.into_iter().map(|(name, values)| (name, one_or_all(values))).collect()
}

/// Merges maps key by key. Anything else in `over` replaces what was there.
pub fn merge(under: &mut Json, over: Json) {
    match (under, over) {
        (Json::Object(under), Json::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(under.entry(key).or_insert(Json::Null), value));
        }
        (under, over) => *under = over,
    }
}

/// `value` at the dotted `path` of an empty map.
pub fn nested(path: &str, value: Json) -> Json {
    path.rsplit('.').fold(value, |value, key| Json::Object(Map::from_iter([(key.to_owned(), value)])))
}

/// Drops the null and empty values of a map, and of the maps and lists in it.
pub fn compact(value: Json) -> Json {
    match value {
        Json::Object(map) => {
            map.into_iter().map(|(key, value)| (key, compact(value))).filter(|(_, value)| !is_empty(value)).collect()
        }
        Json::Array(items) => items.into_iter().map(compact).collect(),
        other => other,
    }
}
