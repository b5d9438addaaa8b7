//! The checks that send traffic between pods.

use futures::future::join_all;
use kubewright_components::socket;

use super::probes::{NAMESPACE, PORT, Probe, Probes};
use super::{Check, Subject, multus};
use crate::procedures::readiness;

impl Subject<'_> {
    pub(super) async fn traffic(&self, interrupted: impl Future<Output = ()>) -> Vec<Check> {
        let probes = Probes::new(&self.server.api);
        let mut checks = tokio::select! {
            checks = self.with_probes(&probes) => checks,
            () = interrupted => vec![Check::new("pod traffic", Err("interrupted".into()))],
        };
        if let Err(error) = probes.clean_up().await {
            checks.push(Check::new("the test's pods are deleted", Err(error.to_string())));
        }
        checks
    }

    async fn with_probes(&self, probes: &Probes<'_>) -> Vec<Check> {
        // The nodes that are not ready have failed a check already.
        let is_ready = |name: &&String| {
            self.running.node(name).is_some_and(|node| readiness(node, self.cluster.spec.network.cni).is_ok())
        };
        let nodes = self.cluster.nodes.iter().map(|node| &node.peer.name).filter(is_ready).enumerate();
        let mut pods: Vec<_> = nodes
            .map(|(index, node)| {
                probes.pod(&index.to_string(), node, &self.cluster.image(&self.cluster.versions.probe))
            })
            .collect();
        let attached = multus::attach(self.cluster.spec, probes, &mut pods).await;
        let service = probes.service("service");
        let (created, started) =
            tokio::join!(probes.create(&service), join_all(pods.iter().map(|pod| probes.start(pod))));

        let failures: Vec<_> = started.iter().filter_map(|probe| probe.as_ref().err().cloned()).collect();
        let running: Vec<_> = started.into_iter().flatten().collect();
        let mut checks =
            vec![Check::unless("pods start on every ready node", failures, format!("{} of them", running.len()))];
        if running.is_empty() {
            checks.push(Check::new("pod traffic", Err("no pod runs, so none was tried".into())));
            return checks;
        }
        let name = format!("{}.{NAMESPACE}.svc.{}.:{PORT}", service.reference().name, self.cluster.spec.dns.domain());
        let by_name = join_all(running.iter().map(|probe| probes.fetch(probe, &name, &running)));
        let (across, by_name) = tokio::join!(across_nodes(probes, &running), by_name);
        checks.push(across);
        if let Some(attached) = attached {
            checks.push(multus::check(attached, probes, &running).await);
        }
        let failures = created.err().into_iter().chain(by_name.into_iter().filter_map(Result::err));
        checks.push(Check::unless("a Service answers by its DNS name", failures, "from every pod".into()));
        checks.extend(self.balancer(probes, &running).await);
        checks
    }
}

/// Each pod calls the next at each of its addresses, so every node sends and receives at a cost that is flat per node.
async fn across_nodes(probes: &Probes<'_>, running: &[Probe]) -> Check {
    let pairs = running.iter().zip(running.iter().cycle().skip(1));
    let calls = pairs.flat_map(|(from, to)| to.addresses.iter().map(move |&address| (from, to, socket(address, PORT))));
    let results =
        join_all(calls.map(async |(from, to, host)| probes.fetch(from, &host, std::slice::from_ref(to)).await)).await;
    let detail = if running.len() > 1 { format!("{} paths", results.len()) } else { "there is only one node".into() };
    Check::unless("pods reach each other across nodes", results.into_iter().filter_map(Result::err), detail)
}
