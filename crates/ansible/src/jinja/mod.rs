//! Jinja, evaluated lazily: a variable that nothing asks for may be as broken as it likes.

mod addresses;
mod collections;
pub mod facts;
mod filters;
mod objects;
mod source;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};
use serde_json::{Value as Json, json};

use crate::data::{Data, Source, Variable, Variables};
use crate::inventory::HostId;
use crate::read::literal;
use crate::{Inventory, Origin, Problem, Vault, limits};

pub use filters::is_on;
use objects::{Lazy, Scope};

/// Why a variable has no value.
#[derive(Clone, Debug)]
pub enum Failure {
    /// It refers to something that is not defined, which `default` can make up for.
    Undefined(Problem),
    /// It can't be decrypted.
    Locked(Problem),
    Broken(Problem),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let (Failure::Undefined(problem) | Failure::Locked(problem) | Failure::Broken(problem)) = failure;
        problem
    }
}

/// The variable that a value is, or is part of, and the host that it is evaluated for.
#[derive(Clone, Debug)]
struct Place {
    host: HostId,
    name: Arc<str>,
    origin: Origin,
    sealed: bool,
}

impl Place {
    fn problem(&self, message: impl Into<String>, remedy: &str) -> Problem {
        self.origin.problem(message, remedy).about(&self.name)
    }
}

/// A host, and the address of a text that the inventory holds.
type Key = (HostId, usize);

#[derive(Default)]
struct Memory {
    results: HashMap<Key, Result<Value, Failure>>,
    /// The texts that are being evaluated, each with its variable's name.
    open: Vec<(Key, Arc<str>)>,
    /// What went wrong further in, which Jinja passes on only as an error or an undefined value of its own.
    failure: Option<Failure>,
    /// The last variable that was looked for in vain.
    missing: Option<String>,
    /// The texts that came out of a vault or a lookup.
    secrets: HashSet<String>,
}

/// An inventory, with a project's defaults beneath it.
pub struct Evaluator {
    pub inventory: Inventory,
    defaults: Variables,
    pub vault: Vault,
    jinja: source::Environments,
    groups: OnceLock<Value>,
    memory: Mutex<Memory>,
}

impl Evaluator {
    pub fn new(inventory: Inventory, defaults: Variables, vault: Vault) -> Arc<Self> {
        let (jinja, groups, memory) = (source::Environments::new(), OnceLock::new(), Mutex::default());
        Arc::new(Self { inventory, defaults, vault, jinja, groups, memory })
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The definition of `name` that wins for `host`, if the inventory has one.
    pub fn written(&self, host: HostId, name: &str) -> Option<&Variable> {
        self.inventory.variable(host, name)
    }

    /// The name of each definition and each default.
    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.inventory.definitions().map(|(name, _)| name).chain(self.defaults.keys())
    }

    /// A variable's value, or `None` if neither the inventory nor the project defines it.
    pub fn get(self: &Arc<Self>, host: HostId, name: &str) -> Result<Option<Json>, Failure> {
        let Some((place, data)) = self.find(host, name) else { return Ok(None) };
        self.settled(&place, data).map(Some)
    }

    /// What can be made of a text that fails as a whole: each piece that fails becomes a placeholder.
    pub fn salvage(self: &Arc<Self>, host: HostId, name: &str) -> Option<String> {
        let (place, Data::Text(text)) = self.find(host, name)? else { return None };
        let piece =
            |piece| self.render(&place, piece).map_or_else(|_| facts::UNKNOWN.into(), |value| value.to_string());
        Some(source::pieces(text).into_iter().map(piece).collect())
    }

    /// Evaluates an expression of Kubewright's own.
    pub fn evaluate(self: &Arc<Self>, host: HostId, expression: &str) -> Result<Json, Failure> {
        let place = Place { host, name: "".into(), origin: Source::named(expression).origin, sealed: false };
        let value = self.render(&place, &format!("{{{{ {expression} }}}}"))?;
        to_json(&value).ok_or_else(|| self.undefined(&place, None))
    }

    /// Whether `text` holds something that came out of a vault or a lookup.
    pub fn is_secret(&self, text: &str) -> bool {
        self.memory().secrets.iter().any(|secret| text.contains(secret))
    }

    fn keep_secret(&self, text: &str) {
        // Anything shorter would be found all over.
        if text.trim().len() >= 6 {
            self.memory().secrets.insert(text.trim().to_owned());
        }
    }

    fn find(&self, host: HostId, name: &str) -> Option<(Place, &Data)> {
        let Variable { value, origin, sealed } = self.written(host, name).or_else(|| self.defaults.get(name))?;
        Some((Place { host, name: name.into(), origin: origin.clone(), sealed: *sealed }, value))
    }

    fn settled(self: &Arc<Self>, place: &Place, data: &Data) -> Result<Json, Failure> {
        match data {
            Data::List(items) => items.iter().map(|item| self.settled(place, item)).collect(),
            Data::Map(entries) => {
                let entries = entries.iter().map(|entry| {
                    let key = if source::is_template(&entry.key) {
                        self.text(place, &entry.key)?.to_string()
                    } else {
                        entry.key.to_string()
                    };
                    Ok((key, self.settled(place, &entry.value)?))
                });
                entries.collect()
            }
            _ => to_json(&self.value(place, data)?).ok_or_else(|| self.undefined(place, None)),
        }
    }

