//! `reboot`: one control-plane host at a time and then the workers in batches, each drained first.

use crate::decide;
use crate::lock::Enough;
use crate::procedures::Run;
use crate::{Error, Problem, Session, Summary, tunnel};

impl Session<'_> {
    /// Reboots the cluster's hosts in turn, once `confirm` agrees. Returns the hosts that could not be reached too.
    pub async fn reboot_in_turn(&self, confirm: impl AsyncFn(&Summary) -> bool) -> Result<Summary, Error> {
        self.locked(Enough::Majority, async {
            let (survey, server) = self.survey(true).await?;
            self.check_limit(&survey)?;
            Error::refuse(survey.restore_objections())?;
            let resolved = self.resolve(&survey).await?;
            let cluster = &resolved.cluster;
            let selected = |node: &kubewright_components::Node<'_>| self.selects(&node.host.address, &node.peer.name);
            let (mut hosts, changes) = decide::reboots(&survey, &resolved, selected)?;
            let (server, authority) = server.zip(survey.authority()).ok_or_else(|| Problem::new("the API is down"))?;

            let roll = tunnel::read(server.roll_call()).await?;
            let mut is_repairing = false;
            for plan in hosts.iter_mut().filter(|plan| plan.is_control_plane) {
                let health = self.health(&survey, &cluster.nodes[plan.node]).await?;
                plan.turn.iter_mut().for_each(|turn| turn.health = health);
                is_repairing |= health == decide::Health::Down;
            }
            // A member that is down goes first, and may come back to make room for the others.
            let servers = hosts.iter().filter(|plan| plan.is_control_plane && !is_repairing);
            let objections = servers.filter_map(|plan| {
                let finding = decide::can_pause(&roll, cluster.nodes[plan.node].address).err()?;
                let problem = Problem::new(format!("etcd would lose its quorum without this host: {finding}"));
                Some(problem.on(&plan.name).hint("bring those members back first, or name workers with `--limit`"))
            });
            Error::refuse(objections.collect())?;

            let mut summary = Summary { changes, unreachable: survey.unreachable_problems(), ..Summary::default() };
            summary.unreachable.retain(|problem| problem.host.as_ref().is_some_and(|host| self.selects(host, "")));
            summary.warnings.extend(decide::outage(&survey).filter(|_| hosts.iter().any(|plan| plan.is_control_plane)));
            if !summary.changes.is_empty() && !confirm(&summary).await {
                return Err(Problem::new("the reboot was declined").into());
            }
            let through = survey.running.as_ref().map(|running| &running.through);
            let entry = cluster.nodes.iter().position(|node| Some(&node.host.address) == through);
            let entry = entry.ok_or_else(|| Problem::new("the API is down"))?;
            let graph = decide::graph(hosts, Vec::new(), resolved.phase, self.parallel);
            let run = Run { session: self, survey: &survey, cluster, authority, entry, absent_nodes: 0 };
            Error::fail(run.execute(&graph).await).map(|()| summary)
        })
        .await
    }
}
