//! Transfers into the cache: bounded, timed, retried and checked.

use std::io;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use reqwest::{Client, Response, StatusCode, Url};
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::sync::Semaphore;

use crate::blob::{CHUNK, blocking};
use crate::cache::Cache;
use crate::{Blob, Digest, Error, checksum};

pub(crate) const USER_AGENT: &str = concat!("kubewright/", env!("CARGO_PKG_VERSION"));
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a transfer may stall. One that is slow but moving is left to finish.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(30);

const PARALLEL: usize = 6;
/// The pause before each retry.
const PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(3)];
const CHECKSUM_FILE_LIMIT: usize = 1024 * 1024;

const CHECK_NETWORK: &str = "check this machine's network and `HTTPS_PROXY`, or use a bundle";
pub(crate) const CHECK_NAME: &str = "check that the name and version exist, and are public";
pub(crate) const CHECK_CONTENT: &str = "check the digest, and whether a proxy or mirror alters what it serves";

/// Why one attempt failed.
pub(crate) enum Failure {
    Remote { finding: String, remedy: &'static str, worth_retrying: bool },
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
        Self::Remote { finding: causes.join(": "), remedy: CHECK_NETWORK, worth_retrying: true }
    }

    pub(crate) fn status(status: StatusCode) -> Self {
        let finding = format!("the server answered {status}");
        match status.as_u16() {
            408 | 429 | 500.. => Self::Remote { finding, remedy: "try again later", worth_retrying: true },
            407 => Self::lasting(finding, CHECK_NETWORK),
            _ => Self::lasting(finding, CHECK_NAME),
        }
    }

    pub(crate) fn about(self, what: &str) -> Error {
        match self {
            Self::Remote { finding, remedy, .. } => Error::Download { what: what.into(), finding, remedy },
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
    /// URL prefixes, each with its replacement.
    pub mirrors: Vec<(String, String)>,
    slots: Semaphore,
    /// Made at first use, since loading the system's certificates takes time.
    client: OnceLock<Client>,
}

impl Downloader {
    pub(crate) fn new(cache: Cache) -> Self {
        Self { cache, mirrors: Vec::new(), slots: Semaphore::new(PARALLEL), client: OnceLock::new() }
    }

    /// Downloads a file into the cache.
    pub(crate) async fn file(&self, url: &str, expected: Option<Digest>) -> Result<Blob, Error> {
        let url = &self.mirrored(url);
        let attempt = || async move {
            let body = self.get(url).await?.bytes_stream().map_err(|error| io::Error::other(error.without_url()));
            self.save(body, expected).await
        };
        self.retry(&shown(url), attempt).await
    }

    /// The digest that the checksum file at `url` gives for the file `name`.
    pub(crate) async fn checksum(&self, url: &str, name: &str) -> Result<Digest, Error> {
        let url = &self.mirrored(url);
        let attempt = || async move {
            let (mut response, mut text) = (self.get(url).await?, Vec::new());
            while text.len() < CHECKSUM_FILE_LIMIT
                && let Some(chunk) = response.chunk().await?
            {
                text.extend_from_slice(&chunk);
            }
            checksum::find(&String::from_utf8_lossy(&text), name)
                .ok_or_else(|| Failure::lasting(format!("it gives no SHA-256 for `{name}`"), CHECK_CONTENT))
        };
        self.retry(&shown(url), attempt).await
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

    /// Writes a response body into the cache, unless its digest is not the expected one.
    pub(crate) async fn save(
        &self,
        body: impl Stream<Item = io::Result<impl AsRef<[u8]>>>,
        expected: Option<Digest>,
    ) -> Result<Blob, Failure> {
        let (file, partial) = self.cache.partial()?.into_parts();
        let mut file = BufWriter::with_capacity(CHUNK, tokio::fs::File::from_std(file));
        let mut body = pin!(body);
        while let Some(chunk) = body.next().await {
            let chunk = chunk.map_err(|error| Failure::network(&error))?;
            file.write_all(chunk.as_ref()).await.map_err(self.cache.unwritable())?;
        }
        file.flush().await.map_err(self.cache.unwritable())?;
        let path = partial.to_path_buf();
        let blob = blocking(move || Blob::from_file(&path)).await?;
        if let Some(expected) = expected.filter(|expected| *expected != blob.digest()) {
            // A body that ends when the connection closes can be cut short without any other sign.
            let finding = format!("expected {expected}, but received {} bytes with {}", blob.size(), blob.digest());
            return Err(Failure::Remote { finding, remedy: CHECK_CONTENT, worth_retrying: true });
        }
        Ok(self.cache.keep(partial, &blob)?)
    }

    async fn get(&self, url: &str) -> Result<Response, Failure> {
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                let builder = Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
                let client = builder.user_agent(USER_AGENT).build().map_err(|error| Failure::network(&error))?;
                self.client.get_or_init(|| client)
            }
        };
        Ok(client.get(url).send().await?.error_for_status()?)
    }

    fn mirrored(&self, url: &str) -> String {
        let mirrored = self.mirrors.iter().find_map(|(from, to)| Some(format!("{to}{}", url.strip_prefix(from)?)));
        mirrored.unwrap_or_else(|| url.into())
    }
}

/// A URL for a message, without the parts that can carry a secret.
pub(crate) fn shown(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) if url.has_host() => format!("`{}{}`", url.origin().ascii_serialization(), url.path()),
        _ => format!("`{url}`"),
    }
}
