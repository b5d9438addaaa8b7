//! Where a connection waits for the next command, since logging in is most of what a short one costs.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::master::CONTROL;
use crate::ssh_options::Settings;

const SECONDS: &str = "30";

/// A place for the sockets of one master. Only a command that would log in just as it did finds them.
#[derive(Clone, Hash)]
pub(crate) struct Shelf {
    pub(crate) settings: Settings,
    /// That of its jump host.
    pub(crate) behind: Option<Box<Shelf>>,
}

/// Stands for `value` in the name of a file.
pub(crate) fn file_name(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Shelf {
    /// A change to the known hosts calls for a new look at the host's key.
    fn path(&self) -> PathBuf {
        let files =
            ["userknownhostsfile", "globalknownhostsfile"].map(|name| self.settings.get(name).unwrap_or_default());
        let changed = |file: &str| fs::metadata(file).and_then(|it| it.modified()).ok();
        let times: Vec<_> = files.iter().flat_map(|list| list.split(' ')).map(changed).collect();
        std::env::temp_dir()
            .join(format!("kubewright-{}", file_name((rustix::process::geteuid().as_raw(), self, times))))
    }

    /// Moves `folder` here, and has another process hold the master's `anchor` for a short while.
    pub(crate) fn put(&self, folder: &Path, anchor: BorrowedFd<'_>) -> io::Result<()> {
        let path = self.path();
        fs::rename(folder, &path)?;
        let mut keeper = Command::new("sh");
        keeper.args(["-c", include_str!("shelf.sh"), "kubewright", SECONDS]).arg(&path).current_dir(&path);
        keeper.stdin(anchor.try_clone_to_owned()?).stdout(Stdio::null()).stderr(Stdio::null());
        keeper.process_group(0).spawn().map(drop)
    }

    /// Moves what is here into `folder`. Of several commands, one gets it.
    pub(crate) fn take(&self, folder: &Path) -> io::Result<()> {
        let path = self.path();
        let found = fs::symlink_metadata(&path)?;
        if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        fs::rename(path.join(CONTROL), folder.join(CONTROL))?;
        for entry in fs::read_dir(&path)? {
            let name = entry?.file_name();
            fs::rename(path.join(&name), folder.join(&name))?;
        }
        fs::remove_dir(path)
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::master::private_folder;

    #[test]
    fn sockets_go_once_to_a_command_with_the_same_settings_and_known_hosts() {
        let known = tempfile::NamedTempFile::new().unwrap();
        let settings = |user| Settings(format!("user {user}\nuserknownhostsfile {}", known.path().display()));
        let shelf = |user| Shelf { settings: settings(user), behind: None };
        let (first, next) = (private_folder().unwrap(), private_folder().unwrap());
        fs::write(first.path().join(CONTROL), "").unwrap();
        shelf("ops").put(first.path(), known.as_fd()).unwrap();
        assert!(shelf("root").take(next.path()).is_err());
        assert!(Shelf { behind: Some(shelf("jump").into()), ..shelf("ops") }.take(next.path()).is_err());

        let (path, written) = (shelf("ops").path(), known.as_file().metadata().unwrap().modified().unwrap());
        known.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert!(shelf("ops").take(next.path()).is_err());
        known.as_file().set_modified(written).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(shelf("ops").take(next.path()).is_err(), "anyone may have put a socket there");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();

        shelf("ops").take(next.path()).unwrap();
        assert!(next.path().join(CONTROL).exists() && !path.exists());
    }
}
