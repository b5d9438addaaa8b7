//! The programs and images that hosts are sent.

use std::collections::BTreeSet;

use futures::future::join_all;
use kubewright_artifacts::{Arch, Error as Unavailable, ImageRef, Program, Store};
use kubewright_resources::host::{Kind, Part, Resource, Work};

use crate::Problem;

/// What some parts, or some work, call for.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    pub(super) programs: BTreeSet<Program>,
    pub(super) images: BTreeSet<(ImageRef, Arch)>,
    /// These come from each host's own package sources.
    pub(super) packages: BTreeSet<String>,
}

impl Needs {
    pub(crate) fn of<'w>(works: impl IntoIterator<Item = &'w Work>) -> Self {
        let mut needs = Self::default();
        works.into_iter().flat_map(Work::resources).for_each(|resource| needs.add(resource));
        needs
    }

    pub(super) fn add_parts(&mut self, parts: &[Part]) {
        parts.iter().flat_map(|part| &part.resources).for_each(|resource| self.add(resource));
    }

    fn add(&mut self, resource: &Resource) {
        match resource {
            Resource::Binary { program, .. } => drop(self.programs.insert(program.clone())),
            Resource::Image(image, arch) => drop(self.images.insert((image.clone(), *arch))),
            _ => self.packages.extend(Some(resource.key()).filter(|key| key.kind == Kind::Package).map(|key| key.name)),
        }
    }

    /// Gets and checks everything, and returns what can't be had.
    pub(crate) async fn fetch(&self, store: &Store) -> Vec<Problem> {
        let (programs, images) = tokio::join!(
            join_all(self.programs.iter().map(async |program| store.program(program).await.err())),
            join_all(self.images.iter().map(async |(image, arch)| store.image(image, *arch).await.err())),
        );
        let (mut problems, mut absent) = (Vec::new(), Vec::new());
        for error in programs.into_iter().chain(images).flatten() {
            match (Problem::new(&error), error) {
                (_, Unavailable::NotInBundle { what, .. }) => absent.push(what),
                (problem, _) if !problems.contains(&problem) => problems.push(problem),
                _ => {}
            }
        }
        if let Some(bundle) = store.offline_bundle().filter(|_| !absent.is_empty()) {
            let message = format!("these are not in the bundle `{}`:\n{}", bundle.display(), absent.join("\n"));
            let remedy =
                "make a bundle for this cluster file and these hosts, with `kubewright bundle FILE --arch ...`";
            problems.push(Problem::new(message).hint(remedy));
        }
        problems
    }

    /// What an offline store lacks. Quick, as it checks nothing that the bundle's index lists.
    pub(crate) async fn missing(&self, store: &Store) -> Vec<Problem> {
        if store.offline_bundle().is_none() {
            return Vec::new();
        }
        let unlisted = Self {
            programs: self.programs.iter().filter(|program| !store.bundles_program(program)).cloned().collect(),
            images: self.images.iter().filter(|(image, arch)| !store.bundles(image, *arch)).cloned().collect(),
            packages: BTreeSet::new(),
        };
        unlisted.fetch(store).await
    }

    /// Says that the hosts will need their package sources, although there is a bundle.
    pub(crate) fn package_warning(&self, store: &Store) -> Option<String> {
        let packages = self.packages.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let warning = format!("no bundle holds OS packages; hosts that lack {packages} need their own package sources");
        (store.offline_bundle().is_some() && !packages.is_empty()).then_some(warning)
    }
}
