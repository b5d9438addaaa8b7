//! The cluster file as its users read of it: a schema for editors, and a reference.
//!
//! Both take the first paragraph of a field's comment. Later paragraphs are for programmers.

mod editors;
mod reference;

pub use editors::json_schema;
pub use reference::reference;
use serde_json::Value as Json;

/// What users are told of a value, on one line.
fn explanation(schema: &Json) -> String {
    let comment = schema["description"].as_str().unwrap_or_default();
    comment.split("\n\n").next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A value's default, unless that is nothing, or a block whose keys have their own.
fn stated_default(schema: &Json) -> Option<&Json> {
    schema.get("default").filter(|default| match default {
        Json::Null | Json::Object(_) => false,
        Json::Array(items) => !items.is_empty(),
        _ => true,
    })
}
