//! Pure functions from the cluster file and the hosts' facts to resources. Nothing here does I/O.

mod addons;
mod balancer;
mod cluster;
pub mod distribution;
mod endpoint;
mod helm;
mod host;
mod images;
mod inputs;
mod kept;
mod kube_vip;
pub mod manifest;
mod member;
mod network;
pub mod recovery;
mod runtime;
mod settings;
pub mod stage;
mod versions;

use kubewright_resources::host::{Leftover, Resource};
use kubewright_resources::{api, host::Part};

use distribution::k3s;

pub use cluster::{API_PORT, Cluster, EtcdStart, Joining, Node, Peer, Quirks, socket};
pub use endpoint::PART as ADDRESS_PART;
pub use host::{Family, Os, Platform, modules, often_present};
pub use inputs::{Content, Input, Inputs};
pub use kept::Job;
pub use member::{ETCD_STARTED, MEMBER_FILE, Member, Settled};
pub use network::operated_images;
pub use network::{BRIDGE_LEASES, HOST_PART as NETWORK_PART};
pub use runtime::{docker_mirrors, docker_unverified};
pub use versions::Versions;

/// Why a component can't be worked out from the cluster file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// What the components need from outside, before they can say more.
pub fn inputs(cluster: &Cluster<'_>) -> Result<Vec<Input>, Error> {
    let mut inputs = Vec::new();
    inputs.extend(Input::passwords(cluster.spec.api_bgp()));
    inputs.extend(settings::inputs(cluster));
    inputs.extend(cluster.spec.is_k3s().then(|| k3s::inputs(cluster)).into_iter().flatten());
    inputs.extend(runtime::registries::inputs(cluster));
    inputs.extend(network::inputs(cluster));
    inputs.extend(balancer::inputs(cluster));
    inputs.extend(host::proxy::input(cluster));
    inputs.extend(addons::inputs(cluster)?);
    Ok(inputs)
}

/// Everything that belongs on one host. A part comes after those that it needs.
pub fn host_parts(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Part>, Error> {
    let mut parts = host::parts(cluster, node)?;
    parts.extend((!cluster.spec.is_k3s()).then(|| runtime::part(cluster, node)).transpose()?);
    parts.extend(network::host_parts(cluster, node));
    parts.extend(distribution::host_parts(cluster, node)?);
    parts.extend(endpoint::host_parts(cluster, node)?);
    parts.extend(balancer::host_part(cluster));
    parts.extend(helm::host_part(cluster, node));
    parts.extend(recovery::host_part(cluster, node));

    // What was on the host before must be recorded before any part has touched it.
    let mut first = member::part(cluster, node);
    for part in &mut parts {
        let is_shared = |resource: &mut Resource| {
            matches!(
                resource,
                Resource::Leftover(
                    Leftover::Engine(_)
                        | Leftover::Tree(_)
                        | Leftover::Chains(_)
                        | Leftover::Routes(_)
                        | Leftover::Sysctl(_)
                )
            )
        };
        first.resources.extend(part.resources.extract_if(.., is_shared));
        part.resources.retain(|resource| match resource {
            Resource::Image(image, arch) => !cluster.foreign_images.contains(&(image.clone(), *arch)),
            _ => true,
        });
        part.needs.push(stage::MEMBERSHIP);
    }
    parts.insert(0, first);
    Ok(parts)
}

/// The TCP ports on a host that k3s, the API's address and the load balancer need.
pub fn ports(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<u16> {
    [k3s::ports(cluster, node), endpoint::ports(cluster, node), balancer::ports(cluster, node)].concat()
}

/// Everything that belongs in the API, but for the Nodes. A part comes after those that it needs.
pub fn api_parts(cluster: &Cluster<'_>) -> Result<Vec<api::Part>, Error> {
    let mut parts = distribution::before_network(cluster);
    parts.extend(network::api_parts(cluster)?);
    parts.push(distribution::coredns(cluster));
    parts.extend(network::after_dns(cluster));
    parts.extend(endpoint::api_part(cluster)?);
    parts.extend(balancer::api_parts(cluster)?);
    parts.extend(crate::addons::api_part(cluster, &parts)?);
    images::rename(cluster, &mut parts);
    Ok(parts)
}
