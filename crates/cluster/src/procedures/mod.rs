//! Carrying out a plan's steps.

mod admit;
mod drain;
mod gate;
mod turn;
mod waits;

use std::sync::Arc;

use kubewright_components::Cluster;
use kubewright_engine::{Graph, Step};
use kubewright_remote::Remote;
use kubewright_resources::api::Site;
use kubewright_resources::host::{Resource, changing};
use tokio::sync::watch;

pub(crate) use drain::{Drain, Unmanaged};
pub(crate) use gate::pass;
pub(crate) use waits::readiness;

use crate::decide::Action;
use crate::observe::{Server, Survey};
use crate::pki::Authority;
use crate::{Problem, Session};

/// One pass over a graph.
pub(crate) struct Run<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) cluster: &'a Cluster<'a>,
    pub(crate) authority: &'a Authority,
    /// The index of the node whose API server and etcd member are asked.
    pub(crate) entry: usize,
    /// How many Nodes are outside this run.
    pub(crate) absent_nodes: u64,
}

impl Run<'_> {
    /// Runs the graph, and returns what failed.
    pub(crate) async fn execute(&self, graph: &Graph<Action>) -> Vec<Problem> {
        let entry = match self.server(self.entry) {
            Ok(entry) => entry,
            Err(problem) => return vec![problem],
        };
        let failed = watch::Sender::new(false);
        let perform = async |step: &Step<Action>| {
            // What these wait for may depend on a step that has failed, and they are safe to drop.
            let only_waits = matches!(
                step.action,
                Action::AwaitServer(_) | Action::AwaitEndpoint | Action::AwaitNode(_) | Action::Apply(_)
            );
            let mut failures = failed.subscribe();
            let result = tokio::select! {
                result = self.perform(step, &entry) => result.map_err(Some),
                _ = failures.wait_for(|failed| *failed), if only_waits => Err(None),
            };
            result.inspect_err(|_| failed.send_modify(|failed| *failed = true))
        };
        let progress = self.session.progress;
        let outcome = kubewright_engine::run(graph, self.session.parallel, perform, |event| progress.step(event)).await;
        let explain = |(step, problem): (&Step<Action>, Option<Problem>)| {
            let problem = problem?.hint("fix the cause, then run the command again; it carries on from here");
            Some(Problem {
                host: step.host.clone(),
                message: format!("{}: {}", step.title, problem.message),
                ..problem
            })
        };
        outcome.failed.into_iter().filter_map(explain).collect()
    }

    async fn perform(&self, step: &Step<Action>, entry: &Server) -> Result<(), Problem> {
        match &step.action {
            Action::Put(node, work) => {
                let put = async {
                    work.perform(&**self.remote(*node)?, &self.session.store).await.map_err(Problem::new)?;
                    // A kubelet that has reached no API since its start never lets go of a static pod's old self.
                    let has_pod = work.resources().any(|resource| matches!(resource, Resource::StaticPod(_)));
                    match step.exclusive && has_pod && self.survey.running.is_none() && !self.cluster.spec.is_k3s() {
                        true => self.restart_kubelet(*node).await,
                        false => Ok(()),
                    }
                };
                if step.exclusive { self.behind_gate(*node, put).await } else { put.await }
            }
            Action::Admit(node) => self.admit(*node, entry).await,
            Action::Enrol(node) => self.enrol(*node, entry).await,
            Action::Promote(node) => self.promote(*node, entry).await,
            Action::AwaitServer(node) => self.await_server(*node).await,
            Action::Wake(node) => self.restart_kubelet(*node).await,
            Action::AwaitEndpoint => self.await_endpoint().await,
            Action::Mark(fields) => {
                self.await_registration(&fields.name, entry).await?;
                fields.apply(&entry.api).await.map_err(Problem::new)
            }
            Action::AwaitNode(node) => self.await_node(*node, entry).await,
            Action::Begin(node) => self.forget_previous(*node).await,
            Action::Drain(node) => self.drain(*node, entry).await,
            Action::Change(node, work, rolls_back) => self.change(*node, work, *rolls_back, entry).await,
            Action::Reboot(node) => self.reboot(*node, entry).await,
            Action::AwaitVersion(node) => self.await_version(*node, entry).await,
            Action::Release(node, awaits) => self.release(*node, *awaits, entry).await,
            Action::Apply(work) => {
                let site = Site {
                    client: &entry.api,
                    host: &**self.remote(self.entry)?,
                    kubeconfig: self.cluster.layout().admin_kubeconfig,
                    absent_nodes: self.absent_nodes,
                };
                work.perform(site).await.map_err(Problem::new)
            }
        }
    }

    async fn restart_kubelet(&self, node: usize) -> Result<(), Problem> {
        let restart = changing().call("systemctl", ["restart", "kubelet"]);
        self.remote(node)?.run(&restart).await.map(drop).map_err(Problem::new)
    }

    fn remote(&self, node: usize) -> Result<&Arc<dyn Remote>, Problem> {
        self.session.remote(self.cluster.nodes[node].host)
    }

    fn server(&self, node: usize) -> Result<Server, Problem> {
        Server::new(self.remote(node)?, self.cluster.nodes[node].address, self.authority, self.cluster.datastore)
    }
}
