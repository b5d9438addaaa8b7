//! Writing bundles, and reading sound and damaged ones.

use std::fs;
use std::path::Path;

use kubewright_artifacts::{
    Arch, Blob, BundleWriter, Digest, Document, Error, Image, ImageConfig, Product, Sources, Store,
};

use crate::{archived, assert_mentions, members, open, program};

/// A bundle as the first release wrote it. Every later release must open it, so it is never regenerated.
const FORMAT_1: &[u8] = include_bytes!("format-1.tar");

const URL: &str = "https://example.test/app.yaml";

fn image(name: &str, layers: &[&str]) -> Image {
    let layers = layers.iter().map(|layer| Blob::from_bytes(layer.as_bytes())).collect();
    Image::from_layers(name.parse().unwrap(), Arch::Amd64, layers, ImageConfig::default())
}

fn open_bytes(folder: &Path, bundle: &[u8]) -> Result<Store, Error> {
    let path = folder.join("bundle.tar");
    fs::write(&path, bundle).unwrap();
    Store::open(Sources { cache: folder.join("cache"), bundle: Some(path), search: None })
}

/// The pinned bundle with one stretch overwritten.
fn altered(from: &str, to: &str) -> Vec<u8> {
    let mut bundle = FORMAT_1.to_vec();
    let start = bundle.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    bundle[start..start + from.len()].copy_from_slice(to.as_bytes());
    bundle
}

async fn assert_has_the_pinned_contents(store: &Store) {
    let images = store.kubeadm_images(&"1.34.3".parse().unwrap()).unwrap();
    assert_eq!((images.etcd.tag(), images.coredns.tag()), (Some("3.5.16-0"), Some("v1.8.4")));
    assert_eq!(store.version(Product::CniPlugins).unwrap().to_string(), "1.1.1");
    let bridge = store.program(&program(Product::CniPlugins, "1.1.1", "bridge")).await.unwrap();
    assert_eq!(bridge.bytes().await.unwrap(), b"the bridge plugin");
    for digest in [None, Some(Digest::of(b"kind: Pod"))] {
        let document = store.document(&Document { url: URL.into(), digest }).await.unwrap();
        assert_eq!(document.bytes().await.unwrap(), b"kind: Pod");
    }
    let image = store.image(&"example.test/app:1".parse().unwrap(), Arch::Amd64).await.unwrap();
    let (members, _) = archived(&[image]).await;
    assert_eq!(members[&format!("blobs/sha256/{}", Digest::of(b"a layer").hex())], b"a layer");
}

#[tokio::test]
async fn format_1_still_opens_and_is_read_in_place() {
    let folder = tempfile::tempdir().unwrap();
    assert_has_the_pinned_contents(&open_bytes(folder.path(), FORMAT_1).unwrap()).await;
    assert!(!folder.path().join("cache").exists());
}

#[tokio::test]
async fn a_bundle_can_be_extended_in_place() {
    let folder = tempfile::tempdir().unwrap();
    let (path, file) = (folder.path().join("bundle.tar"), folder.path().join("runc"));
    fs::write(&path, FORMAT_1).unwrap();
    fs::write(&file, [7; 1024]).unwrap();
    let (runc, empty) = (program(Product::Runc, "1.1.15+ds1", "runc"), Blob::from_bytes(b""));
    let mut writer = BundleWriter::new();
    writer.include(&path).unwrap().program(runc.clone(), Blob::from_file(&file).unwrap()).document("empty", empty);
    writer.write(&path).await.unwrap();

    let store = open(folder.path(), Some(&path), None);
    assert_has_the_pinned_contents(&store).await;
    assert_eq!(store.program(&runc).await.unwrap().bytes().await.unwrap(), [7; 1024]);
    assert_eq!(store.document(&Document { url: "empty".into(), digest: None }).await.unwrap().size(), 0);
    for (name, content) in members(&fs::read(&path).unwrap()) {
        assert!(name == "kubewright-bundle.json" || name == format!("blobs/sha256/{}", Digest::of(&content).hex()));
    }
}

#[tokio::test]
async fn an_image_is_foreign_only_to_an_architecture_that_the_bundle_was_made_for() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut writer) = (folder.path().join("bundle.tar"), BundleWriter::new());
    let for_arm = Image::from_layers("b:1".parse().unwrap(), Arch::Arm64, Vec::new(), ImageConfig::default());
    writer.image(image("a:1", &["a"])).image(for_arm).write(&path).await.unwrap();
    let store = open(folder.path(), Some(&path), None);
    let cases = [("a:1", Arch::Arm64), ("a:1", Arch::Amd64), ("a:1", Arch::Arm), ("c:1", Arch::Arm64)];
    assert_eq!(cases.map(|(name, arch)| store.is_foreign(&name.parse().unwrap(), arch)), [true, false, false, false]);
}

#[tokio::test]
async fn a_file_that_changed_is_not_packed() {
    let folder = tempfile::tempdir().unwrap();
    let (path, file) = (folder.path().join("bundle.tar"), folder.path().join("app.yaml"));
    fs::write(&file, "before").unwrap();
    let blob = Blob::from_file(&file).unwrap();
    fs::write(&file, "after").unwrap();
    assert!(blob.bytes().await.is_err());
    assert_mentions(
        &BundleWriter::new().document(URL, blob).write(&path).await.unwrap_err(),
        &["app.yaml", "no longer"],
    );
    assert!(!path.exists());
}

#[tokio::test]
async fn corrupt_content_is_caught_before_it_is_handed_out() {
    let folder = tempfile::tempdir().unwrap();
    let store = open_bytes(folder.path(), &altered("a layer", "a lager")).unwrap();
    let error = store.image(&"example.test/app:1".parse().unwrap(), Arch::Amd64).await.unwrap_err();
    assert_mentions(&error, &["bundle.tar", "is corrupt"]);
}

#[test]
fn unusable_bundles_are_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut oversized = tar::Header::new_ustar();
    oversized.set_path("kubewright-bundle.json").unwrap();
    oversized.set_size(1 << 32);
    for (bundle, finding) in [
        (&b"not a tar"[..], "is not a tar that starts with"),
        (&[b'x'; 2000], "is not a tar that starts with"),
        (&FORMAT_1[..600], "is truncated"),
        (&FORMAT_1[..FORMAT_1.len() - 2048], "is truncated"),
        (&altered(r#""blobs":{"#, r#""blobs":["#), "index is invalid"),
        (&altered(r#""format":1,"images""#, r#""format":2,"things""#), "has format 2"),
        (oversized.as_bytes(), "the limit is 8388608"),
    ] {
        assert_mentions(&open_bytes(folder.path(), bundle).unwrap_err(), &["bundle.tar", finding]);
    }
}

#[tokio::test]
async fn an_image_archive_holds_shared_layers_once() {
    let images = [image("a:1", &["base", "a"]), image("b:1", &["base"]), image("c:1", &["base"])];
    let (members, names) = archived(&images).await;
    assert_eq!(members.keys().filter(|name| name.starts_with("blobs/")).count(), 2 + 3 * 2);
    assert_eq!(names["docker.io/library/b:1"], images[1].digest().to_string());
    assert_ne!(images[1].id(), images[2].id());
}
