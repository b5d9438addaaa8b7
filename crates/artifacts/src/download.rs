//! Transfers into the cache: bounded, timed, retried and checked.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use reqwest::header::RANGE;
use reqwest::{Certificate, Client, NoProxy, RequestBuilder, StatusCode, Url};
use tokio::sync::Semaphore;

use crate::cache::Cache;
use crate::transfer::{Body, Transfers, receive};
use crate::{Access, Blob, Digest, Error, Site, checksum};

pub(crate) const USER_AGENT: &str = concat!("kubewright/", env!("CARGO_PKG_VERSION"));
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a transfer may stall. One that is slow but moving is left to finish.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(30);

const PARALLEL: usize = 6;
/// The pause before each retry.
const PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(3)];
const CHECKSUM_FILE_LIMIT: usize = 1024 * 1024;

const CHECK_NETWORK: &str = "check this machine's network and `HTTPS_PROXY`, or use a bundle";
pub(crate) const CHECK_NAME: &str = "check that the name and version exist";
pub(crate) const CHECK_LOGIN: &str = "check the name, and the credentials in `registries` or `artifacts.mirrors`";
pub(crate) const CHECK_CONTENT: &str = "check the digest, and whether a proxy or mirror alters what it serves";

/// Why one attempt failed.
pub(crate) enum Failure {
    Remote {
        finding: String,
        remedy: &'static str,
        worth_retrying: bool,
    },
    /// The server has less of the file than this machine does.
    PastTheEnd,
    Local(Error),
}

impl Failure {
    pub(crate) fn lasting(finding: String, remedy: &'static str) -> Self {
        Self::Remote { finding, remedy, worth_retrying: false }
    }

    /// A broken connection, with its chain of causes.
    pub(crate) fn network(error: &dyn std::error::Error) -> Self {
        let mut causes: Vec<String> =
            std::iter::successors(Some(error), |e| e.source()).map(|e| e.to_string()).collect();
        causes.dedup();
        match causes.join(": ") {
            finding if finding.contains("invalid peer certificate") => {
                Self::lasting(finding, "check this machine's clock; for a private CA, set the site's `ca`")
            }
            finding => Self::Remote { finding, remedy: CHECK_NETWORK, worth_retrying: true },
        }
    }

    pub(crate) fn status(status: StatusCode) -> Self {
        let finding = format!("the server answered {status}");
        match status.as_u16() {
            408 | 429 | 500.. => Self::Remote { finding, remedy: "try again later", worth_retrying: true },
            401 | 403 => Self::lasting(finding, CHECK_LOGIN),
            416 => Self::PastTheEnd,
            407 => Self::lasting(finding, CHECK_NETWORK),
            _ => Self::lasting(finding, CHECK_NAME),
        }
    }

