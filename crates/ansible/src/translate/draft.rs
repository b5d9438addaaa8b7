//! A cluster file in the making, and the variables that it is made from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use kubewright_spec::Role;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value as Json, json};

use super::table::{Fate, Row, Section, names};
use super::values::{self, Kind};
use super::{Translation, Withheld, connection, print, tidy};
use crate::inventory::HostId;
use crate::jinja::{Evaluator, Failure, facts};
use crate::projects::Project;
use crate::{Origin, Problem, Refused};

/// A host of the cluster.
#[derive(Clone, Copy)]
pub struct Member {
    /// Its place in the file's `hosts`.
    pub index: usize,
    pub host: HostId,
    pub role: Role,
}

pub struct Draft {
    pub evaluator: Arc<Evaluator>,
    /// The control-plane hosts come first.
    pub members: Arc<[Member]>,
    /// The host whose variables speak for the cluster.
    pub first: Member,
    pub(super) project: &'static Project,
    pub(super) sections: Vec<&'static Section>,
    /// The variables that were read for the cluster as a whole.
    pub(super) shared: BTreeSet<String>,
    pub(super) losses: BTreeSet<Problem>,
    /// Every variable that has a definition or a default anywhere.
    defined: HashSet<Arc<str>>,
    origin: Origin,
    file: Json,
    hosts: Vec<Json>,
    notes: BTreeSet<Problem>,
    refusals: BTreeSet<Problem>,
    secrets: BTreeMap<String, Withheld>,
    sources: BTreeMap<String, (Origin, String)>,
}

impl Draft {
    pub fn new(
        evaluator: Arc<Evaluator>,
        project: &'static Project,
        sections: Vec<&'static Section>,
        (first, members): (Member, Arc<[Member]>),
        origin: Origin,
    ) -> Self {
        let place = |member: &Member| (evaluator.inventory.hosts[member.host].origin.clone(), String::new());
        let hosts = members.iter().map(|member| (format!("hosts[{}]", member.index), place(member)));
        Self {
            sources: hosts.chain([(String::new(), (origin.clone(), String::new()))]).collect(),
            file: json!({"apiVersion": "kubewright/v1", "name": project.cluster, "kubernetes": {"distribution": project.distribution}}),
            hosts: members.iter().map(|member| json!({"role": member.role})).collect(),
            defined: evaluator.names().cloned().collect(),
            shared: BTreeSet::new(),
            losses: BTreeSet::new(),
            notes: BTreeSet::new(),
            refusals: BTreeSet::new(),
            secrets: BTreeMap::new(),
            evaluator,
            members,
            first,
            project,
            sections,
            origin,
        }
    }

    pub(super) fn fill(&mut self) {
        connection::translate(self);
        for section in self.sections.clone() {
            if self.holds(section) {
                section.rows.iter().for_each(|row| self.copy(row));
            }
        }
        (self.project.translate)(self);
        crate::projects::translate_additions(self);
        self.account();
    }

    pub(super) fn holds(&mut self, section: &Section) -> bool {
        let holds = |when| self.evaluator.evaluate(self.first.host, &format!("true if ({when}) else false"));
        match Some(section.when).filter(|when| !when.is_empty()).map(holds) {
            None => true,
            Some(Ok(value)) => values::is_on(&value),
            Some(Err(failure)) => {
                self.fail("", failure);
                false
            }
        }
    }

    /// The row that counts for a variable.
    pub(super) fn row(&self, variable: &str) -> Option<(&'static Section, &'static Row)> {
        let mut rows = self.sections.iter().flat_map(|section| section.rows.iter().map(move |row| (*section, row)));
        rows.find(|(_, row)| names(row.variables, variable))
    }

    fn copy(&mut self, row: &Row) {
        let Fate::Copied(setting, kind) = row.fate else { return };
        let is_unusual = |value: &Json| row.usual != Some(&values::text(value));
        for variable in row.variables.split(' ').filter(|name| self.defined.contains(*name)).collect::<Vec<_>>() {
            if let Some(setting) = setting.strip_prefix("hosts[].") {
                for member in self.members.clone().iter() {
                    let value = self.get_for(member.host, variable);
                    if let Some(value) = self.convert(member.host, variable, value, kind).filter(is_unusual) {
                        self.set_on(member, setting, value, variable);
                    }
                }
            } else if let Some(value) = self.get_as(variable, kind).filter(is_unusual) {
                self.set(setting, value, variable);
            }
        }
    }

