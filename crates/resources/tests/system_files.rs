//! The shell that edits the operating system's files, run on copies of them.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

const SETTINGS: &str = include_str!("../src/host/settings.sh");
const FLAGS: &str = "cgroup_enable=cpuset cgroup_memory=1 cgroup_enable=memory";

fn shell(line: &str, file: &Path) -> String {
    let output = Command::new("sh").args(["-euc", &format!("{SETTINGS}\n{line}"), "sh"]).arg(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts what `filter` makes of a file, also when it is run again, and returns what `undo` makes of that.
#[track_caller]
fn edits(before: &str, filter: &str, after: &str, undo: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("file"), folder.path().join("link"));
    fs::write(&file, before).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    for _ in 0..2 {
        shell(&format!("edit \"$1\" {filter}"), &link);
        assert_eq!(fs::read_to_string(&file).unwrap(), after);
    }
    shell(&format!("edit \"$1\" {undo}"), &link);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    fs::read_to_string(&file).unwrap()
}

#[test]
fn swap_entries_are_kept_and_come_back_as_they_were() {
    let others = "UUID=1 / ext4 defaults 0 1\n# /old.img none swap sw 0 0\n/dev/sdb1 /swap xfs defaults 0 0\n";
    let entries = ["/swap.img\tnone\tswap\tsw\t0\t0\n", "  LABEL=swap swap swap defaults\r\n", "/dev/zram0 none swap"];
    let fstab = [others, &entries.concat()].concat();
    let marked = others.to_owned() + &entries.map(|entry| format!("#kubewright# {entry}")).concat();
    assert_eq!(edits(&fstab, "without_swap", &marked, "as_it_was"), fstab);
}

#[test]
fn swap_stays_on_if_it_holds_more_than_memory_can() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("meminfo");
    for (available, said) in [(3000, ""), (2999, "what is swapped out does not fit in its memory\n")] {
        fs::write(&file, format!("MemAvailable: {available} kB\nSwapTotal: 4000 kB\nSwapFree: 1000 kB\n")).unwrap();
        assert_eq!(shell("foresee_swap <\"$1\"", &file), said);
    }
}

#[test]
fn selinux_becomes_permissive_and_enforcing_again() {
    let config = "# SELINUX=enforcing is one choice\nSELINUX=enforcing\nSELINUXTYPE=targeted\n";
    let permissive = config.replace("\nSELINUX=enforcing", "\n#kubewright# SELINUX=enforcing\nSELINUX=permissive");
    assert_eq!(edits(config, "permissive", &permissive, "as_it_was"), config);
    // A later choice of the owner's stands.
    let disabled = permissive.replace("=permissive", "=disabled");
    assert_eq!(edits(&disabled, "permissive", &disabled, "as_it_was"), disabled);
}

#[test]
fn the_cgroup_flags_go_on_the_one_line_that_the_firmware_reads() {
    let line = "console=tty1 root=PARTUUID=4e639091-02 rootwait";
    let flagged = format!("{line} {FLAGS}\n");
    for ending in ["\n", " \r\n", "\ncgroup_memory=1 cgroup_enable=memory\n\n"] {
        assert_eq!(edits(&format!("{line}{ending}"), "with_flags", &flagged, "without_flags"), format!("{line}\n"));
    }
    assert_eq!(edits(line, "with_flags", flagged.trim_end(), "without_flags"), line);
}
