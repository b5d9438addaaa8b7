//! What makes one host Kubewright's: its receipt, its keys and its record. None of that restarts anything. Pure.

use kubewright_components::distribution::kubeadm::ENCRYPTION;
use kubewright_components::{ADDRESS_PART, BRIDGE_LEASES, Cluster, Job, MEMBER_FILE, NETWORK_PART, Node, stage};
use kubewright_remote::Script;
use kubewright_resources::host::{Claims, Key, Kind, Part};
use kubewright_spec::Cni;

use super::evidence::Evidence;
use super::losses::wanted_text;
use super::{addons, k3s, kubeadm};
use crate::Problem;
use crate::pki::Authority;

pub(super) struct Takeover {
    pub(super) claims: Claims,
    pub(super) script: Script,
}

/// Whether a thing that `part` wants is one that the cluster has already, and so is replaced and not merely added.
fn is_the_clusters(part: &Part, key: &Key, kubelet_unit: &str) -> bool {
    match key.kind {
        Kind::Unit => key.name == kubelet_unit,
        Kind::Pod => true,
        Kind::Generated => key.name.starts_with(kubeadm::MANIFESTS),
        Kind::File => key.name == MEMBER_FILE,
        // The plugins there may be a package's.
        Kind::Tree => !key.name.starts_with("/opt/"),
        Kind::Chains | Kind::Link | Kind::Containers => part.name != stage::SYSTEM,
        _ => false,
    }
}

/// `parts` are what belongs on the host.
pub(super) fn takeover(
    cluster: &Cluster<'_>,
    node: &Node<'_>,
    (evidence, parts): (&Evidence, &[Part]),
    authority: &Authority,
) -> Result<Takeover, Problem> {
    let (spec, unit) = (cluster.spec, cluster.layout().kubelet_unit(node.peer.role));
    let wanted = || parts.iter().flat_map(|part| part.resources.iter().map(move |resource| (part, resource.key())));
    let mut claims: Vec<_> =
        wanted().filter(|(part, key)| is_the_clusters(part, key, unit)).map(|(part, key)| (key, part.name)).collect();

    // What is claimed but not wanted goes when its part is put in place.
    let file = |part| move |path: &str| (Key::new(Kind::File, path), part);
    if node.is_control_plane() {
        let holders = addons::address_holders(spec, evidence, cluster.keeps(Job::Address))?;
        claims.extend(holders.into_iter().map(file(ADDRESS_PART)));
    }
    let bridge = (spec.network.cni == Cni::Bridge).then(|| addons::bridge(evidence, &[])).transpose()?;
    claims.extend(bridge.iter().map(|bridge| &*bridge.path).map(file(NETWORK_PART)));
    if let Some((part, _)) = wanted().find(|(_, key)| *key == Key::new(Kind::Unit, unit)) {
        claims.extend(evidence.files_in(k3s::DROP_INS).map(|(path, _)| path).map(file(part.name)));
        if let Some(other) = evidence.k3s_unit().filter(|other| *other != unit) {
            claims.push((Key::new(Kind::Unit, other), part.name));
            claims.push(file(part.name)(&format!("/etc/systemd/system/{other}.service")));
        }
    }

    let claims = Claims(claims);
    let mut script = claims.script().with(include_str!("claim.sh"));
    if let Some(bridge) = &bridge {
        script = script.call("share_leases", [&bridge.leases, BRIDGE_LEASES]);
    }
    // These are the keys that Kubewright keeps where the cluster's maker did not.
    let is_for_host = |path: &str| node.is_control_plane() || path.ends_with("/agent-token");
    let is_moved = |path: &str| path.ends_with("token") || path == ENCRYPTION;
    for (path, text) in authority.files().filter(|(path, _)| is_moved(path) && is_for_host(path)) {
        script = script.call("put_file", [path, "600", text]);
    }
    // Last, as a host that has this is not looked at as someone else's again.
    let script = script.call("put_file", [MEMBER_FILE, "644", wanted_text(parts, MEMBER_FILE)]);
    Ok(Takeover { claims, script })
}