    fn convert(&mut self, host: HostId, variable: &str, value: Option<Json>, kind: Kind) -> Option<Json> {
        let converted = kind.convert(&value?);
        if converted.is_none() {
            self.lose_for(host, variable, "the cluster file has no such value");
        }
        converted
    }

    /// A host's value of a variable, unless it is empty. One that can't be evaluated is reported.
    pub fn get_for(&mut self, host: HostId, variable: &str) -> Option<Json> {
        self.defined.get(variable)?;
        let value = self.evaluator.get(host, variable).map_err(|failure| self.fail(variable, failure));
        value.ok().flatten().filter(|value| !values::is_empty(value))
    }

    pub fn text_for(&mut self, host: HostId, variable: &str) -> Option<String> {
        self.get_for(host, variable).as_ref().map(values::text)
    }

    /// The cluster's value of a variable. A host that has another is reported.
    pub fn get(&mut self, variable: &str) -> Option<Json> {
        self.shared.insert(variable.to_owned());
        self.get_for(self.first.host, variable)
    }

    pub fn get_as(&mut self, variable: &str, kind: Kind) -> Option<Json> {
        let value = self.get(variable);
        self.convert(self.first.host, variable, value, kind)
    }

    pub fn text(&mut self, variable: &str) -> Option<String> {
        self.get(variable).as_ref().map(values::text)
    }

    pub fn list(&mut self, variable: &str) -> Vec<String> {
        self.get(variable).as_ref().map(values::list).unwrap_or_default()
    }

    pub fn is_on(&mut self, variable: &str) -> bool {
        self.get(variable).as_ref().is_some_and(values::is_on)
    }

    pub fn is_written(&self, variable: &str) -> bool {
        self.is_written_for(self.first.host, variable)
    }

    pub fn is_written_for(&self, host: HostId, variable: &str) -> bool {
        self.defined.contains(variable) && self.evaluator.written(host, variable).is_some()
    }

    fn fail(&mut self, variable: &str, failure: Failure) {
        let is_vital = matches!(failure, Failure::Locked(_)) || self.row(variable).is_some_and(|(_, row)| row.vital);
        let mut problem = Problem::from(failure);
        if !variable.is_empty() && problem.key != variable {
            problem =
                Problem { message: format!("in `{}`: {}", problem.key, problem.message), ..problem }.about(variable);
        }
        if is_vital {
            self.refusals.insert(problem);
        } else {
            self.losses.insert(Problem { message: format!("not carried over: {}", problem.message), ..problem });
        }
    }

    fn origin(&self, host: HostId, variable: &str) -> Origin {
        self.evaluator.written(host, variable).map_or(&self.origin, |found| &found.origin).clone()
    }

    /// Says that a variable which changes the cluster is not carried over.
    pub fn lose(&mut self, variable: &str, why: &str) {
        self.lose_for(self.first.host, variable, why);
    }

    pub fn lose_for(&mut self, host: HostId, variable: &str, why: &str) {
        self.losses.insert(self.origin(host, variable).problem(format!("not carried over: {why}"), "").about(variable));
    }

    /// Says that the parts of a variable's map other than `known` are not carried over.
    pub fn lose_others(&mut self, variable: &str, map: &Json, known: &str) {
        for (key, _) in values::entries(map).filter(|(key, value)| !names(known, key) && !values::is_off(value)) {
            self.lose(variable, &format!("the cluster file has no setting for its `{key}`"));
        }
    }

    /// Says how Kubewright differs, where the cluster does the same job all the same.
    pub fn note(&mut self, variable: &str, note: &str) {
        self.note_for(self.first.host, variable, note);
    }

    pub fn note_for(&mut self, host: HostId, variable: &str, note: &str) {
        self.notes.insert(self.origin(host, variable).problem(note, "").about(variable));
    }

    /// What has been set at a dotted path.
    pub fn setting(&self, path: &str) -> &Json {
        path.split('.').fold(&self.file, |block, key| &block[key])
    }

    pub fn host(&self, member: &Member) -> &Json {
        &self.hosts[member.index]
    }

    /// Merges a value into the setting at a dotted path.
    pub fn set(&mut self, path: &str, value: impl Into<Json>, variable: &str) {
        if let Some(value) = self.admit(self.first.host, path, value.into(), variable) {
            let source = (self.origin(self.first.host, variable), variable.to_owned());
            self.sources.entry(path.to_owned()).or_insert(source);
            values::merge(&mut self.file, values::nested(path, value));
        }
    }

