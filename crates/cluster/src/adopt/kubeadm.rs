//! What stands in the way of taking over a cluster that kubeadm has set up. Pure.

use std::net::IpAddr;

use kubewright_artifacts::ImageRef;
use kubewright_components::distribution::kubeadm::ENCRYPTION;
use kubewright_components::{API_PORT, Cluster, Node, Settled, socket};
use kubewright_resources::host::Part;
use kubewright_spec::{Arguments, Spec};
use serde_json::Value;
use x509_parser::extensions::GeneralName;

use super::evidence::{Evidence, document, documents, flags};
use super::losses::{differences, lost, wanted_text};
use crate::Problem;
use crate::pki::Authority;

pub(super) const MANIFESTS: &str = "/etc/kubernetes/manifests";

/// A program of the control plane.
struct Program {
    name: &'static str,
    /// Its section in kubeadm's configuration, as a JSON pointer.
    section: &'static str,
    /// Its block in the cluster file.
    key: &'static str,
    /// What kubeadm gives it unasked. Without a value, any will do: it depends on the host, or is checked elsewhere.
    own_flags: &'static str,
}

const PROGRAMS: [Program; 4] = [
    Program {
        name: "kube-apiserver",
        section: "/apiServer",
        key: "controlPlane.apiServer",
        own_flags: "advertise-address allow-privileged=true authorization-mode=Node,RBAC client-ca-file
            enable-admission-plugins=NodeRestriction enable-bootstrap-token-auth=true etcd-cafile etcd-certfile
            etcd-keyfile etcd-servers kubelet-client-certificate kubelet-client-key
            kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname proxy-client-cert-file proxy-client-key-file
            requestheader-allowed-names=front-proxy-client requestheader-client-ca-file
            requestheader-extra-headers-prefix=X-Remote-Extra- requestheader-group-headers=X-Remote-Group
            requestheader-username-headers=X-Remote-User secure-port service-account-key-file
            service-account-signing-key-file tls-cert-file tls-private-key-file",
    },
    Program {
        name: "kube-controller-manager",
        section: "/controllerManager",
        key: "controlPlane.controllerManager",
        own_flags: "allocate-node-cidrs=true authentication-kubeconfig authorization-kubeconfig bind-address=127.0.0.1
            client-ca-file cluster-name cluster-signing-cert-file cluster-signing-key-file
            controllers=*,bootstrapsigner,tokencleaner kubeconfig leader-elect=true requestheader-client-ca-file
            root-ca-file service-account-private-key-file use-service-account-credentials=true",
    },
    Program {
        name: "kube-scheduler",
        section: "/scheduler",
        key: "controlPlane.scheduler",
        own_flags: "authentication-kubeconfig authorization-kubeconfig bind-address=127.0.0.1 kubeconfig leader-elect=true",
    },
    Program {
        name: "etcd",
        section: "/etcd/local",
        key: "controlPlane.etcd",
        own_flags: "advertise-client-urls cert-file client-cert-auth=true data-dir=/var/lib/etcd
            experimental-initial-corrupt-check experimental-watch-progress-notify-interval
            feature-gates=InitialCorruptCheck=true initial-advertise-peer-urls initial-cluster initial-cluster-state
            key-file listen-client-urls listen-metrics-urls=http://127.0.0.1:2381 listen-metrics-urls=http://[::1]:2381
            listen-peer-urls name peer-cert-file peer-client-cert-auth=true peer-key-file peer-trusted-ca-file
            snapshot-count=10000 trusted-ca-file watch-progress-notify-interval",
    },
];

