//! The folder that keeps downloads by digest, and records of which digest each name stands for.
//!
//! Everything lands by rename and is hashed again before use, so runs can share it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use flate2::read::MultiGzDecoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempPath};

use crate::{Blob, Digest, Error, Program};

/// A partial file that has been left alone this long belongs to a run that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// `KUBEWRIGHT_CACHE`, or else `kubewright` in the user's XDG cache folder.
pub fn default_cache() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("KUBEWRIGHT_CACHE").unwrap_or_else(|| {
        let xdg = variable("XDG_CACHE_HOME").filter(|path| path.is_absolute());
        xdg.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache")).join("kubewright")
    })
}

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    pub root: PathBuf,
}

impl Cache {
    /// The blob with `digest`, unless it is absent or damaged. Blocks while hashing.
    pub(crate) fn verified(&self, digest: Digest) -> Option<Blob> {
        Blob::from_file(&self.root.join(digest.path())).ok().filter(|blob| blob.digest() == digest)
    }

    /// A new file that is removed unless it is passed to [`Cache::keep`].
    pub(crate) fn partial(&self) -> Result<NamedTempFile, Error> {
        let folder = self.root.join("partial");
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED)) {
                fs::remove_file(entry.path()).ok();
            }
        }
        fs::create_dir_all(&folder).and_then(|()| NamedTempFile::new_in(&folder)).map_err(self.unwritable())
    }

    /// The file to download into. With a `digest`, it holds what earlier attempts got, unless another run is using that.
    pub(crate) fn unfinished(&self, digest: Option<Digest>) -> Result<Unfinished, Error> {
        let fresh = self.partial()?;
        let kept = digest.and_then(|digest| Unfinished::claim(fresh.path().with_file_name(digest.hex())));
        if let Some(kept) = kept {
            return Ok(kept);
        }
        let (_, path) = fresh.keep().map_err(|error| self.unwritable()(error.error))?;
        let file = File::options().append(true).open(&path).map_err(self.unwritable())?;
        Ok(Unfinished { file, path: Some(path), resumes: false })
    }

    /// Moves a download into place; `blob` is what hashing it gave.
    pub(crate) fn finish(&self, mut download: Unfinished, blob: &Blob) -> Result<Blob, Error> {
        let path = TempPath::try_from_path(download.path.take().unwrap_or_default()).map_err(self.unwritable())?;
        self.keep(path, blob)
    }

    /// Moves a finished file into place; `blob` is what hashing it gave.
    pub(crate) fn keep(&self, partial: TempPath, blob: &Blob) -> Result<Blob, Error> {
        let path = self.root.join(blob.digest().path());
        land(partial, &path).map_err(self.unwritable())?;
        Ok(Blob::within(&path, 0, blob.size(), blob.digest()))
    }

    pub(crate) fn insert(&self, bytes: &[u8]) -> Result<Blob, Error> {
        self.keep(self.partial_with(bytes)?, &Blob::from_bytes(bytes))
    }

    /// Keeps those of `programs` that a gzipped tar holds, in any folder, and remembers each. Blocks.
    pub(crate) fn unpack(&self, tarball: &Blob, programs: &[Program]) -> Result<BTreeMap<Program, Blob>, Error> {
        let failed = Error::file("unpack", tarball.path());
        let mut archive = tar::Archive::new(MultiGzDecoder::new(tarball.open()?));
        let mut found = BTreeMap::new();
        for entry in archive.entries().map_err(&failed)? {
            let mut entry = entry.map_err(&failed)?;
            let path = entry.path().map_err(&failed)?;
            let program = programs.iter().find(|program| path.ends_with(program.member()));
            let Some(program) = program.filter(|_| entry.header().entry_type().is_file()) else { continue };
            let mut partial = self.partial()?;
            io::copy(&mut entry, &mut partial).map_err(&failed)?;
            let blob = Blob::from_file(partial.path())?;
            found.insert(program.clone(), self.keep(partial.into_temp_path(), &blob)?);
            self.remember(&program.to_string(), &blob.digest())?;
        }
        Ok(found)
    }

    /// What was remembered under `name`. A record that can't be read counts as absent.
    pub(crate) fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.record(name)).ok()?).ok()
    }

    pub(crate) fn remember(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let partial = self.partial_with(serde_json::json!(value).to_string().as_bytes())?;
        land(partial, &self.record(name)).map_err(self.unwritable())
    }

    pub(crate) fn unwritable(&self) -> impl Fn(io::Error) -> Error {
        Error::file("write to the cache", &self.root)
    }

    fn partial_with(&self, bytes: &[u8]) -> Result<TempPath, Error> {
        let mut partial = self.partial()?;
        partial.write_all(bytes).map_err(self.unwritable())?;
        Ok(partial.into_temp_path())
    }

    fn record(&self, name: &str) -> PathBuf {
        self.root.join("names").join(Digest::of(name.as_bytes()).hex())
    }
}

/// A download in `partial/`.
pub(crate) struct Unfinished {
    file: File,
    /// Until it has been moved into place.
    path: Option<PathBuf>,
    /// Whether a later attempt can find it.
    resumes: bool,
}

impl Unfinished {
    fn claim(path: PathBuf) -> Option<Self> {
        let file = File::options().create(true).append(true).open(&path).ok()?;
        file.try_lock().ok()?;
        // The run that held the lock may just have moved the file into place.
        let is_same = file.metadata().ok()?.ino() == fs::metadata(&path).ok()?.ino();
        is_same.then(|| Self { file, path: Some(path), resumes: true })
    }

    pub(crate) fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(""))
    }

    pub(crate) fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub(crate) fn clear(&self) -> io::Result<()> {
        self.file.set_len(0)
    }

    pub(crate) fn appender(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if !self.resumes || self.size().is_ok_and(|size| size == 0) {
            self.path.iter().for_each(|path| drop(fs::remove_file(path)));
        }
    }
}

fn land(partial: TempPath, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(partial.persist(path)?)
}
