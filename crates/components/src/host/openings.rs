//! What the chosen components need a host's firewall to let in, whichever firewall it is.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use kubewright_spec::{
    ApiProvider, BGP_PORT, BalancerProvider, CalicoDataplane, Cni, Datastore, DsrDispatch, Encapsulation,
    FlannelBackend, KubeProxyMode, Role, Spec, TunnelProtocol,
};

use self::Traffic::{Everything, IpInIp, Tcp, Udp};
use crate::{API_PORT, Cluster, Node, Peer};

const KUBELET: Traffic = tcp(10250);
const ETCD: [Traffic; 2] = [tcp(2379), tcp(2380)];
/// The kernel's own port for VXLAN, which Flannel and Cilium keep to.
const LINUX_VXLAN: Traffic = udp(8472);
const METALLB_MEMBERS: [Traffic; 2] = [tcp(7946), udp(7946)];
/// VRRP's groups, which no router passes on.
const VRRP_V4: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 18);
const VRRP_V6: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0x12);

/// Whose packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Anyone,
    From(IpNet),
    To(IpNet),
}

/// Which packets. Ports are ranges, given by their first and last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Traffic {
    Tcp(u16, u16),
    Udp(u16, u16),
    IpInIp,
    Everything,
}

const fn tcp(port: u16) -> Traffic {
    Tcp(port, port)
}

const fn udp(port: u16) -> Traffic {
    Udp(port, port)
}

/// What the host itself must accept. It must also pass on what comes from pods or goes to them.
pub(super) fn openings(cluster: &Cluster<'_>, node: &Node<'_>, peers: &[Peer]) -> BTreeSet<(Scope, Traffic)> {
    let spec = cluster.spec;
    let mut openings = BTreeSet::new();
    let mut open = |scope, traffic: &[Traffic]| openings.extend(traffic.iter().map(|&traffic| (scope, traffic)));

    for &pods in &spec.network.pods {
        open(Scope::From(pods), &[Everything]);
    }
    let (between_nodes, interface) = pod_network(spec);
    for peer in peers.iter().filter(|peer| peer.name != node.peer.name) {
        for scope in peer.addresses.iter().map(|&address| Scope::From(address.into())) {
            open(scope, &[KUBELET]);
            open(scope, &between_nodes);
            if cluster.datastore == Datastore::Etcd && node.is_control_plane() && peer.role == Role::ControlPlane {
                open(scope, &ETCD);
            }
            if spec.load_balancer.provider == BalancerProvider::Metallb {
                open(scope, &METALLB_MEMBERS);
            }
        }
    }
    // The other nodes' addresses on that interface are not known here.
    for (_, network) in node.quirks.os.networks.iter().filter(|(link, _)| Some(link) == interface) {
        open(Scope::From(*network), &between_nodes);
    }
    // Calico is the one speaker that a router may call.
    for router in spec.cni_bgp().filter(|_| spec.network.cni == Cni::Calico).iter().flat_map(|bgp| &bgp.peers) {
        open(Scope::From(router.address.into()), &[tcp(BGP_PORT)]);
    }
    if node.is_control_plane() {
        open(Scope::Anyone, &[tcp(API_PORT)]);
        if let Some(api) = spec.api.as_ref().filter(|api| api.provider == ApiProvider::Keepalived) {
            let group: IpAddr =
                if api.address.ip().is_some_and(|ip| ip.is_ipv6()) { VRRP_V6.into() } else { VRRP_V4.into() };
            open(Scope::Anyone, &[tcp(api.port)]);
            open(Scope::To(group.into()), &[Everything]);
        }
    }
    // Only with IPVS does a Service's traffic count as the host's own. Otherwise it is passed on to a pod.
    if spec.kube_proxy_mode() == KubeProxyMode::Ipvs {
        let (first, last) = spec.network.node_ports.0.clone().into_inner();
        open(Scope::Anyone, &[Tcp(first, last), Udp(first, last)]);
        for pool in spec.load_balancer.pools.iter().flat_map(|pool| &pool.addresses).flat_map(|range| range.cidrs()) {
            open(Scope::To(pool), &[Everything]);
        }
    }
    openings
}

/// What the CNI sends from node to node, and the interface that it is told to use.
fn pod_network(spec: &Spec) -> (Vec<Traffic>, Option<&String>) {
    let network = &spec.network;
    match network.cni {
        Cni::Flannel => {
            let wireguard = |pods: &IpNet| udp(if pods.addr().is_ipv4() { 51820 } else { 51821 });
            let traffic = match network.flannel.backend {
                FlannelBackend::Vxlan => vec![LINUX_VXLAN],
                FlannelBackend::Wireguard => network.pods.iter().map(wireguard).collect(),
                FlannelBackend::HostGw => Vec::new(),
            };
            (traffic, network.flannel.interface.as_ref())
        }
        Cni::Calico => {
            let (typha, vxlan) = (tcp(5473), udp(4789));
            let tunnels = network.calico_pools().into_iter().filter_map(|pool| match pool.encapsulation {
                Encapsulation::Ipip | Encapsulation::IpipCrossSubnet => Some(IpInIp),
                Encapsulation::Vxlan | Encapsulation::VxlanCrossSubnet => Some(vxlan),
                Encapsulation::None => None,
            });
            let node_ports = (network.calico.dataplane == CalicoDataplane::Ebpf).then_some(vxlan);
            let traffic = tunnels.chain([typha]).chain(node_ports).chain(spec.cni_bgp().map(|_| tcp(BGP_PORT)));
            (traffic.collect(), network.calico.interface.as_ref())
        }
        Cni::Cilium => {
            let cilium = &network.cilium;
            let tunnel = cilium.tunnel_protocol().map(|protocol| match protocol {
                TunnelProtocol::Vxlan => LINUX_VXLAN,
                TunnelProtocol::Geneve => udp(6081),
            });
            let (health, hubble) = (Some(tcp(4240)), cilium.hubble.relay.then_some(tcp(4244)));
            let dispatch = (cilium.dsr_dispatch() == Some(DsrDispatch::Ipip)).then_some(IpInIp);
            ([tunnel, health, hubble, dispatch].into_iter().flatten().collect(), None)
        }
        Cni::Bridge | Cni::None => (Vec::new(), None),
    }
}
