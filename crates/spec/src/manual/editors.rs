//! The JSON Schema that editors get.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value as Json, json};

use super::{explanation, stated_default};
use crate::{Spec, formats};

/// The formats whose values may be empty or look like a number or a boolean, and are then read as the text typed.
const MAY_BE_BARE: &[&str] = &["any", "dns-label", "label-value", "line", "text"];

/// The file's schema in draft 7, the newest that every YAML editor reads.
pub fn json_schema() -> Json {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(tidy)).into_generator();
    let mut schema = generator.into_root_schema_for::<Spec>();
    schema.insert("title".into(), "Kubewright cluster file".into());
    schema.to_value()
}

fn tidy(schema: &mut Schema) {
    let (text, has_default) = (explanation(schema.as_value()), stated_default(schema.as_value()).is_some());
    let Some(keys) = schema.as_object_mut() else { return };
    if !text.is_empty() {
        keys.insert("description".into(), text.into());
    }
    if !has_default {
        keys.remove("default");
    }
    keys.remove("x-keep-empty");
    // Editors know none of Kubewright's formats, so they get an example of each.
    let format = formats::named(keys.remove("format").as_ref().and_then(Json::as_str));
    let types = match keys.get("type") {
        Some(Json::Array(types)) => types.clone(),
        other => Vec::from_iter(other.cloned()),
    };
    if !types.contains(&json!("string")) || keys.contains_key("const") || keys.contains_key("enum") {
        return;
    }
    if format.example != "text" {
        keys.insert("examples".into(), json!([format.example]));
    }
    if MAY_BE_BARE.contains(&format.name) {
        keys.insert("type".into(), json!(["string", "number", "boolean", "null"]));
    }
}
