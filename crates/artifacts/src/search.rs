//! The folder of files that the user has supplied, under any names.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use crate::{Blob, Digest, Error};

/// Hashes every readable file below `root`. Links to files are followed; links to folders, which can loop, are not.
pub(crate) fn scan(root: &Path) -> Result<HashMap<Digest, Blob>, Error> {
    let mut found = HashMap::new();
    let mut folders = vec![fs::read_dir(root).map_err(Error::file("search for artifacts in", root))?];
    while let Some(folder) = folders.last_mut() {
        match folder.find_map(Result::ok) {
            Some(entry) if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                folders.extend(fs::read_dir(entry.path()));
            }
            Some(entry) if entry.path().is_file() => {
                found.extend(Blob::from_file(&entry.path()).map(|blob| (blob.digest(), blob)));
            }
            Some(_) => {}
            None => drop(folders.pop()),
        }
    }
    Ok(found)
}
