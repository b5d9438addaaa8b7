//! Hosts, groups and variables, with Ansible's order and precedence.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use crate::data::{Data, Variable, Variables};
use crate::{Origin, Problem, limits};

pub type HostId = usize;
pub type GroupId = usize;

pub const ALL: GroupId = 0;
pub const UNGROUPED: GroupId = 1;

pub struct Host {
    pub name: Arc<str>,
    pub origin: Origin,
    pub variables: Variables,
    /// What `host_vars` holds for it.
    pub files: Variables,
    /// The groups that list it.
    pub direct: Vec<GroupId>,
    /// Those and all above them, from the weakest to the strongest.
    pub groups: Vec<GroupId>,
}

#[derive(Default)]
pub struct Group {
    pub name: Arc<str>,
    pub variables: Variables,
    /// What `group_vars` holds for it, in each of the inventory's folders. Read only once it has a host.
    pub files: Vec<Variables>,
    hosts: Vec<HostId>,
    children: Vec<GroupId>,
    parents: Vec<GroupId>,
    priority: i64,
    depth: usize,
}

/// An inventory that has been read.
#[derive(Default)]
pub struct Inventory {
    pub(crate) hosts: Vec<Host>,
    pub(crate) groups: Vec<Group>,
    /// What `-e` gave.
    pub(crate) extra: Variables,
    /// Where `group_vars` and `host_vars` are looked for.
    pub(crate) folders: Vec<PathBuf>,
    host_ids: HashMap<Arc<str>, HostId>,
    group_ids: HashMap<Arc<str>, GroupId>,
    values: usize,
}

impl Inventory {
    pub(crate) fn new(origin: &Origin) -> Result<Self, Problem> {
        let mut inventory = Self::default();
        inventory.add_group("all", origin)?;
        inventory.add_group("ungrouped", origin)?;
        inventory.add_child(ALL, UNGROUPED, origin)?;
        Ok(inventory)
    }

    pub(crate) fn host(&self, name: &str) -> Option<HostId> {
        self.host_ids.get(name).copied()
    }

    pub(crate) fn group(&self, name: &str) -> Option<GroupId> {
        self.group_ids.get(name).copied()
    }

    pub(crate) fn add_group(&mut self, name: &str, origin: &Origin) -> Result<GroupId, Problem> {
        if let Some(known) = self.group(name) {
            return Ok(known);
        }
        if self.groups.len() == limits::GROUPS {
            return Err(too_many(origin, limits::GROUPS, "groups"));
        }
        let name = Arc::<str>::from(name);
        self.group_ids.insert(Arc::clone(&name), self.groups.len());
        self.groups.push(Group { name, priority: 1, ..Group::default() });
        Ok(self.groups.len() - 1)
    }

    pub(crate) fn add_child(&mut self, parent: GroupId, child: GroupId, origin: &Origin) -> Result<(), Problem> {
        if child == ALL || self.walk([parent], |group| &group.parents).contains(&child) {
            let (parent, child) = (&self.groups[parent].name, &self.groups[child].name);
            let message = format!("`{child}` as a child of `{parent}` makes a loop of groups");
            return Err(origin.problem(message, "a group can't be its own descendant"));
        }
        if !self.groups[child].parents.contains(&parent) {
            self.groups[parent].children.push(child);
            self.groups[child].parents.push(parent);
        }
        Ok(())
    }

    /// Lists a host in a group. As in Ansible, a port counts only where the host is first named.
    pub(crate) fn add_host(
        &mut self,
        name: &str,
        group: GroupId,
        port: Option<Variable>,
        origin: &Origin,
    ) -> Result<HostId, Problem> {
        self.count(origin)?;
        let host = self.host(name).unwrap_or(self.hosts.len());
        if host == limits::HOSTS {
            return Err(too_many(origin, limits::HOSTS, "hosts"));
        }
        if host == self.hosts.len() {
            let name = Arc::<str>::from(name);
            self.host_ids.insert(Arc::clone(&name), host);
            let variables = port.into_iter().map(|port| ("ansible_port".into(), port)).collect();
            let (origin, files) = (origin.clone(), Variables::new());
            self.hosts.push(Host { name, origin, variables, files, direct: Vec::new(), groups: Vec::new() });
        }
        self.join(host, group);
        Ok(host)
    }

    pub(crate) fn join(&mut self, host: HostId, group: GroupId) {
        if !self.hosts[host].direct.contains(&group) {
            self.hosts[host].direct.push(group);
            self.groups[group].hosts.push(host);
        }
    }

    /// As in Ansible, a group that has the host's name gets the variable in its place.
    pub(crate) fn set_on_host(&mut self, host: HostId, name: Arc<str>, variable: Variable) -> Result<(), Problem> {
        self.count(&variable.origin)?;
        match self.group(&self.hosts[host].name) {
            Some(group) => self.set_on_group(group, name, variable)?,
            None => drop(self.hosts[host].variables.insert(name, variable)),
        }
        Ok(())
    }

    pub(crate) fn set_on_group(&mut self, group: GroupId, name: Arc<str>, variable: Variable) -> Result<(), Problem> {
        if &*name == "ansible_group_priority" {
            let priority = variable.value.as_key().and_then(|text| text.parse().ok());
            let problem = || variable.origin.problem("is not a whole number", "write a number, such as 10");
            self.groups[group].priority = priority.ok_or_else(|| problem().about(&name))?;
        } else {
            self.groups[group].variables.insert(name, variable);
        }
        Ok(())
    }

