//! The lab's network: a bridge in a namespace that has no link to the machine's own.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ipnet::IpNet;
use rustix::mount::{UnmountFlags, unmount};

use crate::error::{At, Result};
use crate::folder::Folder;
use crate::layout::Machine;
use crate::system::{self, START_OVER};

/// The switch, whose namespace is kept alive by a mount on a file in the lab's folder.
pub(crate) struct Switch {
    namespace: PathBuf,
}

impl Switch {
    pub(crate) fn of(folder: &Folder) -> Self {
        Self { namespace: folder.path().join("switch") }
    }

    pub(crate) fn namespace(&self) -> &Path {
        &self.namespace
    }

    pub(crate) fn is_up(&self) -> bool {
        let file_system = |path: &Path| identity(path).map(|(device, _)| device);
        file_system(&self.namespace) == file_system(Path::new("/proc/self/ns/net"))
    }

    /// Makes the switch if need be, and gives it the `gateways` as addresses.
    pub(crate) fn start(&self, gateways: &[IpNet]) -> Result<()> {
        let remedy = "the lab needs a kernel with network namespaces, bridges and IPv6, and root's full privileges";
        if !self.is_up() {
            File::create(&self.namespace).at("create", &self.namespace)?;
            let option = format!("--net={}", self.namespace.display());
            system::run(Command::new("unshare").args([&option, "true"]), "make the lab's network", remedy)?;
        }
        let mut command = self.command();
        command.args(system::shell(include_str!("switch.sh"))).args(gateways.iter().map(IpNet::to_string));
        system::run(&mut command, "set up the lab's switch", remedy)
    }

    /// A command that runs the words added to it on the lab's network.
    pub(crate) fn command(&self) -> Command {
        system::in_network(&self.namespace)
    }

    /// Lays a cable, not yet plugged in, to the network namespace of process `pid`.
    pub(crate) fn lay_cable(&self, machine: &Machine, pid: u32) -> Result<()> {
        let (port, interface, mac) = (machine.switch_port(), &machine.interface, machine.mac());
        // With distinct indexes at its two ends, the kernel reports a cable's state at once, not once a second.
        let index = 100 + machine.number;
        let words =
            format!("add {port} index {index} master br0 type veth peer name {interface} address {mac} netns {pid}");
        self.ip_link(&words, &format!("connect `{}` to the switch", machine.name))
    }

    /// Plugs a running host's cable in, or pulls it out.
    pub(crate) fn plug(&self, machine: &Machine, plugged: bool) -> Result<()> {
        let (state, verb) = if plugged { ("up", "plug in") } else { ("down", "unplug") };
        self.ip_link(&format!("set {} {state}", machine.switch_port()), &format!("{verb} `{}`", machine.name))
    }

    /// Removes a host's cable, which would otherwise linger until the kernel frees the host's namespace.
    pub(crate) fn remove_cable(&self, machine: &Machine) {
        let _ = self.ip_link(&format!("delete {}", machine.switch_port()), "remove a cable that may be gone");
    }

    /// Removes the switch and ends what `lab run` left running on it, unless that includes this process.
    pub(crate) fn stop(&self) -> Result<()> {
        if !self.is_up() {
            return Ok(());
        }
        let switch = identity(&self.namespace);
        let is_inside = |process: &Path| switch.is_some() && identity(&process.join("ns/net")) == switch;
        if !is_inside(Path::new("/proc/self")) {
            for process in fs::read_dir("/proc").at("list", Path::new("/proc"))?.flatten() {
                if is_inside(&process.path()) {
                    system::kill(&process.file_name().to_string_lossy());
                }
            }
        }
        unmount(&self.namespace, UnmountFlags::DETACH).at("unmount", &self.namespace)
    }

    fn ip_link(&self, words: &str, attempt: &str) -> Result<()> {
        system::run(self.command().args(["ip", "link"]).args(words.split(' ')), attempt, START_OVER)
    }
}

/// The device and inode of a file, which for a namespace tell it from every other.
fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}
