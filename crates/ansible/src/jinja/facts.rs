//! Host facts, which can't be known without a connection.
//!
//! A fact that the cluster file can express evaluates to a placeholder, which passes through Jinja as text and is read
//! back by the translation. Any other fact is an error, so that no condition is ever decided on a guess.

use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;

use super::invalid;
use crate::inventory::HostId;

/// Characters for private use, which no inventory holds.
const START: char = '\u{e000}';
const SEPARATOR: char = '\u{e001}';
const END: char = '\u{e002}';
/// Stands for what can be neither known nor expressed.
pub const UNKNOWN: &str = "\u{e000}\u{e002}";

/// The variables that start with `ansible_` and are settings, not facts, by how the rest of their name starts.
const SETTINGS: [&str; 18] = [
    "host",
    "port",
    "user",
    "ssh_",
    "connection",
    "become",
    "pass",
    "private_key",
    "sudo",
    "su_",
    "python_interpreter",
    "config_file",
    "managed",
    "check_mode",
    "limit",
    "shell_",
    "remote_",
    "timeout",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// An address on the given interface, or on the one with the default route.
    Address(Option<String>),
    DefaultInterface,
    Hostname,
}

impl Fact {
    fn placeholder(&self, host: HostId) -> Value {
        let what = match self {
            Self::Address(interface) => format!("@{}", interface.as_deref().unwrap_or_default()),
            Self::DefaultInterface => "interface".to_owned(),
            Self::Hostname => "hostname".to_owned(),
        };
        format!("{START}{host}{SEPARATOR}{what}{END}").into()
    }

    /// The fact that `text` is, and whose.
    pub fn read(text: &str) -> Option<(HostId, Self)> {
        let inside = text.strip_prefix(START)?.strip_suffix(END).filter(|inside| !is_in(inside))?;
        let (host, what) = inside.split_once(SEPARATOR)?;
        let fact = match what {
            "interface" => Self::DefaultInterface,
            "hostname" => Self::Hostname,
            _ => Self::Address(Some(what.strip_prefix('@')?.to_owned()).filter(|name| !name.is_empty())),
        };
        Some((host.parse().ok()?, fact))
    }
}

/// Whether `text` depends on a fact.
pub fn is_in(text: &str) -> bool {
    text.contains([START, END])
}

/// `ansible_facts`, or a fact by its name as a variable.
pub(super) fn variable(host: HostId, name: &str) -> Option<Value> {
    let name = name.strip_prefix("ansible_")?;
    let is_setting = name != "hostname" && SETTINGS.iter().any(|setting| name.starts_with(setting));
    let root = Facts { host, path: Vec::new() };
    (!is_setting).then(|| if name == "facts" { Value::from_object(root) } else { root.child(name) })
}

/// A map of facts, on the way to one that has a placeholder.
#[derive(Debug)]
pub(super) struct Facts {
    host: HostId,
    path: Vec<String>,
}

impl Facts {
    fn child(&self, key: &str) -> Value {
        let is_default = |name: &str| name.starts_with("default_ipv") || name.starts_with(START);
        let path: Vec<_> = self.path.iter().map(String::as_str).chain([key]).collect();
        let fact = match path[..] {
            ["hostname" | "nodename"] => Fact::Hostname,
            [name, "interface" | "alias"] if is_default(name) => Fact::DefaultInterface,
            [name, "address"] if is_default(name) => Fact::Address(None),
            [name, "ipv4", "address"] | [name, "ipv6", "0", "address"] => {
                Fact::Address((!is_default(name)).then(|| name.trim_start_matches("ansible_").to_owned()))
            }
            [name] if !is_known_fact(name) => return self.deeper(key),
            [_, "ipv4" | "ipv6"] | [_, "ipv6", "0"] => return self.deeper(key),
            _ => return Value::from(unknown(&path.join("."))),
        };
        fact.placeholder(self.host)
    }

    fn deeper(&self, key: &str) -> Value {
        let path = self.path.iter().cloned().chain([key.to_owned()]).collect();
        Value::from_object(Self { host: self.host, path })
    }

    pub(super) fn unknown(&self) -> minijinja::Error {
        unknown(&self.path.join("."))
    }
}

fn unknown(path: &str) -> minijinja::Error {
    invalid(format!("it depends on the fact `{path}`, which only the host knows"))
}

/// Whether Ansible gathers a fact of this name. Any other name is taken for an interface's.
fn is_known_fact(name: &str) -> bool {
    const STARTS: &str = "all_ipv apparmor architecture bios_ board_ chassis_ cmdline date_time device distribution dns \
        domain effective_ env fips form_factor fqdn interfaces is_chroot kernel local lsb lvm machine mem mounts \
        os_family pkg_mgr proc product_ python real_ selinux service_mgr swap system uptime user virtualization_";
    STARTS.split(' ').any(|start| name.starts_with(start))
}

impl Object for Facts {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (!key.is_undefined()).then(|| self.child(&key.to_string()))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(UNKNOWN)
    }
}
