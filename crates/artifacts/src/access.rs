//! The ways to the sites that artifacts come from: mirrors, credentials, private CAs and a proxy.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::Error;
use crate::download::Failure;

/// How a [`Store`](crate::Store) reaches the network. By default it goes straight to upstream, as anyone.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// URL prefixes, each with the site whose URL takes its place. The first that matches wins.
    pub mirrors: Vec<(String, Site)>,
    /// The sites to try for a registry's images, in order. A registry that is not here is asked itself.
    pub registries: BTreeMap<String, Vec<Site>>,
    /// Takes the place of `HTTPS_PROXY` and its like.
    pub proxy: Option<Proxy>,
    /// Hosts download for themselves what has been checked here, and are not sent it.
    pub hosts_fetch: bool,
}

/// A file server or a registry.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Where it is. For a registry, a path is put before each repository's name.
    pub url: String,
    /// Who to be there.
    pub login: Option<Login>,
    /// A PEM file of authorities to trust beside the system's.
    pub ca: Option<PathBuf>,
    /// Its certificate is not checked.
    pub insecure: bool,
}

/// A user and a password.
#[derive(Clone, Debug)]
pub struct Login {
    /// The user's name.
    pub user: String,
    /// The password, or why it can't be read, which matters only once something is downloaded with it.
    pub password: Result<SecretString, String>,
}

/// An HTTP proxy.
#[derive(Clone, Debug, Default)]
pub struct Proxy {
    /// Its URL for plain HTTP.
    pub http: Option<String>,
    /// Its URL for HTTPS.
    pub https: Option<String>,
    /// Who to be there.
    pub login: Option<Login>,
    /// What is reached without it, as in `NO_PROXY`.
    pub bypass: String,
}

impl Access {
    /// The site that serves `url`, with the file's URL there.
    pub(crate) fn file_site(&self, url: &str) -> Site {
        let mirrored = self.mirrors.iter().find_map(|(prefix, site)| {
            Some(Site { url: format!("{}{}", site.url, url.strip_prefix(prefix)?), ..site.clone() })
        });
        mirrored.unwrap_or_else(|| Site::at(url))
    }

    pub(crate) fn registry_sites(&self, registry: &str) -> Vec<Site> {
        self.registries.get(registry).cloned().unwrap_or_else(|| vec![Site::of_registry(registry)])
    }
}

impl Site {
    /// A public site.
    pub fn at(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// A registry itself. Like containerd and Docker, this speaks plain HTTP to one on this machine.
    pub fn of_registry(registry: &str) -> Self {
        let url = Url::parse(&format!("http://{registry}")).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default().trim_matches(['[', ']']);
        Self::at(match registry {
            "docker.io" => "https://registry-1.docker.io".into(),
            _ if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) => {
                format!("http://{registry}")
            }
            _ => format!("https://{registry}"),
        })
    }

    pub(crate) fn credentials(&self) -> Result<Option<(&str, &str)>, Failure> {
        self.login.as_ref().map(Login::revealed).transpose()
    }

    /// The text of its CA file.
    pub(crate) fn authorities(&self) -> Result<Option<String>, Failure> {
        let Some(path) = &self.ca else { return Ok(None) };
        let text = fs::read_to_string(path).map_err(Error::file("read the CA", path))?;
        match text.find("-----BEGIN CERTIFICATE-----") {
            Some(start) => Ok(Some(text[start..].into())),
            None => Err(Failure::lasting(format!("`{}` holds no certificate", path.display()), "give a PEM file")),
        }
    }
}

impl Login {
    fn revealed(&self) -> Result<(&str, &str), Failure> {
        let unreadable = |cause: &String| Failure::lasting(cause.clone(), "provide the password");
        Ok((&self.user, self.password.as_ref().map_err(unreadable)?.expose_secret()))
    }
}

impl Proxy {
    /// Its URLs for HTTP and for HTTPS, with the credentials in them.
    pub(crate) fn urls(&self) -> Result<[Option<String>; 2], Failure> {
        let login = self.login.as_ref().map(Login::revealed).transpose()?;
        let escaped = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        Ok([&self.http, &self.https].map(|url| match (url.as_ref()?, login) {
            (url, None) => Some(url.clone()),
            (url, Some((user, password))) => {
                Some(url.replacen("://", &format!("://{}:{}@", escaped(user), escaped(password)), 1))
            }
        }))
    }
}
