//! The `ssh` command line for a destination.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::SecretString;
use tokio::process::Command;

use crate::Error;
use crate::script::quote;

const MOST_JUMPS: usize = 8;
const FAST_CIPHER: &str = "aes256-gcm@openssh.com";

const ALWAYS: [&str; 8] = [
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ConnectTimeout=15",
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

impl Destination {
    /// The arguments for `ssh`, ending with the destination.
    pub(crate) async fn arguments(&self) -> Result<Vec<String>, Error> {
        self.arguments_at(0).await
    }

    async fn arguments_at(&self, depth: usize) -> Result<Vec<String>, Error> {
        if depth > MOST_JUMPS {
            return Err(Error::Unreachable(format!("more than {MOST_JUMPS} jump hosts, or a loop of them")));
        }
        let mut arguments: Vec<_> = ALWAYS.iter().map(|option| format!("-o{option}")).collect();
        arguments.extend(self.user.iter().map(|user| format!("-l{user}")));
        arguments.extend(self.port.iter().map(|port| format!("-p{port}")));
        arguments.extend(self.key.iter().map(|key| format!("-i{}", key.display())));

        let options: Vec<_> = self.options.iter().map(|(name, value)| format!("-o{name}={value}")).collect();
        let settings = self.settings(&[&arguments[..], &options].concat()).await?;
        let setting = |name| settings.lines().find_map(|line| line.strip_prefix(name));
        if setting("stricthostkeychecking ") != Some("true") {
            arguments.push("-oStrictHostKeyChecking=accept-new".into());
        }
        // Processors do this cipher several times faster than the default. Only the order of the user's list changes.
        if let Some(ciphers) =
            setting("ciphers ").filter(|ciphers| ciphers.split(',').any(|cipher| cipher == FAST_CIPHER))
        {
            arguments.push(format!("-oCiphers={FAST_CIPHER},{ciphers}"));
        }
        // OpenSSH passes no options on to a ProxyJump, so each hop is spelt out to get the same checks.
        if let Some(hops) = setting("proxyjump ") {
            let (jump, last) = hops.rsplit_once(',').map_or((None, hops), |(rest, last)| (Some(rest.into()), last));
            let address = format!("ssh://{}", last.trim_start_matches("ssh://"));
            let hop = Self { address, jump, key: self.key.clone(), ..Self::default() };
            let words = Box::pin(hop.arguments_at(depth + 1)).await?;
            let words: Vec<_> = words.iter().map(|word| quote(word).replace('%', "%%")).collect();
            arguments.push(format!("-oProxyCommand=ssh -W '[%h]:%p' {}", words.join(" ")));
        }
        // Of two values for an option, `ssh` takes the first.
        arguments.extend(options);
        arguments.extend(["--".into(), self.address.clone()]);
        Ok(arguments)
    }

    /// What `ssh_config` and `arguments` come to.
    async fn settings(&self, arguments: &[String]) -> Result<String, Error> {
        let mut command = Command::new("ssh");
        command.arg("-G").args(arguments).args(self.jump.iter().map(|jump| format!("-J{jump}")));
        let output = command.args(["--", &self.address]).output().await;
        let output = output.map_err(|cause| Error::Launch { program: "ssh", cause })?;
        if !output.status.success() {
            return Err(Error::Unreachable(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
