//! YAML inventories, and the JSON that `ansible-inventory --list` prints.

use std::sync::Arc;

use super::pattern;
use crate::data::{Data, Entry, Source, Variable};
use crate::inventory::GroupId;
use crate::{Inventory, Problem};

pub fn read(inventory: &mut Inventory, root: &Data, source: &Source) -> Result<(), Problem> {
    let Some(meta) = root.get("_meta") else {
        return root.entries().iter().try_for_each(|group| read_group(inventory, group, source).map(drop));
    };
    for group in root.entries().iter().filter(|entry| &*entry.key != "_meta") {
        read_listed_group(inventory, group, source)?;
    }
    for host in meta.get("hostvars").map_or(&[][..], Data::entries) {
        if let Some(id) = inventory.host(&host.key) {
            source.variables(&host.value).try_for_each(|(name, variable)| inventory.set_on_host(id, name, variable))?;
        }
    }
    Ok(())
}

fn read_group(inventory: &mut Inventory, entry: &Entry, source: &Source) -> Result<GroupId, Problem> {
    let group = inventory.add_group(&entry.key, &source.origin.at(entry.line))?;
    let not_a_map = |entry: &Entry| {
        let remedy = "a group holds the maps `hosts`, `children` and `vars`, and a host holds a map of variables";
        source.origin.at(entry.line).problem(format!("`{}` is not a map", entry.key), remedy)
    };
    for part in entry.value.entries().iter().filter(|part| matches!(&*part.key, "hosts" | "children" | "vars")) {
        let map = match &part.value {
            Data::Text(only) => Data::map([Entry { key: Arc::clone(only), line: part.line, value: Data::Null }]),
            Data::Map(_) | Data::Null => part.value.clone(),
            _ => return Err(not_a_map(part)),
        };
        for item in map.entries() {
            match &*part.key {
                "vars" => inventory.set_on_group(
                    group,
                    Arc::clone(&item.key),
                    source.variable(item.line, item.value.clone()),
                )?,
                "children" => {
                    let child = read_group(inventory, item, source)?;
                    inventory.add_child(group, child, &source.origin.at(item.line))?;
                }
                _ if matches!(item.value, Data::Map(_) | Data::Null) || item.value == Data::text("") => {
                    let variables: Vec<_> = source.variables(&item.value).collect();
                    add_hosts(inventory, group, &item.key, &variables, item.line, source)?;
                }
                _ => return Err(not_a_map(item)),
            }
        }
    }
    Ok(group)
}

fn read_listed_group(inventory: &mut Inventory, entry: &Entry, source: &Source) -> Result<(), Problem> {
    let origin = source.origin.at(entry.line);
    let group = inventory.add_group(&entry.key, &origin)?;
    let names = |list: Option<&Data>| match list {
        Some(Data::List(names)) => names.iter().filter_map(Data::as_key).collect(),
        _ => Vec::new(),
    };
    for host in names(entry.value.get("hosts").or(Some(&entry.value))) {
        inventory.add_host(&host, group, None, &origin)?;
    }
    for child in names(entry.value.get("children")) {
        let child = inventory.add_group(&child, &origin)?;
        inventory.add_child(group, child, &origin)?;
    }
    let mut variables = entry.value.get("vars").into_iter().flat_map(|map| source.variables(map));
    variables.try_for_each(|(name, variable)| inventory.set_on_group(group, name, variable))
}

/// Lists the hosts that `pattern` names in `group`, each with `variables`.
pub fn add_hosts(
    inventory: &mut Inventory,
    group: GroupId,
    pattern: &str,
    variables: &[(Arc<str>, Variable)],
    line: usize,
    source: &Source,
) -> Result<(), Problem> {
    let origin = source.origin.at(line);
    let remedy = "write a range as in `node[01:20]` or `node-[a:f]`";
    let (names, port) = pattern::expand(pattern).map_err(|cause| origin.problem(cause, remedy))?;
    for name in names {
        let host =
            inventory.add_host(&name, group, port.map(|port| source.variable(line, Data::Int(port))), &origin)?;
        variables.iter().cloned().try_for_each(|(name, variable)| inventory.set_on_host(host, name, variable))?;
    }
    Ok(())
}
