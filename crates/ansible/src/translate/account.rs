//! Accounting for the variables that did not become settings, so that none is dropped in silence.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use kubewright_spec::Role;

use super::table::{Fate, Row};
use super::{Draft, values};
use crate::inventory::HostId;

impl Draft {
    pub(super) fn account(&mut self) {
        for (variable, hosts) in self.samples() {
            let row = self.row(&variable).filter(|(section, _)| self.holds(section)).map(|(_, row)| row);
            match row.map(|row| (row, row.fate)) {
                Some((row, Fate::Lost | Fate::Noted(_))) => self.check_unused(&variable, &hosts, row),
                _ if self.shared.contains(&*variable) => self.check_shared(&variable, &hosts),
                _ => {}
            }
        }
        let notes = self.sections.clone().into_iter().flat_map(|section| section.rows);
        for row in notes.filter(|row| row.default == Some("true")) {
            if let (Fate::Noted(note), false) = (row.fate, self.is_written(row.variables)) {
                self.note(row.variables, note);
            }
        }
    }

    /// Each variable, with the hosts worth evaluating it for: those that define it themselves, the control plane, and
    /// the first and last of the hosts that have the same groups.
    fn samples(&self) -> BTreeMap<Arc<str>, Vec<HostId>> {
        let inventory = &self.evaluator.inventory;
        let mut whole = HashSet::new();
        for members in [self.members.to_vec(), self.members.iter().rev().copied().collect()] {
            let mut seen = HashSet::new();
            let chosen = members.iter().filter(|member| {
                seen.insert(&inventory.hosts[member.host].groups) || member.role == Role::ControlPlane
            });
            whole.extend(chosen.map(|member| member.host));
        }
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for member in self.members.iter() {
            let host = &inventory.hosts[member.host];
            let layers = match whole.contains(&member.host) {
                true => inventory.layers(member.host).collect(),
                false => vec![&host.files, &host.variables],
            };
            layers
                .into_iter()
                .flatten()
                .for_each(|(name, _)| samples.entry(Arc::clone(name)).or_default().push(member.host));
        }
        samples
    }

    fn check_unused(&mut self, variable: &str, hosts: &[HostId], row: &Row) {
        let is_idle = |host: &HostId| match (self.evaluator.get(*host, variable), row.fate, row.default) {
            (Ok(Some(value)), Fate::Lost, Some("true")) => values::is_on(&value),
            (Ok(Some(value)), Fate::Lost, Some(default)) => values::list(&value).join(",") == default,
            (Ok(value), ..) => value.as_ref().is_none_or(values::is_off),
            (Err(_), ..) => false,
        };
        match (hosts.iter().find(|host| !is_idle(host)), row.fate, row.default) {
            (None, ..) => {}
            (Some(host), Fate::Noted(note), _) => self.note_for(*host, variable, note),
            (Some(host), _, Some(default)) => {
                self.lose_for(*host, variable, &format!("Kubewright has only `{default}`"))
            }
            (Some(host), ..) => self.lose_for(*host, variable, "the cluster file has no setting for it"),
        }
    }

    fn check_shared(&mut self, variable: &str, hosts: &[HostId]) {
        let value =
            |host| self.evaluator.get(host, variable).ok().map(|value| values::text(&value.unwrap_or_default()));
        let Some(first) = value(self.first.host).filter(|first| !crate::jinja::facts::is_in(first)) else { return };
        if let Some(host) = hosts.iter().find(|host| value(**host).is_some_and(|other| other != first)) {
            let [name, first] =
                [*host, self.first.host].map(|host| Arc::clone(&self.evaluator.inventory.hosts[host].name));
            self.lose_for(
                *host,
                variable,
                &format!("{name} has another value than {first}, whose value the cluster takes"),
            );
        }
    }
}
