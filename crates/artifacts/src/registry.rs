//! Reads an image's manifests and blobs from its registry.

use std::net::IpAddr;

use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::download::{CHECK_CONTENT, CHECK_NAME, CONNECT_TIMEOUT, Downloader, Failure, READ_TIMEOUT, USER_AGENT};
use crate::image::Descriptor;
use crate::{Arch, Blob, Digest, Error, ImageRef};

const MANIFEST_TYPES: [&str; 4] =
    [OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];

/// What a reference leads to for one architecture.
pub(crate) struct Resolved {
    pub target: Descriptor,
    /// The registry's own bytes of the target and, if that is an index, of the manifest.
    pub manifests: Vec<Vec<u8>>,
    pub config: Digest,
    pub layers: Vec<Digest>,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Manifest {
    Index { media_type: Option<String>, manifests: Vec<IndexEntry> },
    Image { media_type: Option<String>, config: Descriptor, layers: Vec<Descriptor> },
}

#[derive(Deserialize)]
struct IndexEntry {
    digest: Digest,
    platform: Option<Platform>,
}

/// The part that an index entry and an image's configuration have in common.
#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

/// A connection for pulling one image.
pub(crate) struct Pull<'a> {
    downloader: &'a Downloader,
    client: Client,
    reference: &'a ImageRef,
    arch: Arch,
    /// The image, for messages.
    what: String,
}

impl<'a> Pull<'a> {
    pub(crate) fn new(downloader: &'a Downloader, reference: &'a ImageRef, arch: Arch) -> Result<Self, Error> {
        let what = format!("the image `{reference}` ({arch})");
        let client = Client::try_from(ClientConfig {
            protocol: if is_loopback(reference.registry()) { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            user_agent: USER_AGENT,
            ..ClientConfig::default()
        });
        let client = client.map_err(|error| Failure::from(error).about(&what))?;
        Ok(Self { downloader, client, reference, arch, what })
    }

    /// Follows the reference, through an index if there is one, to the manifest for the architecture.
    pub(crate) async fn resolve(&self) -> Result<Resolved, Error> {
        let mut bytes = self.manifest(self.reference.digest()).await?;
        let (mut manifests, mut target) = (Vec::new(), None);
        if let Manifest::Index { media_type, manifests: entries } = self.parse(&bytes)? {
            let entry = entries.iter().find(|entry| entry.platform.as_ref().is_some_and(|found| self.suits(found)));
            let entry = entry.ok_or_else(|| self.unsuitable(entries.iter().flat_map(|entry| &entry.platform)))?;
            if self.reference.digest().is_some() {
                let media_type = media_type.as_deref().unwrap_or(OCI_IMAGE_INDEX_MEDIA_TYPE);
                target = Some(Descriptor::of(media_type, &Blob::from_bytes(&bytes)));
                manifests.push(bytes);
            }
            bytes = self.manifest(Some(entry.digest)).await?;
        }
        let Manifest::Image { media_type, config, layers } = self.parse(&bytes)? else {
            return Err(
                Failure::lasting("its index holds another index".into(), "name the inner one").about(&self.what)
            );
        };
        let media_type = media_type.as_deref().unwrap_or(OCI_IMAGE_MEDIA_TYPE);
        let target = target.unwrap_or_else(|| Descriptor::of(media_type, &Blob::from_bytes(&bytes)));
        manifests.push(bytes);
        let layers = layers.iter().map(|layer| layer.digest).collect();
        Ok(Resolved { target, manifests, config: config.digest, layers })
    }

    /// Refuses a configuration for another platform, which is all that gives away an image without an index.
    pub(crate) fn check_platform(&self, config: &[u8]) -> Result<(), Error> {
        let platform = self.parse(config)?;
        if self.suits(&platform) { Ok(()) } else { Err(self.unsuitable([&platform])) }
    }

    /// Downloads a layer or a configuration into the cache.
    pub(crate) async fn blob(&self, digest: Digest) -> Result<Blob, Error> {
        let attempt = || async move {
            let response = self.client.pull_blob_stream(&self.locate(None), digest.to_string().as_str()).await?;
            self.downloader.save(response.stream, Some(digest)).await
        };
        self.downloader.retry(&self.what, attempt).await
    }

    /// The manifest with `digest`, which the client checks, or else the tag's.
    async fn manifest(&self, digest: Option<Digest>) -> Result<Vec<u8>, Error> {
        let attempt = || async move {
            let reference = self.locate(digest);
            let (bytes, _) =
                self.client.pull_manifest_raw(&reference, &RegistryAuth::Anonymous, &MANIFEST_TYPES).await?;
            Ok(bytes.to_vec())
        };
        self.downloader.retry(&self.what, attempt).await
    }

    fn locate(&self, digest: Option<Digest>) -> Reference {
        let (registry, repository) = (self.reference.registry().into(), self.reference.repository().into());
        match digest {
            Some(digest) => Reference::with_digest(registry, repository, digest.to_string()),
            None => Reference::with_tag(registry, repository, self.reference.tag().unwrap_or_default().into()),
        }
    }

    fn parse<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, Error> {
        let invalid = |error| Failure::lasting(format!("it is not an OCI or Docker image ({error})"), CHECK_NAME);
        serde_json::from_slice(bytes).map_err(|error| invalid(error).about(&self.what))
    }

    fn suits(&self, platform: &Platform) -> bool {
        platform.os == "linux" && platform.architecture == self.arch.to_string()
    }

    fn unsuitable<'p>(&self, offered: impl IntoIterator<Item = &'p Platform>) -> Error {
        let offered: Vec<String> = offered.into_iter().map(|p| format!("{}/{}", p.os, p.architecture)).collect();
        let finding = format!("it is built only for {}", offered.join(", "));
        Failure::lasting(finding, "choose an image that is built for the hosts' architecture").about(&self.what)
    }
}

/// Like containerd and Docker, speak plain HTTP to a registry on this machine.
fn is_loopback(registry: &str) -> bool {
    let Ok(url) = Url::parse(&format!("http://{registry}")) else { return false };
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl From<OciDistributionError> for Failure {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        match error {
            Oci::RequestError(error) => Self::network(&error.without_url()),
            Oci::ServerError { code, .. } => {
                Self::status(StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY))
            }
            Oci::UnauthorizedError { .. } => Self::status(StatusCode::UNAUTHORIZED),
            Oci::RegistryError { envelope, .. } => match envelope.errors.first() {
                Some(error) if error.code == OciErrorCode::Toomanyrequests => {
                    Self::status(StatusCode::TOO_MANY_REQUESTS)
                }
                Some(error) => Self::lasting(format!("the registry answered \"{}\"", error.message), CHECK_NAME),
                None => Self::status(StatusCode::BAD_REQUEST),
            },
            Oci::DigestError(error) => Self::lasting(error.to_string(), CHECK_CONTENT),
            other => Self::network(&other),
        }
    }
}
