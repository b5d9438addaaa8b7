//! The arguments that every command shares.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::commands;
use crate::manual::Example;

const EXIT_STATUS: &str = "Start with `kubewright init`, then `plan`, `apply` and `verify`.

Exit status: 0 done; 1 failed; 2 bad input or refused, with nothing changed;
3 drift; 130 interrupted. NO_COLOR turns colour off.";

/// Turns machines that answer SSH into a highly available Kubernetes cluster, and keeps it that way.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a first cluster file; given hosts, look at them and propose values
    #[command(example = "kubewright init")]
    #[command(example = "kubewright init --user ops 192.168.1.11 192.168.1.12 192.168.1.13")]
    Init(commands::init::Arguments),
    /// Check the cluster file; opens no connection
    #[command(example = "kubewright validate -f home.yaml")]
    Validate,
    /// Print the cluster file for an Ansible inventory; opens no connection
    #[command(example = "kubewright import inventory/home/hosts.ini > cluster.yaml")]
    #[command(example = "kubewright import inventory/home --vault-password-file .vault -e kube_version=1.34.3")]
    Import(commands::import::Arguments),
    /// Show what `apply` would do, with diffs
    #[command(example = "kubewright plan")]
    #[command(example = "kubewright plan --check --output json")]
    Plan(commands::plan::Arguments),
    /// Build, grow, reconfigure, upgrade or repair the cluster
    #[command(example = "kubewright apply")]
    #[command(example = "kubewright apply --yes --limit w1")]
    #[command(example = "kubewright apply --replace cp1")]
    Apply(commands::apply::Arguments),
    /// Drain a host, take it out of etcd, reset it and delete its Node
    #[command(example = "kubewright remove w1")]
    Remove(commands::remove::Arguments),
    /// Reboot the hosts in turn, each drained first, and keep quorum
    #[command(example = "kubewright reboot")]
    #[command(example = "kubewright reboot --limit w1")]
    Reboot,
    /// Write every host file and Kubernetes object into a folder, for review
    #[command(example = "kubewright render review")]
    Render(commands::render::Arguments),
    /// Prove that the cluster works, with real traffic
    #[command(example = "kubewright verify")]
    Verify,
    /// Print an admin kubeconfig, or add it to yours
    #[command(example = "kubewright kubeconfig --merge")]
    Kubeconfig(commands::kubeconfig::Arguments),
    /// Show the nodes, etcd, the API, add-ons, certificates and the last backup; exits 1 if anything is wrong
    #[command(example = "kubewright status")]
    Status,
    /// Write all that it takes to rebuild the cluster from nothing into a file that only you can read
    #[command(example = "kubewright backup home.tar")]
    Backup {
        /// The file to write; `--yes` replaces one that exists
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
    /// Bring the cluster back from a backup, or from the hosts that are left
    #[command(example = "kubewright restore home.tar")]
    #[command(example = "kubewright restore --survivor")]
    Restore(commands::recovery::Restore),
    /// Look after the certificates
    #[command(subcommand, example = "kubewright certs renew")]
    Certs(commands::recovery::Certs),
    /// Pack logs, configuration and network state from all hosts, with secrets removed
    #[command(example = "kubewright support support.tar.gz")]
    Support {
        /// The file to write; `--yes` replaces one that exists
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
    /// Destroy the cluster and its data, and leave the hosts as they were before
    #[command(example = "kubewright reset")]
    Reset,
    /// Print the cluster file's JSON Schema, with which editors complete and explain every key
    #[command(example = "kubewright schema > cluster.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(example = "kubewright completions bash > /etc/bash_completion.d/kubewright")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(example = "kubewright man /usr/local/share/man/man1")]
    Man {
        /// Where the pages go
        folder: PathBuf,
    },
    /// Write the reference of the commands and the cluster file into a folder
    #[command(hide = true)]
    Reference { folder: PathBuf },
    /// Pack every program, image, manifest and chart for an offline install; reaches no host
    #[command(example = "kubewright bundle --list")]
    #[command(example = "kubewright bundle home.tar --arch amd64,arm64")]
    Bundle(commands::bundle::Arguments),
    /// Run real hosts on this machine, on a sealed network
    #[cfg(target_os = "linux")]
    #[command(subcommand, example = "kubewright lab up")]
    Lab(commands::lab::Command),
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The cluster file [default: $KUBEWRIGHT_FILE, or cluster.yaml]
    #[arg(short, long, global = true)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub ansible: commands::import::Options,
    /// How to print the result; progress always goes to standard error
    #[arg(short, long, global = true, value_enum, default_value_t = Format::Text, value_name = "FORMAT")]
    pub output: Format,
    /// Do not ask before changing anything
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Show each step as it starts, and every host and diff of a plan
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// Change only this host, by its address or node name; may be repeated
    #[arg(long, global = true, value_name = "HOST", value_delimiter = ',')]
    pub limit: Vec<String>,
    /// Work on at most this many hosts at once
    #[arg(long, global = true, value_name = "N", default_value = "50")]
    pub parallel: NonZeroUsize,
    /// Give up on a drain after this many seconds
    #[arg(long, global = true, value_name = "SECONDS", default_value = "300", value_parser = clap::value_parser!(u32).range(1..))]
    pub drain_timeout: u32,
    /// Take every artifact from this bundle, and download nothing [default: `artifacts.bundle`, or $KUBEWRIGHT_BUNDLE]
    #[arg(long, global = true, value_name = "FILE")]
    pub bundle: Option<PathBuf>,
    /// Show the critical path, and write a trace for Perfetto [default: kubewright-trace.json]
    #[arg(long, global = true, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "kubewright-trace.json")]
    pub timings: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}
