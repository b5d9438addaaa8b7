//! The bundle reader, on bundles that are damaged at random. The seed is fixed, so every run tries the same ones.

use std::fs;

use kubewright_artifacts::{
    Arch, Blob, BundleWriter, Digest, Document, Error, Image, ImageConfig, Product, Sources, Store,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{archived, members, program};

const INDEX: &str = "kubewright-bundle.json";
const URL: &str = "https://example.test/app.yaml";
const IMAGE: &str = "example.test/app:1";

/// A bundle with one of everything.
struct Sample {
    runtime: Runtime,
    folder: TempDir,
    bytes: Vec<u8>,
}

impl Sample {
    fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let layers = vec![Blob::from_bytes(&[1; 512]), Blob::from_bytes(&[2; 700])];
        let mut writer = BundleWriter::new();
        writer.self_contained().version(Product::Runc, "1.2.3".parse().unwrap());
        writer.program(program(Product::Runc, "1.2.3", "runc"), Blob::from_bytes(&[3; 900]));
        writer.document(URL, Blob::from_bytes(b"kind: Pod"));
        writer.image(Image::from_layers(IMAGE.parse().unwrap(), Arch::Amd64, layers, ImageConfig::default()));
        runtime.block_on(writer.write(&folder.path().join("sound.tar"))).unwrap();
        Self { bytes: fs::read(folder.path().join("sound.tar")).unwrap(), runtime, folder }
    }

    /// All that a run would take from a bundle with these bytes.
    fn read(&self, bytes: &[u8]) -> Result<String, Error> {
        let path = self.folder.path().join("bundle.tar");
        fs::write(&path, bytes).unwrap();
        let store = Store::open(Sources { cache: self.folder.path().join("cache"), bundle: Some(path), search: None })?;
        self.runtime.block_on(async {
            let runc = store.program(&program(Product::Runc, "1.2.3", "runc")).await?;
            let document = store.document(&Document { url: URL.into(), digest: None }).await?;
            let image = archived(&[store.image(&IMAGE.parse().unwrap(), Arch::Amd64).await?]).await;
            let contents = [runc.bytes().await?, document.bytes().await?];
            assert_eq!([runc.digest(), document.digest()], contents.each_ref().map(|bytes| Digest::of(bytes)));
            Ok(format!("{:?}", (store.version(Product::Runc), store.is_self_contained(), contents, image)))
        })
    }

    /// The bundle with another index, as a program that writes no checksum would make it.
    fn with_index(&self, index: &Value) -> Vec<u8> {
        let text = index.to_string();
        let mut header = tar::Header::new_ustar();
        header.set_path(INDEX).unwrap();
        header.set_size(text.len() as u64);
        let mut bytes = [header.as_bytes(), text.as_bytes()].concat();
        bytes.resize(bytes.len().next_multiple_of(512), 0);
        bytes.extend(&self.bytes[512 + members(&self.bytes)[INDEX].len().next_multiple_of(512)..]);
        bytes
    }
}

fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}

fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.replace('/', "~1"), field)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    children.iter().flat_map(|(key, child)| pointers(child, &format!("{at}/{key}"))).chain([at.to_owned()]).collect()
}

#[test]
fn flipped_bits_are_refused_or_change_nothing() {
    let sample = Sample::new();
    let sound = sample.read(&sample.bytes).unwrap();
    check(1500, (any::<Index>(), 0..8), |(place, bit)| {
        let mut bytes = sample.bytes.clone();
        *place.get_mut(&mut bytes) ^= 1u8 << bit;
        match sample.read(&bytes) {
            Ok(read) => assert_eq!(read, sound),
            Err(error) => assert!(matches!(error, Error::DamagedBundle { .. } | Error::NewerBundle { .. }), "{error}"),
        }
    });
}

#[test]
fn a_bundle_that_ends_early_is_refused() {
    let sample = Sample::new();
    check(300, prop_oneof![1..1100usize, 1..=sample.bytes.len()], |lost| {
        let error = sample.read(&sample.bytes[..sample.bytes.len() - lost]).unwrap_err();
        assert!(matches!(error, Error::DamagedBundle { .. }), "{error}");
    });
}

#[test]
fn bytes_that_are_lost_or_added_are_refused_or_change_nothing() {
    let sample = Sample::new();
    let sound = sample.read(&sample.bytes).unwrap();
    check(500, (any::<Index>(), 0..600usize, prop::collection::vec(any::<u8>(), 0..600)), |(place, lost, added)| {
        let mut bytes = sample.bytes.clone();
        let start = place.index(bytes.len());
        bytes.splice(start..bytes.len().min(start + lost), added);
        assert!(sample.read(&bytes).ok().is_none_or(|read| read == sound));
    });
}

#[test]
fn no_index_makes_it_panic_or_hand_out_content_under_another_digest() {
    let sample = Sample::new();
    let mut index: Value = serde_json::from_slice(&members(&sample.bytes)[INDEX]).unwrap();
    index.as_object_mut().unwrap().remove("checksum").unwrap();
    sample.read(&sample.with_index(&index)).unwrap();
    let places = pointers(&index, "");
    let own = places.iter().map(|place| index.pointer(place).unwrap().clone());
    let odd = [json!(null), json!(0), json!(-1), json!(u64::MAX), json!(u64::MAX - 511), json!("../x"), json!([])];
    let values = prop_oneof![select(odd.to_vec()), select(own.collect::<Vec<_>>())];
    check(1000, prop::collection::vec((select(places), values), 1..3), |edits| {
        let mut index = index.clone();
        for (place, value) in edits {
            index.pointer_mut(&place).map(|old| *old = value).unwrap_or_default();
        }
        // `read` holds each content that it gets against its digest.
        if let Err(error) = sample.read(&sample.with_index(&index)) {
            assert!(error.to_string().contains("bundle.tar"), "{error}");
        }
    });
}
