//! Rebooting a host, and carrying on with it afterwards.

use std::time::Duration;

use kubewright_remote::{Remote, Script};
use kubewright_resources::wait::{Unmet, until};
use kubewright_spec::Host;
use tokio::time::sleep;

use crate::{Problem, Session};

const BOOT: &str = include_str!("boot.sh");
/// Servers take minutes to test their memory.
const DEADLINE: Duration = Duration::from_secs(15 * 60);
const ANSWER: Duration = Duration::from_secs(4);
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

impl Session<'_> {
    /// Reboots a host and waits until it has started. Its connection and its share of the lock then work as before.
    pub async fn reboot_host(&self, host: &Host) -> Result<(), Problem> {
        let command = self.spec.system_for(host).reboot_command.unwrap_or_else(|| "systemctl reboot".into());
        let remote = self.remote(host)?;
        let ask = async { remote.run(&Script::new(BOOT).call("ask_reboot", [command])).await.map_err(Problem::new) };
        self.through_reboot(host, ask).await
    }

    /// Like [`reboot_host`](Self::reboot_host), with the reboot brought about by `ask`.
    pub(crate) async fn through_reboot<T>(
        &self,
        host: &Host,
        ask: impl Future<Output = Result<T, Problem>>,
    ) -> Result<(), Problem> {
        let on_host = |problem: Problem| problem.on(&host.address);
        if self.spec.is_local(host) {
            let problem = Problem::new("can't be rebooted, as Kubewright itself runs on it");
            return Err(on_host(problem.hint("reboot it yourself, then run the command again")));
        }
        let remote = &**self.remote(host)?;
        let reboot = async {
            let before = remote.run(&Script::new(BOOT).then("this_boot")).await.map_err(Problem::new)?;
            ask.await?;
            await_new_boot(remote, &before).await
        };
        self.locks.across(&host.address, remote, reboot).await.map_err(on_host)
    }
}

async fn await_new_boot(remote: &dyn Remote, before: &str) -> Result<(), Problem> {
    let script = Script::new(BOOT).then("this_boot").then("why_no_reboot").within(ANSWER);
    let mut is_connected = true;
    let has_rebooted = async || {
        sleep(BETWEEN_LOOKS).await;
        if !std::mem::replace(&mut is_connected, false) {
            remote.reconnect().await.map_err(|error| Unmet::Yet(Problem::new(error).message))?;
        }
        let report = remote.run(&script).await.map_err(Unmet::yet)?;
        is_connected = true;
        match report.strip_prefix(before) {
            None => Ok(()),
            Some("") => Err(Unmet::yet("it has not gone down")),
            Some(said) => Err(Unmet::Ever(format!("the command to reboot it failed:\n{}", said.trim_end()))),
        }
    };
    let remedy = "look at its console, and run the command again once it answers";
    until("it to reboot", DEADLINE, has_rebooted).await.map_err(|error| Problem::new(error).hint(remedy))?;
    remote.run(&Script::new(BOOT).then("await_start_up")).await.map(drop).map_err(Problem::new)
}
