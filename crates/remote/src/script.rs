//! Shell for a host, and how it gets there.
//!
//! The login shell sees only [`BOOT`], which sh, csh and fish all parse alike. The script itself
//! follows on standard input, so nothing in it shows in any process's arguments.

use std::time::Duration;

/// Skips to the line that holds the script and runs it, leaving the rest of the input to the script.
pub(crate) const BOOT: &str =
    r#"while IFS= read -r l; do case $l in kubewright:*) eval "$(printf %b "${l#*:}")"; exit;; esac; done; exit 1"#;

/// What the login shell is given. `exec` keeps a trap in its start-up files from printing after the script.
pub(crate) fn login_command() -> String {
    format!("exec /bin/sh -c '{BOOT}'")
}

/// Ends whatever the user's start-up files print.
pub(crate) const BEGIN: &str = "--kubewright--\n";

/// Undoes what start-up files set. kubeadm would copy a proxy into its manifests.
const PRELUDE: &str = "set -eu +C; umask 022; cd /\n\
    unset BASH_ENV CDPATH KUBECONFIG http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY\n\
    export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n";

/// A shell reads its input a byte at a time, so `dd` reads a script of this many.
const LONG: usize = 4096;

/// Fixed shell functions, and calls to them with quoted arguments. It stops at the first failure.
#[derive(Clone)]
pub struct Script {
    text: String,
    pub(crate) deadline: Duration,
}

impl Script {
    /// Starts a script with the functions in `library`, the text of a `.sh` file.
    pub fn new(library: &'static str) -> Self {
        Self { text: String::new(), deadline: Duration::from_secs(120) }.with(library)
    }

    /// Adds another library.
    #[must_use]
    pub fn with(mut self, library: &'static str) -> Self {
        let code = library.lines().filter(|line| !line.trim_start().starts_with('#'));
        self.text.extend(code.flat_map(|line| [line, "\n"]));
        self
    }

    /// Adds a call. Arguments arrive as they are, whatever they hold.
    #[must_use]
    pub fn call<S: AsRef<str>>(mut self, function: &'static str, arguments: impl IntoIterator<Item = S>) -> Self {
        self.text.push_str(function);
        for argument in arguments {
            self.text.push(' ');
            self.text.push_str(&quote(argument.as_ref()));
        }
        self.text.push('\n');
        self
    }

    /// Adds a call without arguments.
    #[must_use]
    pub fn then(self, function: &'static str) -> Self {
        self.call::<&str>(function, [])
    }

    /// Sets how long the script may take, in place of two minutes.
    #[must_use]
    pub fn within(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// The line that [`BOOT`] waits for, and what that reads.
    pub(crate) fn line(&self) -> String {
        let mark = quote(BEGIN);
        // In braces, no part of a script runs unless all of it has come.
        let text = format!("{{ printf %s {mark}; printf %s {mark} >&2\n{}}}\n", self.text);
        if text.len() < LONG {
            return encode(&text);
        }
        encode(&format!(r#"eval "$(dd bs={} count=1 iflag=fullblock status=none)""#, text.len())) + &text
    }

    /// Like [`line`](Self::line), for a script that only starts another.
    pub(crate) fn unmarked_line(&self) -> String {
        encode(&self.text)
    }
}

fn encode(text: &str) -> String {
    format!("kubewright:{}\n", [PRELUDE, text].concat().replace('\\', r"\\").replace('\n', r"\n"))
}

/// Makes one shell word of any text.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
