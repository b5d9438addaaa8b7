//! One host: its disk, its power and its cable.

mod container;

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde::Deserialize;

use crate::cgroups;
use crate::error::{At, Error, Result};
use crate::folder::{self, Folder};
use crate::layout::Machine;
use crate::switch::Switch;
use crate::system::{self, START_OVER};

const BOOT_DEADLINE: Duration = Duration::from_secs(90);
/// A file in a host's folder that is there once its disk is complete.
const INSTALLED: &str = "installed";
/// A file in a host's folder that is there while its cable is pulled out.
const UNPLUGGED: &str = "unplugged";
/// A named pipe in a host's folder, to which the host writes a line when it wants to be rebooted.
const POWER: &str = "power";

/// A machine of the layout, and its files in the lab's folder.
pub(crate) struct Host<'a> {
    pub(crate) machine: &'a Machine,
    lab: &'a Folder,
    folder: PathBuf,
    switch: Switch,
}

/// What `runc state` prints.
#[derive(Deserialize)]
struct State {
    status: String,
    pid: u32,
}

impl<'a> Host<'a> {
    pub(crate) fn new(lab: &'a Folder, machine: &'a Machine) -> Self {
        Self { machine, lab, folder: lab.path().join("hosts").join(&machine.name), switch: Switch::of(lab) }
    }

    /// The id of the host's first process on this machine, while the host is on.
    pub(crate) fn pid(&self) -> Option<u32> {
        self.state().filter(|state| state.status == "running").map(|state| state.pid)
    }

    /// The file that stands for the host's network namespace, while the host is on.
    pub(crate) fn network(&self) -> Option<PathBuf> {
        self.pid().map(|pid| format!("/proc/{pid}/ns/net").into())
    }

    pub(crate) fn is_plugged(&self) -> bool {
        !self.folder.join(UNPLUGGED).exists()
    }

    /// Plugs the cable in or pulls it out. It stays so through power cuts.
    pub(crate) fn plug(&self, plugged: bool) -> Result<()> {
        let marker = self.folder.join(UNPLUGGED);
        if plugged { folder::remove(&marker) } else { folder::write(&marker, "", 0o600) }?;
        if self.pid().is_some() { self.switch.plug(self.machine, plugged) } else { Ok(()) }
    }

    /// Installs and boots the host as far as needed, and waits for sshd.
    ///
    /// The calling thread is left in one of the lab's network namespaces.
    pub(crate) fn power_on(&self) -> Result<()> {
        if self.pid().is_none() {
            self.power_off()?;
            if !self.folder.join(INSTALLED).exists() {
                self.install()?;
            }
            self.boot()?;
        }
        self.await_sshd()
    }

    /// Kills every process at once, and clears away what is left of the last boot but the disk.
    pub(crate) fn power_off(&self) -> Result<()> {
        let id = self.id();
        if let Some(state) = self.state().filter(|state| state.status != "stopped") {
            // The kernel kills everything in a PID namespace along with its first process.
            system::kill(&state.pid.to_string());
        }
        // A writer that leaves without a word ends the wait for a reboot.
        drop(File::options().read(true).write(true).open(self.folder.join(POWER)));
        self.switch.remove_cable(self.machine);
        cgroups::remove(|name| name == id)?;
        folder::remove(&self.folder.join("runc"))
    }

    /// Powers the host off and discards its disk.
    pub(crate) fn erase(&self) -> Result<()> {
        self.power_off()?;
        folder::remove(&self.folder.join(INSTALLED))?;
        folder::remove(&self.folder)
    }

    fn install(&self) -> Result<()> {
        let machine = self.machine;
        for leftover in ["upper", "var"] {
            folder::remove(&self.folder.join(leftover))?;
        }
        // The disk is a difference from one base, so it keeps that base when the lab moves to another.
        let base = self.lab.base();
        folder::link(&base.canonicalize().at("find", &base)?, &self.folder.join("base"))?;
        let mut command = self.with_disk();
        command.args(system::shell(include_str!("install.sh")));
        command.args([&machine.name, &machine.address().to_string(), &machine.gateways[0].to_string()]);
        command.args([&machine.user, &machine.port.to_string()]);
        command.arg(self.lab.key().with_extension("pub")).arg(self.lab.sudo_password());
        system::run(&mut command, &format!("install `{}`", machine.name), START_OVER)?;
        folder::write(&self.folder.join(INSTALLED), "", 0o600)
    }

