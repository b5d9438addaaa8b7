//! The machine that Kubewright itself runs on.

use std::process::Stdio;

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::net::{TcpStream, UnixStream};
use tokio::process::{Child, Command};

use crate::privilege::{Privilege, ask};
use crate::script::BOOT;
use crate::{Error, Process, Remote, Script};

/// Runs scripts on this machine.
pub struct Local {
    privilege: Privilege,
}

impl Local {
    /// Finds out how to become root here.
    pub async fn connect(sudo_password: Option<SecretString>) -> Result<Self, Error> {
        let mut shell = shell()?;
        let answer =
            ask(shell.stdin.as_mut(), shell.stdout.as_mut(), &Privilege::question(sudo_password.as_ref())).await;
        let answer = answer.ok_or_else(|| Error::Lost("`sh` ended at once".into()))?;
        Ok(Self { privilege: Privilege::from_answer(&answer, sudo_password)? })
    }
}

fn shell() -> Result<Child, Error> {
    let mut command = Command::new("sh");
    command.arg("-c").arg(BOOT).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().map_err(|cause| Error::Launch { program: "sh", cause })
}

#[async_trait]
impl Remote for Local {
    async fn start(&self, script: &Script) -> Result<Process, Error> {
        let mut child = shell()?;
        let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let exit = async move { Ok(child.wait().await.map_err(Error::lost)?.success()) };
        Process::open(&self.privilege.input(script), input, output, errors, exit).await
    }

    async fn dial(&self, address: &str, port: u16) -> std::io::Result<UnixStream> {
        let mut target = TcpStream::connect((address, port)).await?;
        let (near, mut far) = UnixStream::pair()?;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut far, &mut target).await });
        Ok(near)
    }

    async fn may_dial(&self) -> bool {
        true
    }
}
