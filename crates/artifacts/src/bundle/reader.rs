//! Opens a bundle and finds things in its index.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::Deserialize;
use serde_json::Value;

use super::{CHECKSUM, FORMAT, INDEX_LIMIT, INDEX_NAME, Index, checksum};
use crate::archive::{BLOCK, footprint};
use crate::image::ImageRecord;
use crate::{Arch, Blob, Digest, Error, ImageRef, Product, Program};

#[derive(Debug)]
pub(crate) struct Bundle {
    path: PathBuf,
    /// What the index's offsets count from.
    base: u64,
    pub(super) index: Index,
}

/// The one field that every format has.
#[derive(Deserialize)]
struct Versioned {
    format: u64,
}

/// Whether the file starts as a bundle does, damaged or not.
pub fn is_bundle(path: &Path) -> bool {
    let mut name = [0; INDEX_NAME.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut name)).is_ok() && name == INDEX_NAME.as_bytes()
}

impl Bundle {
    /// Reads the index, and checks that the file is long enough for all that it lists.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let unreadable = Error::file("read the bundle", path);
        let damaged = |finding: String| Error::DamagedBundle { path: path.into(), finding };
        let invalid = |error: serde_json::Error| damaged(format!("its index is invalid ({error})"));
        let mut file = File::open(path).map_err(&unreadable)?;
        let length = file.metadata().map_err(&unreadable)?.len();
        let reaches = |end: u64| match length >= end {
            true => Ok(()),
            false => Err(damaged(format!("it is truncated, with {length} bytes of at least {end}"))),
        };

        let mut header = tar::Header::new_old();
        if length >= BLOCK {
            file.read_exact(header.as_mut_bytes()).map_err(&unreadable)?;
        }
        let size = header.entry_size().ok().filter(|_| *header.path_bytes() == *INDEX_NAME.as_bytes());
        let size = size.ok_or_else(|| damaged(format!("it is not a tar that starts with `{INDEX_NAME}`")))?;
        if size > INDEX_LIMIT {
            return Err(damaged(format!("its index has {size} bytes, and the limit is {INDEX_LIMIT}")));
        }
        let base = footprint(size);
        reaches(base)?;
        let mut text = vec![0; size as usize];
        file.read_exact(&mut text).map_err(&unreadable)?;

        let Versioned { format } = serde_json::from_slice(&text).map_err(invalid)?;
        if format > FORMAT {
            return Err(Error::NewerBundle { path: path.into(), format, newest: FORMAT });
        }
        let mut index: Value = serde_json::from_slice(&text).map_err(invalid)?;
        let stated = index.as_object_mut().and_then(|keys| keys.remove(CHECKSUM));
        if stated.is_some_and(|stated| stated != checksum(&mut index)) {
            return Err(damaged("its index is corrupt".into()));
        }
        let index: Index = serde_json::from_value(index).map_err(invalid)?;
        let end = index.blobs.values().map(|extent| extent.offset.saturating_add(extent.size)).max();
        // A tar is padded to whole blocks, and ends with two empty ones.
        let end = end.unwrap_or(0).div_ceil(BLOCK).saturating_add(2).saturating_mul(BLOCK);
        reaches(base.saturating_add(end))?;
        Ok(Self { path: path.into(), base, index })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_self_contained(&self) -> bool {
        self.index.self_contained
    }

    pub(crate) fn version(&self, product: Product) -> Option<Version> {
        self.index.versions.get(&product).map(|version| version.0.clone())
    }

    pub(crate) fn program(&self, program: &Program) -> Option<Digest> {
        self.index.programs.iter().find(|record| record.program() == *program).map(|record| record.digest)
    }

    pub(crate) fn document(&self, url: &str) -> Option<Digest> {
        self.index.documents.get(url).copied()
    }

    pub(crate) fn images(&self) -> &[ImageRecord] {
        &self.index.images
    }

    pub(crate) fn image(&self, reference: &ImageRef, arch: Arch) -> Option<ImageRecord> {
        self.index.images.iter().find(|image| image.reference == *reference && image.arch == arch).cloned()
    }

    /// The blob with `digest`, once its content has been checked.
    pub(crate) async fn verified(&self, digest: Digest) -> Result<Option<Blob>, Error> {
        let Ok(blob) = self.unverified(digest) else { return Ok(None) };
        match blob.is_intact().await? {
            true => Ok(Some(blob)),
            false => Err(self.damaged(format!("the content of {digest} is corrupt"))),
        }
    }

    pub(super) fn unverified(&self, digest: Digest) -> Result<Blob, Error> {
        let extent = self.index.blobs.get(&digest).ok_or_else(|| self.damaged(format!("it lacks {digest}")))?;
        Ok(Blob::within(&self.path, self.base + extent.offset, extent.size, digest))
    }

    fn damaged(&self, finding: String) -> Error {
        Error::DamagedBundle { path: self.path.clone(), finding }
    }
}
