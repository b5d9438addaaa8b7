//! The catalog's answers.

use kubewright_artifacts::Product;
use kubewright_artifacts::catalog::{default_version, kubeadm_images};

use crate::{assert_mentions, open};

#[test]
fn the_default_images_are_those_that_kubeadm_lists() {
    let images = kubeadm_images(&default_version(Product::Kubernetes)).unwrap();
    assert_eq!(images.api_server.to_string(), "registry.k8s.io/kube-apiserver:v1.34.3");
    assert_eq!(images.pause.to_string(), "registry.k8s.io/pause:3.10.1");
    assert_eq!(images.etcd.to_string(), format!("registry.k8s.io/etcd:{}-0", default_version(Product::Etcd)));
    let coredns = default_version(Product::CoreDns);
    assert_eq!(images.coredns.to_string(), format!("registry.k8s.io/coredns/coredns:v{coredns}"));
}

#[test]
fn etcd_follows_patch_releases() {
    for (kubernetes, etcd) in [("1.33.5", "3.5.21-0"), ("1.33.6", "3.5.24-0"), ("1.34.0", "3.6.4-0")] {
        assert_eq!(kubeadm_images(&kubernetes.parse().unwrap()).unwrap().etcd.tag(), Some(etcd));
    }
}

#[test]
fn an_unknown_minor_is_refused() {
    for version in ["1.31.9", "1.37.0", "2.34.0"] {
        assert_mentions(&kubeadm_images(&version.parse().unwrap()).unwrap_err(), &[version, "from 1.32 to 1.36"]);
    }
}

#[test]
fn a_store_without_a_bundle_has_the_defaults_and_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), None, None);
    assert_eq!(store.version(Product::Runc), Some(default_version(Product::Runc)));
    assert_eq!(store.version(Product::Etcd), None);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
