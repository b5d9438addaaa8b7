//! The versions that a cluster runs.

use kubewright_artifacts::catalog::{self, KubeadmImages};
use kubewright_artifacts::{ImageRef, Product};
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

impl Versions {
    /// Those of a new cluster. A product for which there is no `chosen` version gets the catalog's.
    pub fn new(kubernetes: Version, images: KubeadmImages, chosen: impl Fn(Product) -> Option<Version>) -> Self {
        let version = |product| chosen(product).unwrap_or_else(|| catalog::default_version(product));
        Self {
            kubernetes,
            containerd: version(Product::Containerd),
            runc: version(Product::Runc),
            cni_plugins: version(Product::CniPlugins),
            pause: images.pause,
            etcd: images.etcd,
            coredns: images.coredns,
            keepalived: catalog::keepalived_image(),
            haproxy: catalog::haproxy_image(),
            probe: catalog::probe_image(),
        }
    }
}
