//! Image references, normalised as containerd does.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Digest, Error};

const DOCKER_HUB: &str = "docker.io";

/// A fully qualified image reference, such as `docker.io/library/haproxy:3.2`. It has a tag, a digest or both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ImageRef {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<Digest>,
}

impl ImageRef {
    pub(crate) fn tagged(registry: &str, repository: &str, tag: &str) -> Self {
        Self { registry: registry.into(), repository: repository.into(), tag: Some(tag.into()), digest: None }
    }

    /// The registry's host, with its port if it has one.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// The path within the registry, such as `library/haproxy`.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The tag, unless the reference has only a digest.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The digest that the reference is pinned to.
    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }

    /// Another tag of the same repository. A digest is dropped, since it pinned the old tag.
    pub fn with_tag(&self, tag: &str) -> Self {
        Self::tagged(&self.registry, &self.repository, tag)
    }

    /// The name that containerd looks up for a pod: a digest makes it ignore the tag.
    pub(crate) fn runtime_name(&self) -> Self {
        Self { tag: self.tag.clone().filter(|_| self.digest.is_none()), ..self.clone() }
    }
}

impl FromStr for ImageRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |finding| Error::InvalidReference { text: text.into(), finding };
        let (name, digest) = match text.split_once('@') {
            Some((name, digest)) => (name, Some(digest.parse().map_err(|_| invalid("its digest is not a SHA-256"))?)),
            None => (text, None),
        };
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, digest.is_none().then_some("latest")),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (DOCKER_HUB, path),
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        if !registry.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c)) {
            return Err(invalid("its registry is not a host name"));
        }
        if !path.split('/').all(is_path_component) {
            return Err(invalid("its path must be lowercase letters and digits, joined by `/`, `.`, `_` or `-`"));
        }
        if !tag.is_none_or(is_tag) {
            return Err(invalid("its tag must be 1 to 128 letters, digits, `.`, `_` or `-`"));
        }
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Ok(Self { registry: registry.into(), repository: format!("{library}{path}"), tag: tag.map(Into::into), digest })
    }
}

fn is_path_component(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || "._-".contains(c))
}

fn is_tag(text: &str) -> bool {
    let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.len() <= 128 && text.starts_with(word) && text.chars().all(|c| word(c) || ".-".contains(c))
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        self.digest.map_or(Ok(()), |digest| write!(f, "@{digest}"))
    }
}

impl TryFrom<String> for ImageRef {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<ImageRef> for String {
    fn from(reference: ImageRef) -> Self {
        reference.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_qualified() {
        let digest = Digest::of(b"");
        for (short, full) in [
            ("busybox", "docker.io/library/busybox:latest"),
            ("osixia/keepalived:2", "docker.io/osixia/keepalived:2"),
            ("index.docker.io/haproxy:3.2", "docker.io/library/haproxy:3.2"),
            ("localhost/a", "localhost/a:latest"),
            ("mirror:5000/a/b", "mirror:5000/a/b:latest"),
            ("[fd00::1]:5000/a:B_1", "[fd00::1]:5000/a:B_1"),
            (&format!("a@{digest}"), &format!("docker.io/library/a@{digest}")),
            (&format!("quay.io/a:1@{digest}"), &format!("quay.io/a:1@{digest}")),
        ] {
            assert_eq!(short.parse::<ImageRef>().unwrap().to_string(), full);
        }
    }

    #[test]
    fn malformed_references_are_refused() {
        for text in ["", "Busybox", "a:", "a:-1", "a b", "a.io/", "a.io/../b", "https://a.io/b", "a@sha256:12", "a.$/b"]
        {
            assert!(text.parse::<ImageRef>().is_err(), "{text}");
        }
    }
}
