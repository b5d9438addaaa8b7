//! HTTPS from a host: to API servers and to etcd. It works behind a jump host and before the shared address is up.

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

/// The finding for a connection that the host could not make.
pub(crate) const NOTHING_LISTENS: &str = "nothing listens";
const HUNG_UP: [&str; 4] = ["handshake eof", "Connection reset", "Connection refused", "Broken pipe"];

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
pub(crate) async fn ask(client: &kube::Client, path: &str, body: Option<String>) -> Result<String, String> {
    let request = http::Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(path);
    let request = request.body(body.unwrap_or_default().into_bytes()).map_err(|error| error.to_string())?;
    match timeout(ANSWER, client.request_text(request)).await.map_err(|_| "no answer")?.map_err(ApiError::from) {
        Ok(text) => Ok(text),
        // A connection that the host could not make ends without a word.
        Err(error) if error.code.is_none() && HUNG_UP.iter().any(|words| error.to_string().contains(words)) => {
            Err(NOTHING_LISTENS.into())
        }
        Err(error) => Err(error.to_string()),
    }
}

/// Whether an API server is ready; if not, the checks that it fails.
pub(crate) async fn ready(client: &kube::Client) -> Result<(), String> {
    ask(client, "/readyz", None).await.map(drop).map_err(|answer| {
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
        .is_ok_and(|greeted| greeted.is_err_and(|error| error.kind() == std::io::ErrorKind::InvalidData))
}

/// Reads from the cluster, within a deadline.
pub(crate) async fn read<T, E: std::fmt::Display>(reading: impl Future<Output = Result<T, E>>) -> Result<T, Problem> {
    let result = timeout(READ, reading).await.map_err(|_| format!("no answer after {} s", READ.as_secs()));
    let result = result.and_then(|result| result.map_err(|error| error.to_string()));
    result.map_err(|cause| Problem::new(format!("cannot read the cluster: {cause}")))
}
