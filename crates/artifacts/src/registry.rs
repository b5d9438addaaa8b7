//! Reads an image's manifests and blobs from its registry.

use oci_client::client::{BlobResponse, Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::download::{
    CHECK_CONTENT, CHECK_NAME, CONNECT_TIMEOUT, Downloader, Failure, READ_TIMEOUT, USER_AGENT, shown,
};
use crate::image::Descriptor;
use crate::transfer::Body;
use crate::{Arch, Blob, Digest, Error, ImageRef, Site};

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

/// A connection for pulling one image from one site.
pub(crate) struct Pull<'a> {
    downloader: &'a Downloader,
    client: Client,
    login: RegistryAuth,
    scheme: String,
    /// The site's host and port.
    host: String,
    /// The image's repository there.
    repository: String,
    reference: &'a ImageRef,
    arch: Arch,
    /// The image, for messages.
    what: String,
}

impl<'a> Pull<'a> {
    pub(crate) fn new(
        downloader: &'a Downloader,
        site: &Site,
        reference: &'a ImageRef,
        arch: Arch,
    ) -> Result<Self, Error> {
        let mut what = format!("the image `{reference}` ({arch})");
        if site.url != Site::of_registry(reference.registry()).url {
            what = format!("{what} from {}", shown(&site.url));
        }
        let connect = || {
            let url = Url::parse(&site.url).map_err(|error| Failure::lasting(error.to_string(), CHECK_NAME))?;
            let folders = url.path().split('/').filter(|name| !name.is_empty()).enumerate();
            let folders = folders.filter(|folder| *folder != (0, "v2")).map(|(_, name)| name);
            let login = site.credentials()?.map(|(user, password)| RegistryAuth::Basic(user.into(), password.into()));
            Ok(Self {
                downloader,
                client: client(downloader, site, url.scheme())?,
                login: login.unwrap_or(RegistryAuth::Anonymous),
                scheme: url.scheme().into(),
                host: url.authority().into(),
                repository: folders.chain([reference.repository()]).collect::<Vec<_>>().join("/"),
                reference,
                arch,
                what: what.clone(),
            })
        };
        connect().map_err(|failure: Failure| failure.about(&what))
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
        let request = |from: u64| async move {
            let (place, name) = (self.locate(None), digest.to_string());
            let response = match from {
                0 => BlobResponse::Full(self.client.pull_blob_stream(&place, name.as_str()).await?),
                _ => self.client.pull_blob_stream_partial(&place, name.as_str(), from, None).await.map_err(
                    // Registries word this in many ways. Starting over brings any other fault out again.
                    |error| match Failure::from(error) {
                        Failure::Remote { worth_retrying: false, .. } => Failure::PastTheEnd,
                        failure => failure,
                    },
                )?,
            };
            let is_rest = matches!(response, BlobResponse::Partial(_));
            let (BlobResponse::Full(body) | BlobResponse::Partial(body)) = response;
            Ok(Body { is_rest, length: body.content_length, stream: body.stream })
        };
        let label = format!("{} ({}) {:.8}", self.reference.repository(), self.arch, digest.hex());
        self.downloader.save(&self.what, label, Some(digest), request).await
    }

    /// The token that lets anyone pull this image for a while, if the site answers and works with tokens.
    pub(crate) async fn token(&self) -> Option<String> {
        self.client.auth(&self.locate(None), &self.login, RegistryOperation::Pull).await.ok()?
    }

    pub(crate) fn blob_url(&self, digest: Digest) -> String {
        format!("{}://{}/v2/{}/blobs/{digest}", self.scheme, self.host, self.repository)
    }

    /// The manifest with `digest`, which the client checks, or else the tag's.
    async fn manifest(&self, digest: Option<Digest>) -> Result<Vec<u8>, Error> {
        let attempt = || async move {
            let reference = self.locate(digest);
            let (bytes, _) = self.client.pull_manifest_raw(&reference, &self.login, &MANIFEST_TYPES).await?;
            Ok(bytes.to_vec())
        };
        self.downloader.retry(&self.what, attempt).await
    }

    fn locate(&self, digest: Option<Digest>) -> Reference {
        let (registry, repository) = (self.host.clone(), self.repository.clone());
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
        Error::OtherArchitecture { what: self.what.clone(), offered: offered.join(", ") }
    }
}

fn client(downloader: &Downloader, site: &Site, scheme: &str) -> Result<Client, Failure> {
    const END: &str = "-----END CERTIFICATE-----";
    let authorities = site.authorities()?.unwrap_or_default();
    let authorities = authorities.split_inclusive(END).filter(|text| text.ends_with(END));
    let proxy = downloader.access.proxy.clone().unwrap_or_default();
    let [http_proxy, https_proxy] = proxy.urls()?;
    Ok(Client::try_from(ClientConfig {
        protocol: if scheme == "http" { ClientProtocol::Http } else { ClientProtocol::Https },
        accept_invalid_certificates: site.insecure,
        extra_root_certificates: authorities
            .map(|text| Certificate { encoding: CertificateEncoding::Pem, data: text.into() })
            .collect(),
        http_proxy,
        https_proxy,
        no_proxy: Some(proxy.bypass),
        connect_timeout: Some(CONNECT_TIMEOUT),
        read_timeout: Some(READ_TIMEOUT),
        user_agent: USER_AGENT,
        ..ClientConfig::default()
    })?)
}

impl From<OciDistributionError> for Failure {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        match error {
            Oci::RequestError(error) => Self::network(&error.without_url()),
            Oci::ServerError { code, .. } => {
                Self::status(StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY))
            }
            Oci::UnauthorizedError { .. } | Oci::AuthenticationFailure(_) => Self::status(StatusCode::UNAUTHORIZED),
            Oci::RegistryError { envelope, .. } => match envelope.errors.first() {
                Some(error) if error.code == OciErrorCode::Denied => Self::status(StatusCode::FORBIDDEN),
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