    pub fn set_on(&mut self, member: &Member, path: &str, value: impl Into<Json>, variable: &str) {
        if let Some(value) = self.admit(member.host, path, value.into(), variable) {
            if member.index == 0 && tidy::may_hoist(path) {
                let source = (self.origin(member.host, variable), variable.to_owned());
                self.sources.insert(path.to_owned(), source);
            }
            values::merge(&mut self.hosts[member.index], values::nested(path, value));
        }
    }

    /// Adds an item to the list at a dotted path, unless it is there.
    pub fn push(&mut self, path: &str, item: impl Into<Json>, variable: &str) {
        let (item, items) = (item.into(), values::items(self.setting(path)));
        if !items.contains(&item) {
            self.set(path, [items, &[item]].concat(), variable);
        }
    }

    /// Keeps facts' placeholders and secrets out of the file.
    fn admit(&mut self, host: HostId, path: &str, mut value: Json, variable: &str) -> Option<Json> {
        if tidy::any_text(&value, &facts::is_in) {
            self.lose_for(host, variable, &format!("`{path}` would depend on a fact that only the host knows"));
            return None;
        }
        for key in tidy::remove_secrets(path, &mut value, &|text| self.evaluator.is_secret(text)) {
            self.lose_for(host, variable, &format!("`{key}` looks like a secret, and would be in the clear"));
        }
        (!values::is_empty(&value)).then_some(value)
    }

    /// A reference to the secret that a variable is. Importing needs no vault password for it, but checks one.
    pub fn secret_for(&mut self, host: HostId, variable: &str, name: &str) -> Option<Json> {
        self.defined.get(variable)?;
        let value = match self.evaluator.get(host, variable) {
            Ok(value) => Ok(value.filter(|value| !values::is_empty(value))?),
            Err(failure @ Failure::Locked(_)) if self.evaluator.vault.has_password() => {
                self.fail(variable, failure);
                return None;
            }
            Err(failure) => Err(failure.into()),
        };
        let text =
            |value: Json| value.as_str().map_or_else(|| value.to_string(), |text| text.trim_end_matches('\n').into());
        Some(self.withhold_result(host, variable, name, value.map(|value| text(value).into())))
    }

    /// A reference to a secret that is a part of a variable.
    pub fn withhold(&mut self, variable: &str, name: &str, value: &str) -> Json {
        let unknown =
            || self.origin(self.first.host, variable).problem("a secret in it can't be evaluated", "").about(variable);
        let value = if facts::is_in(value) { Err(unknown()) } else { Ok(value.into()) };
        self.withhold_result(self.first.host, variable, name, value)
    }

    fn withhold_result(
        &mut self,
        host: HostId,
        variable: &str,
        name: &str,
        value: Result<SecretString, Problem>,
    ) -> Json {
        let name = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let is_same = |known: &Withheld| {
            known.value.as_ref().map(ExposeSecret::expose_secret) == value.as_ref().map(ExposeSecret::expose_secret)
        };
        // Another value gets the host's place after its name, or else the first number that is free.
        let mut names = [name.clone()].into_iter().chain((host + 1..).map(|number| format!("{name}_{number}")));
        let name = names.find(|name| self.secrets.get(name).is_none_or(is_same)).unwrap_or_default();
        let secret = Withheld { origin: self.origin(host, variable), variable: variable.to_owned(), value };
        self.secrets.entry(name.clone()).or_insert(secret);
        json!({"env": name})
    }

    pub(super) fn finish(mut self) -> Result<Translation, Refused> {
        let own = self.get("kubewright");
        tidy::hoist(&mut self.file, &mut self.hosts);
        self.file["hosts"] = std::mem::take(&mut self.hosts).into();
        values::entries(&own.unwrap_or_default()).for_each(|(key, value)| self.set(key, value.clone(), "kubewright"));
        for member in self.members.clone().iter() {
            if self.file["hosts"][member.index]["address"].is_null() && self.refusals.is_empty() {
                let problem =
                    self.origin(member.host, "ansible_host").problem("is no address", "give it a plain value");
                self.refusals.insert(problem.about("ansible_host"));
            }
        }
        if !self.refusals.is_empty() {
            return Err(Refused(self.refusals.into_iter().collect()));
        }
        Ok(Translation {
            project: self.project.title,
            text: print::yaml(&self.file),
            document: self.file,
            losses: self.losses.into_iter().collect(),
            notes: self.notes.into_iter().collect(),
            secrets: self.secrets,
            sources: self.sources,
        })
    }
}
