//! The images that kubeadm and Kubewright's own pods run.

use semver::Version;

use crate::{Error, ImageRef};

/// kubeadm's choices from a release on: minor, first patch, then the tags of etcd, CoreDNS and pause.
const KUBEADM: [(u64, u64, &str, &str, &str); 8] = [
    (32, 0, "3.5.16-0", "v1.11.3", "3.10"),
    (32, 10, "3.5.24-0", "v1.11.3", "3.10"),
    (33, 0, "3.5.21-0", "v1.12.0", "3.10"),
    (33, 6, "3.5.24-0", "v1.12.0", "3.10"),
    (34, 0, "3.6.4-0", "v1.12.1", "3.10.1"),
    (34, 2, "3.6.5-0", "v1.12.1", "3.10.1"),
    (35, 0, "3.6.6-0", "v1.13.1", "3.10.1"),
    (36, 0, "3.6.8-0", "v1.14.2", "3.10.2"),
];

/// What `kubeadm config images list` prints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KubeadmImages {
    /// kube-apiserver.
    pub api_server: ImageRef,
    /// kube-controller-manager.
    pub controller_manager: ImageRef,
    /// kube-scheduler.
    pub scheduler: ImageRef,
    /// kube-proxy.
    pub proxy: ImageRef,
    /// The sandbox of every pod.
    pub pause: ImageRef,
    /// etcd.
    pub etcd: ImageRef,
    /// CoreDNS.
    pub coredns: ImageRef,
}

/// The images that the kubeadm of `version` uses by default.
pub fn kubeadm_images(version: &Version) -> Result<KubeadmImages, Error> {
    let row = KUBEADM.iter().rfind(|row| version.major == 1 && version.minor == row.0 && version.patch >= row.1);
    let Some((_, _, etcd, coredns, pause)) = row else {
        let [(oldest, ..), .., (newest, ..)] = KUBEADM;
        return Err(Error::UnknownKubernetes { version: version.clone(), oldest, newest });
    };
    let image = |repository, tag| ImageRef::tagged("registry.k8s.io", repository, tag);
    let release = format!("v{version}").replace('+', "_");
    Ok(KubeadmImages {
        api_server: image("kube-apiserver", &release),
        controller_manager: image("kube-controller-manager", &release),
        scheduler: image("kube-scheduler", &release),
        proxy: image("kube-proxy", &release),
        pause: image("pause", pause),
        etcd: image("etcd", etcd),
        coredns: image("coredns/coredns", coredns),
    })
}

/// An image with `keepalived` and `wget` on its `PATH`.
pub fn keepalived_image() -> ImageRef {
    ImageRef::tagged("docker.io", "osixia/keepalived", "2.3.4")
}

/// The official image of a long-term release of HAProxy.
pub fn haproxy_image() -> ImageRef {
    ImageRef::tagged("docker.io", "library/haproxy", "3.2.19-alpine")
}

/// BusyBox, whose `httpd`, `wget` and `nslookup` test the pod network.
pub fn probe_image() -> ImageRef {
    ImageRef::tagged("docker.io", "library/busybox", "1.37.0")
}
