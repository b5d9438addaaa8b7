//! Images from a real registry.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use kubewright_artifacts::{Access, Arch, BundleWriter, Digest, ImageRef, Site};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::{Client, Reference};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::{archived, assert_mentions, open};

/// The media types of an index, a manifest, a configuration and a layer.
type Dialect = [&'static str; 4];

const OCI: Dialect = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar",
];
const DOCKER: Dialect = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar",
];

/// A registry that holds `app:amd64`, `app:arm64`, and `app:1` for both.
struct Registry {
    process: Child,
    address: String,
    folder: TempDir,
    client: Client,
}

impl Registry {
    /// Also returns the digest of `app:1`.
    async fn start(dialect: Dialect) -> (Self, Digest) {
        let folder = tempfile::tempdir().unwrap();
        let storage = json!({"filesystem": {"rootdirectory": folder.path().join("registry")}});
        let config = json!({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}});
        fs::write(folder.path().join("config.yml"), config.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        command.args(["serve", "config.yml"]).current_dir(folder.path()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process =
            command.kill_on_drop(true).spawn().expect("this test needs a registry: apt-get install docker-registry");

        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let announcement = async {
            loop {
                let line = log.next_line().await.unwrap().expect("docker-registry ended before it listened");
                if let Some((_, rest)) = line.split_once("listening on ") {
                    break rest.split('"').next().unwrap().to_owned();
                }
            }
        };
        let address = tokio::time::timeout(Duration::from_secs(60), announcement).await.unwrap();
        tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });

        let client = Client::new(ClientConfig { protocol: ClientProtocol::Http, ..ClientConfig::default() });
        let registry = Self { process, address, folder, client };
        let manifests = [registry.push_image(dialect, "amd64").await, registry.push_image(dialect, "arm64").await];
        let index = registry.push_manifest("1", dialect[0], json!({"manifests": manifests})).await;
        (registry, index["digest"].as_str().unwrap().parse().unwrap())
    }

    fn image(&self, version: &str) -> ImageRef {
        format!("{}/app{version}", self.address).parse().unwrap()
    }

    fn reference(&self, tag: &str) -> Reference {
        Reference::with_tag(self.address.clone(), "app".into(), tag.into())
    }

    async fn push_image(&self, dialect: Dialect, arch: &str) -> Value {
        let rootfs = json!({"type": "layers", "diff_ids": [Digest::of(&layer(arch))]});
        let config = json!({"os": "linux", "architecture": arch, "rootfs": rootfs}).to_string();
        let (config, layer) =
            (self.push_blob(dialect[2], config.into()).await, self.push_blob(dialect[3], layer(arch)).await);
        let mut entry = self.push_manifest(arch, dialect[1], json!({"config": config, "layers": [layer]})).await;
        entry["platform"] = json!({"os": "linux", "architecture": arch});
        entry
    }

    async fn push_blob(&self, media_type: &str, bytes: Vec<u8>) -> Value {
        self.client.push_blob(&self.reference("1"), bytes.clone(), &Digest::of(&bytes).to_string()).await.unwrap();
        descriptor(media_type, &bytes)
    }

    /// Pushes indented JSON, whose digest would not survive being parsed and written again.
    async fn push_manifest(&self, tag: &str, media_type: &str, mut manifest: Value) -> Value {
        manifest["schemaVersion"] = json!(2);
        manifest["mediaType"] = json!(media_type);
        let bytes = serde_json::to_vec_pretty(&manifest).unwrap();
        self.client.push_manifest_raw(&self.reference(tag), bytes.clone(), media_type.parse().unwrap()).await.unwrap();
        descriptor(media_type, &bytes)
    }
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": Digest::of(bytes), "size": bytes.len()})
}

/// A tar with one empty file, named after the architecture.
fn layer(arch: &str) -> Vec<u8> {
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(0);
    tar.append_data(&mut header, arch, &[][..]).unwrap();
    tar.into_inner().unwrap()
}

fn path(digest: Digest) -> String {
    format!("blobs/sha256/{}", digest.hex())
}

