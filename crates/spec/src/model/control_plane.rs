//! The `controlPlane` block.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{ApiAddress, Arguments, Flaw, Oidc, Secret};

/// Settings of the control-plane hosts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ControlPlane {
    /// Whether ordinary pods run on them. By default they do only when there are no workers.
    pub schedulable: Option<bool>,
    /// More names and addresses for the API servers' certificates. A name may start with `*.`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("items" = {"type": "string", "format": "san"}))]
    pub sans: Vec<String>,
    /// Additions to the API server.
    #[serde(skip_serializing_if = "is_default")]
    pub api_server: Component,
    /// Additions to the controller manager.
    #[serde(skip_serializing_if = "is_default")]
    pub controller_manager: Component,
    /// Additions to the scheduler.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduler: Component,
    /// Additions to etcd.
    #[serde(skip_serializing_if = "is_default")]
    pub etcd: Etcd,
    /// An OpenID Connect provider whose tokens the API accepts.
    #[serde(skip_serializing_if = "is_default")]
    pub oidc: Option<Oidc>,
    /// Whether Secrets are encrypted in etcd, with a key that is generated and stays on the control-plane hosts.
    #[serde(skip_serializing_if = "is_default")]
    pub encrypt_secrets: bool,
    /// Your own certificate authorities, in place of generated ones.
    #[serde(skip_serializing_if = "is_default")]
    pub authorities: Authorities,
}

impl ControlPlane {
    /// The API server, the controller manager and the scheduler, each with its key in this block.
    pub fn components(&self) -> [(&'static str, &Component); 3] {
        [
            ("apiServer", &self.api_server),
            ("controllerManager", &self.controller_manager),
            ("scheduler", &self.scheduler),
        ]
    }
}

/// Additions to one program of the control plane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Component {
    /// Its arguments, over the distribution's own.
    pub args: Arguments,
    /// Files that it reads, such as an audit policy. It is restarted when one changes.
    pub files: Vec<HostFile>,
    /// Folders of the host that it may see, such as one for an audit log. A missing one is made.
    pub volumes: Vec<Volume>,
}

/// Additions to etcd.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Etcd {
    /// Its arguments, over the distribution's own.
    pub args: Arguments,
}

/// A file to put on every control-plane host, for root alone. It has exactly one of `source` and `text`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HostFile {
    /// Where it goes on the hosts, and where the program finds it.
    #[schemars(extend("format" = "host-path"))]
    pub path: String,
    /// The text file to copy. Plans never show what it holds.
    #[schemars(extend("format" = "path"))]
    pub source: Option<PathBuf>,
    /// What it holds.
    pub text: Option<String>,
}

/// A folder of the host that a program sees at the same path.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Volume {
    /// The folder.
    #[schemars(extend("format" = "host-path"))]
    pub path: String,
    /// Whether the program may write there.
    #[serde(default)]
    pub writable: bool,
}

/// Your own certificate authorities. Those that are left out are generated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Authorities {
    /// Signs for the API servers, the nodes and the users.
    pub kubernetes: Option<Authority>,
    /// Signs for etcd's members and clients.
    pub etcd: Option<Authority>,
    /// Signs for the API servers' calls to extension API servers.
    pub front_proxy: Option<Authority>,
}

impl Authorities {
    /// Those that are given, each with its key in this block.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, &Authority)> {
        let all = [("kubernetes", &self.kubernetes), ("etcd", &self.etcd), ("frontProxy", &self.front_proxy)];
        all.into_iter().filter_map(|(name, authority)| Some((name, authority.as_ref()?)))
    }
}

/// A certificate authority.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Authority {
    /// Its certificate, as a PEM file.
    #[schemars(extend("format" = "path"))]
    pub certificate: PathBuf,
    /// Its private key, as PEM text with no passphrase.
    pub key: Secret,
}

/// The usual spelling of a certificate's subject alternative name.
pub(crate) fn parse_san(text: &str) -> Result<String, Flaw> {
    let (wildcard, rest) = text.strip_prefix("*.").map_or(("", text), |rest| ("*.", rest));
    match rest.parse() {
        Ok(ApiAddress::Name(name)) => Ok(format!("{wildcard}{name}")),
        Ok(ApiAddress::Ip(ip)) if wildcard.is_empty() => Ok(ip.to_string()),
        _ => Err(Flaw::new("is not an IP address or a DNS name", "write it alone, with no scheme and no port")),
    }
}

/// Ports from one to another, both included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortRange(pub RangeInclusive<u16>);

stored_as_text!(PortRange, "port-range");

impl Default for PortRange {
    /// Kubernetes's own range for NodePorts.
    fn default() -> Self {
        Self(30000..=32767)
    }
}

impl FromStr for PortRange {
    type Err = Flaw;

    fn from_str(text: &str) -> Result<Self, Flaw> {
        let ends = text.split_once('-').and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
        match ends {
            Some((low, high)) if 0 < low && low <= high => Ok(Self(low..=high)),
            _ => Err(Flaw::new("is not a range of ports", "write the first and the last, such as `30000-32767`")),
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0.start(), self.0.end())
    }
}
