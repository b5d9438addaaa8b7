//! The kubelet.

use std::net::IpAddr;

use kubewright_resources::host::{Engine, Leftover, Part, Process, Resource};
use kubewright_resources::yaml;
use serde_json::{Value, json};

use super::{MANIFESTS, PKI};
use crate::host::{NOTICE, paths};
use crate::{API_PORT, Cluster, Error, Node, Quirks, runtime, settings, socket, stage};

/// The link to the kubelet's client certificate and key, which it renews by itself.
pub const KUBELET_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/// The loopback port of the kubelet's health check.
pub const KUBELET_HEALTH_PORT: u16 = 10248;

const FOLDERS: [&str; 4] = ["/var/lib/kubelet", "/var/log/pods", "/var/log/containers", "/usr/libexec/kubernetes"];

/// What the kubelet and kube-proxy set as they start.
const KERNEL_SETTINGS: [&str; 10] = [
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "net/ipv4/conf/all/route_localnet",
    "net/netfilter/nf_conntrack_max",
    "net/netfilter/nf_conntrack_tcp_timeout_close_wait",
    "net/netfilter/nf_conntrack_tcp_timeout_established",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
];

pub(super) fn part(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Part, Error> {
    let mut configuration = configuration(cluster, &[&node.quirks]);
    configuration["containerRuntimeEndpoint"] = runtime::endpoint(node).into();
    if node.quirks.resolved {
        configuration["resolvConf"] = "/run/systemd/resolve/resolv.conf".into();
    }
    if node.engine() == Engine::HostsDocker {
        // The kubelet takes every image that no container uses for its own.
        configuration["imageGCHighThresholdPercent"] = 100.into();
    }
    settings::configure_kubelet(cluster, Some(node), &mut configuration);
    let addresses: Vec<_> = node.peer.addresses.iter().map(ToString::to_string).collect();
    let flags = format!("--hostname-override={} --node-ip={}", node.peer.name, addresses.join(","));

    let mut resources = vec![
        Resource::file("/var/lib/kubelet/config.yaml", NOTICE.to_owned() + &yaml(&configuration)),
        Resource::file("/var/lib/kubelet/kubeadm-flags.env", format!("KUBELET_KUBEADM_ARGS=\"{flags}\"\n")),
        Resource::private_file("/etc/kubernetes/kubelet.conf", yaml(&kubeconfig(cluster, node))),
        Resource::file("/etc/systemd/system/kubelet.service", unit_file(cluster, node)),
    ];
    resources.extend(runtime::kubelet_logins(cluster, node)?);
    if node.quirks.kubeadm_drop_in {
        resources.push(Resource::file("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", NOTICE));
    }
    let inputs = paths(&resources).into_iter().chain(["/usr/local/bin/kubelet".into()]);
    let unit = Process { health_port: Some(KUBELET_HEALTH_PORT), ..Process::new("kubelet", inputs) };
    resources.extend([
        // `kubeadm upgrade` looks for the runtime here.
        Resource::file(
            "/var/lib/kubelet/instance-config.yaml",
            yaml(&json!({"containerRuntimeEndpoint": runtime::endpoint(node)})),
        ),
        // The kubelet watches this folder only if it exists at its start.
        Resource::file(format!("{MANIFESTS}/.kubelet-keep"), ""),
        Resource::Unit(unit),
    ]);
    resources.extend(kubelet_leftovers());
    Ok(Part::new(stage::KUBELET, resources))
}

/// What any kubelet, and the kube-proxy beside it, leave on a host.
pub(crate) fn kubelet_leftovers() -> impl Iterator<Item = Resource> {
    let kernel = [Leftover::Chains("KUBE-")].into_iter().chain(KERNEL_SETTINGS.map(Leftover::Sysctl));
    Resource::trees(FOLDERS).chain(kernel.map(Resource::Leftover))
}

/// The configuration that is stored in the cluster, for nodes that kubeadm joins or upgrades.
pub(super) fn shared_configuration(cluster: &Cluster<'_>) -> Value {
    let mut configuration = configuration(cluster, &cluster.quirks().collect::<Vec<_>>());
    settings::configure_kubelet(cluster, None, &mut configuration);
    configuration
}

/// The user's arguments come last, so that they count, and are quoted so that systemd passes each on as it is.
fn unit_file(cluster: &Cluster<'_>, node: &Node<'_>) -> String {
    const LAST: &str = "$KUBELET_EXTRA_ARGS";
    let quoted = |(name, value): (&str, &str)| {
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%").replace('$', "$$");
        format!(" \"--{name}={value}\"")
    };
    let arguments: String = cluster.spec.kubelet_arguments(node.host).pairs().map(quoted).collect();
    let unit = include_str!("kubelet.service").replace("containerd", node.engine().unit());
    NOTICE.to_owned() + &unit.replace(LAST, &format!("{LAST}{arguments}"))
}

/// kubeadm's defaults, made to suit `hosts`.
fn configuration(cluster: &Cluster<'_>, hosts: &[&Quirks]) -> Value {
    let mut configuration = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": false},
            "webhook": {"enabled": true},
            "x509": {"clientCAFile": format!("{PKI}/ca.crt")},
        },
        "authorization": {"mode": "Webhook"},
        "cgroupDriver": "systemd",
        "clusterDNS": dns_address(cluster).as_slice(),
        "clusterDomain": cluster.spec.dns.domain(),
        "healthzBindAddress": "127.0.0.1",
        "healthzPort": KUBELET_HEALTH_PORT,
        "rotateCertificates": true,
        "staticPodPath": MANIFESTS,
    });
    if hosts.iter().any(|quirks| quirks.swap) {
        configuration["failSwapOn"] = false.into();
    }
    if hosts.iter().any(|quirks| quirks.cgroup_v1) {
        configuration["failCgroupV1"] = false.into();
    }
    configuration
}

/// The tenth address of the first Service network, as kubeadm has it.
fn dns_address(cluster: &Cluster<'_>) -> Option<IpAddr> {
    Some(match cluster.spec.network.services.first()?.network() {
        IpAddr::V4(network) => IpAddr::V4((network.to_bits() | 10).into()),
        IpAddr::V6(network) => IpAddr::V6((network.to_bits() | 10).into()),
    })
}

fn kubeconfig(cluster: &Cluster<'_>, node: &Node<'_>) -> Value {
    // A control-plane host must be able to start while nothing holds the shared address.
    let server = if node.is_control_plane() { socket(node.address, API_PORT) } else { cluster.settled.endpoint() };
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{
            "name": "default",
            "cluster": {"server": format!("https://{server}"), "certificate-authority": format!("{PKI}/ca.crt")},
        }],
        "users": [{"name": "default", "user": {"client-certificate": KUBELET_CERTIFICATE, "client-key": KUBELET_CERTIFICATE}}],
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "current-context": "default",
    })
}
