//! The check that Multus gives a pod a second interface.

use std::time::Duration;

use futures::future::join_all;
use kubewright_resources::api::Object;
use kubewright_resources::wait::{Unmet, until};
use kubewright_spec::Spec;
use serde_json::json;

use super::Check;
use super::probes::{Probe, Probes};

pub(super) const API_VERSION: &str = "k8s.cni.cncf.io/v1";
pub(super) const KIND: &str = "NetworkAttachmentDefinition";

const NAME: &str = "Multus gives pods a second interface";
const INTERFACE: &str = "verify0";
const DEADLINE: Duration = Duration::from_secs(10);

/// Has `pods` ask for a temporary network, if the cluster has Multus. That is a veth pair with addresses that are
/// reserved for documentation: it joins none of the host's networks, and goes with the pod.
pub(super) async fn attach(spec: &Spec, probes: &Probes<'_>, pods: &mut [Object]) -> Option<Result<(), String>> {
    if !spec.network.multus.enabled {
        return None;
    }
    // The plugin turns forwarding on for the address's family, so that must be one which has it on already.
    let address = match spec.network.pods.iter().any(|pods| pods.addr().is_ipv4()) {
        true => json!({"address": "203.0.113.254/30", "gateway": "203.0.113.253"}),
        false => json!({"address": "2001:db8:ffff::2/126", "gateway": "2001:db8:ffff::1"}),
    };
    let ipam = json!({"type": "static", "addresses": [address]});
    let config = json!({"cniVersion": "0.3.1", "name": "kubewright-verify", "type": "ptp", "ipam": ipam});
    let (metadata, spec) = (probes.metadata("network"), json!({"config": config.to_string()}));
    let network = Object(json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}));
    let created = probes.create(&network).await;
    let wish = json!({"k8s.v1.cni.cncf.io/networks": format!("{}@{INTERFACE}", network.reference().name)});
    for pod in pods.iter_mut().filter(|_| created.is_ok()) {
        kubewright_components::manifest::merge(&mut pod.0, &json!({"metadata": {"annotations": wish}}));
    }
    Some(created)
}

/// Looks for the interface inside each of the `running` pods.
pub(super) async fn check(attached: Result<(), String>, probes: &Probes<'_>, running: &[Probe]) -> Check {
    if let Err(finding) = attached {
        return Check::new(NAME, Err(finding));
    }
    let looks = running.iter().map(async |probe| {
        let has_it = async || {
            let links = probes.run(probe, &["ls", "/sys/class/net"]).await?;
            let links: Vec<_> = links.split_whitespace().collect();
            let lacks = || Unmet::Ever(format!("it has only {}; see the log of Multus's pod there", links.join(", ")));
            links.contains(&INTERFACE).then_some(()).ok_or_else(lacks)
        };
        until(format!("{INTERFACE} in the pod on {}", probe.node), DEADLINE, has_it).await.err()
    });
    let failures = join_all(looks).await.into_iter().flatten().map(|error| error.to_string());
    let failures = failures.chain(running.is_empty().then(|| "no pod started".into()));
    Check::unless(NAME, failures, format!("on {} nodes", running.len()))
}
