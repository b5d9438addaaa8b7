//! Becoming root.

use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;

use crate::script::BOOT;
use crate::{Error, Script};

/// How the user that logged in becomes root.
pub(crate) enum Privilege {
    Root,
    Sudo,
    Password(SecretString),
}

impl Privilege {
    /// Asks `shell`, which runs [`BOOT`] as the plain user. `None` means that it ended without answering.
    pub(crate) async fn find(shell: &mut Child, password: Option<SecretString>) -> Option<Result<Self, Error>> {
        let typed = password.as_ref().map_or("", ExposeSecret::expose_secret);
        let script = Script::new(include_str!("privilege.sh")).call("find_privilege", [typed]);
        shell.stdin.as_mut()?.write_all(script.line().as_bytes()).await.ok()?;
        let mut lines = BufReader::new(shell.stdout.as_mut()?).split(b'\n');
        loop {
            let line = lines.next_segment().await.ok()??;
            let Some(answer) = line.strip_prefix(b"privilege ") else { continue };
            return Some(match (answer, password) {
                (b"root", _) => Ok(Self::Root),
                (b"sudo", _) => Ok(Self::Sudo),
                (b"password", Some(password)) => Ok(Self::Password(password)),
                _ => Err(Error::Privilege(String::from_utf8_lossy(answer).trim().to_owned())),
            });
        }
    }

    /// The command that runs [`BOOT`] as root.
    pub(crate) fn command(&self) -> String {
        let prefix = match self {
            Self::Root => "",
            Self::Sudo => "sudo -n ",
            Self::Password(_) => "sudo -k -S -p '' ",
        };
        format!("{prefix}sh -c '{BOOT}'")
    }

    /// What that command must read to run `script`.
    pub(crate) fn input(&self, script: &Script) -> String {
        match self {
            Self::Password(password) => format!("{}\n{}", password.expose_secret(), script.line()),
            Self::Root | Self::Sudo => script.line(),
        }
    }
}
