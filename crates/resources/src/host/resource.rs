//! What a component can ask of a host.

use std::net::IpAddr;

use ipnet::IpNet;
use kubewright_artifacts::{Arch, ImageRef, Program};

use super::{Engine, Key, Kind};
use crate::Call;

/// Resources that are put in place together, in their order.
#[derive(Clone, Debug)]
pub struct Part {
    /// Names the part in progress lines and in receipts.
    pub name: &'static str,
    /// Earlier parts on the same host that must be in place first. Absent ones are passed over.
    pub needs: Vec<&'static str>,
    /// What it consists of.
    pub resources: Vec<Resource>,
    /// The part can't be worked out now, so nothing on the host is pruned.
    pub deferred: bool,
    /// Only this run's work in the API needs the part, so it is removed again after that.
    pub transient: bool,
}

impl Part {
    /// A part that needs no other.
    pub fn new(name: &'static str, resources: impl IntoIterator<Item = Resource>) -> Self {
        Self { name, needs: Vec::new(), resources: resources.into_iter().collect(), deferred: false, transient: false }
    }

    /// A part that is [deferred](Self::deferred).
    pub fn deferred(name: &'static str) -> Self {
        Self { deferred: true, ..Self::new(name, []) }
    }

    /// Adds to the parts that this one needs.
    #[must_use]
    pub fn after(mut self, needs: impl IntoIterator<Item = &'static str>) -> Self {
        self.needs.extend(needs);
        self
    }
}

/// One thing on a host.
#[derive(Clone, Debug)]
pub enum Resource {
    /// A file with known text.
    File(File),
    /// A file that a program on the host writes.
    Generated(Generated),
    /// An executable.
    Binary {
        /// Where it goes.
        path: String,
        /// What it is.
        program: Program,
    },
    /// A systemd unit, enabled and running.
    Unit(Process),
    /// A static pod, which the kubelet starts from a manifest among its inputs.
    StaticPod(Process),
    /// A setting of the running kernel.
    Sysctl {
        /// Its path below `/proc/sys`.
        key: String,
        /// Its value.
        value: String,
    },
    /// A kernel module, loaded or built in.
    Module(String),
    /// An OS package, installed only if the host has neither it nor its command. See `packages.sh` for odd names.
    Package(String),
    /// A setting of the operating system.
    Setting(Setting),
    /// The flags that turn cgroup controllers on, in this file of the kernel's command line. It is always put.
    CgroupFlags(String),
    /// A rule of ufw, as `ufw show added` spells it. One that the host's owner has made stays theirs.
    UfwRule(String),
    /// A service of the host's own, which is told when its inputs change or go.
    Reload(Process),
    /// A route in the running kernel.
    Route {
        /// The destination.
        to: IpNet,
        /// The gateway.
        via: IpAddr,
    },
    /// A container image in the runtime's store.
    Image(ImageRef, Arch),
    /// Something that a component's processes make, which `reset` must clear away.
    Leftover(Leftover),
}

/// A setting that lives in files which others own. It holds at once and after a reboot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    /// No swap is in use, and none is listed in `/etc/fstab`.
    SwapOff,
    /// SELinux denies nothing.
    SelinuxPermissive,
    /// The time zone of this name.
    TimeZone(String),
}

impl Setting {
    fn name(&self) -> &'static str {
        match self {
            Self::SwapOff => "swap",
            Self::SelinuxPermissive => "selinux",
            Self::TimeZone(_) => "time-zone",
        }
    }

    pub(super) fn value(&self) -> &str {
        match self {
            Self::SwapOff => "off",
            Self::SelinuxPermissive => "permissive",
            Self::TimeZone(zone) => zone,
        }
    }
}

/// A file with known text, owned by root.
#[derive(Clone, Debug)]
pub struct File {
    /// Where it goes.
    pub path: String,
    /// What it holds.
    pub text: String,
    /// Its permissions.
    pub mode: u32,
    /// Its text holds a secret, and is never shown.
    pub secret: bool,
}

/// A file that a program on the host writes. Its text is never shown.
#[derive(Clone, Debug)]
pub struct Generated {
    /// Where it appears.
    pub path: String,
    /// What writes it. Neighbours with the same call share one run of it.
    pub by: Call,
    /// A fingerprint of what it is made from. With one, the file is made again when that changes
    /// or someone edits the file. Without, as for certificates, only when it is missing.
    pub from: Option<String>,
}

/// A process that must be restarted when what it reads changes.
#[derive(Clone, Debug)]
pub struct Process {
    /// The unit's name, or the static pod's.
    pub name: String,
    /// The paths of the files and binaries that it reads at start, from this part or one that it needs.
    pub inputs: Vec<String>,
    /// A loopback port on which it answers `GET /healthz` once it has started.
    pub health_port: Option<u16>,
    /// A static pod that takes the place of a running one must be seen to stay up before the next host is disturbed.
    pub must_settle: bool,
    /// The manifests that are taken away before a static pod gets a new one: its own, then those of pods that would hang.
    pub retires: Vec<String>,
}

