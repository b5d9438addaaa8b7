//! Helm charts.

use semver::Version;

use crate::{Digest, Document};

/// The Cilium that a new cluster gets.
pub const CILIUM: Version = Version::new(1, 20, 0);
const CILIUM_DIGEST: &str = "c5f013912360d1a334f44ef25f36da59ba3414cdb48f466ee12d0c4fdff27883";

/// Cilium's chart.
pub fn cilium(version: &Version) -> Document {
    let digest = Digest::from_hex(CILIUM_DIGEST).filter(|_| *version == CILIUM);
    Document { url: format!("https://helm.cilium.io/cilium-{version}.tgz"), digest }
}
