//! The reference bridge plugin, with a route from each host to every other's pods.

use ipnet::IpNet;
use kubewright_resources::host::{Leftover, Part, Process, Resource};
use serde_json::json;

use super::{BRIDGE_LEASES, HOST_PART, PLUGINS};
use crate::host::NOTICE;
use crate::{Cluster, Node, stage};

const BRIDGE: &str = "cni0";
const UNIT: &str = "kubewright-bridge";
const SCRIPT: &str = "/etc/kubewright/bridge.sh";
/// The script reads this each time it is needed, so a change to it calls for no restart.
const ROUTES: &str = "/etc/kubewright/routes";

pub(super) fn part(cluster: &Cluster<'_>, node: &Node<'_>) -> Part {
    let Some(peers) = &cluster.peers else { return Part::deferred(HOST_PART) };
    let others = peers.iter().filter(|peer| peer.name != node.peer.name);
    let routes: Vec<_> = others
        .flat_map(|peer| {
            let gateway = |ipv4| peer.addresses.iter().find(|address| address.is_ipv4() == ipv4).copied();
            peer.pod_subnets.iter().filter_map(move |&to| Some((to, gateway(to.addr().is_ipv4())?)))
        })
        .collect();
    let lines: String = routes.iter().map(|(to, via)| format!("route replace {to} via {via}\n")).collect();

    let unit_file = format!("/etc/systemd/system/{UNIT}.service");
    let mut resources = vec![
        Resource::Leftover(Leftover::Link(BRIDGE)),
        Resource::Leftover(Leftover::Chains("KUBEWRIGHT-")),
        Resource::file(ROUTES, format!("{NOTICE}{lines}")),
    ];
    resources.extend(routes.into_iter().map(|(to, via)| Resource::Route { to, via }));
    resources.extend([
        Resource::file(SCRIPT, include_str!("bridge.sh")),
        Resource::file(&unit_file, unit(cluster, node)),
        Resource::Unit(Process::new(UNIT, [SCRIPT, &unit_file])),
        // Last, because the node counts as ready once this exists.
        Resource::file("/etc/cni/net.d/10-kubewright.conflist", plugins(node)),
    ]);
    Part::new(HOST_PART, resources).after([PLUGINS, stage::SYSTEM])
}

fn plugins(node: &Node<'_>) -> String {
    let ranges: Vec<_> = node.peer.pod_subnets.iter().map(|subnet| json!([{"subnet": subnet}])).collect();
    let (leases, name) = BRIDGE_LEASES.rsplit_once('/').unwrap_or_default();
    let bridge = json!({
        "type": "bridge",
        "bridge": BRIDGE,
        "isDefaultGateway": true,
        "hairpinMode": true,
        "mtu": node.mtu,
        "ipam": {"type": "host-local", "ranges": ranges, "dataDir": leases},
    });
    let ports = json!({"type": "portmap", "capabilities": {"portMappings": true}});
    format!("{:#}\n", json!({"cniVersion": "1.0.0", "name": name, "plugins": [bridge, ports]}))
}

fn unit(cluster: &Cluster<'_>, node: &Node<'_>) -> String {
    let words = |networks: &[IpNet]| networks.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    format!(
        "{NOTICE}[Unit]
Description=Routes and masquerading for pods
Wants=network-online.target
After=network-online.target
Before={kubelet}.service
StartLimitIntervalSec=0

[Service]
ExecStartPre=/bin/sh {SCRIPT} rules {pods}
ExecStartPre=-/bin/sh {SCRIPT} fence {services}
ExecStart=/bin/sh {SCRIPT} routes {ROUTES}
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
",
        kubelet = cluster.layout().kubelet_unit(node.peer.role),
        pods = words(&cluster.spec.network.pods),
        services = words(&cluster.spec.network.services),
    )
}
