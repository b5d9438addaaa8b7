//! From what a host has and what it should have to the work between them. Pure.

use std::collections::{HashMap, HashSet};

use kubewright_artifacts::{Arch, ImageRef};

use super::receipt::PENDING;
use super::{File, Generated, Key, Kind, Part, Process, Resource, State};
use crate::{Change, Verb, fingerprint};

/// The status of a file that holds a secret.
pub(super) const SECRET: &str = "secret";

/// What one part calls for on one host.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// The part's name.
    pub part: String,
    /// The parts that it needs.
    pub needs: Vec<&'static str>,
    /// The work, for people.
    pub changes: Vec<Change>,
    /// It only removes things, and may do so only once all the work in the API is done.
    pub follows_api: bool,
    pub(super) puts: Vec<Put>,
    /// Processes that read something which is about to change, with their parts.
    pub(super) outdated: Vec<(Key, &'static str)>,
    pub(super) undos: Vec<Key>,
}

#[derive(Clone, Debug)]
pub(super) struct Put {
    pub(super) resource: Resource,
    /// What to note in the receipt afterwards.
    pub(super) status: String,
    /// Not in the receipt yet, so what is there now must be saved first.
    pub(super) is_new: bool,
    pub(super) restart: bool,
    /// The probe has shown that it can be put in place.
    pub(super) is_assured: bool,
}

impl Work {
    /// Whether the host already has the part.
    pub fn is_empty(&self) -> bool {
        self.puts.is_empty() && self.undos.is_empty()
    }

    /// Whether something that is running will be stopped.
    pub fn interrupts(&self) -> bool {
        self.puts.iter().any(|put| put.restart)
            || self.undos.iter().any(|key| matches!(key.kind, Kind::Pod | Kind::Unit))
    }

    /// The resources that will be put in place.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.puts.iter().map(|put| &put.resource)
    }

    /// The images that will be sent.
    pub fn images(&self) -> impl Iterator<Item = (&ImageRef, Arch)> {
        self.puts.iter().filter_map(|put| match &put.resource {
            Resource::Image(reference, arch) => Some((reference, *arch)),
            _ => None,
        })
    }
}

/// The work for each of `parts`, in their order, then for each part that is no longer wanted.
pub fn diff(parts: &[Part], state: &State) -> Vec<Work> {
    let resources = || parts.iter().flat_map(|part| part.resources.iter().map(move |resource| (part, resource)));
    let mut differ = Differ { state, inputs: HashMap::new(), changed: HashSet::new() };
    let mut works: Vec<_> = parts.iter().map(|part| differ.work(part)).collect();

    for (part, resource) in resources() {
        let (Resource::Unit(process) | Resource::StaticPod(process)) = resource else { continue };
        let is_input = |put: &Put| process.inputs.iter().any(|input| Some(input.as_str()) == put.resource.path());
        for work in works.iter_mut().filter(|work| work.puts.iter().any(is_input)) {
            work.outdated.extend(state.receipt.claims(&resource.key()).then(|| (resource.key(), part.name)));
        }
    }

    // While a part is deferred, what is wanted is not wholly known.
    if parts.iter().any(|part| part.deferred) {
        return works;
    }
    let wanted: HashSet<_> = resources().map(|(_, resource)| resource.key()).collect();
    for (key, entry) in state.receipt.in_undo_order() {
        if wanted.contains(key) || key.kind.outlives_its_part() {
            continue;
        }
        add_undo(&mut works, &entry.part, key.clone(), key.kind == Kind::Datapath);
    }
    for (part, resource) in resources().filter(|(part, _)| part.transient) {
        add_undo(&mut works, part.name, resource.key(), true);
    }
    works
}

fn add_undo(works: &mut Vec<Work>, part: &str, key: Key, follows_api: bool) {
    let index = works.iter().position(|work| work.part == part && work.follows_api == follows_api);
    let index = index.unwrap_or_else(|| {
        works.push(Work { part: part.into(), follows_api, ..Work::default() });
        works.len() - 1
    });
    works[index].changes.push(Change::new(Verb::Remove, &key));
    works[index].undos.push(key);
}

struct Differ<'a> {
    state: &'a State,
    /// The status that each path seen so far should have.
    inputs: HashMap<&'a str, String>,
    /// The paths seen so far that will change.
    changed: HashSet<&'a str>,
}

impl<'a> Differ<'a> {
    fn work(&mut self, part: &'a Part) -> Work {
        let mut work = Work { part: part.name.into(), needs: part.needs.clone(), ..Work::default() };
        for resource in &part.resources {
            let (key, status) = (resource.key(), self.status(resource));
            let is_new = !self.state.receipt.claims(&key);
            let change = self.change(resource, &key, &status);
            if let Some(path) = resource.path() {
                self.inputs.insert(path, status.clone());
                self.changed.extend(change.is_some().then_some(path));
            }
            if change.is_some() || (is_new && matches!(resource, Resource::Leftover(_))) {
                let restart = change.as_ref().is_some_and(|change| change.action == Verb::Restart);
                let status =
                    if matches!(resource, Resource::File(File { secret: true, .. })) { SECRET.into() } else { status };
                let is_assured = self.state.writable.contains(&key);
                work.puts.push(Put { resource: resource.clone(), status, is_new, restart, is_assured });
            }
            work.changes.extend(change);
        }
        work
    }