    fn count(&mut self, origin: &Origin) -> Result<(), Problem> {
        self.values += 1;
        match self.values > limits::VALUES {
            true => Err(too_many(origin, limits::VALUES, "hosts in groups and variables on hosts")),
            false => Ok(()),
        }
    }

    /// The groups that can be reached from `start`, nearest first, `start` included.
    fn walk(&self, start: impl IntoIterator<Item = GroupId>, next: fn(&Group) -> &Vec<GroupId>) -> Vec<GroupId> {
        let (mut queue, mut seen, mut found) = (VecDeque::from_iter(start), HashSet::new(), Vec::new());
        while let Some(group) = queue.pop_front() {
            if seen.insert(group) {
                found.push(group);
                queue.extend(next(&self.groups[group]));
            }
        }
        found
    }

    /// Fills `all` and `ungrouped`, and works out each host's groups.
    pub(crate) fn settle(&mut self, origin: &Origin) -> Result<(), Problem> {
        for group in UNGROUPED..self.groups.len() {
            if self.groups[group].parents.is_empty() {
                self.add_child(ALL, group, origin)?;
            }
        }
        for host in 0..self.hosts.len() {
            match self.hosts[host].direct.iter().any(|group| ![ALL, UNGROUPED].contains(group)) {
                true => self.hosts[host].direct.retain(|group| *group != UNGROUPED),
                false => self.join(host, UNGROUPED),
            }
        }
        self.groups[UNGROUPED].hosts.retain(|host| self.hosts[*host].direct.contains(&UNGROUPED));

        let (mut level, mut depth) = (HashSet::from([ALL]), 0);
        while !level.is_empty() {
            if depth > limits::DEPTH {
                return Err(too_many(origin, limits::DEPTH, "levels of groups"));
            }
            level.iter().for_each(|group| self.groups[*group].depth = depth);
            level = level.iter().flat_map(|group| &self.groups[*group].children).copied().collect();
            depth += 1;
        }
        let mut known = HashMap::new();
        for host in 0..self.hosts.len() {
            let groups = known.entry(self.hosts[host].direct.clone()).or_insert_with_key(|direct| {
                let mut groups = self.walk(direct.iter().copied(), |group| &group.parents);
                groups.sort_by_key(|id| (self.groups[*id].depth, self.groups[*id].priority, &self.groups[*id].name));
                groups
            });
            self.hosts[host].groups = groups.clone();
        }
        Ok(())
    }

    /// The hosts of a group and of the groups below it, in Ansible's order.
    pub(crate) fn members(&self, group: &str) -> Vec<HostId> {
        let groups = self.walk(self.group(group), |group| &group.children);
        let mut seen = HashSet::new();
        groups.iter().flat_map(|group| &self.groups[*group].hosts).copied().filter(|host| seen.insert(*host)).collect()
    }

    /// A host's variables, from the strongest layer to the weakest.
    pub(crate) fn layers(&self, host: HostId) -> impl Iterator<Item = &Variables> {
        let host = &self.hosts[host];
        let (all, others) = host.groups.split_at(host.groups.len().min(1));
        let written = host.groups.iter().rev().map(|id| &self.groups[*id].variables);
        let own = [&self.extra, &host.files, &host.variables];
        own.into_iter().chain(self.files(others)).chain(self.files(all)).chain(written)
    }

    fn files<'a>(&'a self, groups: &'a [GroupId]) -> impl Iterator<Item = &'a Variables> {
        let folders = (0..self.folders.len()).rev();
        folders.flat_map(move |folder| groups.iter().rev().filter_map(move |id| self.groups[*id].files.get(folder)))
    }

    /// Every definition, those of `-e` first.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = (&Arc<str>, &Variable)> {
        let groups = self.groups.iter().flat_map(|group| group.files.iter().chain([&group.variables]));
        let hosts = self.hosts.iter().flat_map(|host| [&host.files, &host.variables]);
        [&self.extra].into_iter().chain(groups).chain(hosts).flatten()
    }

    /// The definition of `name` that wins for `host`.
    pub(crate) fn variable(&self, host: HostId, name: &str) -> Option<&Variable> {
        self.layers(host).find_map(|layer| layer.get(name))
    }

    /// The inventory as `ansible-inventory --list` prints it: Jinja is not evaluated, nor inline Vault decrypted.
    pub fn list(&self) -> Json {
        let mut listing = Map::new();
        for (id, group) in self.groups.iter().enumerate() {
            let hosts: Vec<_> = group.hosts.iter().filter(|_| id != ALL).map(|id| &*self.hosts[*id].name).collect();
            let children: Vec<_> = group.children.iter().map(|id| &*self.groups[*id].name).collect();
            let parts = [("hosts", hosts), ("children", children)].into_iter().filter(|(_, names)| !names.is_empty());
            let parts: Map<_, _> = parts.map(|(key, names)| (key.to_owned(), json!(names))).collect();
            if !parts.is_empty() {
                listing.insert(group.name.to_string(), parts.into());
            }
        }
        let hostvars = self.hosts.iter().enumerate().filter_map(|(id, host)| {
            let mut variables = Map::new();
            for (name, variable) in self.layers(id).flatten() {
                variables.entry(&**name).or_insert_with(|| Data::to_json(&variable.value));
            }
            (!variables.is_empty()).then_some((&*host.name, variables))
        });
        listing.insert("_meta".into(), json!({"hostvars": hostvars.collect::<Json>()}));
        listing.into()
    }
}

fn too_many(origin: &Origin, limit: usize, what: &str) -> Problem {
    origin.problem(format!("the inventory has more than {limit} {what}"), "keep only the cluster's hosts in it")
}
