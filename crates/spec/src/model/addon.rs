//! An entry of `addons`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{Flaw, FreeMap, formats};

/// One of your own manifests or Helm charts. It has exactly one of `manifest` and `chart`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Addon {
    /// A DNS label that is unique among the add-ons. For a chart it is the release's name.
    #[schemars(extend("format" = "dns-label"))]
    pub name: String,
    /// The path or HTTP(S) URL of a YAML file of Kubernetes objects.
    pub manifest: Option<Location>,
    /// The path or HTTP(S) URL of a packaged chart: a `.tgz` file.
    pub chart: Option<Location>,
    /// The file's SHA-256, in lower-case hex. A URL needs one; a path is checked if it has one.
    #[schemars(extend("format" = "sha256"))]
    pub sha256: Option<String>,
    /// The release's namespace, or that of a manifest's namespaced objects that name none.
    #[serde(default = "super::default_namespace")]
    #[schemars(extend("format" = "dns-label"))]
    pub namespace: String,
    /// A chart's Helm values.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "super::free_schema")]
    pub values: FreeMap,
}

/// Where a file is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// On the machine that Kubewright runs on. Absolute, once the cluster file is loaded.
    Path(PathBuf),
    /// At an `http` or `https` URL, which holds no credentials.
    Url(String),
}

stored_as_text!(Location, "location");

impl FromStr for Location {
    type Err = Flaw;

    fn from_str(text: &str) -> Result<Self, Flaw> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return formats::path(text).map(|path| Self::Path(path.into()));
        };
        let scheme = scheme.to_ascii_lowercase();
        let host = rest.split(['/', '?', '#']).next().unwrap_or(rest);
        let is_one_word = !rest.contains(|c: char| c.is_whitespace() || c.is_control());
        if !matches!(scheme.as_str(), "http" | "https") || host.is_empty() || !is_one_word {
            return Err(Flaw::new("is not an HTTP URL", "write the file's `https://` URL, or its path"));
        }
        if host.contains('@') {
            return Err(Flaw::new("holds credentials", "download the file yourself, and write its path"));
        }
        Ok(Self::Url(format!("{scheme}://{rest}")))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}
