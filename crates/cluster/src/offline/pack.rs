//! `bundle`: all that a cluster file needs, worked out from the components' own parts, and packed.

use std::collections::BTreeSet;
use std::path::Path;

use kubewright_artifacts::{
    Blob, BundleWriter, Digest, Document, Error as Unavailable, ImageRef, Product, Sources, Store,
};
use kubewright_components::{Input, api_parts, host_parts};
use kubewright_spec::{Architecture, Spec};
use serde::Serialize;

use super::workloads::Workloads;
use super::{Needs, charts, imagined, open_store, watched};
use crate::observe::fetch_public_inputs;
use crate::{Error, Problem, Progress};

/// What a bundle holds, or would.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Contents {
    /// Programs, then manifests and charts, then images.
    pub artifacts: Vec<Artifact>,
    /// The OS packages that hosts must have, or be able to install. No bundle holds them.
    pub packages: Vec<String>,
    /// What may keep the cluster from running offline.
    pub warnings: Vec<String>,
}

/// One thing in a bundle.
#[derive(Clone, Debug, Serialize)]
pub struct Artifact {
    /// `program`, `manifest`, `chart` or `image`.
    pub kind: &'static str,
    /// A program's name and version, a document's URL or an image's reference.
    pub name: String,
    /// What a program or an image runs on.
    pub arch: Option<String>,
    /// Where a program is downloaded from. Several may share a file.
    pub url: Option<String>,
    /// Its digest, once it has been fetched.
    pub digest: Option<Digest>,
    /// Its size in bytes, once it has been fetched.
    pub size: Option<u64>,
}

/// Works out and packs bundles. It reaches no host.
pub struct Packer<'a> {
    store: Store,
    progress: &'a dyn Progress,
    needs: Needs,
    /// The images that pods run, as against those that every host must have.
    workloads: BTreeSet<ImageRef>,
    /// Each with its kind.
    documents: BTreeSet<(&'static str, Document)>,
    warnings: BTreeSet<String>,
}

impl<'a> Packer<'a> {
    /// Works out what the file needs on each of `architectures`. That takes reading its manifests and charts.
    ///
    /// With `downloads`, a bundle among the `sources` is only the first place to look.
    pub async fn new(
        spec: &Spec,
        architectures: &BTreeSet<Architecture>,
        sources: Sources,
        downloads: bool,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        progress.phase("work out what is needed");
        let store = open_store(spec, sources)?;
        let store = if downloads { store.downloading() } else { store };
        let (needs, workloads, documents, warnings) = Default::default();
        let mut packer = Self { store, progress, needs, workloads, documents, warnings };
        for architecture in architectures {
            packer.add(spec, *architecture).await?;
        }
        Ok(packer)
    }

    async fn add(&mut self, spec: &Spec, architecture: Architecture) -> Result<(), Error> {
        let store = &self.store;
        let mut cluster = imagined::cluster(spec, store, architecture)?;
        watched(store, self.progress, fetch_public_inputs(&mut cluster, store)).await?;
        self.documents.extend(cluster.inputs.0.iter().filter_map(|(input, _)| match input {
            Input::Document(document) => Some(("manifest", document.clone())),
            Input::Chart(document) => Some(("chart", document.clone())),
            _ => None,
        }));

        let parts = api_parts(&cluster).map_err(Problem::new)?;
        let workloads = watched(store, self.progress, Workloads::of(&cluster, &parts, store)).await?;
        // Some charts render only against a running cluster.
        if spec.artifacts.images.is_empty() {
            let remedy = "correct its values, or name its images in `artifacts.images`";
            Error::refuse(workloads.unknown.iter().map(|problem| problem.clone().hint(remedy)).collect())?;
        }
        self.warnings.extend(workloads.unknown.into_iter().map(|problem| problem.message).chain(workloads.warnings));
        // `apply` reads the charts again, with the values that the file has by then.
        self.needs.programs.extend(charts::own_helm().filter(|_| parts.iter().any(|part| part.releases().count() > 0)));

        self.workloads.extend(workloads.images.iter().cloned());
        cluster.bundled_images = workloads.images.into_iter().collect();
        for node in &cluster.nodes {
            self.needs.add_parts(&host_parts(&cluster, node).map_err(Problem::new)?);
        }
        Ok(())
    }

