//! Logging in with a password, which reaches `ssh` through its environment: no argument and no file holds it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;

/// Has `ssh` try `password` once, through a script in the private `folder`. Call it before adding other options.
pub(crate) fn offer(ssh: &mut Command, password: &SecretString, folder: &Path) -> io::Result<()> {
    let script = folder.join("askpass");
    fs::write(&script, include_str!("askpass.sh"))?;
    fs::set_permissions(&script, Permissions::from_mode(0o700))?;
    ssh.args(["-oBatchMode=no", "-oNumberOfPasswordPrompts=1"]);
    ssh.env("SSH_ASKPASS", script).env("SSH_ASKPASS_REQUIRE", "force");
    ssh.env("KUBEWRIGHT_SSH_PASSWORD", password.expose_secret());
    Ok(())
}
