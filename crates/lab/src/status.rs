//! What a lab looks like at one moment.

use std::net::IpAddr;
use std::path::PathBuf;

use serde::Serialize;

use crate::error::Result;
use crate::folder::Folder;
use crate::host::Host;
use crate::switch::Switch;
use crate::system;

/// A lab's hosts and files.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Whether the lab's network exists. Hosts may be off all the same.
    pub up: bool,
    /// The hosts, in the order in which they were added.
    pub hosts: Vec<HostStatus>,
    /// Where the lab keeps its files while it is up.
    pub paths: Paths,
}

/// One host of a lab.
#[derive(Clone, Debug, Serialize)]
pub struct HostStatus {
    /// Its host name, which is also its alias in the lab's `ssh_config`.
    pub name: String,
    /// Its addresses; SSH dials the first.
    pub addresses: Vec<IpAddr>,
    /// `on` or `off`.
    pub power: &'static str,
    /// `up`, or `cut` while its cable is pulled out.
    pub link: &'static str,
    /// The id of its systemd on this machine, while it is on.
    pub pid: Option<u32>,
}

/// The files of a lab.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Paths {
    /// The folder that holds all the others.
    pub folder: PathBuf,
    /// The cluster file.
    pub cluster_file: PathBuf,
    /// The admin kubeconfig, once it has been fetched.
    pub kubeconfig: PathBuf,
    /// The bundle.
    pub bundle: PathBuf,
    /// The configuration of the lab's `ssh`.
    pub ssh_config: PathBuf,
    /// The private key of every account on every host.
    pub key: PathBuf,
    /// The host keys that have been accepted.
    pub known_hosts: PathBuf,
    /// The sudo password of the account `guarded`.
    pub sudo_password: PathBuf,
}

impl Status {
    pub(crate) fn observe(lab: &Folder) -> Result<Self> {
        let hosts = system::parallel(&lab.layout()?.machines, |machine| {
            let host = Host::new(lab, machine);
            let pid = host.pid();
            Ok(HostStatus {
                name: machine.name.clone(),
                addresses: machine.addresses.iter().map(|address| address.addr()).collect(),
                power: if pid.is_some() { "on" } else { "off" },
                link: if host.is_plugged() { "up" } else { "cut" },
                pid,
            })
        })?;
        let paths = Paths {
            folder: lab.path().to_owned(),
            cluster_file: lab.cluster_file(),
            kubeconfig: lab.kubeconfig(),
            bundle: lab.bundle(),
            ssh_config: lab.ssh_config(),
            key: lab.key(),
            known_hosts: lab.known_hosts(),
            sudo_password: lab.sudo_password(),
        };
        Ok(Self { up: Switch::of(lab).is_up(), hosts, paths })
    }
}
