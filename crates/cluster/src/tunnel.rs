//! HTTPS from a host: to API servers and to etcd. It works behind a jump host and before the shared address is up.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::FutureExt;
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::ConfigExt;
use kubewright_remote::Remote;
use kubewright_resources::api::ApiError;
use rustls::pki_types::ServerName;
use secrecy::ExposeSecret;
use tokio::time::timeout;

use crate::Problem;
use crate::pki::Credentials;

/// A healthy server answers well within this, even while etcd elects a leader.
const ANSWER: Duration = Duration::from_secs(4);
const READ: Duration = Duration::from_secs(120);

/// How a connection ends that the host could not make: without a word.
const HUNG_UP: [ErrorKind; 4] =
    [ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset, ErrorKind::ConnectionRefused, ErrorKind::BrokenPipe];

/// Why a request has no successful answer.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unanswered {
    #[error("nothing listens")]
    NothingListens,
    #[error("{0}")]
    Failed(String),
}

impl From<Unanswered> for String {
    fn from(error: Unanswered) -> Self {
        error.to_string()
    }
}

fn has_hung_up(error: &(dyn std::error::Error + 'static)) -> bool {
    match error.downcast_ref::<std::io::Error>() {
        Some(own) => HUNG_UP.contains(&own.kind()) || own.get_ref().is_some_and(|inner| has_hung_up(inner)),
        None => error.source().is_some_and(has_hung_up),
    }
}

/// A client for the server at `address`, which must have a certificate for that name or address.
pub(crate) fn client(
    remote: &Arc<dyn Remote>,
    address: &str,
    port: u16,
    credentials: &Credentials,
) -> Result<kube::Client, Problem> {
    let failed = |error: &dyn std::fmt::Display| Problem::new(format!("cannot set up a client for {address}: {error}"));
    let mut config = kube::Config::new(http::Uri::from_static("https://tunnel"));
    let authorities = x509_parser::pem::Pem::iter_from_buffer(credentials.authority.as_bytes());
    config.root_cert = Some(authorities.flatten().map(|pem| pem.contents).collect());
    config.tls_server_name = Some(address.into());
    config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(&credentials.certificate));
    config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(credentials.key.expose_secret()).into());

    let (remote, address) = (Arc::clone(remote), address.to_owned());
    let dial = tower::service_fn(move |_: http::Uri| {
        let (remote, address) = (Arc::clone(&remote), address.clone());
        async move { remote.dial(&address, port).await.map(TokioIo::new) }.boxed()
    });
    let https = config.rustls_https_connector_with_connector(dial).map_err(|error| failed(&error))?;
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(https);
    Ok(kube::Client::new(tower::ServiceBuilder::new().layer(config.base_uri_layer()).service(http), "default"))
}

/// Sends a GET, or a POST if there is a `body`, and returns the text of a successful answer.
pub(crate) async fn ask(client: &kube::Client, path: &str, body: Option<String>) -> Result<String, Unanswered> {
    let request = http::Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(path);
    let request = request.body(body.unwrap_or_default().into_bytes());
    let request = request.map_err(|error| Unanswered::Failed(error.to_string()))?;
    match timeout(ANSWER, client.request_text(request)).await {
        Ok(Ok(text)) => Ok(text),
        Ok(Err(error)) if has_hung_up(&error) => Err(Unanswered::NothingListens),
        Ok(Err(error)) => Err(Unanswered::Failed(ApiError::from(error).to_string())),
        Err(_) => Err(Unanswered::Failed("no answer".into())),
    }
}

/// Whether an API server is ready; if not, the checks that it fails.
pub(crate) async fn ready(client: &kube::Client) -> Result<(), String> {
    ask(client, "/readyz", None).await.map(drop).map_err(String::from).map_err(|answer| {
        let failing: Vec<_> = answer.split(['\n', '\\']).filter_map(|line| Some(line.split_once("[-]")?.1)).collect();
        if failing.is_empty() { answer } else { failing.join("; ") }
    })
}

/// Whether some TLS server, whoever's it is, answers at `address`.
pub(crate) async fn something_serves(remote: &dyn Remote, address: &str, port: u16, patience: Duration) -> bool {
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let Ok(config) = config.with_safe_default_protocol_versions() else { return false };
    let trusting_nobody = config.with_root_certificates(rustls::RootCertStore::empty());
    let connector = tokio_rustls::TlsConnector::from(Arc::new(trusting_nobody.with_no_client_auth()));
    let Ok(name) = ServerName::try_from("kubernetes") else { return false };
    let greet = async { connector.connect(name, remote.dial(address, port).await?).await };
    // Only a server that got as far as speaking TLS causes an error of TLS itself.
    timeout(patience, greet)
        .await
        .is_ok_and(|greeted| greeted.is_err_and(|error| error.kind() == ErrorKind::InvalidData))
}

/// Reads from the cluster, within a deadline.
pub(crate) async fn read<T, E: std::fmt::Display>(reading: impl Future<Output = Result<T, E>>) -> Result<T, Problem> {
    let result = timeout(READ, reading).await.map_err(|_| format!("no answer after {} s", READ.as_secs()));
    let result = result.and_then(|result| result.map_err(|error| error.to_string()));
    result.map_err(|cause| Problem::new(format!("cannot read the cluster: {cause}")))
}

#[cfg(test)]
mod tests {
    use kubewright_remote::{Process, Script};
    use kubewright_spec::Distribution;
    use tokio::io::AsyncWriteExt;
    use tokio::net::UnixStream;

    use super::*;
    use crate::pki::{Authority, Signer, Tokens};

    /// A host whose connections end at once, or else lead to a server that says this and stays.
    struct Saying(Option<&'static str>);

    #[async_trait::async_trait]
    impl Remote for Saying {
        async fn start(&self, _: &Script) -> Result<Process, kubewright_remote::Error> {
            Err(kubewright_remote::Error::Lost("it runs no scripts".into()))
        }

        async fn dial(&self, _: &str, _: u16) -> std::io::Result<UnixStream> {
            let (near, mut far) = UnixStream::pair()?;
            if let Some(words) = self.0 {
                far.write_all(words.as_bytes()).await?;
                tokio::spawn(async move { tokio::io::copy(&mut far, &mut tokio::io::sink()).await });
            }
            Ok(near)
        }

        async fn may_dial(&self) -> bool {
            true
        }
    }

    #[tokio::test]
    async fn only_a_connection_that_ends_without_a_word_means_that_nothing_listens() {
        let credentials =
            Authority::generate(Distribution::Kubeadm, &Tokens::default()).unwrap().operator(Signer::Etcd).unwrap();
        let answer = async |words| {
            let remote: Arc<dyn Remote> = Arc::new(Saying(words));
            ask(&client(&remote, "localhost", 2379, &credentials).unwrap(), "/", None).await.unwrap_err()
        };
        assert_eq!(answer(None).await, Unanswered::NothingListens);
        assert_ne!(answer(Some("Connection refused\n")).await, Unanswered::NothingListens);
    }
}
