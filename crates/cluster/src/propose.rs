//! `init`: look at hosts, and propose a cluster of them.

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use futures::future::join_all;
use kubewright_components::API_PORT;
use kubewright_remote::{Remote, Script};
use kubewright_spec::Role;

use crate::decide::{self, Proposal};
use crate::{Error, Problem, Session, tunnel};

/// Long enough for ARP to ask twice.
const PATIENCE: Duration = Duration::from_millis(1300);

impl Session<'_> {
    /// Values that suit the file's hosts, whatever roles it gives them. Changes nothing.
    pub async fn propose(&self) -> Result<Proposal, Error> {
        let survey = self.survey_hosts(false).await?;
        Error::refuse(survey.unreachable_problems())?;
        let mut proposal = decide::propose(self.spec, &survey.seen).map_err(Error::Refused)?;

        self.progress.phase("look for free addresses");
        let mut hosts = survey.seen.iter().zip(&proposal.hosts);
        let Some((seen, host)) = hosts.find(|(_, host)| host.role == Role::ControlPlane) else { return Ok(proposal) };
        let candidates = host.spare_addresses();
        let silent = silent(&**self.remote(seen.host)?, &candidates).await;
        let silent = silent.map_err(|problem| problem.on(&seen.host.address))?;
        proposal.take_addresses(&candidates, |address| silent.contains(&address));
        Ok(proposal)
    }
}

/// The `addresses` that the host has asked its segment for, with no answer.
async fn silent(remote: &dyn Remote, addresses: &[IpAddr]) -> Result<HashSet<IpAddr>, Problem> {
    let ask = async |address: &IpAddr| tunnel::something_serves(remote, &address.to_string(), API_PORT, PATIENCE).await;
    join_all(addresses.iter().map(ask)).await;
    let table = remote.run(&Script::new("").call("ip", ["neighbour", "show"])).await.map_err(Problem::new)?;
    let addresses = |answered: bool| -> HashSet<IpAddr> {
        let lines = table.lines().filter(|line| line.contains(" lladdr ") == answered);
        lines.filter_map(|line| line.split(' ').next()?.parse().ok()).collect()
    };
    Ok(&addresses(false) - &addresses(true))
}
