//! The one place that artifacts come from: a bundle, the cache, the search folder, and last the network.

mod blobs;
mod images;
mod origins;
mod programs;
mod shared;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use semver::Version;
use tempfile::TempPath;
use tokio::sync::Mutex;

pub use self::origins::{Origin, Request};
use self::shared::{Outcomes, Slots};
use crate::blob::blocking;
use crate::bundle::Bundle;
use crate::cache::Cache;
use crate::catalog::{self, KubeadmImages};
use crate::download::Downloader;
use crate::{Access, Arch, Blob, Digest, Error, Image, ImageRef, Product, Program, Transfer};

/// Where a [`Store`] looks.
#[derive(Clone, Debug)]
pub struct Sources {
    /// The folder that downloads are kept in; usually [`default_cache`](crate::default_cache).
    pub cache: PathBuf,
    /// A bundle, which makes the store offline.
    pub bundle: Option<PathBuf>,
    /// A folder that is searched by digest before anything is downloaded.
    pub search: Option<PathBuf>,
}

/// A manifest or a chart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Document {
    /// Where it is published.
    pub url: String,
    /// What its content must be. Without a digest, the first download is trusted and used from then on.
    pub digest: Option<Digest>,
}

/// Hands out verified artifacts. Each is fetched at most once, and all who ask for it get that outcome.
#[derive(Debug)]
pub struct Store {
    bundle: Option<Bundle>,
    /// Whether what is not on this machine may be downloaded.
    downloads: bool,
    cache: Cache,
    search: Option<PathBuf>,
    downloader: Downloader,
    /// What has been verified. A slot is locked while its content is being checked or downloaded.
    blobs: Slots<Digest, Mutex<Option<Blob>>>,
    searched: Outcomes<(), Arc<HashMap<Digest, Blob>>>,
    programs: Outcomes<Program, Blob>,
    /// By URL.
    tarballs: Outcomes<String, BTreeMap<Program, Blob>>,
    documents: Outcomes<Document, Blob>,
    images: Outcomes<(ImageRef, Arch), Image>,
}

impl Store {
    /// Reads the bundle's index, if there is a bundle. Creates nothing.
    pub fn open(sources: Sources) -> Result<Self, Error> {
        let cache = Cache { root: sources.cache };
        Ok(Self {
            downloads: sources.bundle.is_none(),
            bundle: sources.bundle.as_deref().map(Bundle::open).transpose()?,
            downloader: Downloader::new(cache.clone()),
            cache,
            search: sources.search,
            blobs: Slots::default(),
            searched: Slots::default(),
            programs: Slots::default(),
            tarballs: Slots::default(),
            documents: Slots::default(),
            images: Slots::default(),
        })
    }

    /// Says how to reach the network.
    #[must_use]
    pub fn through(mut self, access: Access) -> Self {
        self.downloader.access = access;
        self
    }

    /// Lets it download what its bundle lacks.
    #[must_use]
    pub fn downloading(self) -> Self {
        Self { downloads: true, ..self }
    }

    /// The bundle that keeps it off the network.
    pub fn offline_bundle(&self) -> Option<&Path> {
        self.bundle.as_ref().filter(|_| !self.downloads).map(Bundle::path)
    }

    /// Whether its bundle was made to hold all that a cluster needs, so that hosts are not expected to pull anything.
    pub fn is_self_contained(&self) -> bool {
        self.bundle.as_ref().is_some_and(Bundle::is_self_contained)
    }

    /// The downloads under way, and those that have ended since the last call.
    pub fn transfers(&self) -> Vec<Transfer> {
        self.downloader.transfers.report()
    }

    /// A file with the content of `blob` that this machine can run or read, and that goes when it is dropped.
    pub async fn extract(&self, blob: &Blob) -> Result<TempPath, Error> {
        let (cache, blob) = (self.cache.clone(), blob.clone());
        blocking(move || {
            let mut file = cache.partial()?;
            io::copy(&mut blob.open()?, &mut file).map_err(cache.unwritable())?;
            fs::set_permissions(file.path(), Permissions::from_mode(0o700)).map_err(cache.unwritable())?;
            Ok(file.into_temp_path())
        })
        .await
    }

    /// The bundle's version of `product`, or else the catalog's. kubeadm chooses etcd's and CoreDNS's, so those have
    /// one only if the bundle says so.
    pub fn version(&self, product: Product) -> Option<Version> {
        let default =
            || (!matches!(product, Product::Etcd | Product::CoreDns)).then(|| catalog::default_version(product));
        self.bundle.as_ref().and_then(|bundle| bundle.version(product)).or_else(default)
    }

    /// The images of a kubeadm cluster, with the bundle's etcd and CoreDNS if it states their versions.
    pub fn kubeadm_images(&self, version: &Version) -> Result<KubeadmImages, Error> {
        let mut images = catalog::kubeadm_images(version)?;
        if let Some(etcd) = self.version(Product::Etcd) {
            let revision = if etcd.pre.is_empty() { "-0" } else { "" };
            images.etcd = images.etcd.with_tag(&format!("{etcd}{revision}"));
        }
        if let Some(coredns) = self.version(Product::CoreDns) {
            images.coredns = images.coredns.with_tag(&format!("v{coredns}"));
        }
        Ok(images)
    }

    /// An executable.
    pub async fn program(&self, program: &Program) -> Result<Blob, Error> {
        self.programs.once(program.clone(), self.find_program(program).boxed()).await
    }

    /// A manifest or a chart.
    pub async fn document(&self, document: &Document) -> Result<Blob, Error> {
        self.documents.once(document.clone(), self.find_document(document).boxed()).await
    }

    /// An image. A tag is resolved once, and then stands for the same content as long as the cache is kept.
    pub async fn image(&self, reference: &ImageRef, arch: Arch) -> Result<Image, Error> {
        self.images.once((reference.clone(), arch), self.find_image(reference, arch).boxed()).await
    }

    /// The way to the network, which a bundle closes. `what` names the thing that was not found without it.
    fn online(&self, what: impl ToString) -> Result<&Downloader, Error> {
        match self.offline_bundle() {
            Some(bundle) => Err(Error::NotInBundle { what: what.to_string(), bundle: bundle.into() }),
            None => Ok(&self.downloader),
        }
    }
}
