//! The lab's bundle from conda-forge's and Debian's packages.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use kubewright_artifacts::{Blob, BundleWriter, Image, ImageConfig, Product, catalog};
use semver::Version;

use super::Supplies;
use crate::error::{At, Error, Result};
use crate::system;

/// Everything that decides what the bundle holds, this file included.
pub(super) const RECIPE: &str =
    concat!(include_str!("packages.sh"), include_str!("layers.sh"), include_str!("packages.rs"));

/// Each product that hosts run, its package, and where that puts its programs.
const PROGRAMS: [(Product, &str, &str); 5] = [
    (Product::Kubernetes, "kubernetes-server", "conda/bin"),
    (Product::Containerd, "containerd", "debian/usr/bin"),
    (Product::Runc, "runc", "debian/usr/sbin"),
    (Product::CniPlugins, "containernetworking-plugins", "debian/usr/lib/cni"),
    (Product::Helm, "kubernetes-helm", "conda/bin"),
];

/// Unpacks the packages into `scratch`, which must last until the bundle is written.
pub(super) fn collect(supplies: &Supplies, scratch: &Path) -> Result<BundleWriter> {
    system::require(&["mmdebstrap"])?;
    let version = supplies.kubernetes.to_string();
    let helm = catalog::default_version(Product::Helm).to_string();
    system::run(
        system::unshared(include_str!("packages.sh")).arg(scratch).arg(&version).arg(helm),
        &format!("fetch the packages for Kubernetes {version}"),
        "`micromamba search -c conda-forge kubernetes-server` lists the versions to be had; \
         without micromamba on `PATH`, the lab downloads from upstream",
    )?;
    let remedy = "take micromamba off `PATH`, so that the lab downloads from upstream";
    system::run(system::unshared(include_str!("layers.sh")).arg(scratch), "make images of the packages", remedy)?;

    let path = scratch.join("packages");
    let listing = fs::read_to_string(&path).at("read", &path)?;
    let version_of = |package: &str| {
        upstream_version(&listing, package)
            .ok_or_else(|| Error::failed(format!("tell the version of `{package}`"), "no such package came", remedy))
    };

    let mut bundle = BundleWriter::new();
    for (product, package, folder) in PROGRAMS {
        let version = version_of(package)?;
        for program in catalog::programs(product, &version, supplies.arch) {
            let blob = Blob::from_file(&scratch.join(folder).join(&program.name))?;
            bundle.program(program, blob);
        }
        bundle.version(product, version);
    }

    let (etcd, coredns) = (version_of("etcd-server")?, version_of("coredns")?);
    let names = supplies.images.clone();
    let images = [
        (names.api_server, "base kube-apiserver", "kube-apiserver"),
        (names.controller_manager, "base kube-controller-manager", "kube-controller-manager"),
        (names.scheduler, "base kube-scheduler", "kube-scheduler"),
        (names.proxy, "base netfilter kube-proxy", "kube-proxy"),
        (names.pause, "base busybox pause", "/pause"),
        (names.etcd.with_tag(&format!("{etcd}-0")), "base etcd", "etcd"),
        (names.coredns.with_tag(&format!("v{coredns}")), "base coredns", "/coredns"),
        (catalog::keepalived_image(), "base busybox tls keepalived", ""),
        (catalog::haproxy_image(), "base busybox tls haproxy", ""),
        (catalog::probe_image(), "base busybox", ""),
    ];
    let mut blobs = BTreeMap::new();
    for layer in images.iter().flat_map(|(_, layers, _)| layers.split(' ')) {
        blobs.insert(layer, Blob::from_file(&scratch.join(format!("layers/{layer}.tar")))?);
    }
    for (name, layers, entrypoint) in images {
        let config = ImageConfig {
            entrypoint: entrypoint.split_whitespace().map(String::from).collect(),
            env: vec!["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin".into()],
        };
        let layers = layers.split(' ').map(|layer| blobs[layer].clone()).collect();
        bundle.image(Image::from_layers(name, supplies.arch, layers, config));
    }
    bundle.version(Product::Etcd, etcd).version(Product::CoreDns, coredns);
    Ok(bundle)
}

/// The version in the name of a package's file, without the distribution's own epoch and revision.
fn upstream_version(listing: &str, package: &str) -> Option<Version> {
    listing.lines().find_map(|file| {
        let version = file.strip_prefix(package)?.strip_prefix(['_', '-'])?.rsplit("%3a").next()?;
        version.split(|c: char| c != '.' && !c.is_ascii_digit()).next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_debian_and_conda_file_names() {
        let listing = "containerd-dev_9.9.9_all.deb\ncontainerd_1.7.24~ds1-6+deb13u2_amd64.deb\n\
                       keepalived_1%3a2.3.3-1_amd64.deb\ncoredns-1.8.4-ha8f183a_0.json";
        assert_eq!(upstream_version(listing, "containerd"), Some(Version::new(1, 7, 24)));
        assert_eq!(upstream_version(listing, "keepalived"), Some(Version::new(2, 3, 3)));
        assert_eq!(upstream_version(listing, "coredns"), Some(Version::new(1, 8, 4)));
        assert_eq!(upstream_version(listing, "runc"), None);
    }
}