    /// Lists and maps stay lazy.
    fn value(self: &Arc<Self>, place: &Place, data: &Data) -> Result<Value, Failure> {
        Ok(match data {
            Data::Null => Value::from(()),
            Data::Bool(value) => Value::from(*value),
            Data::Int(value) => Value::from(*value),
            Data::Float(value) => Value::from(*value),
            Data::Text(text) if source::is_template(text) => self.text(place, text)?,
            Data::Text(text) | Data::Verbatim(text) => {
                if place.sealed {
                    self.keep_secret(text);
                }
                Value::from(Arc::clone(text))
            }
            Data::Vault(text) => self.once((0, text.as_ptr().addr()), place, || {
                let plain = self.vault.decrypt(text, &place.origin);
                let plain = plain.map_err(|problem| Failure::Locked(problem.about(&place.name)))?;
                let plain = String::from_utf8_lossy(&plain);
                self.keep_secret(&plain);
                Ok(Value::from(plain))
            })?,
            Data::List(_) | Data::Map(_) => {
                Value::from_object(Lazy { evaluator: Arc::clone(self), place: place.clone(), data: data.clone() })
            }
        })
    }

    /// A value as Jinja takes it, with any failure put aside.
    fn offer(self: &Arc<Self>, place: &Place, data: &Data) -> Option<Value> {
        let failure = match self.value(place, data) {
            Ok(value) => return Some(value),
            Err(failure) => failure,
        };
        let value = (!matches!(failure, Failure::Undefined(_))).then(|| Value::from(invalid("a variable is broken")));
        let mut memory = self.memory();
        if matches!(memory.failure, None | Some(Failure::Undefined(_))) {
            memory.failure = Some(failure);
        }
        value
    }

    fn text(self: &Arc<Self>, place: &Place, text: &Arc<str>) -> Result<Value, Failure> {
        self.once((place.host, text.as_ptr().addr()), place, || self.render(place, text))
    }

    /// Remembers a result, and refuses a loop.
    fn once(&self, key: Key, place: &Place, make: impl FnOnce() -> Result<Value, Failure>) -> Result<Value, Failure> {
        let mut memory = self.memory();
        if let Some(known) = memory.results.get(&key) {
            return known.clone();
        }
        if let Some(start) = memory.open.iter().position(|(open, _)| *open == key) {
            let names: Vec<_> = memory.open[start..].iter().map(|(_, name)| &**name).chain([&*place.name]).collect();
            let message = format!("refers to itself, in a loop: {}", names.join(" -> "));
            return Err(Failure::Broken(place.problem(message, "give one of these a value, there or with `-e`")));
        }
        if memory.open.len() == limits::DEPTH {
            let message = format!("ends a chain of more than {} variables", limits::DEPTH);
            return Err(Failure::Broken(place.problem(message, "refer to the value more directly")));
        }
        memory.open.push((key, Arc::clone(&place.name)));
        drop(memory);
        let result = make();
        let mut memory = self.memory();
        memory.open.pop();
        memory.results.insert(key, result.clone());
        result
    }

    fn render(self: &Arc<Self>, place: &Place, text: &str) -> Result<Value, Failure> {
        let outer = self.memory().failure.take();
        self.memory().missing = None;
        let scope = Value::from_object(Scope { evaluator: Arc::clone(self), host: place.host });
        let result = self.jinja.render(text, &scope).and_then(|value| {
            // Text that Jinja put together counts as a list or a map if it reads as one.
            let is_put_together = !source::is_one_expression(text);
            let literal =
                value.as_str().filter(|text| is_put_together && text.starts_with(['[', '{'])).and_then(literal::parse);
            collections::plain(&literal.map_or(value, |data| from_json(&data.to_json())))
        });
        let inner = std::mem::replace(&mut self.memory().failure, outer);
        match (result, inner) {
            (_, Some(failure @ (Failure::Locked(_) | Failure::Broken(_)))) => Err(failure),
            (Ok(value), _) => Ok(value),
            (Err(error), Some(inner)) if source::is_undefined(&error) => Err(inner),
            (Err(error), _) if source::is_undefined(&error) => Err(self.undefined(place, error.detail())),
            (Err(error), _) => {
                let message = match (error.kind(), error.detail()) {
                    (ErrorKind::OutOfFuel, _) => format!("takes more than {} steps to evaluate", limits::STEPS),
                    (kind, Some(detail)) if !place.sealed && !self.is_secret(detail) => format!("{kind}: {detail}"),
                    (kind, _) => kind.to_string(),
                };
                Err(Failure::Broken(place.problem(message, "give it a plain value, there or with `-e`")))
            }
        }
    }

    fn undefined(&self, place: &Place, detail: Option<&str>) -> Failure {
        let missing = self.memory().missing.as_ref().map(|name| format!("`{name}` is undefined"));
        let message = detail.or(missing.as_deref()).unwrap_or("something that it refers to is undefined");
        Failure::Undefined(place.problem(message, "define it in the inventory, or with `-e`"))
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// `None` if a part of it is undefined.
fn to_json(value: &Value) -> Option<Json> {
    Some(match value.kind() {
        ValueKind::Undefined | ValueKind::Invalid => return None,
        ValueKind::None => Json::Null,
        ValueKind::Bool => json!(value.is_true()),
        ValueKind::Number if value.is_integer() => json!(value.as_i64()?),
        ValueKind::Number => json!(f64::try_from(value.clone()).ok()?),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().ok()?.map(|item| to_json(&item)).collect::<Option<_>>()?
        }
        ValueKind::Map => {
            let entries =
                value.try_iter().ok()?.map(|key| Some((key.to_string(), to_json(&value.get_item(&key).ok()?)?)));
            entries.collect::<Option<_>>()?
        }
        _ => json!(value.to_string()),
    })
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(value) => Value::from(*value),
        Json::Number(number) => number.as_i64().map_or_else(|| Value::from(number.as_f64()), Value::from),
        Json::String(text) => Value::from(text),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(entries) => Value::from_pairs(entries.iter().map(|(key, value)| (key, from_json(value)))),
    }
}
