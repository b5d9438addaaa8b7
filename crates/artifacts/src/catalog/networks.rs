//! The manifests of Flannel, Calico and Multus.

use semver::Version;

use crate::{Document, ImageRef};

/// Digests of the manifests that Kubewright is tested with, in the layout of `sha256sum`, with URLs for names.
const PINS: &str = include_str!("networks.sha256");

/// The Flannel that a new cluster gets.
pub const FLANNEL: Version = Version::new(0, 28, 9);
/// The Calico that a new cluster gets.
pub const CALICO: Version = Version::new(3, 32, 1);
/// The Multus that a new cluster gets.
pub const MULTUS: Version = Version::new(4, 3, 0);

/// All of Flannel.
pub fn flannel_manifest(version: &Version) -> Document {
    in_repository("flannel-io/flannel", version, "Documentation/kube-flannel.yml")
}

/// Calico's CRDs, where they have a file of their own, and its operator.
pub fn calico_manifests(version: &Version) -> Vec<Document> {
    let crds = match (version.major, version.minor) {
        (3, ..30) => None,
        (3, 30 | 31) => Some("manifests/operator-crds.yaml"),
        _ => Some("manifests/v1_crd_projectcalico_org.yaml"),
    };
    let files = crds.into_iter().chain(["manifests/tigera-operator.yaml"]);
    files.map(|path| in_repository("projectcalico/calico", version, path)).collect()
}

/// All of Multus. Even in a release, it names an image that is no release's.
pub fn multus_manifest(version: &Version, thick: bool) -> Document {
    let path = format!("deployments/multus-daemonset{}.yml", flavour(thick));
    in_repository("k8snetworkplumbingwg/multus-cni", version, &path)
}

/// The image of a release of Multus.
pub fn multus_image(version: &Version, thick: bool) -> ImageRef {
    let tag = format!("v{version}{}", flavour(thick)).replace('+', "_");
    ImageRef::tagged("ghcr.io", "k8snetworkplumbingwg/multus-cni", &tag)
}

fn flavour(thick: bool) -> &'static str {
    if thick { "-thick" } else { "" }
}

fn in_repository(repository: &str, version: &Version, path: &str) -> Document {
    in_repository_by(PINS, repository, version, path)
}

/// A file of a release on GitHub, with its digest if `pins` has it.
pub(super) fn in_repository_by(pins: &str, repository: &str, version: &Version, path: &str) -> Document {
    let url = format!("https://raw.githubusercontent.com/{repository}/v{version}/{path}");
    Document { digest: crate::checksum::find(pins, &url), url }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_versions_are_pinned() {
        let others = [flannel_manifest(&FLANNEL), multus_manifest(&MULTUS, false), multus_manifest(&MULTUS, true)];
        for document in calico_manifests(&CALICO).into_iter().chain(others) {
            assert!(document.digest.is_some(), "{}", document.url);
        }
    }

    #[test]
    fn calicos_crds_have_moved_twice() {
        let first = |minor| calico_manifests(&Version::new(3, minor, 0)).remove(0).url;
        assert!(first(29).ends_with("/v3.29.0/manifests/tigera-operator.yaml"));
        assert!([30, 31].map(first).iter().all(|url| url.ends_with("/operator-crds.yaml")));
        assert!(first(32).ends_with("/v1_crd_projectcalico_org.yaml"));
    }
}
