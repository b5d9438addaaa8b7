//! Reads the blocks that have no schema, such as Helm values, giving scalars the types that Helm and kubectl would.
//!
//! No problem quotes a key or a value, since such a block may hold anything.

use serde_json::{Map, Number, Value as Json};

use crate::Flaw;
use crate::report::Report;
use crate::syntax::parse_boolean;
use crate::tree::{Node, Style, Value};

/// The value of `node`, which lies in the block at `key`.
pub(crate) fn read(node: &Node, key: &str, report: &mut Report) -> Json {
    match &*node.value {
        Value::Null => Json::Null,
        Value::Text(text, Style::Quoted) => text.as_str().into(),
        Value::Text(text, Style::Bare) => bare(text),
        Value::List(items) => items.iter().map(|item| read(item, key, report)).collect(),
        Value::Map(entries) => map(entries, key, report).into(),
        Value::Tagged => {
            report.add(node.at, key, Flaw::new("a value with a `!` tag is not allowed here", "write the value itself"));
            Json::Null
        }
    }
}

/// The object that `text` spells in JSON.
pub(crate) fn read_json(text: &str) -> Result<Json, Flaw> {
    let remedy = "write a JSON object, or a YAML block";
    match serde_json::from_str::<Json>(text) {
        Ok(json) if json.is_object() => Ok(json),
        Ok(_) => Err(Flaw::new("is not a JSON object", remedy)),
        Err(error) => Err(Flaw::new(format!("is not valid JSON: {error} of the text"), remedy)),
    }
}

fn map(entries: &[(Node, Node)], block: &str, report: &mut Report) -> Map<String, Json> {
    let mut object = Map::new();
    for (key, value) in entries {
        let flaw = match key.text() {
            None => Flaw::new("has a key that is not text", "write `key: value`; `{{ }}` templates are not expanded"),
            Some("<<") => Flaw::new("`<<` can only merge blocks", "give it a block's alias, or a list of them"),
            Some(name) if object.contains_key(name) => {
                Flaw::new("has a key that is already set", "keep one of the two")
            }
            Some(name) => {
                object.insert(name.to_owned(), read(value, block, report));
                continue;
            }
        };
        report.add(key.at, block, flaw);
    }
    object
}

fn bare(text: &str) -> Json {
    parse_boolean(text).map(Json::from).or_else(|| number(text).map(Json::from)).unwrap_or_else(|| text.into())
}

/// A leading zero means octal, as in a volume's `defaultMode: 0644`.
fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let prefixed = [("0x", 16), ("0o", 8), ("0", 8)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|digits| !digits.starts_with(['-', '+']))?;
        i64::from_str_radix(digits, radix).ok()
    });
    let signed = prefixed.map(|size| if text.starts_with('-') { -size } else { size });
    let whole = signed.or_else(|| text.parse().ok()).map(Number::from);
    whole.or_else(|| text.parse::<u64>().ok().map(Number::from)).or_else(|| Number::from_f64(text.parse().ok()?))
}
