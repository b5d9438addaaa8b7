//! k3s's `config.yaml`, and the secrets that go beside it.

use std::collections::BTreeMap;

use kubewright_resources::host::Resource;
use kubewright_resources::yaml;
use kubewright_spec::{
    Arguments, BalancerProvider, BundledAddon, Cni, DOCKER_HUB, FlannelBackend, KubeProxyMode, Secret, Spec,
};
use serde_json::{Value, json};

use crate::distribution::{K3S_AGENT_TOKEN, K3S_SERVER_TOKEN};
use crate::host::NOTICE;
use crate::settings::OIDC_CA;
use crate::{Cluster, Error, Input, Node};

const FOLDER: &str = "/etc/rancher/k3s";

/// The flags whose values are secrets.
fn secret_values(spec: &Spec) -> impl Iterator<Item = (&str, &Secret)> {
    let k3s = &spec.kubernetes.k3s;
    let endpoint = k3s.external_datastore.iter().map(|database| ("datastore-endpoint", &database.endpoint));
    endpoint.chain(k3s.secret_server_args.iter().map(|(name, secret)| (name.as_str(), secret)))
}

/// The flags that name files with secrets.
fn secret_files(spec: &Spec) -> impl Iterator<Item = (&str, &Secret)> {
    let files = spec.kubernetes.k3s.external_datastore.iter().flat_map(|database| {
        [
            ("datastore-cafile", &database.ca),
            ("datastore-certfile", &database.certificate),
            ("datastore-keyfile", &database.key),
        ]
    });
    files.filter_map(|(flag, secret)| Some((flag, secret.as_ref()?)))
}

pub(super) fn inputs<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = Input> + use<'a> {
    secret_values(cluster.spec).chain(secret_files(cluster.spec)).map(|(_, secret)| Input::Secret(secret.clone()))
}

