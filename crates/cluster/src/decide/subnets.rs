//! Each node's share of the pod network, where Kubewright assigns it. A share never moves.

use std::collections::HashSet;

use ipnet::IpNet;
use kubewright_components::Peer;
use kubewright_spec::node_prefix;

use crate::Problem;

/// Gives each of `nodes` the subnets that its Node has among the `registered`; else the ones that
/// it has recorded, if they are still free; else the lowest that are.
pub(super) fn assign(pods: &[IpNet], registered: &[Peer], nodes: &mut [&mut Peer]) -> Result<(), Problem> {
    let mut taken: HashSet<_> = registered.iter().flat_map(|peer| peer.pod_subnets.clone()).collect();
    let registered: std::collections::HashMap<_, _> =
        registered.iter().map(|peer| (&peer.name, &peer.pod_subnets)).collect();
    for node in nodes.iter_mut() {
        match registered.get(&node.name).filter(|subnets| !subnets.is_empty()) {
            Some(subnets) => node.pod_subnets.clone_from(subnets),
            None if node.pod_subnets.iter().any(|subnet| taken.contains(subnet)) => node.pod_subnets.clear(),
            None => taken.extend(&node.pod_subnets),
        }
    }
    let mut unassigned: Vec<_> = nodes.iter_mut().filter(|node| node.pod_subnets.is_empty()).collect();
    for network in pods {
        let mut free =
            network.subnets(node_prefix(network)).into_iter().flatten().filter(|subnet| !taken.contains(subnet));
        for node in &mut unassigned {
            let full = || {
                Problem::new(format!("{network} has no subnet left for {}", node.name))
                    .hint("delete Nodes that are gone")
            };
            let subnet = free.next().ok_or_else(full)?;
            node.pod_subnets.push(subnet);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use kubewright_spec::Role;

    use super::*;

    fn peer(name: &str, subnet: Option<u8>) -> Peer {
        let pod_subnets = subnet.iter().map(|third| format!("10.244.{third}.0/24").parse().unwrap()).collect();
        Peer { name: name.into(), role: Role::Worker, addresses: Vec::new(), pod_subnets }
    }

    #[test]
    fn a_share_never_moves_and_is_never_given_twice() {
        let registered = [peer("dead", Some(0)), peer("reinstalled", Some(3))];
        let mut nodes =
            [peer("new", None), peer("reinstalled", None), peer("recorded", Some(1)), peer("late", Some(0))];
        assign(&["10.244.0.0/16".parse().unwrap()], &registered, &mut nodes.each_mut()).unwrap();
        assert_eq!(
            nodes,
            [peer("new", Some(2)), peer("reinstalled", Some(3)), peer("recorded", Some(1)), peer("late", Some(4))]
        );
    }

    #[test]
    fn a_full_network_is_refused() {
        let result =
            assign(&["10.244.0.0/24".parse().unwrap()], &[peer("dead", Some(0))], &mut [&mut peer("new", None)]);
        assert_eq!(result.unwrap_err().message, "10.244.0.0/24 has no subnet left for new");
    }
}
