//! What a template sees: a host's variables, Ansible's own, and the lookups.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr};
use minijinja::{Error, State, Value};

use super::{Evaluator, Place, facts, invalid};
use crate::data::Data;
use crate::inventory::{ALL, HostId};
use crate::read;

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluator").finish_non_exhaustive()
    }
}

/// One host's variables.
#[derive(Debug)]
pub struct Scope {
    pub evaluator: Arc<Evaluator>,
    pub host: HostId,
}

impl Scope {
    fn special(self: &Arc<Self>, name: &str) -> Option<Value> {
        let inventory = &self.evaluator.inventory;
        let host = &inventory.hosts[self.host];
        let names = |group: &str| {
            inventory.members(group).iter().map(|id| Arc::clone(&inventory.hosts[*id].name)).collect::<Value>()
        };
        Some(match name {
            "inventory_hostname" => Arc::clone(&host.name).into(),
            "inventory_hostname_short" if host.name.parse::<std::net::IpAddr>().is_ok() => {
                Arc::clone(&host.name).into()
            }
            "inventory_hostname_short" => host.name.split('.').next()?.into(),
            "inventory_file" => std::path::absolute(&*host.origin.file).ok()?.to_string_lossy().into(),
            "inventory_dir" => std::path::absolute(&*host.origin.file).ok()?.parent()?.to_string_lossy().into(),
            "playbook_dir" => std::env::current_dir().ok()?.to_string_lossy().into(),
            "group_names" => {
                let groups = host.groups.iter().filter(|id| **id != ALL);
                let mut names: Vec<_> = groups.map(|id| &inventory.groups[*id].name).collect();
                names.sort();
                names.into_iter().collect()
            }
            "groups" => {
                let groups =
                    || Value::from_pairs(inventory.groups.iter().map(|group| (&group.name, names(&group.name))));
                self.evaluator.groups.get_or_init(groups).clone()
            }
            "hostvars" => Value::from_object(Hosts(Arc::clone(&self.evaluator))),
            "vars" => Value::from_dyn_object(Arc::clone(self)),
            "lookup" | "query" | "q" => {
                let (evaluator, as_list) = (Arc::clone(&self.evaluator), name != "lookup");
                Value::from_function(move |state: &State, plugin: &str, term: &str, options: Kwargs| {
                    let found = look_up(&evaluator, state, plugin, term, options.get("default")?)?;
                    Ok::<_, Error>(if as_list { Value::from_iter([found]) } else { found })
                })
            }
            _ => return None,
        })
    }
}

fn look_up(
    evaluator: &Evaluator,
    state: &State,
    plugin: &str,
    term: &str,
    default: Option<Value>,
) -> Result<Value, Error> {
    let text = match plugin {
        "vars" => return Ok(state.lookup(term).or(default).unwrap_or_default()),
        "env" => match std::env::var(term) {
            Ok(text) => text,
            Err(_) => return Ok(default.unwrap_or_else(|| "".into())),
        },
        "file" => {
            let home = std::env::home_dir().zip(term.strip_prefix("~/")).map(|(home, rest)| home.join(rest));
            let opened = read::open(home.as_deref().unwrap_or(Path::new(term)), &evaluator.vault);
            opened.map_err(|problem| invalid(format!("{term}: {}", problem.message)))?.0.trim_end().to_owned()
        }
        _ => return Err(invalid(format!("the lookup `{plugin}` is not run; only `env`, `file` and `vars` are"))),
    };
    evaluator.keep_secret(&text);
    Ok(text.into())
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        self.special(name).or_else(|| match self.evaluator.find(self.host, name) {
            Some((place, data)) => self.evaluator.offer(&place, data),
            None if name == "ansible_host" => self.special("inventory_hostname"),
            None => facts::variable(self.host, name).or_else(|| {
                if !matches!(name, "range" | "dict" | "namespace" | "__mutable") {
                    self.evaluator.memory().missing = Some(name.to_owned());
                }
                None
            }),
        })
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}

/// `hostvars`
#[derive(Debug)]
struct Hosts(Arc<Evaluator>);

impl Object for Hosts {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(Value::from_object(Scope { evaluator: Arc::clone(&self.0), host: self.0.inventory.host(key.as_str()?)? }))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.inventory.hosts.iter().map(|host| Value::from(&host.name)).collect())
    }
}

/// A list or map whose values are evaluated as they are asked for.
#[derive(Debug)]
pub struct Lazy {
    pub evaluator: Arc<Evaluator>,
    pub(super) place: Place,
    pub data: Data,
}

impl Object for Lazy {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(self.data, Data::List(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let data = match &self.data {
            Data::List(items) => items.get(key.as_usize()?)?,
            map => map.get(&key.to_string())?,
        };
        self.evaluator.offer(&self.place, data)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.data {
            Data::List(items) => Enumerator::Seq(items.len()),
            map => Enumerator::Values(map.entries().iter().map(|entry| Value::from(&entry.key)).collect()),
        }
    }
}
