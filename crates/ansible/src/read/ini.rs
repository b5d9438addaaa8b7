//! INI inventories.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{layout, literal, words};
use crate::data::Source;
use crate::inventory::{GroupId, UNGROUPED};
use crate::{Inventory, Problem};

const HOST_LINE: &str = "write a host, and then `key=value` pairs; put quotes around a value with spaces";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

/// A group that has been used, but has had no section of its own yet.
struct Undeclared {
    line: usize,
    parents: Vec<GroupId>,
}

/// Whether a file that is not a YAML inventory was meant as an INI one.
pub fn is_likely(text: &str, may_lack_sections: bool) -> bool {
    let is_yaml = |(_, line): (_, &str)| line.ends_with(':') || line.starts_with(['{', '-']);
    text.lines().any(|line| line.starts_with('[') && header(line).is_some())
        || (may_lack_sections && !lines(text).next().is_some_and(is_yaml))
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || matches!(c, ':' | ']'))
}

fn is_comment(rest: &str) -> bool {
    matches!(rest.trim_start().chars().next(), None | Some('#'))
}

/// The group and the kind in `[group]` or `[group:kind]`.
fn header(line: &str) -> Option<(&str, &str)> {
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    let (group, kind) = inside.split_once(':').unwrap_or((inside, "hosts"));
    (is_group_name(group) && is_group_name(kind) && is_comment(rest)).then_some((group, kind))
}

pub fn read(inventory: &mut Inventory, text: &str, source: &Source) -> Result<(), Problem> {
    let (mut group, mut section) = (UNGROUPED, Section::Hosts);
    let mut undeclared = BTreeMap::<&str, Undeclared>::new();
    for (line, text) in lines(text) {
        let origin = source.origin.at(line);
        if let Some((name, kind)) = header(text) {
            section = match kind {
                "hosts" => Section::Hosts,
                "children" => Section::Children,
                "vars" => Section::Vars,
                _ => {
                    return Err(
                        origin.problem(format!("`:{kind}` is no kind of section"), "use `:children` or `:vars`")
                    );
                }
            };
            if section == Section::Vars && inventory.group(name).is_none() {
                undeclared.entry(name).or_insert(Undeclared { line, parents: Vec::new() });
            }
            group = inventory.add_group(name, &origin)?;
            if section != Section::Vars {
                let mut parents = undeclared.remove(name).into_iter().flat_map(|found| found.parents);
                parents.try_for_each(|parent| inventory.add_child(parent, group, &origin))?;
            }
        } else if text.starts_with('[') && text.ends_with(']') {
            return Err(origin.problem("this is not a section's header", "a group's name has no spaces"));
        } else if section == Section::Hosts {
            read_hosts(inventory, group, text, line, source)?;
        } else if section == Section::Vars {
            let (name, value) =
                text.split_once('=').ok_or_else(|| origin.problem("the line has no `=`", "write `key=value`"))?;
            inventory.set_on_group(group, name.trim().into(), source.variable(line, literal::value(value.trim())))?;
        } else {
            let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
            if !is_group_name(name) || !is_comment(rest) {
                return Err(origin.problem("this is not a group's name", "a `:children` section has one group a line"));
            }
            match inventory.group(name) {
                Some(child) => inventory.add_child(group, child, &origin)?,
                None => undeclared.entry(name).or_insert(Undeclared { line, parents: Vec::new() }).parents.push(group),
            }
        }
    }
    match undeclared.into_iter().min_by_key(|(_, found)| found.line) {
        Some((name, found)) => {
            let message = format!("the group `{name}` is not defined");
            Err(source.origin.at(found.line).problem(message, format!("add a `[{name}]` section, which may be empty")))
        }
        None => Ok(()),
    }
}

fn read_hosts(
    inventory: &mut Inventory,
    group: GroupId,
    text: &str,
    line: usize,
    source: &Source,
) -> Result<(), Problem> {
    let origin = source.origin.at(line);
    let words = words::split(text, words::Syntax::Commented).map_err(|cause| origin.problem(cause, HOST_LINE))?;
    let Some((pattern, pairs)) = words.split_first() else { return Ok(()) };
    if pattern == "---" || (pattern.ends_with(':') && !pattern.ends_with("::")) {
        return Err(origin.problem("this is not a host's name", "if the file is YAML, end its name in `.yml`"));
    }
    let variables = (2..).zip(pairs).map(|(place, pair)| {
        let problem = || origin.problem(format!("word {place} is not `key=value`"), HOST_LINE);
        let (name, value) = pair.split_once('=').ok_or_else(problem)?;
        Ok((Arc::from(name), source.variable(line, literal::value(value))))
    });
    layout::add_hosts(inventory, group, pattern, &variables.collect::<Result<Vec<_>, Problem>>()?, line, source)
}
