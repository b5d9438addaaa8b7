//! The versions that Kubewright installs by default, and what each release consists of.

pub mod balancers;
pub mod charts;
mod images;
pub mod networks;
pub mod runtimes;
mod upstream;

use semver::Version;

pub use images::{KubeadmImages, haproxy_image, keepalived_image, kubeadm_images, probe_image};
pub(crate) use upstream::Upstream;

use crate::{Arch, Product, Program};

/// The version that a new cluster gets. For etcd and CoreDNS, that is what the default kubeadm chooses.
pub fn default_version(product: Product) -> Version {
    match product {
        Product::Kubernetes => Version::new(1, 34, 3),
        Product::K3s => Version { build: "k3s1".parse().unwrap_or_default(), ..Version::new(1, 36, 2) },
        Product::Containerd => Version::new(2, 3, 4),
        Product::Runc => Version::new(1, 4, 3),
        Product::Crio => runtimes::crio(&default_version(Product::Kubernetes)),
        Product::CriDockerd => runtimes::cri_dockerd(&default_version(Product::Kubernetes)),
        Product::CniPlugins => Version::new(1, 9, 1),
        Product::Helm => Version::new(4, 2, 0),
        Product::Etcd => Version::new(3, 6, 5),
        Product::CoreDns => Version::new(1, 12, 1),
    }
}

/// The executables that a host gets from a release. Products that come as images have none.
pub fn programs(product: Product, version: &Version, arch: Arch) -> Vec<Program> {
    let names: &[&str] = match product {
        Product::Kubernetes => &["kubeadm", "kubelet", "kubectl"],
        Product::K3s => &["k3s", "k3s-airgap-images.tar.zst"],
        Product::Containerd => &["containerd", "containerd-shim-runc-v2", "ctr"],
        Product::Runc => &["runc"],
        Product::Crio => &["crio", "pinns", "conmon", "crun", "crictl"],
        Product::CriDockerd => &["cri-dockerd"],
        Product::CniPlugins => &[
            "bridge",
            "host-local",
            "loopback",
            "portmap",
            "bandwidth",
            "macvlan",
            "ipvlan",
            "static",
            "tuning",
            "ptp",
        ],
        Product::Helm => &["helm"],
        Product::Etcd | Product::CoreDns => &[],
    };
    names.iter().map(|&name| Program { product, version: version.clone(), arch, name: name.into() }).collect()
}
