//! The projects whose inventories are understood, each with the table of its variables.

mod common;
mod k3s_ansible;
mod k3s_flags;
mod k3s_io;
mod k8s_network;
mod kubespray;
mod manual;
mod registries;
mod vexxhost;

use std::collections::HashSet;
use std::sync::Arc;

use kubewright_spec::Role;

pub use manual::reference;

use crate::data::{Data, Source, Variables};
use crate::inventory::HostId;
use crate::jinja::Evaluator;
use crate::read::yaml;
use crate::translate::table::{Fate, Section, names};
use crate::translate::{Draft, Member, connection};
use crate::{Inventory, Problem, Request};

/// In the order in which they are tried.
pub const PROJECTS: [&Project; 5] =
    [&kubespray::PROJECT, &k3s_ansible::PROJECT, &k3s_io::PROJECT, &vexxhost::PROJECT, &k8s_network::PROJECT];

pub struct Project {
    pub title: &'static str,
    pub distribution: &'static str,
    /// The cluster's name, unless a variable gives one.
    pub cluster: &'static str,
    pub control_plane: Groups,
    pub workers: Groups,
    /// Variables or groups that tell it from another project with the same groups.
    pub signs: &'static str,
    /// The groups that its playbooks make, each with those that it is made of.
    pub derived: &'static [(&'static str, &'static str)],
    pub table: &'static [Section],
    /// Makes settings of the table's `read` rows.
    pub translate: fn(&mut Draft),
}

/// The groups of a role.
pub struct Groups {
    pub names: &'static str,
    /// A variable that names another in their place.
    pub variable: Option<&'static str>,
}

impl Groups {
    fn hosts(&self, inventory: &Inventory) -> Vec<HostId> {
        let named = self.variable.and_then(|variable| inventory.definitions().find(|(name, _)| &***name == variable));
        let named = named.and_then(|(_, variable)| variable.value.as_key());
        // Of Ansible's host patterns, the union.
        named.as_deref().unwrap_or(self.names).split([' ', ':', ',']).flat_map(|name| inventory.members(name)).collect()
    }
}

/// Finds the project that an inventory was written for, and its cluster's hosts.
pub fn recognise(mut inventory: Inventory, request: &Request) -> Result<Draft, Problem> {
    let origin = request.origin();
    let variables: HashSet<_> = inventory.definitions().map(|(name, _)| Arc::clone(name)).collect();
    let shows = |project: &Project| {
        let groups = inventory.groups.iter().map(|group| &group.name);
        variables.iter().chain(groups).any(|name| names(project.signs, name))
    };
    let unknown = || {
        let remedy = "put the control-plane hosts in `kube_control_plane` (Kubespray), `master` or `server` (k3s), \
                      or `controllers` (VEXXHOST)";
        origin.problem("no group of control-plane hosts was found", remedy)
    };
    let candidates: Vec<_> =
        PROJECTS.into_iter().filter(|project| !project.control_plane.hosts(&inventory).is_empty()).collect();
    let unsigned = candidates.iter().find(|project| project.title != k8s_network::PROJECT.title);
    let project = *candidates.iter().find(|project| shows(project)).or(unsigned).ok_or_else(unknown)?;

    let mut sections = vec![&connection::TABLE];
    if shows(&k8s_network::PROJECT) && project.title != k8s_network::PROJECT.title {
        sections.extend(k8s_network::PROJECT.table);
    }
    sections.extend(project.table);

    for (group, sources) in project.derived {
        let group = inventory.add_group(group, &origin)?;
        let hosts: Vec<_> = sources.split(' ').flat_map(|source| inventory.members(source)).collect();
        hosts.into_iter().for_each(|host| inventory.join(host, group));
    }
    inventory.settle(&origin)?;
    inventory.read_group_files(&request.vault)?;

    let roles = [(&project.control_plane, Role::ControlPlane), (&project.workers, Role::Worker)];
    let hosts =
        roles.into_iter().flat_map(|(groups, role)| groups.hosts(&inventory).into_iter().map(move |host| (host, role)));
    let mut seen = HashSet::new();
    let hosts = hosts.filter(|(host, _)| seen.insert(*host)).enumerate();
    let members: Arc<[_]> = hosts.map(|(index, (host, role))| Member { index, host, role }).collect();
    let first = *members.first().ok_or_else(unknown)?;
    let evaluator = Evaluator::new(inventory, defaults(&sections, project), request.vault.clone());
    Ok(Draft::new(evaluator, project, sections, (first, members), origin))
}

fn defaults(sections: &[&Section], project: &Project) -> Variables {
    let source = Source::named(&format!("the defaults of {}", project.title));
    let rows = sections.iter().flat_map(|section| section.rows).filter(|row| !matches!(row.fate, Fate::Harmless));
    let defaults = rows.filter_map(|row| Some((row.variables, row.default?))).flat_map(|(variables, default)| {
        let value = if default.contains("{{") { Data::text(default) } else { yaml::plain(default) };
        let variable = source.variable(0, value);
        variables.split(' ').map(move |name| (name.into(), variable.clone()))
    });
    defaults.collect()
}

/// Translates the variables of roles that may be added to any project's playbooks.
pub fn translate_additions(draft: &mut Draft) {
    k8s_network::translate(draft);
}
