//! Rules about the `kubernetes` block.

use std::ops::RangeInclusive;

use crate::Spec;
use crate::report::Report;

const MINORS: RangeInclusive<u64> = 32..=36;

/// The version is one that the distribution is supported at.
pub(super) fn version(spec: &Spec, report: &mut Report) {
    let Some(version) = &spec.kubernetes.version else { return };
    if !report.is_sound("kubernetes.distribution") {
        return;
    }
    let key = "kubernetes.version";
    if version.major != 1 || !MINORS.contains(&version.minor) {
        let remedy = format!("use a version from 1.{} to 1.{}", MINORS.start(), MINORS.end());
        report.refuse(key, format!("Kubernetes {}.{} is not supported", version.major, version.minor), remedy);
    } else if spec.is_k3s() {
        if version.build.strip_prefix("k3s").is_none_or(|number| number.parse::<u8>().is_err()) {
            let remedy = format!("write it as k3s does, such as `v1.{}.{}+k3s1`", version.minor, version.patch);
            report.refuse(key, format!("`v{version}` is not a k3s release"), remedy);
        }
    } else if !version.pre.is_empty() || !version.build.is_empty() {
        let remedy = format!("write `v1.{}.{}`", version.minor, version.patch);
        report.refuse(key, format!("`v{version}` is not a kubeadm release"), remedy);
    }
}
