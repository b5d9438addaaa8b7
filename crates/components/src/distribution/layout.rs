//! Where each distribution keeps things on a host: all that the shared lifecycle needs to know of it.

use kubewright_spec::{Distribution, Role};

/// A distribution's units and paths.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    /// Whose it is.
    pub distribution: Distribution,
    /// The units of a control-plane host. The first runs the kubelet.
    pub server_units: &'static [&'static str],
    /// The units of a worker. The first runs the kubelet.
    pub worker_units: &'static [&'static str],
    /// The keys and tokens that all control-plane hosts share, in the order in which they are written. The last is the
    /// certificate of [`server_ca`](Self::server_ca), so a host that has it has them all.
    pub authority: &'static [&'static str],
    /// The authority that signs the API servers' certificates, and so is the cluster's identity. Like the next two, it
    /// is a path to which `.crt` and `.key` are added.
    pub server_ca: &'static str,
    /// The authority that signs for the API's clients.
    pub client_ca: &'static str,
    /// The authority that signs for etcd's servers and clients.
    pub etcd_ca: &'static str,
    /// Where a worker has the certificate of [`server_ca`](Self::server_ca).
    pub trusted_ca: &'static str,
    /// What a node proves its name with.
    pub node_credential: &'static str,
    /// etcd's data folder.
    pub etcd_data: &'static str,
    /// The kubeconfig on a control-plane host whose rights depend on no object in the API.
    pub admin_kubeconfig: &'static str,
    /// The folder of the static pods.
    pub manifests: &'static str,
}

/// The token with which k3s's servers join.
pub const K3S_SERVER_TOKEN: &str = "/etc/rancher/k3s/token";
/// The token with which k3s's agents join.
pub const K3S_AGENT_TOKEN: &str = "/etc/rancher/k3s/agent-token";
/// The database of a k3s server that is on SQLite.
pub const K3S_SQLITE: &str = "/var/lib/rancher/k3s/server/db/state.db";

const KUBEADM: Layout = Layout {
    distribution: Distribution::Kubeadm,
    server_units: &["kubelet", "containerd"],
    worker_units: &["kubelet", "containerd"],
    authority: &[
        "/etc/kubernetes/pki/sa.key",
        "/etc/kubernetes/pki/sa.pub",
        "/etc/kubernetes/pki/front-proxy-ca.key",
        "/etc/kubernetes/pki/front-proxy-ca.crt",
        "/etc/kubernetes/pki/etcd/ca.key",
        "/etc/kubernetes/pki/etcd/ca.crt",
        "/etc/kubernetes/pki/ca.key",
        "/etc/kubernetes/pki/ca.crt",
    ],
    server_ca: "/etc/kubernetes/pki/ca",
    client_ca: "/etc/kubernetes/pki/ca",
    etcd_ca: "/etc/kubernetes/pki/etcd/ca",
    trusted_ca: "/etc/kubernetes/pki/ca.crt",
    node_credential: super::kubeadm::KUBELET_CERTIFICATE,
    etcd_data: "/var/lib/etcd",
    admin_kubeconfig: super::kubeadm::SUPER_ADMIN,
    manifests: super::kubeadm::MANIFESTS,
};

const K3S: Layout = Layout {
    distribution: Distribution::K3s,
    server_units: &["k3s"],
    worker_units: &["k3s-agent"],
    authority: &[
        K3S_SERVER_TOKEN,
        K3S_AGENT_TOKEN,
        "/var/lib/rancher/k3s/server/tls/service.key",
        "/var/lib/rancher/k3s/server/tls/request-header-ca.key",
        "/var/lib/rancher/k3s/server/tls/request-header-ca.crt",
        "/var/lib/rancher/k3s/server/tls/etcd/peer-ca.key",
        "/var/lib/rancher/k3s/server/tls/etcd/peer-ca.crt",
        "/var/lib/rancher/k3s/server/tls/etcd/server-ca.key",
        "/var/lib/rancher/k3s/server/tls/etcd/server-ca.crt",
        "/var/lib/rancher/k3s/server/tls/client-ca.key",
        "/var/lib/rancher/k3s/server/tls/client-ca.crt",
        "/var/lib/rancher/k3s/server/tls/server-ca.key",
        "/var/lib/rancher/k3s/server/tls/server-ca.crt",
    ],
    server_ca: "/var/lib/rancher/k3s/server/tls/server-ca",
    client_ca: "/var/lib/rancher/k3s/server/tls/client-ca",
    etcd_ca: "/var/lib/rancher/k3s/server/tls/etcd/server-ca",
    trusted_ca: "/var/lib/rancher/k3s/agent/server-ca.crt",
    node_credential: "/etc/rancher/node/password",
    etcd_data: "/var/lib/rancher/k3s/server/db/etcd",
    admin_kubeconfig: "/etc/rancher/k3s/k3s.yaml",
    manifests: "/var/lib/rancher/k3s/agent/pod-manifests",
};

/// Every distribution's, for looking at a host that may have any.
pub const LAYOUTS: [&Layout; 2] = [&KUBEADM, &K3S];

/// A distribution's units and paths.
pub fn layout(distribution: Distribution) -> &'static Layout {
    match distribution {
        Distribution::Kubeadm => &KUBEADM,
        Distribution::K3s => &K3S,
    }
}

impl Layout {
    /// The units of a host with this role.
    pub fn units(&self, role: Role) -> &'static [&'static str] {
        if role == Role::ControlPlane { self.server_units } else { self.worker_units }
    }

    /// The unit that runs the kubelet of a host with this role.
    pub fn kubelet_unit(&self, role: Role) -> &'static str {
        self.units(role).first().copied().unwrap_or_default()
    }
}