impl Process {
    /// A process with no health port.
    pub fn new<S: Into<String>>(name: &str, inputs: impl IntoIterator<Item = S>) -> Self {
        Self {
            name: name.into(),
            inputs: inputs.into_iter().map(Into::into).collect(),
            health_port: None,
            must_settle: false,
            retires: Vec::new(),
        }
    }
}

/// What running components leave behind. Each is recorded, with what was there before, ahead of their start.
#[derive(Clone, Debug)]
pub enum Leftover {
    /// The pods' processes and network namespaces.
    Containers,
    /// The same, in a runtime that every later step on the host must then talk to.
    Engine(Engine),
    /// All that a program which `datapath.sh` knows puts in the way of packets. Once it is no longer
    /// wanted it goes [after the work in the API](super::Work::follows_api), which ends that program.
    Datapath(&'static str),
    /// Whatever appears in a folder, mounts included.
    Tree(String),
    /// Network links whose names match a shell pattern.
    Link(&'static str),
    /// An address on any link.
    Address(IpAddr),
    /// The addresses of a network, on any link.
    Addresses(IpNet),
    /// iptables chains whose names start with this, and the rules that jump to them or bear their prefix as a tag.
    Chains(&'static str),
    /// Routes into a network that the host had no part in, and addresses within it.
    Network(IpNet),
    /// The routes of a protocol, such as `bird`, unless the host had some before.
    Routes(&'static str),
    /// A file or folder. Unlike a [`Tree`](Self::Tree), it also goes when its part does.
    Path(String),
    /// A kernel setting, by its path below `/proc/sys`.
    Sysctl(&'static str),
}

impl Resource {
    /// A file that anyone may read.
    pub fn file(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self::File(File { path: path.into(), text: text.into(), mode: 0o644, secret: false })
    }

    /// A file that only root may read.
    pub fn private_file(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self::File(File { path: path.into(), text: text.into(), mode: 0o600, secret: false })
    }

    /// A file that only root may read, and that plans do not show.
    pub fn secret_file(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self::File(File { path: path.into(), text: text.into(), mode: 0o600, secret: true })
    }

    /// A [package](Self::Package).
    pub fn package(name: &str) -> Self {
        Self::Package(name.into())
    }

    /// A [kernel module](Self::Module).
    pub fn module(name: &str) -> Self {
        Self::Module(name.into())
    }

    /// [`Leftover::Tree`] for each of `paths`.
    pub fn trees(paths: impl IntoIterator<Item = &'static str>) -> impl Iterator<Item = Self> {
        paths.into_iter().map(|path| Self::Leftover(Leftover::Tree(path.into())))
    }

    /// What the resource is known by, in receipts and observations.
    pub fn key(&self) -> Key {
        match self {
            Self::File(File { path, .. }) => Key::new(Kind::File, path),
            Self::Generated(Generated { path, .. }) => Key::new(Kind::Generated, path),
            Self::Binary { path, .. } => Key::new(Kind::Binary, path),
            Self::Unit(process) => Key::new(Kind::Unit, &process.name),
            Self::StaticPod(process) => Key::new(Kind::Pod, &process.name),
            Self::Sysctl { key, .. } => Key::new(Kind::Sysctl, key),
            Self::Module(name) => Key::new(Kind::Module, name),
            Self::Package(name) => Key::new(Kind::Package, name),
            Self::Setting(setting) => Key::new(Kind::Setting, setting.name()),
            Self::CgroupFlags(file) => Key::new(Kind::Flags, file),
            Self::UfwRule(rule) => Key::new(Kind::Rule, rule),
            Self::Reload(process) => Key::new(Kind::Reload, &process.name),
            Self::Route { to, .. } => Key::new(Kind::Route, to),
            Self::Image(reference, _) => Key::new(Kind::Image, reference),
            Self::Leftover(Leftover::Containers) => Key::new(Kind::Containers, "all"),
            Self::Leftover(Leftover::Engine(engine)) => engine.key(),
            Self::Leftover(Leftover::Datapath(name)) => Key::new(Kind::Datapath, name),
            Self::Leftover(Leftover::Tree(path)) => Key::new(Kind::Tree, path),
            Self::Leftover(Leftover::Link(name)) => Key::new(Kind::Link, name),
            Self::Leftover(Leftover::Address(address)) => Key::new(Kind::Address, address),
            Self::Leftover(Leftover::Addresses(network)) => Key::new(Kind::Address, network),
            Self::Leftover(Leftover::Chains(prefix)) => Key::new(Kind::Chains, prefix),
            Self::Leftover(Leftover::Network(network)) => Key::new(Kind::Network, network),
            Self::Leftover(Leftover::Routes(protocol)) => Key::new(Kind::Routes, protocol),
            Self::Leftover(Leftover::Path(path)) => Key::new(Kind::Path, path),
            Self::Leftover(Leftover::Sysctl(key)) => Key::new(Kind::Sysctl, key),
        }
    }

    /// The path, for a resource that a process can read.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::File(File { path, .. }) | Self::Generated(Generated { path, .. }) | Self::Binary { path, .. } => {
                Some(path)
            }
            _ => None,
        }
    }
}
