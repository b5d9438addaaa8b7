//! The store against real files, a file server and a registry, all on this machine.
#![cfg(test)]

mod bundles;
mod catalog;
mod downloads;
mod fuzz;
mod registry;
mod server;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use kubewright_artifacts::{Arch, Image, Product, Program, Sources, Store, image_archive};
use tokio::io::AsyncReadExt;

/// A store with its cache in `folder`.
fn open(folder: &Path, bundle: Option<&Path>, search: Option<&Path>) -> Store {
    Store::open(Sources { cache: folder.join("cache"), bundle: bundle.map(Into::into), search: search.map(Into::into) })
        .unwrap()
}

fn program(product: Product, version: &str, name: &str) -> Program {
    Program { product, version: version.parse().unwrap(), arch: Arch::Amd64, name: name.into() }
}

#[track_caller]
fn assert_mentions(error: &impl ToString, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// The members of a tar, each of which must be there only once.
fn members(tar: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let mut members = BTreeMap::new();
    for entry in tar::Archive::new(tar).entries().unwrap() {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        assert!(members.insert(entry.path().unwrap().display().to_string(), content).is_none());
    }
    members
}

/// The members of the images' archive, and the digest that each name in its index points at.
async fn archived(images: &[Image]) -> (BTreeMap<String, Vec<u8>>, BTreeMap<String, String>) {
    let mut tar = Vec::new();
    image_archive(images).read_to_end(&mut tar).await.unwrap();
    let members = members(&tar);
    let index: serde_json::Value = serde_json::from_slice(&members["index.json"]).unwrap();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let entries = index["manifests"].as_array().unwrap().iter();
    (members, entries.map(|e| (text(&e["annotations"]["io.containerd.image.name"]), text(&e["digest"]))).collect())
}
