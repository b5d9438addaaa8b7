//! Ansible's filters for lists and maps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, ValueKind, from_args};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::facts::Facts;
use super::filters::defined;
use super::invalid;
use crate::limits;

pub fn add(environment: &mut Environment<'static>) {
    environment.add_function("__mutable", |value: Value| {
        Ok::<_, Error>(Value::from_object(Mutable(Mutex::new(plain(&value)?))))
    });
    environment.add_filter(
        "combine",
        |first: Value, second: Value, third: Option<Value>, fourth: Option<Value>, options: Kwargs| {
            let recursive = options.get::<Option<bool>>("recursive")?.unwrap_or_default();
            options.assert_all_used()?;
            let maps = flatten(&[first, second].into_iter().chain(third).chain(fourth).collect(), 2)?;
            maps.iter().try_fold(Value::from_pairs::<_, Value, Value>([]), |merged, map| merge(&merged, map, recursive))
        },
    );
    environment.add_filter("dict2items", |map: Value| {
        let items = pairs(&map)?.into_iter().map(|(key, value)| Value::from_pairs([("key", key), ("value", value)]));
        Ok::<_, Error>(items.collect::<Value>())
    });
    environment.add_filter("items2dict", |list: Value, options: Kwargs| {
        let key = options.get::<Option<&str>>("key_name")?.unwrap_or("key");
        let value = options.get::<Option<&str>>("value_name")?.unwrap_or("value");
        let pairs = items(&list)?.into_iter().map(|item| Ok((item.get_attr(key)?, item.get_attr(value)?)));
        pairs.collect::<Result<Vec<_>, Error>>().map(Value::from_pairs)
    });
    environment.add_filter("flatten", |list: Value, levels: Option<usize>, options: Kwargs| {
        flatten(&list, levels.or(options.get("levels")?).unwrap_or(limits::DEPTH).min(limits::DEPTH))
    });
    environment.add_filter("union", |left: Value, right: Value| {
        Ok::<_, Error>(unique([items(&left)?, items(&right)?].concat()))
    });
    for (name, keep) in [("intersect", true), ("difference", false)] {
        environment.add_filter(name, move |left: Value, right: Value| {
            let right = BTreeSet::from_iter(items(&right)?);
            Ok::<_, Error>(unique(items(&left)?.into_iter().filter(|item| right.contains(item) == keep)))
        });
    }
    environment.add_filter("extract", |key: Value, from: Value, path: Option<Value>| {
        let path = flatten(&path.into_iter().collect(), 1)?;
        path.iter().try_fold(from.get_item(&key)?, |found, key| found.get_item(key))
    });
    environment.add_filter("index_of", |state: &mut State, list: Value, test: String, operand: Value| {
        let mut found = Vec::new();
        for (index, item) in items(&list)?.into_iter().enumerate() {
            found.extend(state.perform_test(&test, &[item, operand.clone()])?.then(|| Value::from(index)));
        }
        Ok::<_, Error>(if let [only] = &found[..] { only.clone() } else { found.into() })
    });
    environment.add_test("contains", |list: Value, item: Value| Ok::<_, Error>(items(&list)?.contains(&item)));
}

pub(super) fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub(super) fn items(list: &Value) -> Result<Vec<Value>, Error> {
    let items: Vec<_> = defined(list.clone())?.try_iter()?.take(limits::VALUES + 1).collect();
    if items.len() > limits::VALUES { Err(too_large()) } else { Ok(items) }
}

fn pairs(map: &Value) -> Result<Vec<(Value, Value)>, Error> {
    if defined(map.clone())?.kind() != ValueKind::Map {
        return Err(invalid(format!("a map is needed, not a {}", map.kind())));
    }
    items(map)?.into_iter().map(|key| Ok((key.clone(), map.get_item(&key)?))).collect()
}

fn unique(items: impl IntoIterator<Item = Value>) -> Value {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

fn flatten(list: &Value, levels: usize) -> Result<Vec<Value>, Error> {
    let mut flat = Vec::new();
    for item in items(list)?.into_iter().filter(|item| !item.is_none()) {
        if levels > 0 && is_list(&item) {
            flat.extend(flatten(&item, levels - 1)?)
        } else {
            flat.push(item)
        }
        if flat.len() > limits::VALUES {
            return Err(too_large());
        }
    }
    Ok(flat)
}

fn merge(under: &Value, over: &Value, recursive: bool) -> Result<Value, Error> {
    let mut merged = BTreeMap::from_iter(pairs(under)?);
    for (key, value) in pairs(over)? {
        let inner = merged.get(&key).filter(|inner| recursive && [inner.kind(), value.kind()] == [ValueKind::Map; 2]);
        let value = inner.map_or(Ok(value.clone()), |inner| merge(inner, &value, true))?;
        merged.insert(key, value);
    }
    Ok(Value::from_pairs(merged))
}

fn too_large() -> Error {
    invalid(format!("it comes to more than {} MiB, or {} levels", limits::RESULT_MIB, limits::DEPTH))
}

/// A copy with nothing lazy or changeable in it, if that is within the limits.
pub(super) fn plain(value: &Value) -> Result<Value, Error> {
    fn copy(value: &Value, depth: usize, room: &mut usize) -> Result<Value, Error> {
        *room = room
            .checked_sub(8 + value.as_str().map_or(0, str::len))
            .filter(|_| depth < limits::DEPTH)
            .ok_or_else(too_large)?;
        if let Some(facts) = value.downcast_object_ref::<Facts>() {
            return Err(facts.unknown());
        }
        if is_list(value) {
            return value.try_iter()?.map(|item| copy(&item, depth + 1, room)).collect();
        }
        if value.kind() == ValueKind::Map {
            let pairs = pairs(value)?.into_iter().map(|(key, value)| Ok((key, copy(&value, depth + 1, room)?)));
            return pairs.collect::<Result<Vec<_>, Error>>().map(Value::from_pairs);
        }
        Ok(value.clone())
    }
    copy(value, 0, &mut (limits::RESULT_MIB << 20))
}

/// A list or map that `append`, `extend` and `update` change in place, as in Python.
#[derive(Debug)]
struct Mutable(Mutex<Value>);

impl Mutable {
    fn inner(&self) -> MutexGuard<'_, Value> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Object for Mutable {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if is_list(&self.inner()) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.inner().get_item(key).ok().filter(|value| !value.is_undefined())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(items(&self.inner()).unwrap_or_default())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, arguments: &[Value]) -> Result<Value, Error> {
        if !matches!(method, "append" | "extend" | "update") {
            return Err(ErrorKind::UnknownMethod.into());
        }
        let (argument,): (Value,) = from_args(arguments)?;
        let (argument, before) = (plain(&argument)?, self.inner().clone());
        let after = match method {
            "append" => [items(&before)?, vec![argument]].concat().into(),
            "extend" => [items(&before)?, items(&argument)?].concat().into(),
            _ => merge(&before, &argument, false)?,
        };
        if after.len().is_some_and(|length| length > limits::HOSTS) {
            return Err(too_large());
        }
        *self.inner() = after;
        Ok(Value::from(()))
    }
}
