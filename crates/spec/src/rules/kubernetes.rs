//! Rules about the `kubernetes` block.

use std::ops::RangeInclusive;

use crate::report::Report;
use crate::{Distribution, Spec};

const KUBEADM_MINORS: RangeInclusive<u64> = 32..=36;

/// The version is one that the distribution is supported at.
pub(super) fn version(spec: &Spec, report: &mut Report) {
    let Some(version) = &spec.kubernetes.version else { return };
    if spec.kubernetes.distribution != Distribution::Kubeadm || !report.is_sound("kubernetes.distribution") {
        return;
    }
    let key = "kubernetes.version";
    if version.major != 1 || !KUBEADM_MINORS.contains(&version.minor) {
        let remedy = format!("use a version from 1.{} to 1.{}", KUBEADM_MINORS.start(), KUBEADM_MINORS.end());
        report.refuse(key, format!("Kubernetes {}.{} is not supported", version.major, version.minor), remedy);
    } else if !version.pre.is_empty() || !version.build.is_empty() {
        let remedy = format!("write `v1.{}.{}`", version.minor, version.patch);
        report.refuse(key, format!("`v{version}` is not a kubeadm release"), remedy);
    }
}
