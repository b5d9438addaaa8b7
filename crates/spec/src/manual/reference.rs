//! The reference: a table for each block.

use std::collections::VecDeque;

use serde_json::Value as Json;

use super::{explanation, stated_default};
use crate::schema::{Kind, Schema, listed};

/// A block, or a list of blocks, at its key.
struct Section {
    path: Vec<&'static str>,
    block: Schema,
}

/// Every key of the cluster file, in Markdown.
pub fn reference() -> String {
    let sections = sections();
    let mut text = String::new();
    for Section { path, block } in &sections {
        if !path.is_empty() {
            let level = if path.len() == 1 { "##" } else { "###" };
            text += &format!("\n{level} `{}`\n\n{}\n\n", path.join("."), explanation(block.json()));
        }
        text += "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
        for (name, field) in fields(*block) {
            let default = match stated_default(field.json()) {
                _ if block.required().any(|(required, _)| required == name) => "required".into(),
                Some(default) => format!("`{}`", spelled(default)),
                None => String::new(),
            };
            let cells = [format!("`{name}`"), value(field, &sections), default, meaning(field)];
            text += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
        }
    }
    text
}

/// Each kind of block once, at the key that is nearest to the top, and in the order of the tables.
fn sections() -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    let mut pending = VecDeque::from([Section { path: Vec::new(), block: Schema::root() }]);
    while let Some(section) = pending.pop_front() {
        if find(&sections, section.block).is_some() {
            continue;
        }
        for (name, field) in fields(section.block) {
            let path = [&section.path[..], &[name]].concat();
            pending.extend(block_in(field).map(|block| Section { path, block }));
        }
        sections.push(section);
    }
    let top: Vec<_> = fields(Schema::root()).into_iter().map(|(name, _)| name).collect();
    let place = |path: &[&str]| top.iter().position(|name| Some(name) == path.first());
    sections.sort_by_key(|section| (place(&section.path), section.path.clone()));
    sections
}

fn find(sections: &[Section], block: Schema) -> Option<&Section> {
    sections.iter().find(|section| section.block.json()["properties"] == block.json()["properties"])
}

/// A block's keys: the required ones, then the rest by name.
fn fields(block: Schema) -> Vec<(&'static str, Schema)> {
    let mut fields: Vec<_> = block.required().collect();
    let optional = block.field_names().into_iter().filter(|name| block.required().all(|(other, _)| other != *name));
    fields.extend(optional.filter_map(|name| Some((name, block.field(name)?))));
    fields
}

fn block_in(field: Schema) -> Option<Schema> {
    let form = field.form(true);
    match form.kind() {
        Kind::Block => Some(form),
        Kind::List(inner) | Kind::Map { values: inner, .. } => block_in(inner),
        _ => None,
    }
}

fn value(field: Schema, sections: &[Section]) -> String {
    let form = field.form(true);
    match form.kind() {
        Kind::Block => {
            let anchor = find(sections, form).map(|section| section.path.concat().to_lowercase());
            format!("[block](#{})", anchor.unwrap_or_default())
        }
        Kind::List(item) => format!("list: {}", value(item, sections)),
        Kind::Map { values, .. } => format!("map: {}", value(values, sections)),
        Kind::Free { .. } => "any block".into(),
        Kind::Keyword(words) => listed(&words, "or"),
        Kind::Integer { min, max } if max < i32::MAX.into() => format!("{min} to {max}"),
        Kind::Integer { .. } => "number".into(),
        Kind::Boolean | Kind::Secret => form.describe(),
        Kind::Text(format) if matches!(format.example, "text" | "name") => "text".into(),
        Kind::Text(format) if matches!(format.name, "dns-label" | "path" | "sha256") => format.name.replace('-', " "),
        Kind::Text(format) => format!("like `{}`", format.example),
    }
}

/// The explanation of a key, and of each of its choices that says more than its name.
fn meaning(field: Schema) -> String {
    let choices = field.form(false).json()["oneOf"].as_array().into_iter().flatten().filter_map(|choice| {
        let (word, text) = (choice["const"].as_str()?, explanation(choice));
        text.contains(' ').then(|| format!("<br>`{word}`: {text}"))
    });
    explanation(field.json()) + &choices.collect::<String>()
}

fn spelled(default: &Json) -> String {
    match default {
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(spelled).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}
