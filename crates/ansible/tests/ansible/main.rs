//! Inventories, read and translated through the crate's public face.
#![cfg(test)]

mod corpus;
mod differential;
mod errors;
mod projects;

use std::fs;
use std::path::{Path, PathBuf};

use kubewright_ansible::{Refused, Request, Translation, Vault, translate};
use tempfile::TempDir;

/// The password of every vault in the tests.
const PASSWORD: &str = "example";

fn request(inventory: &Path, password: Option<&str>) -> Request {
    let mut vault = Vault::default();
    password.iter().for_each(|password| vault.add(password.as_bytes()));
    Request { inventories: vec![inventory.to_owned()], extra: Vec::new(), vault }
}

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

fn folder_with(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

/// Translates a `hosts` file and its `group_vars/all.yml`.
fn translated(hosts: &str, variables: &str) -> Result<Translation, Refused> {
    let folder = folder_with(&[("hosts", hosts), ("group_vars/all.yml", variables)]);
    translate(&request(&folder.path().join("hosts"), None))
}

/// Says that a test can't run here. In CI, that is a failure.
fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    eprintln!("skipped: {reason}");
}

#[test]
fn the_manual_has_the_tables() {
    const MARK: &str = "<!-- Generated from the tables in crates/ansible/src by scripts/regenerate. -->\n\n";
    let path = repository("docs/migrating.md");
    let manual = fs::read_to_string(&path).unwrap();
    let wanted = format!("{}{MARK}{}", manual.split_once(MARK).unwrap().0, kubewright_ansible::reference());
    if std::env::var_os("KUBEWRIGHT_REGENERATE").is_some() {
        fs::write(path, wanted).unwrap();
    } else {
        assert!(manual == wanted, "docs/migrating.md is out of date: run scripts/regenerate");
    }
}
