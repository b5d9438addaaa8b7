//! Where hosts can download for themselves what this machine has checked.

use secrecy::SecretString;

use super::Store;
use crate::catalog::Upstream;
use crate::download::{Failure, shown};
use crate::registry::Pull;
use crate::{Digest, Error, Image, Program, Proxy, Site};

/// A file that a host can download.
#[derive(Clone, Debug)]
pub struct Origin {
    /// What it is, for messages.
    pub what: String,
    /// What its content must be.
    pub digest: Digest,
    /// The ways to ask for it, in order.
    pub requests: Vec<Request>,
}

/// One way to ask for a file.
#[derive(Clone, Debug)]
pub struct Request {
    /// The URL, the login and the proxy, as `curl --config` reads them.
    pub config: SecretString,
    /// The PEM text of a private CA, or nothing.
    pub authorities: String,
}

impl Store {
    /// Whether hosts are to download for themselves, which they never do from under a bundle.
    pub fn hosts_fetch(&self) -> bool {
        self.downloader.access.hosts_fetch && self.offline_bundle().is_none()
    }

    /// The file that is or holds a program which has been fetched, for a host behind `proxy`.
    pub fn program_origin(&self, program: &Program, proxy: Option<&Proxy>) -> Result<Option<Origin>, Error> {
        let upstream = Upstream::of(program)?;
        let Some(digest) = upstream.pin().or_else(|| self.cache.recall(&upstream.checksum_name())) else {
            return Ok(None);
        };
        let site = self.downloader.access.file_site(&upstream.url);
        let what = shown(&site.url);
        let request = Request::new(&site, &site.url, None, proxy).map_err(|failure| failure.about(&what))?;
        Ok(Some(Origin { what, digest, requests: vec![request] }))
    }

    /// An image's layers, for a host behind `proxy`. A registry's token lasts only minutes, so they are for use at once.
    pub async fn layer_origins(&self, image: &Image, proxy: Option<&Proxy>) -> Result<Vec<Origin>, Error> {
        let what = format!("the image `{}`", image.reference());
        let origin = |digest| Origin { what: what.clone(), digest, requests: Vec::new() };
        let mut origins: Vec<_> = image.layers().map(origin).collect();
        for site in self.downloader.access.registry_sites(image.reference().registry()) {
            let pull = Pull::new(&self.downloader, &site, image.reference(), image.arch())?;
            // The hosts may reach a registry that this machine does not.
            let token = pull.token().await;
            for origin in &mut origins {
                let request = Request::new(&site, &pull.blob_url(origin.digest), token.as_deref(), proxy);
                origin.requests.push(request.map_err(|failure| failure.about(&what))?);
            }
        }
        Ok(origins)
    }
}

impl Request {
    fn new(site: &Site, url: &str, token: Option<&str>, proxy: Option<&Proxy>) -> Result<Self, Failure> {
        let mut options = vec![("url", url.to_owned())];
        options.extend(match (token, site.credentials()?) {
            (Some(token), _) => Some(("header", format!("Authorization: Bearer {token}"))),
            (None, login) => login.map(|(user, password)| ("user", format!("{user}:{password}"))),
        });
        if let Some(proxy) = proxy {
            let [http, https] = proxy.urls()?;
            options.extend((if url.starts_with("http:") { http } else { https }).map(|url| ("proxy", url)));
            options.push(("noproxy", proxy.bypass.clone()));
        }
        let quoted = |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace(['\n', '\r'], "");
        let lines = options.iter().map(|(name, value)| format!("{name} = \"{}\"\n", quoted(value)));
        let config: String = lines.chain(site.insecure.then(|| "insecure\n".into())).collect();
        Ok(Self { config: config.into(), authorities: site.authorities()?.unwrap_or_default() })
    }
}
