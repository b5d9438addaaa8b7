//! `init`

mod text;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use kubewright_cluster::{Error, Problem};
use kubewright_spec::Spec;
use serde_json::json;

use crate::arguments::Common;
use crate::ui::{Failure, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// Hosts to look at, each an address, a DNS name or an ssh_config alias
    #[arg(value_name = "[USER@]HOST")]
    hosts: Vec<String>,
    /// The cluster's name
    #[arg(long, default_value = "home")]
    name: String,
    /// What installs and runs Kubernetes
    #[arg(long, default_value = "kubeadm", value_parser = ["kubeadm", "k3s"])]
    distribution: String,
    /// Who to log in as
    #[arg(long)]
    user: Option<String>,
    /// The SSH port
    #[arg(long)]
    port: Option<u16>,
    /// The private key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Jump hosts, as `ssh -J` takes them
    #[arg(long, value_name = "HOSTS")]
    jump: Option<String>,
    /// The environment variable that holds the password for sudo
    #[arg(long, value_name = "NAME")]
    sudo_password_env: Option<String>,
}

pub async fn run(common: &Common, own: &Arguments, output: &Output) -> Result<ExitCode, Failure> {
    let path = common.path();
    common.refuse_limit()?;
    if !common.ansible.inventory.is_empty() {
        return Err(Error::from(Problem::new("`init` reads no inventory").hint("use `kubewright import`")).into());
    }
    if path.symlink_metadata().is_ok() {
        let problem = Problem::new(format!("{} exists already", path.display()));
        return Err(Error::from(problem.hint("name a new file with `-f`")).into());
    }
    let (text, next) = if own.hosts.is_empty() {
        (text::starter(own), "Put your hosts' addresses in it")
    } else {
        let asking = parse(&text::for_looking(own), &path)?;
        let proposal = common.connect(&asking, output).await?.propose().await?;
        (text::proposed(own, &proposal), "Check what it proposes")
    };
    output.warn(&parse(&text, &path)?.warnings());
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;

    let option = if common.file.is_some() { format!(" -f {}", path.display()) } else { String::new() };
    output.result(
        &json!({"file": path.display().to_string(), "text": text}),
        &format!("Wrote {}.\n{next}, then run `kubewright plan{option}`.\n", path.display()),
    );
    Ok(ExitCode::SUCCESS)
}

/// The problems are in the arguments, so they are told without the lines of a file that is not there.
fn parse(text: &str, path: &Path) -> Result<Spec, Error> {
    let told = |problem: kubewright_spec::Problem| {
        Problem::new(format!("{}: {}", problem.key, problem.message)).hint(problem.remedy)
    };
    Spec::parse(text, path).map_err(|invalid| Error::Refused(invalid.problems.into_iter().map(told).collect()))
}
