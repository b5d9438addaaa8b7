//! Container images, and the archive that carries them to containerd.

use std::collections::{BTreeMap, BTreeSet};

use oci_client::manifest::{
    IMAGE_CONFIG_MEDIA_TYPE, IMAGE_LAYER_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::AsyncRead;

use crate::{Arch, Blob, Digest, ImageRef, archive};

/// An image for one architecture, with all its content at hand.
#[derive(Clone, Debug)]
pub struct Image {
    pub(crate) record: ImageRecord,
    pub(crate) blobs: Vec<Blob>,
}

/// An image as a bundle's index and the cache describe it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ImageRecord {
    pub reference: ImageRef,
    pub arch: Arch,
    /// What the name points at: the manifest, or the index that a reference with a digest is pinned to.
    pub target: Descriptor,
    pub config: Digest,
    /// The target, the manifest, the configuration and the layers.
    pub blobs: Vec<Digest>,
}

impl ImageRecord {
    fn layers(&self) -> impl Iterator<Item = Digest> {
        self.blobs.iter().copied().skip_while(|digest| *digest != self.config).skip(1)
    }
}

/// OCI's pointer to content.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
}

impl Descriptor {
    pub(crate) fn of(media_type: &str, blob: &Blob) -> Self {
        Self { media_type: media_type.into(), digest: blob.digest(), size: blob.size() }
    }
}

/// How the containers of a locally built image start.
#[derive(Clone, Debug, Default)]
pub struct ImageConfig {
    /// The command, unless the pod gives its own.
    pub entrypoint: Vec<String>,
    /// Variables, each as `NAME=value`.
    pub env: Vec<String>,
}

impl Image {
    /// Builds an image from uncompressed tar layers, lowest first.
    pub fn from_layers(reference: ImageRef, arch: Arch, layers: Vec<Blob>, config: ImageConfig) -> Self {
        // The label gives each name an image ID of its own, where equal layers would make the runtime merge them.
        let labels = json!({"org.opencontainers.image.ref.name": reference});
        let config = json_blob(&json!({
            "architecture": arch,
            "config": {"Entrypoint": config.entrypoint, "Env": config.env, "Labels": labels},
            "os": "linux",
            "rootfs": {"diff_ids": layers.iter().map(Blob::digest).collect::<Vec<_>>(), "type": "layers"},
        }));
        let manifest = json_blob(&json!({
            "config": Descriptor::of(IMAGE_CONFIG_MEDIA_TYPE, &config),
            "layers": layers.iter().map(|layer| Descriptor::of(IMAGE_LAYER_MEDIA_TYPE, layer)).collect::<Vec<_>>(),
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "schemaVersion": 2,
        }));
        let (target, id) = (Descriptor::of(OCI_IMAGE_MEDIA_TYPE, &manifest), config.digest());
        let blobs: Vec<Blob> = [manifest, config].into_iter().chain(layers).collect();
        let digests = blobs.iter().map(Blob::digest).collect();
        Self { record: ImageRecord { reference, arch, target, config: id, blobs: digests }, blobs }
    }

    /// The name that it is imported under.
    pub fn reference(&self) -> &ImageRef {
        &self.record.reference
    }

    /// What it runs on.
    pub fn arch(&self) -> Arch {
        self.record.arch
    }

    /// The digest that `ctr images list` shows once it is imported.
    pub fn digest(&self) -> Digest {
        self.record.target.digest
    }

    /// The digest of its configuration, which Kubernetes calls the image ID.
    pub fn id(&self) -> Digest {
        self.record.config
    }

    /// The digests of its layers.
    pub fn layers(&self) -> impl Iterator<Item = Digest> {
        self.record.layers()
    }

    /// Leaves these layers out of its archive, as the host has them.
    pub fn omit(&mut self, layers: &BTreeSet<Digest>) {
        self.blobs.retain(|blob| !layers.contains(&blob.digest()));
    }

    /// The bytes that it takes to send it alone.
    pub fn size(&self) -> u64 {
        self.blobs.iter().map(Blob::size).sum()
    }
}

/// Streams an OCI layout for `ctr images import`, `docker load` or `skopeo copy`. Layers that images share are sent once.
pub fn image_archive(images: &[Image]) -> impl AsyncRead + Send + Unpin + use<> {
    let manifests: Vec<Value> = images.iter().flat_map(|image| index_entries(&image.record)).collect();
    let index = json!({"manifests": manifests, "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE, "schemaVersion": 2});
    let blobs: BTreeMap<String, Blob> =
        images.iter().flat_map(|image| &image.blobs).map(|blob| (blob.digest().path(), blob.clone())).collect();
    let layout = [
        ("oci-layout".to_owned(), json_blob(&json!({"imageLayoutVersion": "1.0.0"}))),
        ("index.json".to_owned(), json_blob(&index)),
        ("manifest.json".to_owned(), json_blob(&images.iter().map(|image| docker_entry(&image.record)).collect())),
    ];
    archive::tar(layout.into_iter().chain(blobs).collect())
}

/// One entry for the name as written and, where it differs, one for the name that containerd resolves.
fn index_entries(image: &ImageRecord) -> impl Iterator<Item = Value> {
    BTreeSet::from([image.reference.clone(), image.reference.runtime_name()]).into_iter().map(|name| {
        let mut entry = json!(image.target);
        entry["annotations"] = json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
        entry
    })
}

/// Docker's own list of what is in an archive, which it needs unless it keeps its images in containerd.
fn docker_entry(image: &ImageRecord) -> Value {
    let layers: Vec<_> = image.layers().map(|layer| layer.path()).collect();
    let tags = Vec::from_iter(image.reference.tag().map(|tag| image.reference.with_tag(tag)));
    json!({"Config": image.config.path(), "Layers": layers, "RepoTags": tags})
}

pub(crate) fn json_blob(value: &Value) -> Blob {
    Blob::from_bytes(value.to_string().as_bytes())
}
