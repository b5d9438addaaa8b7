//! The `ssh` block, and references to secrets.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::Held;

/// How to reach a host. What is left out comes from your `ssh_config`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ssh {
    /// Who to log in as: root, or a user who may use sudo.
    #[schemars(extend("format" = "ssh-argument"))]
    pub user: Option<String>,
    /// The SSH port.
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
    /// The private key's file.
    #[schemars(extend("format" = "path"))]
    pub key: Option<PathBuf>,
    /// The jump hosts, as `ssh -J` takes them.
    #[schemars(extend("format" = "ssh-argument"))]
    pub jump: Option<String>,
    /// Where the password that sudo asks for is kept. A file's final line break is dropped.
    pub sudo_password: Option<Secret>,
    /// Where the password to log in with is kept, for hosts that take no key. Jump hosts are not given it.
    pub password: Option<Secret>,
    /// More options of `ssh_config`, by their names. Kubewright's own, such as the check of host keys, win.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("propertyNames" = {"format": "variable"}, "additionalProperties" = {"type": "string", "format": "line"}))]
    pub options: BTreeMap<String, String>,
}

/// Where a secret is kept: `{env: NAME}` or `{file: PATH}`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Secret {
    /// In the environment variable of this name.
    Env(String),
    /// In this file.
    File(PathBuf),
    /// In memory. No cluster file can say this: see `Spec::holding`.
    Held(Held),
}

/// A secret could not be read.
#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    /// The variable is missing or is not text.
    #[error("the environment variable `{name}` should hold a secret, but is not set or is not UTF-8")]
    Env {
        /// The variable.
        name: String,
    },
    /// The file is unreadable or is not text.
    #[error("cannot read the secret in `{}`", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// Why not.
        source: io::Error,
    },
}

impl Secret {
    /// Reads the secret, without what an editor adds: a byte-order mark, and a file's final line break.
    pub fn reveal(&self) -> Result<SecretString, SecretError> {
        let whole: SecretString = match self {
            // The cause is left out because `VarError` prints the variable's value.
            Self::Env(name) => env::var(name).map_err(|_| SecretError::Env { name: name.clone() })?.into(),
            Self::Held(held) => held.value.clone(),
            Self::File(path) => {
                fs::read_to_string(path).map_err(|source| SecretError::File { path: path.clone(), source })?.into()
            }
        };
        let text = whole.expose_secret().trim_start_matches('\u{feff}');
        let line = text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n'));
        Ok(line.filter(|_| matches!(self, Self::File(_))).unwrap_or(text).into())
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "format": "secret",
            "properties": {
                "env": {"type": "string", "format": "variable", "description": "The variable that holds it."},
                "file": {"type": "string", "format": "path", "description": "The file that holds it."},
            },
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}