    fn boot(&self) -> Result<()> {
        let (id, attempt) = (self.id(), format!("boot `{}`", self.machine.name));
        let config = container::config(self.machine, &self.folder, &id);
        folder::write(&self.folder.join("config.json"), format!("{config:#}"), 0o600)?;
        self.await_reboot()?;

        // The host inherits runc's output, so that must be a file: a pipe would never close.
        let path = self.folder.join("console.log");
        let console = File::create(&path).at("create", &path)?;
        let mut create = self.with_disk();
        create.args(["runc", "--root", "runc", "create", &id]).stdin(Stdio::null());
        // In a systemd service, runc would otherwise wait for the host to report that it is ready.
        create.env_remove("NOTIFY_SOCKET");
        create.stdout(console.try_clone().at("open", &path)?).stderr(console);
        create.status().map_err(|error| Error::failed(&attempt, error, START_OVER))?;
        let created = self.state().filter(|state| state.status == "created");
        let created = created.ok_or_else(|| Error::failed(&attempt, self.console(), START_OVER))?;

        self.switch.lay_cable(self.machine, created.pid)?;
        self.switch.plug(self.machine, self.is_plugged())?;
        system::run(self.runc().args(["start", &id]).env_remove("NOTIFY_SOCKET"), &attempt, START_OVER)
    }

    /// Leaves a process behind that cycles the power when the host asks. On the lab's network, it ends with the lab.
    fn await_reboot(&self) -> Result<()> {
        let power = self.folder.join(POWER);
        let program = std::env::current_exe().at("find", Path::new("/proc/self/exe"))?;
        let mut command = self.switch.command();
        command.args(system::shell(include_str!("power.sh"))).arg(power).arg(program).arg(&self.machine.name);
        command.env("KUBEWRIGHT_LAB", self.lab.path()).process_group(0);
        system::run(&mut command, &format!("wire the power of `{}`", self.machine.name), START_OVER)
    }

    fn await_sshd(&self) -> Result<()> {
        let name = &self.machine.name;
        let fail = |finding: String| {
            let remedy = format!("`kubewright lab wipe {name}` reinstalls the host");
            Error::failed(format!("reach sshd on `{name}`"), finding, remedy)
        };
        let stopped = || fail(format!("the host stopped; {}", self.console()));
        let own = self.network().ok_or_else(stopped)?;
        enter(if self.is_plugged() { self.switch.namespace() } else { &own })?;
        let address = SocketAddr::new(self.machine.address(), self.machine.port);
        system::retry(BOOT_DEADLINE, || if own.exists() { greeting(address) } else { Ok(()) })
            .map_err(|error| fail(format!("{address}, after {} s: {error}", BOOT_DEADLINE.as_secs())))?;
        if own.exists() { Ok(()) } else { Err(stopped()) }
    }

    /// The name of the host's container and cgroups.
    fn id(&self) -> String {
        format!("{}-{}", self.lab.unique_name(), self.machine.number)
    }

    fn state(&self) -> Option<State> {
        // Without this check, runc would create the folder of a host that is being erased.
        self.folder.join("runc").exists().then_some(())?;
        serde_json::from_slice(&self.runc().args(["state", &self.id()]).output().ok()?.stdout).ok()
    }

    fn runc(&self) -> Command {
        let mut command = Command::new("runc");
        command.arg("--root").arg(self.folder.join("runc"));
        command
    }

    /// A command that runs the words added to it in the host's folder, with its disk on `rootfs/`.
    fn with_disk(&self) -> Command {
        let mut command = system::unshared(include_str!("disk.sh"));
        command.arg(&self.folder);
        command
    }

    fn console(&self) -> String {
        let log = fs::read_to_string(self.folder.join("console.log")).unwrap_or_default();
        format!("its console ends with:\n{}", system::last_lines(&log))
    }
}

/// Moves this thread into a network namespace.
fn enter(namespace: &Path) -> Result<()> {
    let file = File::open(namespace).at("open", namespace)?;
    move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network)).at("enter", namespace)
}

/// Succeeds when a server at `address` accepts a connection and speaks first, as sshd does.
fn greeting(address: SocketAddr) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&address, Duration::from_millis(200))?;
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    stream.read_exact(&mut [0; 4])
}