    /// What would be packed.
    pub fn list(&self) -> Contents {
        let named = |kind, name, arch| Artifact { kind, name, arch, url: None, digest: None, size: None };
        let programs = self.needs.programs.iter().map(|program| Artifact {
            url: program.url(),
            ..named("program", format!("{} {}", program.name, program.version), Some(program.arch.to_string()))
        });
        let documents = self.documents.iter().map(|(kind, document)| named(*kind, document.url.clone(), None));
        let images =
            self.needs.images.iter().map(|(image, arch)| named("image", image.to_string(), Some(arch.to_string())));
        Contents {
            artifacts: programs.chain(documents).chain(images).collect(),
            packages: self.needs.packages.iter().cloned().collect(),
            warnings: self.warnings.iter().cloned().collect(),
        }
    }

    /// Fetches everything, and writes the bundle.
    pub async fn pack(mut self, path: &Path) -> Result<Contents, Error> {
        self.progress.phase("fetch and check artifacts");
        watched(&self.store, self.progress, self.needs.fetch(&self.store)).await;
        self.spare_foreign_images().await;
        // The store remembers each outcome.
        Error::refuse(self.needs.fetch(&self.store).await)?;

        self.progress.phase("write the bundle");
        let mut bundle = BundleWriter::new();
        let sums = self.fill(bundle.self_contained()).await.map_err(Problem::new)?;
        bundle.write(path).await.map_err(|error| Error::Failed(vec![Problem::new(error)]))?;
        let mut contents = self.list();
        for (artifact, (digest, size)) in contents.artifacts.iter_mut().zip(sums) {
            (artifact.digest, artifact.size) = (Some(digest), Some(size));
        }
        Ok(contents)
    }

    /// In a mixed cluster, a workload may be meant for only some of the hosts.
    async fn spare_foreign_images(&mut self) {
        let (mut found, mut foreign) = (BTreeSet::new(), Vec::new());
        for (image, arch) in self.needs.images.iter().filter(|(image, _)| self.workloads.contains(image)) {
            match self.store.image(image, *arch).await {
                Ok(_) => drop(found.insert(image.clone())),
                Err(Unavailable::OtherArchitecture { .. }) => foreign.push((image.clone(), *arch)),
                Err(_) => {}
            }
        }
        for (image, arch) in foreign.into_iter().filter(|(image, _)| found.contains(image)) {
            self.warnings.insert(format!("`{image}` is not built for {arch}, so its pods can't run on such hosts"));
            self.needs.images.remove(&(image, arch));
        }
    }

    /// Returns each artifact's digest and size, in the order of the list.
    async fn fill(&self, bundle: &mut BundleWriter) -> Result<Vec<(Digest, u64)>, Unavailable> {
        let (store, mut sums) = (&self.store, Vec::new());
        let sum = |blob: &Blob| (blob.digest(), blob.size());
        // A later Kubewright, with other defaults, then still installs what is here.
        for product in [Product::Etcd, Product::CoreDns] {
            if let Some(version) = store.version(product) {
                bundle.version(product, version);
            }
        }
        for program in &self.needs.programs {
            let blob = store.program(program).await?;
            sums.push(sum(&blob));
            bundle.version(program.product, program.version.clone()).program(program.clone(), blob);
        }
        for (_, document) in &self.documents {
            let blob = store.document(document).await?;
            sums.push(sum(&blob));
            bundle.document(&document.url, blob);
        }
        for (reference, arch) in &self.needs.images {
            let image = store.image(reference, *arch).await?;
            sums.push((image.digest(), image.size()));
            bundle.image(image);
        }
        Ok(sums)
    }
}
