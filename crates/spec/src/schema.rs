//! Reads the JSON Schema that is derived from the types.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

use crate::Spec;
use crate::formats::{self, Format};

static ROOT: LazyLock<Json> = LazyLock::new(|| {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Spec>().to_value()
});

/// The schema of one value.
#[derive(Clone, Copy)]
pub(crate) struct Schema(&'static Json);

/// What a schema asks for.
pub(crate) enum Kind {
    /// Fixed keys, each with its own schema.
    Block,
    /// Keys of the user's choice.
    Map {
        keys: &'static Format,
        values: Schema,
    },
    /// Any block, passed on as written. Some may also be written as JSON text.
    Free {
        takes_json: bool,
    },
    List(Schema),
    Keyword(Vec<&'static str>),
    Integer {
        min: i64,
        max: i64,
    },
    Boolean,
    Secret,
    Text(&'static Format),
}

impl Schema {
    /// The schema of the whole file.
    pub(crate) fn root() -> Self {
        Self(&ROOT)
    }

    /// The schema as it was derived.
    pub(crate) fn json(self) -> &'static Json {
        self.0
    }

    /// Of the forms that a value may take, the one for a list or the one for anything else.
    pub(crate) fn form(self, is_list: bool) -> Self {
        let mut forms = elements(&self.0["anyOf"]).map(Self).filter(|form| form.type_name() != "null").peekable();
        let first = forms.peek().copied();
        forms.find(|form| (form.type_name() == "array") == is_list).or(first).map_or(self, |form| form.form(is_list))
    }

    pub(crate) fn kind(self) -> Kind {
        let schema = self.0;
        let keywords = self.keywords();
        match self.type_name() {
            _ if !keywords.is_empty() => Kind::Keyword(keywords),
            _ if schema["format"] == "secret" => Kind::Secret,
            _ if schema["format"] == "free-form" => Kind::Free { takes_json: false },
            _ if schema["format"] == "free-form-or-json" => Kind::Free { takes_json: true },
            "object" if schema["additionalProperties"].is_object() => Kind::Map {
                keys: formats::named(schema["propertyNames"]["format"].as_str()),
                values: Self(&schema["additionalProperties"]),
            },
            "object" => Kind::Block,
            "array" => Kind::List(Self(&schema["items"])),
            "integer" => Kind::Integer {
                min: schema["minimum"].as_i64().unwrap_or(i32::MIN.into()),
                max: schema["maximum"].as_i64().unwrap_or(match schema["format"].as_str() {
                    Some("int32") => i32::MAX.into(),
                    Some("uint32") => u32::MAX.into(),
                    _ => i64::MAX,
                }),
            },
            "boolean" => Kind::Boolean,
            _ => Kind::Text(formats::named(schema["format"].as_str())),
        }
    }

    /// Whether `[]` means something other than leaving the key out.
    pub(crate) fn keeps_empty_list(self) -> bool {
        self.0["x-keep-empty"] == true
    }

    /// The schema of a block's key.
    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.0["properties"].get(name).map(Self)
    }

    /// A block's keys, in alphabetical order.
    pub(crate) fn field_names(self) -> Vec<&'static str> {
        let fields = self.0["properties"].as_object().into_iter().flatten();
        let mut names: Vec<_> = fields.map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names
    }

    /// The keys that a block must have.
    pub(crate) fn required(self) -> impl Iterator<Item = (&'static str, Self)> {
        elements(&self.0["required"]).filter_map(Json::as_str).filter_map(move |name| Some((name, self.field(name)?)))
    }

    /// Some value that the type accepts.
    pub(crate) fn stand_in(self) -> Json {
        let schema = self.form(false);
        match schema.kind() {
            Kind::Block => schema.required().map(|(name, field)| (name, field.stand_in())).collect(),
            Kind::Map { .. } | Kind::Free { .. } => json!({}),
            Kind::List(_) => json!([]),
            Kind::Keyword(words) => json!(words.first()),
            Kind::Integer { min, .. } => json!(min),
            Kind::Boolean => json!(false),
            Kind::Secret => json!({"env": "NAME"}),
            Kind::Text(format) => json!(format.example),
        }
    }

    /// What to write, for someone who wrote something else or nothing.
    pub(crate) fn describe(self) -> String {
        let schema = self.form(false);
        match schema.kind() {
            Kind::Block => {
                let required: Vec<_> = schema.required().map(|(name, _)| name).collect();
                if required.is_empty() {
                    format!("a block with keys such as {}", listed(&schema.field_names(), "or"))
                } else {
                    format!("a block with {}", listed(&required, "and"))
                }
            }
            Kind::Map { .. } | Kind::Free { .. } => "a block of `key: value` pairs".to_owned(),
            Kind::List(item) => format!("a list, each item {}", item.describe()),
            Kind::Keyword(words) => listed(&words, "or"),
            Kind::Integer { min, max } => format!("a whole number from {min} to {max}"),
            Kind::Boolean => "`true` or `false`".to_owned(),
            Kind::Secret => "`{env: NAME}` or `{file: PATH}`".to_owned(),
            Kind::Text(format) => format!("a value such as `{}`", format.example),
        }
    }

    /// The type, leaving aside that an optional value may also be null.
    fn type_name(self) -> &'static str {
        let types = &self.0["type"];
        types.as_str().or_else(|| elements(types).filter_map(Json::as_str).find(|name| *name != "null")).unwrap_or("")
    }

    fn keywords(self) -> Vec<&'static str> {
        let documented = elements(&self.0["oneOf"]).map(|variant| &variant["const"]);
        elements(&self.0["enum"]).chain(documented).filter_map(Json::as_str).collect()
    }
}

fn elements(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// Words as a sentence lists them: "`a`, `b` or `c`".
pub(crate) fn listed(words: &[&str], conjunction: &str) -> String {
    match words {
        [] => String::new(),
        [only] => format!("`{only}`"),
        [rest @ .., last] => format!("`{}` {conjunction} `{last}`", rest.join("`, `")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_string_format_in_the_schema_has_a_check() {
        let mut pending = vec![&*ROOT];
        while let Some(schema) = pending.pop() {
            if let (Some(name), "string" | "") = (schema["format"].as_str(), Schema(schema).type_name()) {
                assert_eq!(formats::named(Some(name)).name, name);
            }
            pending.extend(elements(schema).chain(schema.as_object().into_iter().flat_map(|map| map.values())));
        }
    }
}