/// What kubeadm mounts into those programs unasked, with whatever lies below.
const OWN_VOLUMES: [&str; 10] = [
    "/etc/ca-certificates",
    "/etc/kubernetes/controller-manager.conf",
    "/etc/kubernetes/pki",
    "/etc/kubernetes/scheduler.conf",
    "/etc/pki",
    "/etc/ssl/certs",
    "/usr/libexec/kubernetes",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
    "/var/lib/etcd",
];
const OWN_KUBELET_FLAGS: [&str; 7] = [
    "bootstrap-kubeconfig",
    "config",
    "container-runtime-endpoint",
    "hostname-override",
    "kubeconfig",
    "node-ip",
    "pod-infra-container-image",
];
/// Kubewright works these out from the host.
const DERIVED_KUBELET_SETTINGS: [&str; 3] = ["containerRuntimeEndpoint", "failCgroupV1", "failSwapOn"];
const OWN_PROXY_SETTINGS: [&str; 3] = ["bindAddress", "clientConnection.kubeconfig", "clusterCIDR"];

/// The spec of a control-plane program's pod; null if the host has none.
fn pod(evidence: &Evidence, name: &str) -> Value {
    document(evidence.get(&format!("{MANIFESTS}/{name}.yaml")))["spec"].take()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn pod_flags(pod: &Value) -> Arguments {
    flags(["command", "args"].iter().flat_map(|field| items(&pod["containers"][0][field])).filter_map(Value::as_str))
}

/// The value of a flag of the host's API server.
pub(super) fn server_flag(evidence: &Evidence, name: &str) -> Option<String> {
    pod_flags(&pod(evidence, "kube-apiserver")).0.remove(name)?.pop()
}

pub(super) fn image(evidence: &Evidence, name: &str) -> Option<ImageRef> {
    pod(evidence, name)["containers"][0]["image"].as_str()?.parse().ok()
}

/// A control-plane host's keys, with the one for Secrets from wherever its API server reads it.
pub(super) fn authority(evidence: &Evidence) -> Option<Authority> {
    Authority::from_files(|path| evidence.get(if path == ENCRYPTION { "encryption" } else { path }))
}

/// What no cluster file could describe on a host.
pub(super) fn unfit_layout(evidence: &Evidence) -> Vec<Problem> {
    let mut problems = Vec::new();
    let leave = "it can't be taken over; keep using what set it up, or move the workloads to a new cluster";
    if let Some(servers) = server_flag(evidence, "etcd-servers").filter(|_| pod(evidence, "etcd").is_null()) {
        problems.push(Problem::new(format!("its etcd, at {servers}, is not a static pod of kubeadm's")).hint(leave));
    }
    if let Some(port) = server_flag(evidence, "secure-port").filter(|port| *port != API_PORT.to_string()) {
        let remedy = format!("move it to port {API_PORT} first, as later releases of its playbook may");
        problems.push(Problem::new(format!("its API server listens on port {port}")).hint(remedy));
    }
    if let Some(file) = server_flag(evidence, "client-ca-file").filter(|file| file != "/etc/kubernetes/pki/ca.crt") {
        problems
            .push(Problem::new(format!("its certificates are not where kubeadm puts them, but at {file}")).hint(leave));
    }
    let given = flags(evidence.get("kubelet arguments").lines()).0.remove("container-runtime-endpoint");
    let configured =
        document(evidence.get("kubelet configuration"))["containerRuntimeEndpoint"].as_str().map(String::from);
    let is_other = |socket: &String| !socket.is_empty() && !socket.ends_with("/run/containerd/containerd.sock");
    if let Some(socket) = given.and_then(|mut given| given.pop()).or(configured).filter(is_other) {
        problems
            .push(Problem::new(format!("its pods run in the runtime at {socket}")).hint("move it to containerd first"));
    }
    problems
}

/// What can't change, given the API's `endpoint` in kubeadm's stored configuration and the control plane's `addresses`.
pub(super) fn settled(spec: &Spec, endpoint: Option<&str>, addresses: &[IpAddr]) -> Result<Settled, Problem> {
    let own = addresses.iter().map(|address| Settled::new(spec, &address.to_string()));
    let found = endpoint.map(String::from).or_else(|| Some(socket(*addresses.first()?, API_PORT))).unwrap_or_default();
    let is_found = |settled: &Settled| [found.clone(), format!("{found}:{API_PORT}")].contains(&settled.endpoint());
    own.into_iter().find(is_found).ok_or_else(|| {
        let remedy = match endpoint {
            Some(_) => "give that as `api.address` and `api.port`; leave `api` out if it is a control-plane host's own",
            None => "leave `api` out, as a running cluster can't be given a shared address",
        };
        Problem::new(format!("the cluster's nodes reach the API at {found}, and the cluster file says otherwise"))
            .hint(remedy)
    })
}

/// The document of this `kind` in the configuration that Kubewright gives kubeadm.
fn wanted_document(parts: &[Part], kind: &str) -> Value {
    let documents = documents(wanted_text(parts, "/etc/kubernetes/kubeadm.yaml"));
    documents.into_iter().find(|document| document["kind"] == kind).unwrap_or_default()
}

/// The settings of a host's programs that its `parts` would change.
pub(super) fn losses(cluster: &Cluster<'_>, node: &Node<'_>, evidence: &Evidence, parts: &[Part]) -> Vec<Problem> {
    let configuration = wanted_document(parts, "ClusterConfiguration");
    let programs =
        PROGRAMS.iter().flat_map(|program| program.losses(cluster, &pod(evidence, program.name), &configuration));
    programs.chain(lost_names(cluster, node, evidence)).chain(kubelet_losses(cluster, node, evidence, parts)).collect()
}

impl Program {
    fn losses(&self, cluster: &Cluster<'_>, pod: &Value, configuration: &Value) -> Vec<Problem> {
        let section = configuration.pointer(self.section).unwrap_or(&Value::Null);
        let (network, mut problems) = (&configuration["networking"], Vec::new());
        let issuer = Value::from(format!("https://kubernetes.default.svc.{}", cluster.spec.dns.domain()));
        for (name, value) in pod_flags(pod).pairs() {
            let mut given = items(&section["extraArgs"]).filter(|given| given["name"] == name).peekable();
            let is_own = |own: &str| own == name || own.split_once('=') == Some((name, value));
            let (is_kept, key) = match name {
                // The key is copied to where Kubewright keeps it.
                "encryption-provider-config" => {
                    (cluster.spec.control_plane.encrypt_secrets, "controlPlane.encryptSecrets")
                }
                "allocate-node-cidrs" if given.peek().is_some() => continue,
                _ if given.peek().is_some() => (given.any(|given| given["value"] == value), ""),
                "service-cluster-ip-range" => (network["serviceSubnet"] == value, "network.services"),
                "cluster-cidr" => (network["podSubnet"] == value, "network.pods"),
                "service-account-issuer" => (issuer == value, "dns.domain"),
                _ => (self.own_flags.split_whitespace().any(is_own), ""),
            };
            let key = if key.is_empty() { &format!("{}.args", self.key) } else { key };
            problems.extend((!is_kept).then(|| lost(self.name, (name, value), key)));
        }

        let key_file = pod_flags(pod).0.remove("encryption-provider-config").unwrap_or_default();
        let is_mounted = |path: &&str| {
            let given = items(&section["extraVolumes"]).filter_map(|volume| volume["hostPath"].as_str());
            let holds = |folder: &str, path: &str| std::path::Path::new(path).starts_with(folder);
            given.chain(OWN_VOLUMES).any(|own| holds(own, path)) || key_file.iter().any(|file| holds(path, file))
        };
        let volumes = items(&pod["volumes"]).filter_map(|volume| volume["hostPath"]["path"].as_str());
        for path in volumes.filter(|path| !is_mounted(path)) {
            problems.push(match self.name {
                "etcd" => {
                    Problem::new(format!("etcd keeps files in {path}")).hint("move its data to /var/lib/etcd first")
                }
                _ => lost(self.name, ("volume", path), &format!("{}.volumes", self.key)),
            });
        }

        let repository = configuration["imageRepository"].as_str().unwrap_or("registry.k8s.io");
        let image =
            pod["containers"][0]["image"].as_str().filter(|image| !image.starts_with(&format!("{repository}/")));
        problems.extend(image.map(|image| lost(self.name, ("image", image), "artifacts.imageRepository")));
        problems
    }
}

/// The names in the API server's certificate that a new one would lack.
fn lost_names(cluster: &Cluster<'_>, node: &Node<'_>, evidence: &Evidence) -> Vec<Problem> {
    let text = evidence.get("/etc/kubernetes/pki/apiserver.crt");
    let Ok((_, pem)) = x509_parser::pem::parse_x509_pem(text.as_bytes()) else { return Vec::new() };
    let Ok(certificate) = pem.parse_x509() else { return Vec::new() };
    let names =
        certificate.subject_alternative_name().ok().flatten().into_iter().flat_map(|names| &names.value.general_names);
    let names = names.filter_map(|name| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let address =
                <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
            address.ok().map(|address| address.to_string())
        }
        _ => None,
    });
    let is_kept = |name: &String| {
        let is_service = |address: IpAddr| cluster.settled.services.iter().any(|services| services.contains(&address));
        [&node.peer.name, &cluster.settled.address, &node.address.to_string(), "kubernetes"].contains(&name.as_str())
            || name.starts_with("kubernetes.default")
            || name.parse().is_ok_and(is_service)
            || cluster.spec.control_plane.sans.contains(name)
    };
    names
        .filter(|name| !is_kept(name))
        .map(|name| lost("kube-apiserver", ("name", &name), "controlPlane.sans"))
        .collect()
}

