//! The manifests and images of MetalLB and kube-vip.

use semver::Version;

use super::networks::in_repository_by;
use crate::{Document, ImageRef};

/// Digests of the manifests that Kubewright is tested with, in the layout of `sha256sum`, with URLs for names.
const PINS: &str = include_str!("balancers.sha256");

/// The MetalLB that a new cluster gets.
pub const METALLB: Version = Version::new(0, 16, 1);
/// The kube-vip that a new cluster gets.
pub const KUBE_VIP: Version = Version::new(1, 2, 3);
/// The cloud provider that comes with it.
pub const KUBE_VIP_CLOUD_PROVIDER: Version = Version::new(0, 0, 12);

/// All of MetalLB, in a `mode` such as `native`.
pub fn metallb_manifest(version: &Version, mode: &str) -> Document {
    in_repository_by(PINS, "metallb/metallb", version, &format!("config/manifests/metallb-{mode}.yaml"))
}

/// The program that hands out addresses for kube-vip to announce.
pub fn kube_vip_cloud_provider_manifest(version: &Version) -> Document {
    in_repository_by(PINS, "kube-vip/kube-vip-cloud-provider", version, "manifest/kube-vip-cloud-controller.yaml")
}

/// kube-vip itself, which publishes no manifest.
pub fn kube_vip_image(version: &Version) -> ImageRef {
    ImageRef::tagged("ghcr.io", "kube-vip/kube-vip", &format!("v{version}"))
}
