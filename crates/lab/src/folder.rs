//! The folder that holds all of a lab's state.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{At, Error, Result};
use crate::layout::Layout;
use crate::system::START_OVER;

const DEFAULT: &str = "/var/lib/kubewright-lab";
/// Marks a folder as a lab's, which `down` may delete, and is locked while the lab is changed.
const MARKER: &str = ".kubewright-lab";
const OVERLAY_MAGIC: i64 = 0x794c_7630;

/// A lab's folder, which need not exist.
#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// The folder that `KUBEWRIGHT_LAB` names, or the default one.
    pub(crate) fn from_env() -> Result<Self> {
        let named = std::env::var_os("KUBEWRIGHT_LAB").filter(|path| !path.is_empty());
        let path = named.map_or_else(|| DEFAULT.into(), PathBuf::from);
        let path = resolve(&std::path::absolute(&path).at("find", &path)?);
        if path.to_str().is_none_or(|text| text.contains([':', '"', '%', '$', '\\', '\n'])) {
            return Err(Error::refused(
                format!("the lab's folder `{}` cannot be written in `PATH` and `ssh_config`", path.display()),
                "set `KUBEWRIGHT_LAB` to a path without `:`, `\"`, `%`, `$` and `\\`",
            ));
        }
        Ok(Self(path))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn cluster_file(&self) -> PathBuf {
        self.0.join("cluster.yaml")
    }

    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    pub(crate) fn ssh_config(&self) -> PathBuf {
        self.0.join("ssh_config")
    }

    pub(crate) fn key(&self) -> PathBuf {
        self.0.join("key")
    }

    pub(crate) fn known_hosts(&self) -> PathBuf {
        self.0.join("known_hosts")
    }

    pub(crate) fn sudo_password(&self) -> PathBuf {
        self.0.join("sudo-password")
    }

    /// A link to the cached root file system that hosts are installed from.
    pub(crate) fn base(&self) -> PathBuf {
        self.0.join("base")
    }

    /// A link to the cached folder that holds the bundle and `kubectl`.
    pub(crate) fn artifacts(&self) -> PathBuf {
        self.0.join("artifacts")
    }

    pub(crate) fn bundle(&self) -> PathBuf {
        self.artifacts().join(crate::supplies::BUNDLE)
    }

    /// A name that no other lab on this machine has, for what lives outside the folder.
    pub(crate) fn unique_name(&self) -> String {
        format!("kubewright-lab-{}", hex::encode(&Sha256::digest(self.0.as_os_str().as_encoded_bytes())[..4]))
    }

    /// Refuses a folder that cannot hold a lab, or that holds something else.
    pub(crate) fn check_usable(&self) -> Result<()> {
        let shown = self.0.display();
        let in_use = fs::read_dir(&self.0).map_or(self.0.exists(), |mut entries| entries.next().is_some());
        if in_use && !self.0.join(MARKER).exists() {
            return Err(Error::refused(
                format!("`{shown}` is neither a lab nor an empty folder, and `lab down` would delete it"),
                "set `KUBEWRIGHT_LAB` to a new or empty folder",
            ));
        }
        let file_system = self.0.ancestors().find_map(|path| rustix::fs::statfs(path).ok());
        if file_system.is_some_and(|found| i128::from(found.f_type) == i128::from(OVERLAY_MAGIC)) {
            return Err(Error::refused(
                format!("`{shown}` is on an overlay file system, which cannot hold the hosts' disks"),
                "set `KUBEWRIGHT_LAB` to a folder on a real file system, such as a volume",
            ));
        }
        Ok(())
    }

    /// Makes the folder if need be, and locks it.
    pub(crate) fn create(&self) -> Result<File> {
        let marker = self.0.join(MARKER);
        loop {
            fs::create_dir_all(&self.0).at("create", &self.0)?;
            fs::set_permissions(&self.0, Permissions::from_mode(0o700)).at("protect", &self.0)?;
            File::create(&marker).at("create", &marker)?;
            if let Some(lock) = self.lock()? {
                return Ok(lock);
            }
        }
    }

    /// Waits for other changes to end, and keeps them out until the file is dropped. `None`: there is no lab.
    pub(crate) fn lock(&self) -> Result<Option<File>> {
        let marker = self.0.join(MARKER);
        if !marker.exists() {
            return Ok(None);
        }
        let file = File::open(&marker).at("open", &marker)?;
        file.lock().at("lock", &marker)?;
        let deleted = rustix::fs::fstat(&file).at("inspect", &marker)?.st_nlink == 0;
        if deleted { self.lock() } else { Ok(Some(file)) }
    }

    /// Deletes everything, the marker last, so that an interrupted deletion can be repeated.
    pub(crate) fn delete(&self) -> Result<()> {
        for entry in fs::read_dir(&self.0).at("list", &self.0)? {
            let entry = entry.at("list", &self.0)?;
            if entry.file_name() != MARKER {
                remove(&entry.path())?;
            }
        }
        remove(&self.0.join(MARKER))?;
        // The folder itself may be a mount point, which is the user's to keep.
        let _ = fs::remove_dir(&self.0);
        Ok(())
    }

    /// The hosts and subnets that the lab has; none if it was never brought up.
    pub(crate) fn layout(&self) -> Result<Layout> {
        let path = self.0.join("layout.json");
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Layout::default()),
            json => serde_json::from_slice(&json.at("read", &path)?)
                .map_err(|error| Error::failed(format!("read `{}`", path.display()), error, START_OVER)),
        }
    }

    pub(crate) fn save_layout(&self, layout: &Layout) -> Result<()> {
        let path = self.0.join("layout.json");
        write(&path, serde_json::to_vec_pretty(layout).at("write", &path)?, 0o600)
    }
}

/// `path` without links, as far as it exists, so that a lab has one name however it is reached.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Replaces the file at `path` in one step, making its folder if need be.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(make_parent(path)?).at("write", path)?;
    file.write_all(contents.as_ref()).at("write", path)?;
    file.as_file().set_permissions(Permissions::from_mode(mode)).at("write", path)?;
    file.into_temp_path().persist(path).at("write", path)
}

/// Makes `path` a link to `target` in one step, making its folder if need be.
pub(crate) fn link(target: &Path, path: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|current| current == target) {
        return Ok(());
    }
    let link = tempfile::Builder::new().make_in(make_parent(path)?, |fresh| symlink(target, fresh));
    link.at("link", path)?.persist(path).map_err(|failure| failure.error).at("link", path)
}

/// Removes a file, link or folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).at("remove", path),
        Ok(_) => fs::remove_file(path).at("remove", path),
        Err(_) => Ok(()),
    }
}

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).at("create", parent)?;
    Ok(parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_with_other_files_is_never_taken_for_a_lab() {
        let scratch = tempfile::tempdir().unwrap();
        fs::write(scratch.path().join("cluster.yaml"), "mine").unwrap();
        let folder = Folder(scratch.path().to_owned());
        assert!(folder.check_usable().unwrap_err().to_string().contains("neither a lab nor an empty folder"));
        assert!(folder.lock().unwrap().is_none());
    }

    #[test]
    fn deleting_a_lab_keeps_what_it_links_to() {
        let scratch = tempfile::tempdir().unwrap();
        let cached = scratch.path().join("cache/bundle");
        write(&cached, "bundle", 0o600).unwrap();
        let folder = Folder(scratch.path().join("lab"));
        let _lock = folder.create().unwrap();
        link(&scratch.path().join("cache"), &folder.artifacts()).unwrap();
        folder.delete().unwrap();
        assert!(!folder.path().exists());
        assert!(cached.exists());
    }
}
