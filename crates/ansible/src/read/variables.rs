//! `group_vars`, `host_vars` and `-e`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{YAML_EXTENSIONS, has_yaml_name, list, open, words, yaml};
use crate::data::{Data, Source, Variables};
use crate::{Inventory, Problem, Vault};

/// A `group_vars` or `host_vars` folder.
struct Folder {
    path: PathBuf,
    names: HashSet<String>,
}

impl Folder {
    fn new(path: PathBuf) -> Result<Self, Problem> {
        let names = if path.is_dir() { list(&path, 0)?.into_iter().collect() } else { HashSet::new() };
        Ok(Self { path, names })
    }

    /// Reads the first there is of `NAME`, `NAME.yml`, `NAME.yaml` and `NAME.json`.
    fn read(&self, name: &str, vault: &Vault, into: &mut Variables) -> Result<(), Problem> {
        if self.names.is_empty() {
            return Ok(());
        }
        let mut candidates = [name.to_owned()].into_iter().chain(YAML_EXTENSIONS.map(|end| format!("{name}.{end}")));
        let found = candidates.find(|candidate| self.names.contains(candidate));
        found.map_or(Ok(()), |found| read_path(&self.path.join(found), vault, into, 0))
    }
}

fn read_path(path: &Path, vault: &Vault, into: &mut Variables, depth: usize) -> Result<(), Problem> {
    if !path.is_dir() {
        let (text, source) = open(path, vault)?;
        return read_text(&text, &source, into).map_err(|problem| problem.found_in(&text));
    }
    let paths = list(path, depth)?.into_iter().filter(|name| !name.ends_with('~')).map(|name| path.join(name));
    paths
        .filter(|path| if path.is_dir() { path.extension().is_none() } else { path.is_file() && has_yaml_name(path) })
        .try_for_each(|path| read_path(&path, vault, into, depth + 1))
}

fn read_text(text: &str, source: &Source, into: &mut Variables) -> Result<(), Problem> {
    match yaml::parse(text, &source.origin)? {
        Data::List(items) if items.is_empty() => {}
        root @ (Data::Map(_) | Data::Null) => into.extend(source.variables(&root)),
        _ => return Err(source.origin.at(1).problem("this is not a map of variables", "write `name: value` lines")),
    }
    Ok(())
}

impl Inventory {
    /// Reads the files of each group that has a host, unless they have been read.
    pub(crate) fn read_group_files(&mut self, vault: &Vault) -> Result<(), Problem> {
        let folders = self.folders.iter().map(|folder| Folder::new(folder.join("group_vars")));
        let folders = folders.collect::<Result<Vec<_>, _>>()?;
        for id in self.hosts.iter().flat_map(|host| &host.groups) {
            let group = &mut self.groups[*id];
            for folder in folders.iter().skip(group.files.len()) {
                let mut variables = Variables::new();
                folder.read(&group.name, vault, &mut variables)?;
                group.files.push(variables);
            }
        }
        Ok(())
    }

    pub(super) fn read_host_files(&mut self, vault: &Vault) -> Result<(), Problem> {
        for folder in &self.folders {
            let folder = Folder::new(folder.join("host_vars"))?;
            self.hosts.iter_mut().try_for_each(|host| folder.read(&host.name, vault, &mut host.files))?;
        }
        Ok(())
    }
}

pub fn extra(arguments: &[String], vault: &Vault) -> Result<Variables, Problem> {
    let (source, mut variables) = (Source::named("-e"), Variables::new());
    let malformed = |cause: &str| source.origin.problem(cause, "write `key=value`, a JSON object or `@FILE`");
    for argument in arguments {
        if let Some(path) = argument.strip_prefix('@') {
            read_path(Path::new(path), vault, &mut variables, 0)?;
        } else if argument.starts_with(['{', '[']) {
            read_text(argument, &source, &mut variables)?;
        } else {
            for word in words::split(argument, words::Syntax::Jinja).map_err(malformed)? {
                let (name, value) = word.split_once('=').ok_or_else(|| malformed("a word has no `=`"))?;
                variables.insert(name.into(), source.variable(0, Data::text(value)));
            }
        }
    }
    Ok(variables)
}
