//! The Installation, which tells the operator what to build.
//!
//! The operator writes its defaults back into it, also inside the list of pools. So nothing here is a value that the
//! operator would change or drop, and the live object goes on holding all that was asked for.

use kubewright_spec::{Announce, ApiProvider, CalicoDataplane, EffectiveCalicoPool};
use semver::Version;
use serde_json::{Value, json};

use super::OPERATOR_API;
use crate::manifest::merge;
use crate::{Cluster, Error};

pub(super) fn installation(cluster: &Cluster<'_>, version: &Version) -> Result<Value, Error> {
    let (network, calico) = (&cluster.spec.network, &cluster.spec.network.calico);
    let detection = detection(cluster)?;
    let for_family = |ipv4| network.pods.iter().any(|pods| pods.addr().is_ipv4() == ipv4).then_some(&detection);
    let mut settings = json!({
        "linuxDataplane": match calico.dataplane {
            CalicoDataplane::Iptables => "Iptables",
            CalicoDataplane::Nftables => "Nftables",
            CalicoDataplane::Ebpf => "BPF",
        },
        "bgp": switch(cluster.spec.cni_bgp().is_some()),
        "ipPools": network.calico_pools().iter().map(pool).collect::<Vec<_>>(),
        // With no method there is no IPv4. Left out, the operator would have eBPF look for an address.
        "nodeAddressAutodetectionV4": for_family(true).unwrap_or(&json!({"firstFound": false})),
    });
    let optional = json!({
        "nodeAddressAutodetectionV6": for_family(false),
        "hostPorts": calico.host_ports.map(switch),
        "mtu": calico.mtu,
        // servicelb's pods forward.
        "containerIPForwarding": cluster.spec.is_k3s().then(|| switch(true)),
    });
    merge(&mut settings, &optional);
    // An upgrade thus makes a new generation, and the old operator's report does not pass for the new one's.
    let node = json!({"metadata": {"annotations": {"kubewright/version": version.to_string()}}});
    let mut spec = json!({"calicoNetwork": settings, "calicoNodeDaemonSet": node});
    if let Some(repository) = cluster.spec.image_repository("quay.io") {
        spec["registry"] = format!("{repository}/").into();
    }
    Ok(json!({"apiVersion": OPERATOR_API, "kind": "Installation", "metadata": {"name": "default"}, "spec": spec}))
}

fn switch(on: bool) -> &'static str {
    if on { "Enabled" } else { "Disabled" }
}

fn pool(pool: &EffectiveCalicoPool) -> Value {
    json!({
        "name": if pool.cidr.addr().is_ipv4() { "default-ipv4-ippool" } else { "default-ipv6-ippool" },
        "cidr": pool.cidr,
        "blockSize": pool.block_size,
        "encapsulation": pool.encapsulation.to_string(),
        "natOutgoing": switch(pool.nat),
        "nodeSelector": pool.node_selector,
        "allowedUses": ["Workload", "Tunnel"],
    })
}

/// How a node finds its address. Given an interface, Calico takes any address on it, even one that moves.
fn detection(cluster: &Cluster<'_>) -> Result<Value, Error> {
    let is_another = |chosen: &&String| cluster.nodes.iter().any(|node| node.interface != **chosen);
    let Some(interface) = cluster.spec.network.calico.interface.as_ref().filter(is_another) else {
        return Ok(json!({"kubernetes": "NodeInternalIP"}));
    };
    let api = cluster.spec.api.as_ref();
    let floats = api.is_some_and(|api| api.provider != ApiProvider::External && api.announce == Announce::Layer2);
    let mut holders = cluster.nodes.iter().filter(|node| floats && node.is_control_plane());
    if let Some(holder) = holders.find(|node| node.api_interface.as_ref() == Some(interface)) {
        return Err(Error(format!(
            "`network.calico.interface`: on {}, {interface} holds `api.address`, which Calico could take for the node's\n\
             hint: remove it, and choose each host's address with its own `interface` or `nodeAddresses`",
            holder.peer.name
        )));
    }
    let literal = |c: char| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.into() };
    Ok(json!({"interface": format!("^{}$", interface.chars().map(literal).collect::<String>())}))
}
