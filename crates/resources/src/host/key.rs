//! The names of things on a host.

use std::fmt;

/// A kind of thing. The order here is the order in which they are undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is described on `Resource` or `Leftover`")]
pub enum Kind {
    Unit,
    Containers,
    Datapath,
    Generated,
    File,
    Pod,
    Image,
    Binary,
    Path,
    Tree,
    Chains,
    Network,
    Routes,
    Address,
    Route,
    Link,
    Sysctl,
    Setting,
    Flags,
    Rule,
    Reload,
    Module,
    Package,
    /// A folder that was made to hold a file.
    Folder,
}

/// The words that receipts and the shell use.
const WORDS: &[(Kind, &str)] = &[
    (Kind::Unit, "unit"),
    (Kind::Containers, "containers"),
    (Kind::Datapath, "datapath"),
    (Kind::Generated, "generated"),
    (Kind::File, "file"),
    (Kind::Pod, "pod"),
    (Kind::Image, "image"),
    (Kind::Binary, "binary"),
    (Kind::Path, "path"),
    (Kind::Tree, "tree"),
    (Kind::Chains, "chains"),
    (Kind::Network, "network"),
    (Kind::Routes, "routes"),
    (Kind::Address, "address"),
    (Kind::Route, "route"),
    (Kind::Link, "link"),
    (Kind::Sysctl, "sysctl"),
    (Kind::Setting, "setting"),
    (Kind::Flags, "flags"),
    (Kind::Rule, "rule"),
    (Kind::Reload, "reload"),
    (Kind::Module, "module"),
    (Kind::Package, "package"),
    (Kind::Folder, "folder"),
];

impl Kind {
    pub(super) fn word(self) -> &'static str {
        WORDS.iter().find(|(kind, _)| *kind == self).map_or("", |(_, word)| word)
    }

    /// Whether only `reset` may undo it, because it can hold data or other things.
    pub(super) fn outlives_its_part(self) -> bool {
        matches!(self, Self::Containers | Self::Tree | Self::Folder | Self::Package | Self::Module | Self::Flags)
    }
}

/// Names one thing on a host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Its kind.
    pub kind: Kind,
    /// Its path or name.
    pub name: String,
}

impl Key {
    /// A key.
    pub fn new(kind: Kind, name: impl ToString) -> Self {
        Self { kind, name: name.to_string() }
    }

    pub(super) fn parse(word: &str, name: &str) -> Option<Self> {
        WORDS.iter().find(|(_, known)| *known == word).map(|(kind, _)| Self::new(*kind, name))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.kind {
            Kind::Generated => "file",
            Kind::Pod => "static pod",
            Kind::Datapath => "packet rules of",
            Kind::Tree => "contents of",
            Kind::Flags => "cgroup flags in",
            Kind::Rule => "ufw rule",
            Kind::Reload => "running settings of",
            kind => kind.word(),
        };
        write!(formatter, "{word} {}", self.name)
    }
}