fn kubelet_losses(cluster: &Cluster<'_>, node: &Node<'_>, evidence: &Evidence, parts: &[Part]) -> Vec<Problem> {
    let (found, given) = (flags(evidence.get("kubelet arguments").lines()), cluster.spec.kubelet_arguments(node.host));
    let is_kept = |&(name, value): &(&str, &str)| {
        OWN_KUBELET_FLAGS.contains(&name)
            || given.pairs().any(|given| given == (name, value))
            // That file goes on being read.
            || evidence.get("/etc/default/kubelet").contains(&format!("--{name}"))
    };
    let flags = found.pairs().filter(|flag| !is_kept(flag)).map(|flag| lost("the kubelet", flag, "kubelet.args"));

    let found = document(evidence.get("kubelet configuration"));
    let mut settings = differences(&found, &document(wanted_text(parts, "/var/lib/kubelet/config.yaml")));
    settings.retain(|(path, value)| !DERIVED_KUBELET_SETTINGS.contains(&path.as_str()) && *value != "/etc/resolv.conf");
    flags
        .chain(settings.iter().map(|(path, value)| lost("the kubelet", (path, &value.to_string()), "kubelet.config")))
        .collect()
}

/// The settings in kube-proxy's `configuration` that the `parts` of a control-plane host would change.
pub(super) fn proxy_losses(spec: &Spec, configuration: Option<&str>, parts: &[Part]) -> Vec<Problem> {
    let runs = spec.kube_proxy_mode() != kubewright_spec::KubeProxyMode::None;
    let Some(mut found) = configuration.map(document) else {
        return Vec::from_iter(runs.then(|| lost("the cluster", ("kube-proxy", "none"), "network.kubeProxy.mode")));
    };
    if let Some(mode) = found.get_mut("mode").filter(|mode| *mode == "") {
        *mode = "iptables".into();
    }
    let settings = differences(&found, &wanted_document(parts, "KubeProxyConfiguration"));
    let is_set = |(path, value): &&(String, &Value)| **value != false && !OWN_PROXY_SETTINGS.contains(&path.as_str());
    let loss = |(path, value): &(String, &Value)| {
        let key = if path == "mode" { "network.kubeProxy.mode" } else { "network.kubeProxy.config" };
        lost("kube-proxy", (path, &value.to_string()), key)
    };
    let dropped = (!runs).then(|| lost("the cluster", ("kube-proxy", "running"), "network.kubeProxy.mode"));
    settings.iter().filter(is_set).map(loss).chain(dropped).collect()
}
