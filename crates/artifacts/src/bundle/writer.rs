//! Collects artifacts and writes them as a bundle.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use semver::Version;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{Bundle, CHECKSUM, Extent, FORMAT, INDEX_LIMIT, INDEX_NAME, Index, ProgramRecord, VersionText, checksum};
use crate::archive::{self, BLOCK, footprint};
use crate::image::json_blob;
use crate::{Arch, Blob, Digest, Error, Image, ImageRef, Product, Program};

/// The contents of a bundle to be. What is added later replaces an earlier entry of the same name.
#[derive(Debug, Default)]
pub struct BundleWriter {
    self_contained: bool,
    versions: BTreeMap<Product, VersionText>,
    programs: BTreeMap<Program, Blob>,
    documents: BTreeMap<String, Blob>,
    images: BTreeMap<(ImageRef, Arch), Image>,
}

impl BundleWriter {
    /// An empty bundle.
    pub fn new() -> Self {
        Self::default()
    }

    /// States that it holds all that a cluster needs, so that an image that it lacks is an error.
    pub fn self_contained(&mut self) -> &mut Self {
        self.self_contained = true;
        self
    }

    /// States the version of `product` that the bundle's users get instead of the catalog's default.
    pub fn version(&mut self, product: Product, version: Version) -> &mut Self {
        self.versions.insert(product, VersionText(version));
        self
    }

    /// Adds an executable.
    pub fn program(&mut self, program: Program, blob: Blob) -> &mut Self {
        self.programs.insert(program, blob);
        self
    }

    /// Adds a manifest or a chart.
    pub fn document(&mut self, url: impl Into<String>, blob: Blob) -> &mut Self {
        self.documents.insert(url.into(), blob);
        self
    }

    /// Adds an image.
    pub fn image(&mut self, image: Image) -> &mut Self {
        self.images.insert((image.reference().clone(), image.arch()), image);
        self
    }

    /// Adds everything in another bundle, its versions included.
    pub fn include(&mut self, path: &Path) -> Result<&mut Self, Error> {
        let bundle = Bundle::open(path)?;
        self.versions.extend(bundle.index.versions.clone());
        for record in &bundle.index.programs {
            self.program(record.program(), bundle.unverified(record.digest)?);
        }
        for (url, digest) in &bundle.index.documents {
            self.document(url, bundle.unverified(*digest)?);
        }
        for record in &bundle.index.images {
            let blobs = record.blobs.iter().map(|digest| bundle.unverified(*digest)).collect::<Result<_, _>>()?;
            self.image(Image { record: record.clone(), blobs });
        }
        Ok(self)
    }

    /// Checks every blob and writes the bundle, which appears at `path` whole or not at all.
    pub async fn write(&self, path: &Path) -> Result<(), Error> {
        let blobs = self.blobs();
        for blob in blobs.values() {
            if !blob.is_intact().await? {
                let finding = format!("its content is no longer {}", blob.digest());
                return Err(Error::File { attempt: "pack", path: blob.path().into(), finding });
            }
        }
        let mut index = json!(self.index(&blobs));
        index[CHECKSUM] = checksum(&mut index);
        let index = json_blob(&index);
        let mut members = vec![(INDEX_NAME.to_owned(), index.clone())];
        members.extend(blobs.into_values().map(|blob| (blob.digest().path(), blob)));
        let written = match index.size() {
            ..=INDEX_LIMIT => write_atomically(path, members).await,
            size => Err(io::Error::other(format!("its index has {size} bytes, and the limit is {INDEX_LIMIT}"))),
        };
        written.map_err(Error::file("write the bundle", path))
    }

    fn blobs(&self) -> BTreeMap<Digest, Blob> {
        let layers = self.images.values().flat_map(|image| &image.blobs);
        let blobs = self.programs.values().chain(self.documents.values()).chain(layers);
        blobs.map(|blob| (blob.digest(), blob.clone())).collect()
    }

    fn index(&self, blobs: &BTreeMap<Digest, Blob>) -> Index {
        let mut position = 0;
        let extents = blobs.values().map(|blob| {
            let extent = Extent { offset: position + BLOCK, size: blob.size() };
            position += footprint(blob.size());
            (blob.digest(), extent)
        });
        Index {
            format: FORMAT,
            self_contained: self.self_contained,
            versions: self.versions.clone(),
            programs: self.programs.iter().map(|(program, blob)| ProgramRecord::new(program, blob.digest())).collect(),
            documents: self.documents.iter().map(|(url, blob)| (url.clone(), blob.digest())).collect(),
            images: self.images.values().map(|image| image.record.clone()).collect(),
            blobs: extents.collect(),
        }
    }
}

async fn write_atomically(path: &Path, members: Vec<(String, Blob)>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let (file, partial) =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?.into_parts();
    let mut file = tokio::fs::File::from_std(file);
    tokio::io::copy_buf(&mut archive::tar(members), &mut file).await?;
    file.flush().await?;
    file.sync_all().await?;
    Ok(partial.persist(path)?)
}