    pub(crate) fn about(self, what: &str) -> Error {
        match self {
            Self::Remote { finding, remedy, .. } => Error::Download { what: what.into(), finding, remedy },
            Self::PastTheEnd => Self::lasting("the server refused a range".into(), CHECK_NETWORK).about(what),
            Self::Local(error) => error,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Local(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        match error.status() {
            Some(status) => Self::status(status),
            None if error.is_builder() => Self::lasting(error.without_url().to_string(), "give an HTTP or HTTPS URL"),
            None => Self::network(&error.without_url()),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Downloader {
    cache: Cache,
    pub access: Access,
    pub transfers: Transfers,
    slots: Semaphore,
    /// By what they trust. Each is made at first use, since loading the system's certificates takes time.
    clients: Mutex<HashMap<(Option<PathBuf>, bool), Client>>,
}

impl Downloader {
    pub(crate) fn new(cache: Cache) -> Self {
        let (access, transfers, clients) = Default::default();
        Self { cache, access, transfers, slots: Semaphore::new(PARALLEL), clients }
    }

    /// Downloads a file into the cache.
    pub(crate) async fn file(&self, url: &str, expected: Option<Digest>) -> Result<Blob, Error> {
        let site = &self.access.file_site(url);
        let request = |from: u64| async move {
            let request = self.get(site)?;
            let request = if from > 0 { request.header(RANGE, format!("bytes={from}-")) } else { request };
            let response = request.send().await?.error_for_status()?;
            Ok(Body {
                is_rest: response.status() == StatusCode::PARTIAL_CONTENT,
                length: response.content_length(),
                stream: response.bytes_stream().map_err(|error| io::Error::other(error.without_url())).boxed(),
            })
        };
        let what = shown(&site.url);
        self.save(&what, shown(url).replace('`', ""), expected, request).await
    }

    /// The digest that the checksum file at `url` gives for the file `name`.
    pub(crate) async fn checksum(&self, url: &str, name: &str) -> Result<Digest, Error> {
        let site = &self.access.file_site(url);
        let attempt = || async move {
            let (mut response, mut text) = (self.get(site)?.send().await?.error_for_status()?, Vec::new());
            while text.len() < CHECKSUM_FILE_LIMIT
                && let Some(chunk) = response.chunk().await?
            {
                text.extend_from_slice(&chunk);
            }
            checksum::find(&String::from_utf8_lossy(&text), name)
                .ok_or_else(|| Failure::lasting(format!("it gives no SHA-256 for `{name}`"), CHECK_CONTENT))
        };
        self.retry(&shown(&site.url), attempt).await
    }

    /// Runs `attempt` in one of the parallel slots until it succeeds, fails for good or has had its tries.
    pub(crate) async fn retry<T, F>(&self, what: &str, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let _slot = self.slots.acquire().await;
        for pause in PAUSES {
            match attempt().await {
                Err(Failure::Remote { worth_retrying: true, .. }) => {}
                outcome => return outcome.map_err(|failure| failure.about(what)),
            }
            tokio::time::sleep(pause).await;
        }
        attempt().await.map_err(|failure| failure.about(&format!("{what} in {} attempts", PAUSES.len() + 1)))
    }

    /// Downloads into the cache what `request` gives from an offset on. `what` is for errors, and `label` for progress.
    pub(crate) async fn save<F, S, B>(
        &self,
        what: &str,
        label: String,
        expected: Option<Digest>,
        request: impl Fn(u64) -> F + Copy,
    ) -> Result<Blob, Error>
    where
        F: Future<Output = Result<Body<S>, Failure>>,
        S: Stream<Item = io::Result<B>> + Unpin,
        B: AsRef<[u8]>,
    {
        self.retry(what, || receive(&self.cache, self.transfers.begin(label.clone()), expected, request)).await
    }

    fn get(&self, site: &Site) -> Result<RequestBuilder, Failure> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let trust = (site.ca.clone(), site.insecure);
        let client = clients.get(&trust).cloned().map_or_else(|| self.client(site), Ok)?;
        let request = clients.entry(trust).or_insert(client).get(&site.url);
        Ok(match site.credentials()? {
            Some((user, password)) => request.basic_auth(user, Some(password)),
            None => request,
        })
    }

    fn client(&self, site: &Site) -> Result<Client, Failure> {
        let mut builder = Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
        if let Some(authorities) = site.authorities()? {
            let unreadable = |error| Failure::lasting(format!("its CA is unreadable ({error})"), "give a PEM file");
            builder =
                builder.tls_certs_merge(Certificate::from_pem_bundle(authorities.as_bytes()).map_err(unreadable)?);
        }
        if let Some(proxy) = &self.access.proxy {
            let [http, https] = proxy.urls()?;
            for route in http.map(reqwest::Proxy::http).into_iter().chain(https.map(reqwest::Proxy::https)) {
                builder = builder.proxy(route?.no_proxy(NoProxy::from_string(&proxy.bypass)));
            }
        }
        let builder = builder.user_agent(USER_AGENT).danger_accept_invalid_certs(site.insecure);
        builder.build().map_err(|error| Failure::network(&error))
    }
}

/// A URL for a message, without the parts that can carry a secret.
pub(crate) fn shown(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) if url.has_host() => format!("`{}{}`", url.origin().ascii_serialization(), url.path()),
        _ => format!("`{url}`"),
    }
}
