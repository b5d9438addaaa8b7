//! The releases of CRI-O and cri-dockerd that go with each Kubernetes.

use semver::Version;

/// From a Kubernetes minor and patch on: the patch of CRI-O, whose minor is Kubernetes's, and cri-dockerd. Newer ones
/// come as rows for Kubernetes releases that are new too, so that only an upgrade moves a cluster on.
const RELEASES: [(u64, u64, u64, Version); 5] = [
    (32, 0, 13, Version::new(0, 3, 26)),
    (33, 0, 9, Version::new(0, 3, 26)),
    (34, 0, 11, Version::new(0, 3, 26)),
    (35, 0, 6, Version::new(0, 3, 26)),
    (36, 0, 3, Version::new(0, 3, 26)),
];

fn row(kubernetes: &Version) -> (u64, u64, u64, Version) {
    let [oldest, ..] = RELEASES;
    RELEASES.into_iter().rfind(|row| (row.0, row.1) <= (kubernetes.minor, kubernetes.patch)).unwrap_or(oldest)
}

/// The CRI-O for a version of Kubernetes.
pub fn crio(kubernetes: &Version) -> Version {
    let (minor, _, patch, _) = row(kubernetes);
    Version::new(1, minor, patch)
}

/// The cri-dockerd for a version of Kubernetes.
pub fn cri_dockerd(kubernetes: &Version) -> Version {
    row(kubernetes).3
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Upstream, programs};
    use crate::{Arch, Product};

    #[test]
    fn every_release_is_pinned() {
        for (minor, patch, ..) in RELEASES {
            let kubernetes = Version::new(1, minor, patch);
            for (product, version) in
                [(Product::Crio, crio(&kubernetes)), (Product::CriDockerd, cri_dockerd(&kubernetes))]
            {
                for program in [Arch::Amd64, Arch::Arm64].into_iter().flat_map(|arch| programs(product, &version, arch))
                {
                    assert!(Upstream::of(&program).unwrap().pin().is_some(), "{program}");
                }
            }
        }
    }
}
