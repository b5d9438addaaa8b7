//! The versions that a cluster runs.

use kubewright_artifacts::ImageRef;
use semver::Version;
use serde::{Deserialize, Serialize};

/// Chosen when a cluster is founded and kept on its hosts, so that a newer catalog upgrades nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    /// kubeadm, the kubelet, the control plane and kube-proxy.
    pub kubernetes: Version,
    /// containerd.
    pub containerd: Version,
    /// runc.
    pub runc: Version,
    /// The reference CNI plugins.
    pub cni_plugins: Version,
    /// The pods' sandbox.
    pub pause: ImageRef,
    /// etcd.
    pub etcd: ImageRef,
    /// CoreDNS.
    pub coredns: ImageRef,
    /// keepalived, unless the cluster file names an image.
    pub keepalived: ImageRef,
    /// HAProxy, unless the cluster file names an image.
    pub haproxy: ImageRef,
    /// The pods that `verify` starts.
    pub probe: ImageRef,
}
