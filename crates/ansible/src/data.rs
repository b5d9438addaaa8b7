//! Variables as they were written, with their Jinja not yet evaluated.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::Origin;

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Text that may hold Jinja.
    Text(Arc<str>),
    /// Text tagged `!unsafe`, which is never evaluated.
    Verbatim(Arc<str>),
    /// Text tagged `!vault`, still encrypted.
    Vault(Arc<str>),
    List(Arc<[Data]>),
    /// In the order written, each key once.
    Map(Arc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Arc<str>,
    pub line: usize,
    pub value: Data,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.value == other.value
    }
}

impl Data {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    /// A repeated key keeps its first place and its last value.
    pub fn map(entries: impl IntoIterator<Item = Entry>) -> Self {
        let (mut unique, mut places) = (Vec::<Entry>::new(), HashMap::new());
        for entry in entries {
            let place = *places.entry(Arc::clone(&entry.key)).or_insert(unique.len());
            match unique.get_mut(place) {
                Some(earlier) => *earlier = entry,
                None => unique.push(entry),
            }
        }
        Self::Map(unique.into())
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| &*entry.key == key).map(|entry| &entry.value)
    }

    /// A map's entries. Anything else has none.
    pub fn entries(&self) -> &[Entry] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    /// A scalar as the key of a map.
    pub fn as_key(&self) -> Option<Arc<str>> {
        match self {
            Self::Text(text) | Self::Verbatim(text) => Some(Arc::clone(text)),
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => Some(self.to_json().to_string().into()),
            Self::Vault(_) | Self::List(_) | Self::Map(_) => None,
        }
    }

    /// As `ansible-inventory --list` prints it.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => json!(value),
            Self::Int(value) => json!(value),
            Self::Float(value) => json!(value),
            Self::Text(text) => json!(**text),
            Self::Verbatim(text) => json!({"__ansible_unsafe": **text}),
            Self::Vault(text) => json!({"__ansible_vault": **text}),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|entry| (&*entry.key, entry.value.to_json())).collect(),
        }
    }
}

/// One definition of a variable.
#[derive(Clone, Debug)]
pub struct Variable {
    pub value: Data,
    pub origin: Origin,
    /// Whether its file is encrypted as a whole.
    pub sealed: bool,
}

pub type Variables = HashMap<Arc<str>, Variable>;

/// A file that has been read.
#[derive(Clone)]
pub struct Source {
    pub origin: Origin,
    pub sealed: bool,
}

impl Source {
    pub fn named(name: &str) -> Self {
        Self { origin: Origin::named(name), sealed: false }
    }

    pub fn variable(&self, line: usize, value: Data) -> Variable {
        Variable { value, origin: self.origin.at(line), sealed: self.sealed }
    }

    pub fn variables(&self, map: &Data) -> impl Iterator<Item = (Arc<str>, Variable)> {
        map.entries().iter().map(|entry| (Arc::clone(&entry.key), self.variable(entry.line, entry.value.clone())))
    }
}
