//! Becoming root.

use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use crate::script::{BEGIN, BOOT};
use crate::{Error, Script};

const LIBRARY: &str = include_str!("privilege.sh");

/// How the user that logged in becomes root.
pub(crate) enum Privilege {
    Root,
    Sudo {
        /// `plain`, or `terminal` where sudo insists on one.
        way: String,
        password: Option<SecretString>,
    },
}

/// Puts `question` to a shell that runs [`BOOT`] as the plain user. `None` means that it ended without answering.
pub(crate) async fn ask(
    input: Option<impl AsyncWrite + Unpin>,
    output: Option<impl AsyncRead + Unpin>,
    question: &Script,
) -> Option<String> {
    input?.write_all(question.line().as_bytes()).await.ok()?;
    let mut lines = BufReader::new(output?).split(b'\n');
    while !lines.next_segment().await.ok()??.ends_with(BEGIN.trim_end().as_bytes()) {}
    loop {
        if let Some(answer) = lines.next_segment().await.ok()??.strip_prefix(b"answer ") {
            return Some(String::from_utf8_lossy(answer).trim().to_owned());
        }
    }
}

impl Privilege {
    /// Asks how to become root.
    pub(crate) fn question(password: Option<&SecretString>) -> Script {
        Script::new(LIBRARY).call("find_privilege", [password.map_or("", ExposeSecret::expose_secret)])
    }

    /// Asks only for a sign of life.
    pub(crate) fn greeting() -> Script {
        Script::new(LIBRARY).call("answer", ["here"])
    }

    /// Reads the answer to the [`question`](Self::question).
    pub(crate) fn from_answer(answer: &str, password: Option<SecretString>) -> Result<Self, Error> {
        match answer.split_once(' ') {
            None if answer == "root" => Ok(Self::Root),
            Some(("sudo", way)) => Ok(Self::Sudo { way: way.into(), password: None }),
            Some(("password", way)) => Ok(Self::Sudo { way: way.into(), password }),
            _ => Err(Error::Privilege(answer.into())),
        }
    }

    /// What the plain user's [`BOOT`] must read to run `script` as root.
    pub(crate) fn input(&self, script: &Script) -> String {
        let Self::Sudo { way, password } = self else { return script.line() };
        let (options, typed) = match password {
            Some(password) => ("-k -S -p ''", format!("{}\n", password.expose_secret())),
            None => ("-n", String::new()),
        };
        let elevate = Script::new(LIBRARY).call("elevate", [way, &format!("sudo {options} sh -c '{BOOT}'")]);
        format!("{}{typed}{}", elevate.unmarked_line(), script.line())
    }
}
