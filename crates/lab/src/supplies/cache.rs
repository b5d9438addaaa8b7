//! Folders that are slow to build, kept under a name that says how they were built.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{At, Result};
use crate::folder;

const UNFINISHED: &str = "unfinished-";

/// The folder in `cache` that `build` makes, which is run only if no folder was made from the same `recipe` before.
///
/// `build` is given a path to create, and an empty folder for its scratch files.
pub(super) async fn cached(
    cache: &Path,
    name: &str,
    recipe: &[&str],
    build: impl AsyncFnOnce(&Path, &Path) -> Result<()>,
) -> Result<PathBuf> {
    let entry = cache.join(format!("{name}-{}", hex::encode(&Sha256::digest(recipe.join("\0"))[..6])));
    if entry.exists() {
        return Ok(entry);
    }
    fs::create_dir_all(cache).at("create", cache)?;
    let lock = File::open(cache).at("open", cache)?;
    lock.lock().at("lock", cache)?;
    if entry.exists() {
        return Ok(entry);
    }
    for leftover in fs::read_dir(cache).at("list", cache)?.flatten() {
        if leftover.file_name().to_string_lossy().starts_with(UNFINISHED) {
            folder::remove(&leftover.path())?;
        }
    }
    let scratch = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(cache).at("write in", cache)?;
    let (result, work) = (scratch.path().join("result"), scratch.path().join("work"));
    fs::create_dir(&work).at("create", &work)?;
    build(&result, &work).await?;
    fs::rename(&result, &entry).at("create", &entry)?;
    Ok(entry)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    async fn build(cache: &Path, recipe: &str, contents: &str) -> String {
        let entry = cached(cache, "base", &[recipe], async |result, _| folder::write(result, contents, 0o600)).await;
        fs::read_to_string(entry.unwrap()).unwrap()
    }

    #[tokio::test]
    async fn only_a_changed_recipe_is_built_again() {
        let cache = tempfile::tempdir().unwrap();
        assert_eq!(build(cache.path(), "one", "first").await, "first");
        assert_eq!(build(cache.path(), "one", "second").await, "first");
        assert_eq!(build(cache.path(), "two", "third").await, "third");
    }

    #[tokio::test]
    async fn a_failed_build_leaves_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let entry = cached(cache.path(), "base", &[], async |result, _| {
            folder::write(result, "half", 0o600)?;
            Err(Error::failed("build", "no network", "connect"))
        });
        assert!(entry.await.is_err());
        assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);
    }
}
