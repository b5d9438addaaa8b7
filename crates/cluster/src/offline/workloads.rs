//! The images that pods run: those of manifests and charts, and those that operators start.

use std::collections::BTreeSet;

use kubewright_artifacts::{ImageRef, Store};
use kubewright_components::{Cluster, host_parts, manifest, operated_images};
use kubewright_resources::api::Part;

use super::{Needs, charts};
use crate::{Error, Problem, Session};

/// What the objects in the API will run.
pub(super) struct Workloads {
    pub(super) images: BTreeSet<ImageRef>,
    /// Why some chart's images are not among them.
    pub(super) unknown: Vec<Problem>,
    /// What will need a registry all the same.
    pub(super) warnings: Vec<String>,
}

impl Workloads {
    pub(super) async fn of(cluster: &Cluster<'_>, parts: &[Part], store: &Store) -> Result<Self, Problem> {
        let releases: Vec<_> = parts.iter().flat_map(Part::releases).collect();
        let rendered = charts::render(&releases, &cluster.versions.kubernetes, store).await;
        let objects = || parts.iter().flat_map(Part::objects).chain(rendered.iter().flatten().flatten());
        let mut images: BTreeSet<_> = objects().flat_map(manifest::images).chain(operated_images(parts)).collect();
        for name in &cluster.spec.artifacts.images {
            images.insert(name.parse().map_err(|error| Problem::new(format!("`artifacts.images`: {error}")))?);
        }
        let warnings = objects().filter(|object| manifest::always_pulls(object)).map(|object| {
            format!(
                "{} asks a registry each time that it starts; give it `imagePullPolicy: IfNotPresent` to run offline",
                object.reference()
            )
        });
        let unknown = rendered.iter().filter_map(|objects| objects.as_ref().err().cloned()).collect();
        Ok(Self { images, unknown, warnings: warnings.collect() })
    }
}

impl Session<'_> {
    /// Has every host get the workloads' images from the bundle, if there is one.
    ///
    /// One that `kubewright bundle` made must hold them all. Hosts pull what any other lacks.
    pub(crate) async fn preload(&self, cluster: &mut Cluster<'_>, parts: &[Part]) -> Result<(), Error> {
        if self.store.offline_bundle().is_none() {
            return Ok(());
        }
        let Workloads { images, unknown, warnings } = Workloads::of(cluster, parts, &self.store).await?;
        let is_bundled = |image: &_| cluster.nodes.iter().all(|node| self.store.bundles(image, node.arch));
        let (sent, pulled): (Vec<_>, Vec<_>) =
            images.into_iter().partition(|image| self.store.is_self_contained() || is_bundled(image));
        let architectures: BTreeSet<_> = cluster.nodes.iter().map(|node| node.arch).collect();
        let pairs = sent.iter().flat_map(|image| architectures.iter().map(|arch| (image.clone(), *arch)));
        cluster.foreign_images = pairs.filter(|(image, arch)| self.store.is_foreign(image, *arch)).collect();
        cluster.bundled_images = sent;
        let pulled = pulled.iter().map(|image| format!("`{image}` is not in the bundle, so hosts must pull it"));
        let notices = unknown.iter().map(ToString::to_string).chain(warnings).chain(pulled);
        notices.for_each(|notice| self.progress.notice(&notice));
        Ok(())
    }

    /// Adds to a refusal for want of a manifest all else that the bundle is known to lack.
    pub(crate) async fn with_all_missing(&self, cluster: &Cluster<'_>, refusal: Error) -> Error {
        let mut needs = Needs::default();
        cluster.nodes.iter().flat_map(|node| host_parts(cluster, node)).for_each(|parts| needs.add_parts(&parts));
        Error::Refused([refusal.problems(), &needs.missing(&self.store).await].concat())
    }
}
