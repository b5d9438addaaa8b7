//! The `registries` block.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::{is_made_of, is_node_name};
use crate::{Flaw, Secret, Spec};

/// Docker Hub, as images' names spell it.
pub const DOCKER_HUB: &str = "docker.io";

/// The registries that `artifacts.imageRepository` stands in for.
const PUBLIC: [&str; 5] = [DOCKER_HUB, "gcr.io", "ghcr.io", "quay.io", "registry.k8s.io"];

/// Registries by their `host` or `host:port`.
pub type Registries = BTreeMap<String, Registry>;

/// How to pull from one registry. A mirror's own credentials and CA go in an entry for the mirror's host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Registry {
    /// Where to look first, in this order. Images keep their names.
    pub mirrors: Vec<Mirror>,
    /// What takes this registry's place in the names of the images that Kubewright installs.
    #[schemars(extend("format" = "repository"))]
    pub replacement: Option<String>,
    /// Whom to log in as.
    #[schemars(extend("format" = "line"))]
    pub username: Option<String>,
    /// That user's password or token.
    pub password: Option<Secret>,
    /// A PEM file of the authority that signed the registry's certificate, if it is a private one.
    #[schemars(extend("format" = "path"))]
    pub ca: Option<PathBuf>,
    /// Whether to accept any certificate.
    pub skip_verify: bool,
    /// Whether the registry speaks HTTP without TLS.
    pub plain_http: bool,
}

/// A registry that holds copies of another's images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mirror {
    /// Whether its URL starts with `http://`. Read it through `Spec::is_plain_http`.
    pub plain_http: bool,
    /// Its `host` or `host:port`, which is also its key in `registries`.
    pub host: String,
    /// What goes before each repository's name there, with no slash at either end. Often empty.
    pub prefix: String,
}

stored_as_text!(Mirror, "mirror");

impl Mirror {
    /// The host, and the prefix after a slash.
    pub fn location(&self) -> String {
        if self.prefix.is_empty() { self.host.clone() } else { format!("{}/{}", self.host, self.prefix) }
    }
}

impl FromStr for Mirror {
    type Err = Flaw;

    fn from_str(text: &str) -> Result<Self, Flaw> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let plain_http = scheme.eq_ignore_ascii_case("http");
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let host = parse_registry(host)?;
        let path = path.trim_end_matches('/');
        let prefix = if path == "v2" { "" } else { path.strip_prefix("v2/").unwrap_or(path) };
        if !(plain_http || scheme.eq_ignore_ascii_case("https")) || !(prefix.is_empty() || is_repository(prefix)) {
            return Err(Flaw::new("is not a mirror's URL", "write it like `https://mirror.example.com/project`"));
        }
        Ok(Self { plain_http, host, prefix: prefix.into() })
    }
}

impl fmt::Display for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.plain_http { "http" } else { "https" }, self.location())
    }
}

impl Spec {
    /// What takes the place of `registry` in the names of the images that Kubewright installs, if anything does.
    pub fn image_repository(&self, registry: &str) -> Option<&str> {
        let own = self.registries.get(registry).and_then(|entry| entry.replacement.as_deref());
        own.or(self.artifacts.image_repository.as_deref().filter(|_| PUBLIC.contains(&registry)))
    }

    /// Whether the registry at `host` speaks HTTP without TLS: its entry says so, or a mirror's URL does.
    pub fn is_plain_http(&self, host: &str) -> bool {
        let mut mirrors = self.registries.values().flat_map(|entry| &entry.mirrors);
        self.registries.get(host).is_some_and(|entry| entry.plain_http)
            || mirrors.any(|mirror| mirror.plain_http && mirror.host == host)
    }
}

/// The usual spelling of a registry's `host` or `host:port`.
pub(crate) fn parse_registry(text: &str) -> Result<String, Flaw> {
    if text.contains('@') {
        return Err(Flaw::new("holds credentials", "write them as `username` and `password` under the host's entry"));
    }
    let text = text.to_ascii_lowercase();
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((&text, "443"));
    let is_ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')?.parse::<Ipv6Addr>().ok()).is_some();
    let is_port = is_made_of(port, "") && port.parse().is_ok_and(|port: u16| port > 0);
    if !(is_ipv6 || is_node_name(host)) || !is_port {
        let remedy = "write its host as images' names do, such as `docker.io` or `registry.example.com:5000`";
        return Err(Flaw::new("is not a registry", remedy));
    }
    Ok(if matches!(text.as_str(), "index.docker.io" | "registry-1.docker.io") { DOCKER_HUB.into() } else { text })
}

/// The usual spelling of a registry with a path, which can start an image's name.
pub(crate) fn parse_repository(text: &str) -> Result<String, Flaw> {
    let text = text.trim_end_matches('/');
    let (host, path) = text.split_once('/').map_or((text, None), |(host, path)| (host, Some(path)));
    // Without a dot or a port, the first part of an image's name is a user of Docker Hub.
    match parse_registry(host) {
        Ok(host) if (host.contains(['.', ':']) || host == "localhost") && path.is_none_or(is_repository) => {
            Ok(path.map_or_else(|| host.clone(), |path| format!("{host}/{path}")))
        }
        _ => Err(Flaw::new("cannot start an image's name", "write it like `registry.example.com/project`")),
    }
}

fn is_repository(path: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    let is_part = |part: &str| is_made_of(part, "-_.") && part.starts_with(is_end) && part.ends_with(is_end);
    path.len() <= 200 && !path.contains(char::is_uppercase) && path.split('/').all(is_part)
}