#[tokio::test]
async fn each_architecture_gets_its_own_image_with_the_registrys_manifest() {
    for dialect in [OCI, DOCKER] {
        let (registry, _) = Registry::start(dialect).await;
        let store = open(registry.folder.path(), None, None);
        for arch in [Arch::Amd64, Arch::Arm64] {
            let (members, names) = archived(&[store.image(&registry.image(":1"), arch).await.unwrap()]).await;
            assert!(members.contains_key(&path(Digest::of(&layer(&arch.to_string())))));
            assert_eq!(members.len(), 6);
            let for_docker: Value = serde_json::from_slice(&members["manifest.json"]).unwrap();
            assert_eq!(for_docker[0]["Layers"], json!([path(Digest::of(&layer(&arch.to_string())))]));
            let (reference, anyone) =
                (registry.reference(&arch.to_string()), oci_client::secrets::RegistryAuth::Anonymous);
            let published = registry.client.fetch_manifest_digest(&reference, &anyone).await.unwrap();
            assert_eq!(names[&registry.image(":1").to_string()], published);
        }
    }
}

#[tokio::test]
async fn a_pinned_index_is_archived_under_the_name_that_containerd_resolves() {
    let (registry, index) = Registry::start(DOCKER).await;
    let (written, resolved) = (registry.image(&format!(":stale@{index}")), registry.image(&format!("@{index}")));
    let image = open(registry.folder.path(), None, None).image(&written, Arch::Arm64).await.unwrap();
    let (members, names) = archived(&[image]).await;
    assert_eq!(names, [written, resolved].map(|name| (name.to_string(), index.to_string())).into());
    assert_eq!(Digest::of(&members[&path(index)]), index);
    assert_eq!(members.len(), 7);
}

#[tokio::test]
async fn a_pulled_image_is_repaired_in_the_cache_and_outlives_its_registry() {
    let (mut registry, _) = Registry::start(OCI).await;
    let (folder, reference) = (registry.folder.path().to_owned(), registry.image(":1"));
    let pulled = archived(&[open(&folder, None, None).image(&reference, Arch::Amd64).await.unwrap()]).await;
    fs::write(folder.join("cache").join(path(Digest::of(&layer("amd64")))), "damaged").unwrap();
    open(&folder, None, None).image(&reference, Arch::Amd64).await.unwrap();
    registry.process.kill().await.unwrap();

    let (cached, bundle) =
        (open(&folder, None, None).image(&reference, Arch::Amd64).await.unwrap(), folder.join("b.tar"));
    BundleWriter::new().image(cached).write(&bundle).await.unwrap();
    fs::remove_dir_all(folder.join("cache")).unwrap();
    let bundled = open(&folder, Some(&bundle), None).image(&reference, Arch::Amd64).await.unwrap();
    assert_eq!(archived(&[bundled]).await, pulled);
}

#[tokio::test]
async fn mirrors_are_tried_in_order_and_a_layer_is_resumed() {
    let (registry, _) = Registry::start(OCI).await;
    let (partial, layer) = (registry.folder.path().join("cache/partial"), layer("amd64"));
    fs::create_dir_all(&partial).unwrap();
    fs::write(partial.join(Digest::of(&layer).hex()), &layer[..100]).unwrap();
    let sites = ["/v2/elsewhere", ""].map(|prefix| Site::at(format!("http://{}{prefix}", registry.address)));
    let access = Access { registries: [("example.invalid".into(), sites.into())].into(), ..Access::default() };
    let store = open(registry.folder.path(), None, None).through(access);

    let image = store.image(&"example.invalid/app:1".parse().unwrap(), Arch::Amd64).await.unwrap();
    let (members, names) = archived(&[image]).await;
    assert!(names.contains_key("example.invalid/app:1") && members[&path(Digest::of(&layer))] == layer);
    assert_eq!(partial.read_dir().unwrap().count(), 0);
    let error = store.image(&"example.invalid/app:2".parse().unwrap(), Arch::Amd64).await.unwrap_err();
    assert_mentions(&error, &["/v2/elsewhere`", &format!("{}/`", registry.address)]);
}

#[tokio::test]
async fn missing_tags_and_architectures_are_named() {
    let (registry, _) = Registry::start(OCI).await;
    let only_arm = json!({"manifests": [registry.push_image(OCI, "arm64").await]});
    registry.push_manifest("arm-index", OCI[0], only_arm).await;
    let store = open(registry.folder.path(), None, None);
    for (tag, finding) in
        [(":2", "manifest unknown"), (":arm64", "only for linux/arm64"), (":arm-index", "only for linux/arm64")]
    {
        let error = store.image(&registry.image(tag), Arch::Amd64).await.unwrap_err();
        assert_mentions(&error, &[&format!("app{tag}` (amd64)"), finding]);
    }
}
