//! The names of images, where the cluster file moves them to another repository.

use std::collections::BTreeSet;

use kubewright_artifacts::ImageRef;
use kubewright_resources::api::{Item, Part};
use serde_json::Value;

use crate::Cluster;

/// Where objects keep the spec of their pods.
const POD_SPECS: [&str; 3] = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];

impl Cluster<'_> {
    /// The name by which this cluster knows an image. A name that has been moved already stays.
    pub fn image(&self, image: &ImageRef) -> ImageRef {
        let Some(repository) = self.spec.image_repository(image.registry()) else { return image.clone() };
        let name = image.to_string();
        let is_moved = name.strip_prefix(repository).is_some_and(|rest| rest.starts_with('/'));
        let moved = name.replacen(image.registry(), repository, 1).parse().ok().filter(|_| !is_moved);
        moved.unwrap_or_else(|| image.clone())
    }

    /// What every host gets: the distribution's `own` images, and the bundled ones, which are named as their pods ask.
    pub(crate) fn images_everywhere<const N: usize>(&self, own: [&ImageRef; N]) -> BTreeSet<ImageRef> {
        own.into_iter().map(|image| self.image(image)).chain(self.bundled_images.iter().cloned()).collect()
    }
}

/// Renames the images of every pod that the parts' objects describe.
pub(crate) fn rename(cluster: &Cluster<'_>, parts: &mut [Part]) {
    for item in parts.iter_mut().flat_map(|part| &mut part.items) {
        let Item::Object(object) = item else { continue };
        for list in POD_SPECS.iter().flat_map(|pod| ["initContainers", "containers"].map(|key| format!("{pod}/{key}")))
        {
            for container in object.0.pointer_mut(&list).and_then(Value::as_array_mut).into_iter().flatten() {
                let Some(image) = container["image"].as_str().and_then(|name| name.parse().ok()) else { continue };
                let renamed = cluster.image(&image);
                if renamed != image {
                    container["image"] = renamed.to_string().into();
                }
            }
        }
    }
}
