//! What can be known to go wrong, on all hosts, before the first change.

use ipnet::IpNet;
use kubewright_components::{API_PORT, Cluster, Node};
use kubewright_spec::{Announce, ApiProvider, BGP_PORT, Cni, Flannel, FlannelBackend, KubeProxyMode};

use crate::Problem;
use crate::observe::Facts;

const MOST_SKEW_SECONDS: i64 = 30;
/// kubeadm's own minimum.
pub(super) const CONTROL_PLANE_MIB: u64 = 1700;
const WORKER_MIB: u64 = 700;
/// What a machine that is sold with 1 GiB, and one with 512 MiB, has left.
const K3S_SERVER_MIB: u64 = 850;
const K3S_AGENT_MIB: u64 = 400;
const DISK_MIB: u64 = super::os::INSTALL_MIB;

const NODE_PORTS: [u16; 4] = [10248, 10249, 10250, 10256];
const CONTROL_PLANE_PORTS: [u16; 6] = [2379, 2380, 2381, API_PORT, 10257, 10259];
/// For its health check. A patch may move it.
const FLANNEL_PORT: u16 = 8081;
/// Typha, and its and Felix's health checks.
const CALICO_PORTS: [u16; 3] = [5473, 9098, 9099];

/// One host's problems. Once it is in the cluster, its ports, routes and disk are the cluster's own.
pub(crate) fn preflight(cluster: &Cluster<'_>, node: &Node<'_>, facts: &Facts) -> Vec<Problem> {
    let mut problems = segments(cluster, node, facts);
    problems.extend(super::runtime::problems(cluster, node, facts));
    problems.extend(kernel(cluster, facts));
    let is_new = facts.standing.identity.is_none();
    problems.extend(super::pools::taken(&cluster.spec.load_balancer, &facts.network, &node.peer.addresses, is_new));
    if is_new {
        problems.extend(machine(cluster, node, facts));
        problems.extend(super::os::problems(cluster, node, facts));
        problems.extend(routes(cluster, facts));
        problems.extend(ports(cluster, node, facts));
    }
    problems.into_iter().map(|problem| problem.on(&node.host.address)).collect()
}

fn unless(fine: bool, message: String, remedy: &str) -> Option<Problem> {
    (!fine).then(|| Problem::new(message).hint(remedy))
}

fn machine(cluster: &Cluster<'_>, node: &Node<'_>, facts: &Facts) -> impl Iterator<Item = Problem> {
    let [server, worker] =
        if cluster.spec.is_k3s() { [K3S_SERVER_MIB, K3S_AGENT_MIB] } else { [CONTROL_PLANE_MIB, WORKER_MIB] };
    let memory = if node.is_control_plane() { server } else { worker };
    let lacking = super::os::lacking_controllers(facts);
    let skew = facts.clock_skew;
    let checks = [
        unless(
            skew.unsigned_abs() <= MOST_SKEW_SECONDS.unsigned_abs(),
            format!(
                "its clock is {} s {} this machine's",
                skew.unsigned_abs(),
                if skew > 0 { "ahead of" } else { "behind" }
            ),
            "set the clock that is wrong, with `timedatectl set-ntp true`; certificates depend on it",
        ),
        unless(
            facts.memory_mib >= memory,
            format!("has {} MiB of memory, and its role needs {memory}", facts.memory_mib),
            "give it more, or use another host",
        ),
        unless(
            facts.free_disk_mib >= DISK_MIB,
            format!("has {} MiB free in /var/lib, and needs {DISK_MIB}", facts.free_disk_mib),
            "make room there",
        ),
        unless(
            lacking.is_empty() || super::os::file_for_flags(facts).is_some(),
            format!("lacks the cgroup controllers {}", lacking.join(", ")),
            "turn them on in the kernel's command line, as with `cgroup_enable=memory`, and reboot",
        ),
    ];
    checks.into_iter().flatten()
}

fn kernel(cluster: &Cluster<'_>, facts: &Facts) -> impl Iterator<Item = Problem> {
    let mode = cluster.spec.kube_proxy_mode();
    let since = |is_asked: bool, first: (u32, u32), setting: &str| {
        let (major, minor) = facts.kernel.filter(|_| is_asked)?;
        let message = format!("runs Linux {major}.{minor}, and `{setting}` needs {}.{}", first.0, first.1);
        unless((major, minor) >= first, message, "upgrade its kernel, or change that setting")
    };
    let checks = [
        unless(
            mode != KubeProxyMode::Ipvs || !facts.lacks_ipvs,
            "has no kernel module `ip_vs`, which `network.kubeProxy.mode: ipvs` needs".into(),
            "install the kernel's extra modules (for a container, load it on the machine), or choose another mode",
        ),
        unless(
            !super::os::lacks_bridge_filter(cluster.spec, facts),
            "has no kernel module `br_netfilter`".into(),
            "install the kernel's extra modules (for a container, load it on the machine)",
        ),
        since(mode == KubeProxyMode::Nftables, (5, 13), "network.kubeProxy.mode: nftables"),
        // Red Hat's 4.18 has what Cilium needs of later kernels.
        since(cluster.spec.network.cni == Cni::Cilium && facts.kernel != Some((4, 18)), (5, 10), "network.cni: cilium"),
    ];
    checks.into_iter().flatten()
}

