//! The ways into the lab: its key, its `ssh_config`, and the environment of `lab run`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::{env, iter};

use crate::error::{At, Error, Result};
use crate::folder::{self, Folder};
use crate::layout::{Layout, Machine};
use crate::switch::Switch;
use crate::system::{self, START_OVER};

const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// Writes the key and the password if the lab has none yet, and the programs and configuration that use them.
pub(crate) fn prepare(lab: &Folder, layout: &Layout) -> Result<()> {
    if !lab.key().with_extension("pub").exists() {
        folder::remove(&lab.key())?;
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "kubewright-lab", "-f"]).arg(lab.key());
        system::run(&mut keygen, "generate the lab's SSH key", START_OVER)?;
    }
    if !lab.sudo_password().exists() {
        let (source, mut random) = (Path::new("/dev/urandom"), [0; 16]);
        File::open(source).and_then(|mut file| file.read_exact(&mut random)).at("read", source)?;
        folder::write(&lab.sudo_password(), hex::encode(random), 0o600)?;
    }
    folder::write(&lab.ssh_config(), ssh_config(lab, layout), 0o600)?;
    folder::write(&lab.path().join("bin/ssh"), include_str!("ssh.sh"), 0o700)?;
    folder::write(&lab.path().join("bin/kubectl"), include_str!("kubectl.sh"), 0o700)?;
    match system::on_path("ssh").find(|ssh| !ssh.starts_with(lab.path())) {
        Some(ssh) => folder::link(&std::path::absolute(&ssh).at("find", &ssh)?, &lab.path().join("libexec/ssh")),
        None => Err(Error::failed("find `ssh`", "it is not on `PATH`", "install OpenSSH's client")),
    }
}

fn ssh_config(lab: &Folder, layout: &Layout) -> String {
    let aliases: String = (layout.machines.iter())
        .map(|host| format!("Host {}\n  HostName {}\n  Port {}\n\n", host.name, host.address(), host.port))
        .collect();
    format!(
        "{aliases}Host *
  User root
  IdentityFile \"{}\"
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile \"{}\"
  GlobalKnownHostsFile /dev/null
  StrictHostKeyChecking accept-new
",
        lab.key().display(),
        lab.known_hosts().display(),
    )
}

/// Drops what the lab's `known_hosts` says about `machine`.
pub(crate) fn forget(lab: &Folder, machine: &Machine) -> Result<()> {
    if !lab.known_hosts().exists() {
        return Ok(());
    }
    for address in machine.addresses.iter().map(|address| address.addr()) {
        let entry = if machine.port == 22 { address.to_string() } else { format!("[{address}]:{}", machine.port) };
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-R", &entry, "-f"]).arg(lab.known_hosts());
        system::run(&mut keygen, &format!("forget the host key of `{}`", machine.name), START_OVER)?;
    }
    folder::remove(&lab.known_hosts().with_extension("old"))
}

/// A command that runs `words` on the lab's network, with the lab's programs and files as the defaults.
pub(crate) fn command(lab: &Folder, words: &[impl AsRef<OsStr>]) -> Result<Command> {
    let (bin, this) = (lab.path().join("bin"), Path::new("/proc/self/exe"));
    folder::link(&fs::read_link(this).at("read", this)?, &bin.join("kubewright"))?;
    let path = env::join_paths(iter::once(bin).chain(system::search_path()))
        .map_err(|error| Error::failed("extend `PATH`", error, "set `KUBEWRIGHT_LAB` to a plainer path"))?;

    let mut command = Switch::of(lab).command();
    command.args(words).env("PATH", path).env("KUBEWRIGHT_LAB", lab.path());
    command.env("KUBEWRIGHT_FILE", lab.cluster_file()).env("KUBECONFIG", lab.kubeconfig());
    if env::var_os("KUBEWRIGHT_BUNDLE").is_none() {
        command.env("KUBEWRIGHT_BUNDLE", lab.bundle());
    }
    for name in PROXY_VARIABLES {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    Ok(command)
}

/// A command that runs `words`, or a login shell, as root on `machine`.
///
/// It connects from the host's own `network`, so it reaches an unplugged host, and nothing can come between the two
/// ends: there is no host key to check, the quickest key exchange will do, and `known_hosts` stays as the product left it.
pub(crate) fn ssh(lab: &Folder, machine: &Machine, network: &Path, words: &[String]) -> Result<Command> {
    let mut command = system::in_network(network);
    command.arg(lab.path().join("bin/ssh"));
    let unguarded = ["UserKnownHostsFile=/dev/null", "StrictHostKeyChecking=no", "KexAlgorithms=curve25519-sha256"];
    for option in unguarded.into_iter().chain(["LogLevel=error"]) {
        command.args(["-o", option]);
    }
    command.args(["--", &machine.name]).args(remote_line(words)?);
    Ok(command)
}

/// The line for the host's shell: several words arrive as they are, and a single one is itself the line.
fn remote_line(words: &[String]) -> Result<Option<OsString>> {
    match words {
        [] => Ok(None),
        [line] => Ok(Some(line.into())),
        _ => shlex::try_join(words.iter().map(String::as_str))
            .map(|line| Some(line.into()))
            .map_err(|error| Error::refused(error.to_string(), "send such data through standard input")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_survive_the_remote_shell() {
        let words = ["printf", "%s|", "two words", "", "$HOME", "it's"].map(String::from);
        let output = Command::new("sh").arg("-c").args(remote_line(&words).unwrap()).output().unwrap();
        assert_eq!(output.stdout, b"two words||$HOME|it's|");
    }

    #[test]
    fn a_single_word_is_a_shell_line() {
        assert_eq!(remote_line(&["ip route | wc -l".into()]).unwrap().unwrap(), "ip route | wc -l");
    }
}