pub(super) fn files(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Resource>, Error> {
    let read = |secret: &Secret| cluster.inputs.text(&Input::Secret(secret.clone())).map(str::trim);
    let (mut flags, mut files) = (of_any_node(cluster, node), Vec::new());
    let mut heading = NOTICE.to_owned();
    if node.is_control_plane() {
        flags = flags.under(&of_servers(cluster, node));
        // This line is what restarts a server that moves to etcd.
        heading += &format!("# The datastore is {}.\n", cluster.datastore);
        for (flag, secret) in secret_files(cluster.spec) {
            let path = format!("{FOLDER}/{flag}.pem");
            files.push(Resource::secret_file(&path, format!("{}\n", read(secret)?)));
            flags.set(flag, path);
        }
        let secrets = secret_values(cluster.spec).map(|(flag, secret)| Ok((flag, read(secret)?)));
        let secrets: BTreeMap<_, _> = secrets.collect::<Result<_, Error>>()?;
        if !secrets.is_empty() {
            let path = format!("{FOLDER}/config.yaml.d/kubewright-secrets.yaml");
            files.push(Resource::secret_file(path, NOTICE.to_owned() + &yaml(&json!(secrets))));
        }
    } else {
        flags.set("server", format!("https://{}", cluster.settled.endpoint()));
        flags.set("token-file", K3S_AGENT_TOKEN);
    }
    for (flag, values) in cluster.spec.k3s_arguments(node.host).0 {
        let all = flags.0.entry(flag.clone()).or_default();
        all.retain(|_| is_list(&flag));
        all.extend(values);
    }
    let entry = |(flag, values): (String, Vec<String>)| match &values[..] {
        [] => None,
        [only] if !is_list(&flag) => Some((flag, json!(only))),
        _ => Some((flag, json!(values))),
    };
    let config = Value::Object(flags.0.into_iter().filter_map(entry).collect());
    files.insert(0, Resource::private_file(format!("{FOLDER}/config.yaml"), heading + &yaml(&config)));
    Ok(files)
}

/// Whether the user's values for a flag add to Kubewright's.
fn is_list(flag: &str) -> bool {
    flag.ends_with("-arg") || matches!(flag, "tls-san" | "disable")
}

/// Has k3s pass `arguments` on to one of its programs.
fn pass_on(flags: &mut Arguments, flag: &str, arguments: &Arguments) {
    flags.0.insert(flag.into(), arguments.pairs().map(|(name, value)| format!("{name}={value}")).collect());
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

fn of_any_node(cluster: &Cluster<'_>, node: &Node<'_>) -> Arguments {
    let (spec, mut flags) = (cluster.spec, Arguments::default());
    flags.set("node-name", &node.peer.name);
    flags.set("node-ip", joined(&node.peer.addresses));
    if spec.has_embedded_flannel() {
        // Left to itself, Flannel takes the interface of the default route.
        flags.set("flannel-iface", spec.network.flannel.interface.as_ref().unwrap_or(&node.interface));
    }
    pass_on(&mut flags, "kubelet-arg", &spec.kubelet_arguments(node.host));
    if spec.kube_proxy_mode() != KubeProxyMode::None {
        let mut proxy = spec.gate_arguments();
        proxy.set("proxy-mode", spec.kube_proxy_mode());
        if spec.needs_strict_arp() {
            proxy.set("ipvs-strict-arp", true);
        }
        pass_on(&mut flags, "kube-proxy-arg", &proxy);
    }
    flags
}

/// Only `advertise-address` differs between servers, so those that must be equal on all are.
fn of_servers(cluster: &Cluster<'_>, node: &Node<'_>) -> Arguments {
    let (spec, network, mut flags) = (cluster.spec, &cluster.spec.network, Arguments::default());
    flags.set("token-file", K3S_SERVER_TOKEN);
    flags.set("agent-token-file", K3S_AGENT_TOKEN);
    flags.set("advertise-address", node.address);
    flags.set("cluster-cidr", joined(&network.pods));
    flags.set("service-cidr", joined(&network.services));
    flags.set("cluster-domain", spec.dns.domain());
    let names = [&cluster.settled.address].into_iter().chain(&spec.control_plane.sans);
    flags.0.insert("tls-san".into(), names.cloned().collect());
    let backend = match network.flannel.backend {
        _ if !spec.has_embedded_flannel() => "none",
        FlannelBackend::Vxlan => "vxlan",
        FlannelBackend::HostGw => "host-gw",
        FlannelBackend::Wireguard => "wireguard-native",
    };
    flags.set("flannel-backend", backend);
    if let Some(repository) = spec.image_repository(DOCKER_HUB) {
        flags.set("system-default-registry", repository);
    }

    let left_out = &spec.kubernetes.k3s.disable;
    let switches = [
        ("flannel-ipv6-masq", spec.has_embedded_flannel() && network.pods.iter().any(|pods| pods.addr().is_ipv6())),
        ("disable-network-policy", !spec.has_embedded_flannel() || left_out.contains(&BundledAddon::NetworkPolicy)),
        ("disable-kube-proxy", spec.kube_proxy_mode() == KubeProxyMode::None),
        ("secrets-encryption", spec.control_plane.encrypt_secrets),
    ];
    switches.into_iter().filter(|(_, is_on)| *is_on).for_each(|(flag, _)| flags.set(flag, true));
    let addons = left_out.iter().filter(|addon| **addon != BundledAddon::NetworkPolicy).map(ToString::to_string);
    let balancer = (spec.load_balancer.provider != BalancerProvider::Servicelb).then(|| "servicelb".to_owned());
    let disabled: std::collections::BTreeSet<_> = addons.chain(balancer).collect();
    flags.0.insert("disable".into(), disabled.into_iter().collect());

    let mut manager = Arguments::default();
    if network.cni == Cni::Bridge {
        manager.set("allocate-node-cidrs", false);
    }
    pass_on(&mut flags, "kube-controller-manager-arg", &manager.under(&spec.controller_manager_arguments()));
    pass_on(&mut flags, "kube-apiserver-arg", &spec.api_server_arguments(OIDC_CA));
    pass_on(&mut flags, "kube-scheduler-arg", &spec.scheduler_arguments());
    pass_on(&mut flags, "etcd-arg", &spec.control_plane.etcd.args);
    flags
}
