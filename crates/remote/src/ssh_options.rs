//! The `ssh` command line for a destination.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use secrecy::SecretString;
use tokio::process::Command;

use crate::Error;

const FAST_CIPHER: &str = "aes256-gcm@openssh.com";

const ALWAYS: [&str; 8] = [
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ConnectTimeout=10",
    "LogLevel=INFO",
    "RemoteCommand=none",
    "RequestTTY=no",
    "ServerAliveCountMax=4",
    "ServerAliveInterval=5",
];

/// What to dial. Whatever is left out comes from the user's `ssh_config`.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// An address, a DNS name or an `ssh_config` alias.
    pub address: String,
    /// The user to log in as.
    pub user: Option<String>,
    /// The SSH port.
    pub port: Option<u16>,
    /// A private key, which is offered to jump hosts too.
    pub key: Option<PathBuf>,
    /// Jump hosts, as `ssh -J` takes them.
    pub jump: Option<String>,
    /// A password to log in with, which jump hosts are not given.
    pub password: Option<SecretString>,
    /// More options of `ssh_config`, by their names. Those that Kubewright sets itself win.
    pub options: BTreeMap<String, String>,
}

/// What `ssh_config` and a destination come to, as `ssh -G` prints it.
#[derive(Clone, Hash)]
pub(crate) struct Settings(pub(crate) String);

impl Settings {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }
}

impl Destination {
    /// Whether a connection may outlast its command.
    pub(crate) fn may_keep(&self) -> bool {
        let forbids = |(name, value): (&String, &String)| {
            name.eq_ignore_ascii_case("ControlPersist") && ["no", "false"].contains(&&*value.to_lowercase())
        };
        self.password.is_none() && !self.options.iter().any(forbids)
    }

    pub(crate) async fn settings(&self) -> Result<Settings, Error> {
        let mut command = Command::new("ssh");
        command.arg("-G").args(self.arguments_with(Vec::new(), self.jump.as_ref().map(|jump| format!("-J{jump}"))));
        let output = command.output().await.map_err(Error::no_ssh)?;
        if !output.status.success() {
            return Err(Error::Unreachable(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
        }
        Ok(Settings(String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// The arguments for `ssh`, ending with the destination. They leave jump hosts out.
    pub(crate) fn arguments(&self, settings: &Settings) -> Vec<String> {
        let mut own = Vec::new();
        if settings.get("stricthostkeychecking") != Some("true") {
            own.push("-oStrictHostKeyChecking=accept-new".into());
        }
        // Processors do this cipher several times faster than the default. Only the order of the user's list changes.
        if let Some(ciphers) = settings.get("ciphers").filter(|all| all.split(',').any(|cipher| cipher == FAST_CIPHER))
        {
            own.push(format!("-oCiphers={FAST_CIPHER},{ciphers}"));
        }
        self.arguments_with(own, None)
    }

    /// Of two values for an option, `ssh` takes the first. The user's options stand between `first` and `last`.
    fn arguments_with(&self, first: Vec<String>, last: Option<String>) -> Vec<String> {
        let mut arguments: Vec<_> = ALWAYS.iter().map(|option| format!("-o{option}")).collect();
        arguments.extend(self.user.iter().map(|user| format!("-l{user}")));
        arguments.extend(self.port.iter().map(|port| format!("-p{port}")));
        arguments.extend(self.key.as_deref().map(identity_option));
        arguments.extend(first);
        arguments.extend(self.options.iter().map(|(name, value)| format!("-o{name}={value}")));
        arguments.extend(last);
        arguments.extend(["--".into(), self.address.clone()]);
        arguments
    }
}

/// `ssh` expands `%` in a key's path, and `-i` takes no escape for it.
fn identity_option(key: &Path) -> String {
    let path = key.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
    format!("-oIdentityFile=\"{path}\"")
}
