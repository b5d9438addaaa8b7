//! A cluster's workloads, and the well-known add-ons among them.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use kube::api::{Api, ListParams};
use kubewright_components::Job;
use kubewright_components::manifest::images;
use kubewright_resources::api::{ApiError, Client, Object};
use serde_json::json;

/// Each add-on's job, its name in the cluster file, its workload's usual name, and the end of that one's image's name.
const KNOWN: [(Job, &str, &str, &str); 13] = [
    (Job::Network, "calico", "calico-node", "calico/node"),
    (Job::Network, "cilium", "cilium", "cilium/cilium"),
    (Job::Network, "flannel", "kube-flannel-ds", "flannel"),
    (Job::Network, "antrea", "antrea-agent", "antrea-agent-ubuntu"),
    (Job::Network, "kube-ovn", "kube-ovn-cni", "kube-ovn"),
    (Job::Network, "weave", "weave-net", "weave-kube"),
    (Job::Multus, "multus", "kube-multus-ds", "multus-cni"),
    (Job::Address, "kube-vip", "kube-vip-ds", "kube-vip"),
    (Job::Balancer, "metallb", "metallb-speaker", "metallb/speaker"),
    (Job::Balancer, "kube-vip", "kube-vip-cloud-provider", "kube-vip-cloud-provider"),
    (Job::Balancer, "servicelb", "svclb-traefik", "klipper-lb"),
    (Job::Balancer, "openelb", "openelb-speaker", "openelb-speaker"),
    (Job::Balancer, "purelb", "lbnodeagent", "lbnodeagent"),
];

/// Every DaemonSet and Deployment.
pub(crate) async fn workloads(api: &Client) -> Result<Vec<Object>, ApiError> {
    let (kube, all) = (api.kube(), ListParams::default());
    let (daemon_sets, deployments) = (Api::<DaemonSet>::all(kube.clone()), Api::<Deployment>::all(kube));
    let (daemon_sets, deployments) = tokio::try_join!(daemon_sets.list(&all), deployments.list(&all))?;
    let objects = daemon_sets.iter().map(|it| json!(it)).chain(deployments.iter().map(|it| json!(it)));
    Ok(objects.map(Object).collect())
}

/// The job and the name of the add-on that a workload belongs to.
pub(crate) fn addon_of(workload: &Object) -> Option<(Job, &'static str)> {
    let reference = workload.reference();
    KNOWN.into_iter().find_map(|(job, addon, name, image)| {
        let runs = images(workload).any(|own| format!("/{}", own.repository()).ends_with(&format!("/{image}")));
        (runs || reference.name == name).then_some((job, addon))
    })
}
