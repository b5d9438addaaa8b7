//! The `artifacts` block.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::Secret;

/// Where binaries and images come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Artifacts {
    /// A bundle to install from, in place of downloads.
    #[schemars(extend("format" = "path"))]
    pub bundle: Option<PathBuf>,
    /// What takes the public registries' place in the names of the images that Kubewright installs.
    #[schemars(extend("format" = "repository"))]
    pub image_repository: Option<String>,
    /// File servers that programs, manifests and charts are downloaded from. The first that replaces a URL is used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirrors: Vec<FileMirror>,
    /// How programs and images reach the hosts when there is no bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fetch: Fetch,
    /// The hosts' processors, which `bundle` packs for. By default `amd64`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub architectures: Vec<Architecture>,
    /// More images to pack, and to put on every host from a bundle: those that your own operators start, say.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("items" = {"type": "string", "format": "image"}))]
    pub images: Vec<String>,
}

/// A file server with copies of upstream's files.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FileMirror {
    /// The folder that holds the copies.
    #[schemars(extend("format" = "folder-url"))]
    pub url: String,
    /// The folder that they are copies of. By default every HTTPS site, each in a folder with its host's name.
    #[schemars(extend("format" = "folder-url"))]
    pub replaces: Option<String>,
    /// Whom to log in as.
    #[schemars(extend("format" = "line"))]
    pub username: Option<String>,
    /// That user's password or token.
    pub password: Option<Secret>,
    /// A PEM file of the authority that signed the server's certificate, if it is a private one.
    #[schemars(extend("format" = "path"))]
    pub ca: Option<PathBuf>,
}

keywords! {
    /// Who downloads what the hosts need.
    #[derive(Default)]
    Fetch {
        /// This machine does, and sends it over SSH. The hosts need no internet for it.
        #[default]
        Operator = "operator",
        /// This machine gets one copy, and each host then downloads its own with `curl`, against the same digests.
        Hosts = "hosts",
    }
}

keywords! {
    /// A kind of processor.
    Architecture {
        /// 64-bit x86.
        Amd64 = "amd64",
        /// 64-bit ARM.
        Arm64 = "arm64",
        /// 32-bit ARM, for k3s.
        Arm = "arm",
    }
}

impl Artifacts {
    /// The paths in it, each with its key.
    pub(crate) fn paths(&mut self) -> Vec<(String, &mut PathBuf)> {
        let mut paths = Vec::from_iter(self.bundle.as_mut().map(|path| ("artifacts.bundle".to_owned(), path)));
        for (index, mirror) in self.mirrors.iter_mut().enumerate() {
            paths.extend(mirror.ca.as_mut().map(|path| (format!("artifacts.mirrors[{index}].ca"), path)));
            if let Some(Secret::File(path)) = &mut mirror.password {
                paths.push((format!("artifacts.mirrors[{index}].password"), path));
            }
        }
        paths
    }
}
