//! The cluster file as a person would write it: the main things first, and one line a host.

use serde_json::{Map, Value as Json};

use crate::data::Data;
use crate::read::yaml;

const WIDTH: usize = 100;
/// Keys that come first, in this order. The rest follow by the alphabet.
const ORDER: &str = "apiVersion address role name kubernetes distribution provider cni enabled version announce ssh user \
    port hosts controlPlane api network loadBalancer addresses asn pods services";

pub fn yaml(file: &Json) -> String {
    let mut text = String::new();
    file.as_object().into_iter().for_each(|map| block(map, 0, &mut text));
    text
}

fn ordered(map: &Map<String, Json>) -> Vec<(&String, &Json)> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by_cached_key(|(key, _)| ORDER.split(' ').position(|first| first == *key).unwrap_or(usize::MAX));
    entries
}

fn block(map: &Map<String, Json>, depth: usize, out: &mut String) {
    let indent = "  ".repeat(depth);
    for (key, value) in ordered(map) {
        let start = format!("{indent}{}:", scalar(key));
        let fits = || start.len() + flow(value).len() < WIDTH;
        let is_flat = |value: &Json| !value.is_object() && !value.is_array();
        out.push_str(&start);
        match value {
            Json::Object(inner) if !(inner.is_empty() || depth > 0 && inner.values().all(is_flat) && fits()) => {
                out.push('\n');
                block(inner, depth + 1, out);
            }
            Json::Array(items) if !(items.is_empty() || items.iter().all(is_flat) && fits()) => {
                out.push('\n');
                out.extend(items.iter().map(|item| format!("{indent}  - {}\n", flow(item))));
            }
            Json::String(text) if is_paragraph(text) => {
                out.push_str(" |\n");
                out.extend(text.lines().map(|line| format!("{indent}  {line}\n")));
            }
            _ => out.push_str(&format!(" {}\n", flow(value))),
        }
    }
}

fn is_paragraph(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic());
    is_plain && text.starts_with(|c: char| c.is_ascii_graphic()) && text.ends_with('\n') && !text.ends_with("\n\n")
}

fn flow(value: &Json) -> String {
    match value {
        Json::String(text) => scalar(text),
        Json::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Json::Object(map) => {
            let entries = ordered(map).into_iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || "/~_".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./~+@=-".contains(c))
        && matches!(yaml::plain(text), Data::Text(_))
        && text.parse::<f64>().is_err()
        && !text.starts_with("0o");
    if is_plain { text.to_owned() } else { Json::from(text).to_string() }
}
