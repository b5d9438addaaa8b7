//! Finds an image, pulling the parts that this machine lacks.

use futures::future::try_join_all;

use super::Store;
use crate::image::ImageRecord;
use crate::registry::{Pull, Resolved};
use crate::{Arch, Blob, Error, Image, ImageRef};

impl Store {
    /// Whether there is a bundle, and it holds this image.
    pub fn bundles(&self, reference: &ImageRef, arch: Arch) -> bool {
        self.bundle.as_ref().is_some_and(|bundle| bundle.image(reference, arch).is_some())
    }

    /// Whether the bundle was made for `arch` too, and has this image only for others, as it is not built for that one.
    pub fn is_foreign(&self, reference: &ImageRef, arch: Arch) -> bool {
        let images = || self.bundle.iter().flat_map(|bundle| bundle.images());
        !self.bundles(reference, arch)
            && images().any(|image| image.arch == arch)
            && images().any(|image| image.reference == *reference)
    }

    pub(super) async fn find_image(&self, reference: &ImageRef, arch: Arch) -> Result<Image, Error> {
        let name = format!("{reference} ({arch})");
        let bundled = self.bundle.as_ref().and_then(|bundle| bundle.image(reference, arch));
        if let Some(record) = bundled.or_else(|| self.cache.recall(&name)) {
            let blobs = try_join_all(record.blobs.iter().map(|digest| self.held(Some(*digest)))).await?;
            if let Some(blobs) = blobs.into_iter().collect() {
                return Ok(Image { record, blobs });
            }
        }
        let image = self.pull(reference, arch).await?;
        self.cache.remember(&name, &image.record)?;
        Ok(image)
    }

    /// Tries each site that may have the image.
    async fn pull(&self, reference: &ImageRef, arch: Arch) -> Result<Image, Error> {
        let downloader = self.online(format!("the image `{reference}` ({arch})"))?;
        let mut errors = Vec::new();
        for site in downloader.access.registry_sites(reference.registry()) {
            match async { self.pull_with(Pull::new(downloader, &site, reference, arch)?, reference, arch).await }.await
            {
                Ok(image) => return Ok(image),
                Err(error) => errors.push(error),
            }
        }
        // A mirror may hold only some architectures, so it is the registry's own word that counts.
        if let Some(error @ Error::OtherArchitecture { .. }) = errors.last() {
            return Err(error.clone());
        }
        Err(if errors.len() == 1 { errors.remove(0) } else { Error::Everywhere(errors) })
    }

    async fn pull_with(&self, pull: Pull<'_>, reference: &ImageRef, arch: Arch) -> Result<Image, Error> {
        let Resolved { target, manifests, config, layers } = pull.resolve().await?;
        let configuration = self.held_or(config, pull.blob(config)).await?;
        pull.check_platform(&configuration.bytes().await?)?;

        let mut blobs = manifests.iter().map(|bytes| self.cache.insert(bytes)).collect::<Result<Vec<_>, _>>()?;
        blobs.push(configuration);
        blobs.extend(try_join_all(layers.iter().map(|layer| self.held_or(*layer, pull.blob(*layer)))).await?);
        let digests = blobs.iter().map(Blob::digest).collect();
        Ok(Image { record: ImageRecord { reference: reference.clone(), arch, target, config, blobs: digests }, blobs })
    }
}
