//! Finds the lab's cgroups by name, so that they can be removed whatever became of runc's records.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use crate::error::{Error, Result};
use crate::system;

/// Kills the processes in every cgroup whose name is `wanted`, in any hierarchy, and removes those cgroups.
pub(crate) fn remove(wanted: impl Fn(&str) -> bool) -> Result<()> {
    system::retry(Duration::from_secs(30), || {
        let mut groups = Vec::new();
        collect(Path::new("/sys/fs/cgroup"), false, &wanted, &mut groups);
        groups.iter().for_each(|group| kill_members(group));
        groups.iter().try_for_each(|group| match fs::remove_dir(group) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::failed(
                format!("remove the cgroup `{}`", group.display()),
                error,
                "a process listed in its `cgroup.procs` is stuck in the kernel; try again when it has ended",
            )),
            _ => Ok(()),
        })
    })
}

/// Adds the wanted cgroups below `parent` and all that they contain, children first.
fn collect(parent: &Path, within: bool, wanted: &impl Fn(&str) -> bool, groups: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let ours = within || entry.file_name().to_str().is_some_and(wanted);
            collect(&entry.path(), ours, wanted, groups);
            if ours {
                groups.push(entry.path());
            }
        }
    }
}

fn kill_members(group: &Path) {
    fs::read_to_string(group.join("cgroup.procs")).unwrap_or_default().lines().for_each(system::kill);
    // With cgroup v1 a frozen process outlives SIGKILL until it is thawed.
    let freezer = group.join("freezer.state");
    if freezer.exists() {
        let _ = fs::write(freezer, "THAWED");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wanted_groups_are_found_and_children_come_first() {
        let root = tempfile::tempdir().unwrap();
        for group in ["memory/user/lab-1/kubepods", "memory/user/other/kubepods"] {
            fs::create_dir_all(root.path().join(group)).unwrap();
        }
        let mut groups = Vec::new();
        collect(root.path(), false, &|name| name == "lab-1", &mut groups);
        assert_eq!(groups, ["memory/user/lab-1/kubepods", "memory/user/lab-1"].map(|group| root.path().join(group)));
    }
}
