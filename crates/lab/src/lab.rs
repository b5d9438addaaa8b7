//! What can be done with a lab.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::cluster_file::{self, ClusterFile};
use crate::error::{Error, Result};
use crate::folder::{self, Folder};
use crate::host::Host;
use crate::layout::Layout;
use crate::routers::Routers;
use crate::status::Status;
use crate::supplies::Supplies;
use crate::switch::Switch;
use crate::{Progress, access, cgroups, system};

/// The machine's programs that every lab uses.
const TOOLS: [&str; 8] = ["runc", "ip", "nsenter", "unshare", "mount", "chroot", "ssh", "ssh-keygen"];

/// A lab, up or down.
#[derive(Clone, Debug)]
pub struct Lab {
    folder: Folder,
}

/// Something that happens to a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Its cable is pulled out at the switch.
    Cut,
    /// Its cable is plugged back in.
    Mend,
    /// It loses power, and keeps its disk.
    Off,
    /// It boots.
    On,
    /// It is reinstalled with a new identity, plugged in and booted.
    Wipe,
}

impl Lab {
    /// The lab in the folder that `KUBEWRIGHT_LAB` names, or in the default one. Only root may use it.
    pub fn from_env() -> Result<Self> {
        system::require_root()?;
        Ok(Self { folder: Folder::from_env()? })
    }

    /// Brings up the hosts of `file` and keeps a copy of it, and returns when sshd answers on all of them.
    ///
    /// Without `file`, it is the lab's own if there is one, and otherwise the default. A lab that is up gains the hosts
    /// that it lacks, and has every host plugged in and powered on.
    pub async fn up(&self, file: Option<&Path>, progress: Progress<'_>) -> Result<()> {
        let lab = &self.folder;
        system::require(&TOOLS)?;
        lab.check_usable()?;
        let own = lab.cluster_file();
        let original = match file {
            Some(file) => ClusterFile::read(file)?,
            None if own.exists() => ClusterFile::read(&own)?,
            None => ClusterFile::parse(cluster_file::DEFAULT, &own)?,
        };
        let supplies = Supplies::choose(&original.spec)?;
        let copy = original.for_lab(supplies.origin, &own)?;
        // The layout is worked out twice: now to refuse before anything slow, and again under the lock.
        Routers::of(&copy.spec, &lab.layout()?.extended(&copy.spec)?)?.require_bird()?;

        progress(&format!("Artifacts come from {}", supplies.origin));
        let base = supplies.base(progress).await?;
        let artifacts = supplies.artifacts(progress).await?;

        let _lock = lab.create()?;
        let layout = lab.layout()?.extended(&copy.spec)?;
        lab.save_layout(&layout)?;
        folder::write(&own, &copy.text, 0o600)?;
        folder::link(&base, &lab.base())?;
        folder::link(&artifacts, &lab.artifacts())?;
        access::prepare(lab, &layout)?;

        progress("Booting the hosts");
        Switch::of(lab).start(&layout.gateways)?;
        Routers::of(&copy.spec, &layout)?.start(lab)?;
        let boot = |host: Host<'_>| host.plug(true).and_then(|()| host.power_on());
        system::parallel(&layout.machines, |machine| boot(Host::new(lab, machine))).map(drop)
    }

    /// Applies and verifies the lab's cluster file, and saves the kubeconfig. All output goes to standard error.
    pub fn build_cluster(&self) -> Result<()> {
        self.kubewright(&["apply", "--yes"], io::stderr().into())?;
        self.kubewright(&["verify"], io::stderr().into())?;
        let kubeconfig = self.kubewright(&["kubeconfig"], Stdio::piped())?;
        folder::write(&self.folder.kubeconfig(), kubeconfig, 0o600)
    }

    /// Does `action` to all `hosts` at once, each given by name or address. Booting ends when sshd answers.
    pub fn act(&self, action: Action, hosts: &[String]) -> Result<()> {
        let _lock = self.folder.lock()?;
        let layout = self.running()?;
        let mut machines = hosts.iter().map(|host| layout.find(host)).collect::<Result<Vec<_>>>()?;
        machines.sort_by_key(|machine| machine.number);
        machines.dedup();
        if action == Action::Wipe {
            machines.iter().try_for_each(|machine| access::forget(&self.folder, machine))?;
        }
        let act = |host: Host<'_>| match action {
            Action::Cut => host.plug(false),
            Action::Mend => host.plug(true),
            Action::Off => host.power_off(),
            Action::On => host.power_on(),
            Action::Wipe => host.erase().and_then(|()| host.power_on()),
        };
        system::parallel(&machines, |machine| act(Host::new(&self.folder, machine))).map(drop)
    }

    /// A command that runs `words` on the lab's network, with the lab's `kubewright`, `kubectl` and `ssh`.
    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Result<Command> {
        self.running()?;
        access::command(&self.folder, words)
    }

    /// A command that runs `words` as root on `host`, plugged in or not. A single word is a line for its shell.
    pub fn ssh(&self, host: &str, words: &[String]) -> Result<Command> {
        let layout = self.running()?;
        let machine = layout.find(host)?;
        let network = Host::new(&self.folder, machine).network().ok_or_else(|| {
            Error::refused(format!("`{host}` is powered off"), format!("run `kubewright lab on {host}`"))
        })?;
        access::ssh(&self.folder, machine, &network, words)
    }

    /// The hosts' power and links, and the lab's files.
    pub fn status(&self) -> Result<Status> {
        Status::observe(&self.folder)
    }

    /// Removes the lab, in whatever state it is. The cache stays.
    pub fn down(&self) -> Result<()> {
        let lock = self.folder.lock()?;
        let prefix = format!("{}-", self.folder.unique_name());
        cgroups::remove(|name| name.starts_with(&prefix))?;
        if lock.is_some() {
            Switch::of(&self.folder).stop()?;
            self.folder.delete()?;
        }
        Ok(())
    }

    /// The layout of a lab that is up.
    fn running(&self) -> Result<Layout> {
        if Switch::of(&self.folder).is_up() {
            return self.folder.layout();
        }
        Err(Error::refused(format!("no lab is up in `{}`", self.folder.path().display()), "run `kubewright lab up`"))
    }

    /// Runs this executable in the lab, and returns its output if `stdout` is a pipe.
    fn kubewright(&self, arguments: &[&str], stdout: Stdio) -> Result<Vec<u8>> {
        let line = format!("kubewright {}", arguments.join(" "));
        let fail = |finding: String| {
            let remedy = format!("the hosts are still up; `kubewright lab run -- {line}` tries again");
            Error::failed(format!("finish `{line}` in the lab"), finding, remedy)
        };
        let output = self.command(&["kubewright"])?.args(arguments).stdout(stdout).stderr(Stdio::inherit()).output();
        let output = output.map_err(|error| fail(error.to_string()))?;
        if output.status.success() { Ok(output.stdout) } else { Err(fail(output.status.to_string())) }
    }
}