fn ports(cluster: &Cluster<'_>, node: &Node<'_>, facts: &Facts) -> Option<Problem> {
    let mut needed = NODE_PORTS.to_vec();
    match cluster.spec.network.cni {
        Cni::Flannel if cluster.spec.network.flannel.patches.is_empty() && !cluster.spec.is_k3s() => {
            needed.push(FLANNEL_PORT)
        }
        Cni::Calico => needed.extend(CALICO_PORTS.into_iter().chain(cluster.spec.cni_bgp().map(|_| BGP_PORT))),
        _ => {}
    }
    if node.is_control_plane() {
        needed.extend(CONTROL_PLANE_PORTS);
    }
    needed.extend(kubewright_components::ports(cluster, node));
    let busy: Vec<_> = facts.listening.iter().filter(|port| needed.contains(port)).map(ToString::to_string).collect();
    unless(busy.is_empty(), format!("something listens on port {}", busy.join(", ")), "stop it; `ss -ltnp` names it")
}

fn routes(cluster: &Cluster<'_>, facts: &Facts) -> Vec<Problem> {
    let network = &cluster.spec.network;
    let routes = &facts.network.routes;
    let named =
        network.pods.iter().map(|pods| ("pods", pods)).chain(network.services.iter().map(|net| ("services", net)));
    // A route that an interrupted run put there is no conflict, and neither is a wide one through a router.
    let clashes = named.filter(|_| facts.state.receipt.is_empty()).filter_map(|(key, ours): (_, &IpNet)| {
        let covers =
            |route: &&crate::observe::Route| route.is_direct && route.to.prefix_len() > 1 && route.to.contains(ours);
        let route = routes.iter().find(|route| ours.contains(&route.to) || covers(route))?;
        let message = format!("`network.{key}` {ours} overlaps its route to {} on {}", route.to, route.link);
        Some(Problem::new(message).hint("choose a network that the hosts do not use"))
    });
    let unrouted = network.services.iter().filter_map(|services| {
        let routed = routes.iter().any(|route| route.to.contains(services));
        let message = format!("has no route that covers {services}, so its own connections to Services would fail");
        unless(routed, message, "give it a default route, even one that leads nowhere")
    });
    clashes.chain(unrouted).collect()
}

/// Addresses that are announced by ARP, and gateways of routes, must be on the host's own segment.
fn segments(cluster: &Cluster<'_>, node: &Node<'_>, facts: &Facts) -> Vec<Problem> {
    let network = &facts.network;
    let own = network.segment_of(node.address).map_or(node.address.to_string(), |route| route.to.to_string());
    let floating =
        cluster.spec.api.iter().filter(|api| api.provider != ApiProvider::External && api.announce == Announce::Layer2);
    let shared = floating.filter(|_| node.is_control_plane()).filter_map(|api| {
        let message =
            format!("`api.address` {} is on none of its networks; {} is on {own}", api.address, node.interface);
        unless(
            node.api_interface.is_some(),
            message,
            "choose a free address in the network that the control-plane hosts share",
        )
    });
    let mut problems: Vec<_> = shared.collect();

    let named =
        cluster.spec.api.iter().filter(|_| node.is_control_plane()).filter_map(|api| api.kube_vip.interface.as_ref());
    problems.extend(named.filter_map(|name| {
        let message = format!("has no interface `{name}`, which `api.kubeVip.interface` names");
        unless(network.link(name).is_some(), message, "leave the setting out, and each host's own is found")
    }));

    let is_new = facts.standing.identity.is_none();
    if let Some(address) =
        cluster.spec.api.as_ref().filter(|api| api.provider != ApiProvider::External).and_then(|api| api.address.ip())
    {
        let message = format!("has `api.address` {address} as an address of its own");
        problems.extend(unless(!is_new || network.link_holding(address).is_none(), message, "choose a free address"));
    }
    let routed = match (cluster.spec.network.cni, &cluster.spec.network.flannel) {
        (Cni::Bridge, _) => Some(("network.cni: bridge", "CNI")),
        (Cni::Flannel, Flannel { backend: FlannelBackend::HostGw, interface: None, .. }) => {
            Some(("network.flannel.backend: host-gw", "backend"))
        }
        _ => None,
    };
    if let Some((setting, choice)) = routed.filter(|_| is_new) {
        let others = cluster.peers.iter().flatten().filter(|peer| peer.name != node.peer.name);
        let far = others.flat_map(|peer| &peer.addresses).find(|&&address| network.segment_of(address).is_none());
        problems.extend(far.map(|far| {
            Problem::new(format!("`{setting}` needs all hosts on one segment, and {far} is not on {own}"))
                .hint(format!("choose another {choice}, or name the shared segment with `interface`"))
        }));
    }
    problems
}

#[cfg(test)]
pub(super) mod tests;
