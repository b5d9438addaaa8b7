//! Rules about `artifacts`.

use super::refuse_idle;
use crate::Spec;
use crate::report::Report;

/// A login is whole, and a CA has a certificate to vouch for.
pub(super) fn mirrors(spec: &Spec, report: &mut Report) {
    for (key, mirror) in report.items("artifacts.mirrors", &spec.artifacts.mirrors) {
        if !report.is_clean(&key) {
            continue;
        }
        match (&mirror.username, &mirror.password) {
            (Some(_), None) => refuse_idle(report, &format!("{key}.username"), "`password`"),
            (None, Some(_)) => refuse_idle(report, &format!("{key}.password"), "`username`"),
            _ => {}
        }
        if !mirror.url.starts_with("https://") {
            refuse_idle(report, &format!("{key}.ca"), "an `https://` URL");
        }
    }
}