    /// Stands for what the resource is made from.
    fn status(&self, resource: &Resource) -> String {
        match resource {
            Resource::File(file) => fingerprint([&file.text]),
            Resource::Generated(Generated { from: Some(from), .. }) => from.clone(),
            Resource::Binary { program, .. } => format!("{}-{}-{}", program.name, program.version, program.arch),
            Resource::Unit(process) | Resource::StaticPod(process) | Resource::Reload(process) => {
                fingerprint(process.inputs.iter().filter_map(|input| self.inputs.get(input.as_str())))
            }
            _ => "done".into(),
        }
    }

    fn change(&self, resource: &Resource, key: &Key, status: &str) -> Option<Change> {
        let found = self.state.found(key);
        let recorded = self.state.receipt.status(key);
        let unless = |in_place: bool, verb| (!in_place).then(|| Change::new(verb, key));
        match resource {
            Resource::File(file) => self.file(file, key),
            Resource::Generated(Generated { from: None, .. }) => {
                unless(found.is_some() && recorded != Some(PENDING), Verb::Create)
            }
            Resource::Generated(_) => self.by_digest(key, status),
            Resource::Binary { program, .. } => {
                let change = self.by_digest(key, status)?;
                Some(if change.note.is_some() { change } else { change.noting(&program.version) })
            }
            Resource::Unit(process) => {
                let says = |property| found.is_some_and(|found| found.lines().any(|line| line == property));
                unless(says("ActiveState=active"), Verb::Start)
                    .or_else(|| unless(self.is_current(process, recorded, status), Verb::Restart))
                    .or_else(|| unless(!says("unsteady"), Verb::Start))
                    .or_else(|| Some(unless(says("UnitFileState=enabled"), Verb::Update)?.noting("enable")))
            }
            Resource::StaticPod(process) => unless(recorded.is_some(), Verb::Start)
                .or_else(|| unless(self.is_current(process, recorded, status), Verb::Restart)),
            Resource::Reload(process) => unless(self.is_current(process, recorded, status), Verb::Update),
            Resource::Sysctl { value, .. } => {
                let in_place = found.is_some_and(|found| found.split_whitespace().eq(value.split_whitespace()));
                Some(unless(in_place, Verb::Update)?.noting(value))
            }
            Resource::Setting(setting) => {
                Some(unless(found == Some(setting.value()), Verb::Update)?.noting(setting.value()))
            }
            Resource::CgroupFlags(_) => unless(false, Verb::Create),
            Resource::Module(_) | Resource::Package(_) | Resource::UfwRule(_) => unless(found.is_some(), Verb::Create),
            Resource::Route { via, .. } => {
                let in_place = self.state.gateway(&key.name) == Some(&via.to_string());
                Some(unless(in_place, Verb::Create)?.noting(format!("via {via}")))
            }
            Resource::Image(..) => {
                let present = self.state.has_image(&key.name).unwrap_or(recorded.is_some());
                unless(present && recorded != Some(PENDING), Verb::Create)
            }
            Resource::Leftover(_) => None,
        }
    }

    fn file(&self, file: &File, key: &Key) -> Option<Change> {
        let found = self.state.file(key);
        let change = Change::new(if found.is_some() { Verb::Update } else { Verb::Create }, key);
        let (access, text) = found.unwrap_or_default();
        // Someone else's file may hold a secret, and so may one that was secret when it was written.
        let was_secret = self.state.receipt.status(key).map_or(!text.is_empty(), |status| status == SECRET);
        let change = match (file.secret, was_secret) {
            (true, _) => change,
            (false, true) => change.diffing("", &file.text).noting("replaced whole"),
            (false, false) => change.diffing(text, &file.text),
        };
        if !access.is_empty() && access != format!("{:o} 0", file.mode) {
            return Some(change.noting(format!("mode {:o}, owned by root", file.mode)));
        }
        (access.is_empty() || text != file.text).then_some(change)
    }

    /// For files whose status in the receipt is followed by the digest that they had.
    fn by_digest(&self, key: &Key, status: &str) -> Option<Change> {
        let Some(found) = self.state.found(key) else { return Some(Change::new(Verb::Create, key)) };
        let update = Change::new(Verb::Update, key);
        match self.state.receipt.status(key).and_then(|recorded| recorded.split_once(' ')) {
            Some((made_from, digest)) if made_from == status => {
                (!found.starts_with(digest)).then(|| update.noting("it was changed on the host"))
            }
            _ => Some(update),
        }
    }

    fn is_current(&self, process: &Process, recorded: Option<&str>, status: &str) -> bool {
        recorded == Some(status) && !process.inputs.iter().any(|input| self.changed.contains(input.as_str()))
    }
}

#[cfg(test)]
mod tests;
