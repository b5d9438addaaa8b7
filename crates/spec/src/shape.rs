//! Checks each value against its schema, and turns the tree into JSON that the types accept.

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};

use crate::formats::Format;
use crate::report::Report;
use crate::schema::{Kind, Schema, listed};
use crate::syntax::{is_made_of, parse_boolean};
use crate::tree::{Node, Value};
use crate::{Flaw, free_form};

/// The longest key or value that a problem quotes.
const MAX_QUOTED: usize = 80;

/// Reports every value that is wrong in itself, and puts a stand-in in its place.
pub(crate) fn check(root: &Node, report: &mut Report) -> Json {
    report.locate("", root.at);
    Checker { report }.value(root, Schema::root(), "")
}

struct Checker<'a> {
    report: &'a mut Report,
}

/// A map's entry whose key is text and is not a repeat.
struct Entry<'a> {
    name: &'a str,
    key: &'a Node,
    value: &'a Node,
}

impl Checker<'_> {
    fn value(&mut self, node: &Node, schema: Schema, key: &str) -> Json {
        let schema = schema.form(matches!(*node.value, Value::List(_)));
        let checked = match (schema.kind(), &*node.value) {
            (Kind::Secret, _) => secret(node, schema),
            (Kind::Block, Value::Map(entries)) => Ok(self.block(entries, schema, key)),
            (Kind::Map { keys, values }, Value::Map(entries)) => Ok(self.map(entries, keys, values, key)),
            (Kind::Free { .. }, Value::Map(_)) => Ok(free_form::read(node, key, self.report)),
            (Kind::Free { takes_json: true }, Value::Text(text, _)) => free_form::read_json(text),
            (Kind::List(item), Value::List(items)) => Ok(self.list(items, item, key)),
            (Kind::Keyword(words), Value::Text(text, _)) => keyword(text, &words),
            (Kind::Text(format), Value::Text(text, _)) => formatted(text, format).map(Json::from),
            (Kind::Integer { min, max }, Value::Text(text, _)) => {
                let number = text.parse().ok().filter(|number: &i64| (min..=max).contains(number));
                number.map(Json::from).ok_or_else(|| unfit(&quoted(text), schema))
            }
            (Kind::Boolean, Value::Text(text, _)) => {
                parse_boolean(text).map(Json::from).ok_or_else(|| unfit(&quoted(text), schema))
            }
            (_, Value::Null) => Err(unfit("an empty value", schema)),
            (_, Value::Text(..)) => Err(unfit("a single value", schema)),
            (_, Value::List(_)) => Err(unfit("a list", schema)),
            (_, Value::Map(_)) => Err(unfit("a block", schema)),
            (_, Value::Tagged) => Err(unfit("a value with a `!` tag", schema)),
        };
        checked.unwrap_or_else(|flaw| {
            self.report.add(node.at, key, flaw);
            self.report.mark_stand_in(key);
            schema.stand_in()
        })
    }

    fn list(&mut self, items: &[Node], schema: Schema, list: &str) -> Json {
        let check = |(index, item): (usize, &Node)| {
            let key = format!("{list}[{index}]");
            self.report.locate(&key, item.at);
            self.value(item, schema, &key)
        };
        items.iter().enumerate().map(check).collect()
    }

    fn map(&mut self, entries: &[(Node, Node)], keys: &Format, values: Schema, map: &str) -> Json {
        let mut object = Map::new();
        for entry in self.entries(entries, map) {
            match formatted(entry.name, keys) {
                Err(flaw) => self.report.add(entry.key.at, map, flaw),
                Ok(name) if object.contains_key(&name) => {
                    let flaw = Flaw::new(format!("{} is already set", quoted(&name)), "keep one of the two");
                    self.report.add(entry.key.at, map, flaw);
                }
                Ok(name) => {
                    let value = match (&*entry.value.value, values.kind()) {
                        (Value::Null, Kind::Text(_)) => json!(""),
                        _ => self.field(&entry, values, &child(map, &name)),
                    };
                    object.insert(name, value);
                }
            }
        }
        object.into()
    }

    /// A key with an empty value counts as left out.
    fn block(&mut self, entries: &[(Node, Node)], schema: Schema, block: &str) -> Json {
        let mut object = Map::new();
        let mut unknown = Vec::new();
        let mut has_literal_secret = false;
        for entry in self.entries(entries, block) {
            let key = child(block, entry.name);
            match schema.field(entry.name) {
                Some(field) if is_left_out(entry.value, field) => {}
                Some(field) => {
                    has_literal_secret |=
                        entry.value.text().is_some() && matches!(field.form(false).kind(), Kind::Secret);
                    object.insert(entry.name.to_owned(), self.field(&entry, field, &key));
                }
                // In `{sudoPassword: one,two}`, the end of the secret reads as a key with no value.
                None if has_literal_secret && entry.value.is_empty() => {}
                None => unknown.push(entry),
            }
        }
        for entry in unknown {
            if let Some(meant) = self.unknown_key(&entry, schema, block).filter(|name| !object.contains_key(*name)) {
                self.report.mark_stand_in(&child(block, meant));
            }
        }
        for (name, field) in schema.required() {
            if !object.contains_key(name) {
                let key = child(block, name);
                self.report.refuse(&key, "is required", format!("set `{name}` to {}", field.describe()));
                self.report.mark_stand_in(&key);
                object.insert(name.to_owned(), field.stand_in());
            }
        }
        object.into()
    }

    fn field(&mut self, entry: &Entry<'_>, schema: Schema, key: &str) -> Json {
        self.report.locate(key, if entry.value.text().is_some() { entry.value.at } else { entry.key.at });
        self.value(entry.value, schema, key)
    }

    fn entries<'a>(&mut self, entries: &'a [(Node, Node)], block: &str) -> Vec<Entry<'a>> {
        let mut lines = HashMap::new();
        let mut distinct = Vec::new();
        for (key, value) in entries {
            let flaw = match key.text() {
                None => {
                    Flaw::new("has a key that is not text", "write `key: value`; `{{ }}` templates are not expanded")
                }
                Some("<<") => Flaw::new("`<<` can only merge blocks", "give it a block's alias, or a list of them"),
                Some(name) => match lines.get(name) {
                    Some(line) => Flaw::new(
                        format!("`{}` is already set on line {line}", leading_word(name)),
                        "keep one of the two",
                    ),
                    None => {
                        lines.insert(name, key.at.line());
                        distinct.push(Entry { name, key, value });
                        continue;
                    }
                },
            };
            self.report.add(key.at, block, flaw);
        }
        distinct
    }

    /// Reports a key that the block does not have, and returns the one that was probably meant.
    fn unknown_key(&mut self, entry: &Entry<'_>, schema: Schema, block: &str) -> Option<&'static str> {
        let names = schema.field_names();
        let word = leading_word(entry.name);
        let meant = closest(word, &names);
        let remedy = match meant {
            Some(name) if name == word => format!("write `{name}: ` with a colon and a space before the value"),
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("the keys here are {}", listed(&names, "and")),
        };
        self.report.add(entry.key.at, &child(block, word), Flaw::new("unknown key", remedy));
        meant
    }
}

