//! kube-proxy's configuration, and what each of its modes needs of a host and leaves there.

use kubewright_resources::host::{Leftover, Part, Resource};
use kubewright_spec::KubeProxyMode;
use serde_json::{Value, json};

use crate::host::NOTICE;
use crate::manifest::merge;
use crate::{Cluster, stage};

/// kube-proxy looks for these. The kernel loads any other scheduler when it is first used.
const IPVS_MODULES: [&str; 5] = ["ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh", "nf_conntrack"];
const STRICT_ARP: [&str; 2] = ["net/ipv4/conf/all/arp_ignore", "net/ipv4/conf/all/arp_announce"];

/// The KubeProxyConfiguration, but for what the distribution fills in.
pub(crate) fn configuration(cluster: &Cluster<'_>) -> Value {
    let spec = cluster.spec;
    let mut config = json!({"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"});
    if spec.kube_proxy_mode() != KubeProxyMode::None {
        config["mode"] = json!(spec.kube_proxy_mode());
    }
    if spec.needs_strict_arp() {
        config["ipvs"]["strictARP"] = true.into();
    }
    if cluster.quirks().any(|quirks| quirks.fixed_conntrack) {
        config["conntrack"]["maxPerCore"] = 0.into();
    }
    crate::settings::add_gates(cluster, &mut config);
    merge(&mut config, &spec.network.kube_proxy.config.clone().into());
    config
}

/// The packages are the tools that take a mode's rules out again.
pub(super) fn host_part(cluster: &Cluster<'_>) -> Part {
    let rules = |name| Resource::Leftover(Leftover::Datapath(name));
    let resources = match cluster.spec.kube_proxy_mode() {
        KubeProxyMode::None => Vec::new(),
        KubeProxyMode::Iptables => vec![rules("kube-proxy-iptables")],
        KubeProxyMode::Nftables => vec![rules("kube-proxy-nftables"), Resource::package("nftables")],
        KubeProxyMode::Ipvs => {
            let at_boot = format!("{NOTICE}{}\n", IPVS_MODULES.join("\n"));
            let mut resources = vec![
                rules("kube-proxy-ipvs"),
                Resource::package("ipset"),
                Resource::package("ipvsadm"),
                Resource::file("/etc/modules-load.d/kubewright-ipvs.conf", at_boot),
            ];
            resources.extend(IPVS_MODULES.map(Resource::module));
            resources.extend(STRICT_ARP.map(Leftover::Sysctl).map(Resource::Leftover));
            resources
        }
    };
    // A host installs packages in one step at a time.
    Part::new("kube-proxy", resources).after([stage::SYSTEM])
}
