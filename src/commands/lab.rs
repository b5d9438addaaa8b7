//! `kubewright lab`: real hosts on this machine.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::Context;
use kubewright_lab::{Action, Error, Lab, Status};

use crate::manual::Example;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Boot four hosts, or those of the file given with -f, then build and verify their cluster
    #[command(example = "kubewright lab up")]
    #[command(example = "kubewright lab up -f cluster.yaml")]
    Up {
        /// Only boot the hosts and write their cluster file
        #[arg(long)]
        bare: bool,
    },
    /// Show the hosts, their power and links, and the lab's files
    #[command(example = "kubewright lab status")]
    Status,
    /// Run a command on the lab's network, with kubewright, kubectl and ssh set up for the lab
    #[command(example = "kubewright lab run -- kubectl get nodes")]
    Run {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Run a command, or a shell, as root on a host
    #[command(example = "kubewright lab ssh w1 -- journalctl -u kubelet")]
    Ssh {
        /// The host's name or address
        host: String,
        /// The program and its arguments, or one line for the shell
        #[arg(trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Unplug hosts at the switch
    #[command(example = "kubewright lab cut cp1")]
    Cut(Hosts),
    /// Plug hosts back in
    #[command(example = "kubewright lab mend cp1")]
    Mend(Hosts),
    /// Cut the power of hosts; their disks are kept
    #[command(example = "kubewright lab off cp2 w1")]
    Off(Hosts),
    /// Power hosts on
    #[command(example = "kubewright lab on cp2 w1")]
    On(Hosts),
    /// Reinstall hosts, with empty disks and new SSH host keys
    #[command(example = "kubewright lab wipe w1")]
    Wipe(Hosts),
    /// Remove every host, mount, namespace and cgroup of the lab
    #[command(example = "kubewright lab down")]
    Down,
}

/// The hosts that a command acts on, all at once.
#[derive(Debug, clap::Args)]
pub struct Hosts {
    /// A host's name or address
    #[arg(required = true)]
    host: Vec<String>,
}

/// Runs a lab command. `file` is the cluster file, if one was named on the command line.
pub async fn run(command: Command, file: Option<PathBuf>, json: bool) -> anyhow::Result<ExitCode> {
    match perform(command, file, json).await {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(error) if error.downcast_ref().is_some_and(Error::is_refusal) => {
            eprintln!("error: {error}");
            if json {
                writeln!(io::stdout(), "{:#}", serde_json::json!({"error": error.to_string()}))?;
            }
            Ok(ExitCode::from(2))
        }
        Err(error) => Err(error),
    }
}

async fn perform(command: Command, file: Option<PathBuf>, json: bool) -> anyhow::Result<()> {
    if file.is_some() && !matches!(command, Command::Up { .. }) {
        let finding = "of the lab's commands, only `lab up` takes a cluster file".into();
        return Err(Error::Refused { finding, remedy: "leave `-f` out, or put it after `--`".into() }.into());
    }
    let lab = Lab::from_env()?;
    let shows_status = matches!(command, Command::Up { .. } | Command::Status);
    match command {
        Command::Up { bare } => {
            lab.up(file.as_deref(), &|step| eprintln!("{step}")).await?;
            if !bare {
                lab.build_cluster()?;
            }
        }
        Command::Status => {}
        Command::Run { command } => become_command(lab.command(&command)?)?,
        Command::Ssh { host, command } => become_command(lab.ssh(&host, &command)?)?,
        Command::Cut(hosts) => lab.act(Action::Cut, &hosts.host)?,
        Command::Mend(hosts) => lab.act(Action::Mend, &hosts.host)?,
        Command::Off(hosts) => lab.act(Action::Off, &hosts.host)?,
        Command::On(hosts) => lab.act(Action::On, &hosts.host)?,
        Command::Wipe(hosts) => lab.act(Action::Wipe, &hosts.host)?,
        Command::Down => lab.down()?,
    }
    if json {
        writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&lab.status()?)?)?;
    } else if shows_status {
        show(&lab.status()?, &mut io::stdout())?;
    }
    Ok(())
}

/// Replaces this process, so that its id, streams, signals and exit status are the command's. Returns only on failure.
fn become_command(mut command: process::Command) -> anyhow::Result<()> {
    Err(command.exec()).with_context(|| format!("could not run `{}`", command.get_program().display()))
}

fn show(status: &Status, out: &mut impl Write) -> io::Result<()> {
    let paths = &status.paths;
    if !status.up {
        return writeln!(out, "No lab is up in {}; `kubewright lab up` starts one.", paths.folder.display());
    }
    let width = status.hosts.iter().map(|host| host.name.len()).fold("HOST".len(), usize::max);
    writeln!(out, "{:width$}  POWER  LINK  ADDRESSES", "HOST")?;
    for host in &status.hosts {
        let addresses: Vec<_> = host.addresses.iter().map(ToString::to_string).collect();
        writeln!(out, "{:width$}  {:5}  {:4}  {}", host.name, host.power, host.link, addresses.join(" "))?;
    }
    writeln!(out, "\nFolder:       {}", paths.folder.display())?;
    writeln!(out, "Cluster file: {}", paths.cluster_file.display())
}