fn keyword(text: &str, words: &[&'static str]) -> Result<Json, Flaw> {
    words.iter().find(|word| word.eq_ignore_ascii_case(text)).map(|word| json!(word)).ok_or_else(|| {
        let remedy = match closest(text, words) {
            Some(word) => format!("did you mean `{word}`?"),
            None => format!("use {}", listed(words, "or")),
        };
        Flaw::new(format!("{} is not a known choice", quoted(text)), remedy)
    })
}

fn is_left_out(node: &Node, schema: Schema) -> bool {
    node.is_empty() && !(schema.keeps_empty_list() && matches!(*node.value, Value::List(_)))
}

/// Checks a reference to a secret. Any part of a bad one may be the secret itself, so no part is quoted.
fn secret(node: &Node, schema: Schema) -> Result<Json, Flaw> {
    if let Value::Map(entries) = &*node.value
        && let [(key, value)] = entries.as_slice()
        && let (Some(source), Some(text)) = (key.text(), value.text())
        && let Some(Kind::Text(format)) = schema.field(source).map(Schema::kind)
    {
        let flaw = |Flaw { message, remedy }| Flaw::new(format!("the value of `{source}` {message}"), remedy);
        return (format.check)(text).map(|text| json!({source: text})).map_err(flaw);
    }
    Err(Flaw::new(
        "must say where the secret is kept, and never hold the secret itself",
        format!("write {}", schema.describe()),
    ))
}

fn formatted(text: &str, format: &Format) -> Result<String, Flaw> {
    (format.check)(text).map_err(|Flaw { message, remedy }| Flaw::new(format!("{} {message}", quoted(text)), remedy))
}

fn unfit(found: &str, schema: Schema) -> Flaw {
    Flaw::new(format!("{found} is not allowed here"), format!("write {}", schema.describe()))
}

/// Quotes only one short word, since a longer value may have swallowed a badly indented line that holds a secret.
pub(crate) fn quoted(text: &str) -> String {
    if text.len() <= MAX_QUOTED && is_made_of(text, "-_./:=[]+%") {
        format!("`{text}`")
    } else {
        "the value".to_owned()
    }
}

/// The start of a key, without the value that `{key:value}` joins to it.
fn leading_word(name: &str) -> &str {
    let is_end = |(index, c): &(usize, char)| *index >= MAX_QUOTED || !(c.is_alphanumeric() || "-_./".contains(*c));
    &name[..name.char_indices().find(is_end).map_or(name.len(), |(index, _)| index)]
}

pub(crate) fn closest(text: &str, words: &[&'static str]) -> Option<&'static str> {
    let text: String = text.chars().take(MAX_QUOTED).collect::<String>().to_ascii_lowercase();
    let scored = words.iter().map(|word| (strsim::osa_distance(&text, &word.to_ascii_lowercase()), *word));
    scored.filter(|(distance, word)| *distance <= word.len().div_ceil(4)).min().map(|(_, word)| word)
}

fn child(block: &str, name: &str) -> String {
    if block.is_empty() { name.to_owned() } else { format!("{block}.{name}") }
}
