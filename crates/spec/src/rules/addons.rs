//! Rules about `addons`.

use super::{refuse_idle, refuse_repeats};
use crate::report::Report;
use crate::{Addon, Location, Spec};

const MAX_RELEASE_NAME: usize = 53;

/// Each add-on has its own name and one source, which can be checked if it is downloaded.
pub(super) fn entries(spec: &Spec, report: &mut Report) {
    let mut names = Vec::new();
    for (key, addon) in report.items("addons", &spec.addons) {
        if report.is_clean(&key) {
            source(&key, addon, report);
        }
        names.push((format!("{key}.name"), &addon.name));
    }
    refuse_repeats(report, names, "name", "give each add-on its own name");
}

fn source(key: &str, addon: &Addon, report: &mut Report) {
    let location = match (&addon.manifest, &addon.chart) {
        (Some(manifest), None) => {
            refuse_idle(report, &format!("{key}.values"), "`chart`");
            manifest
        }
        (None, Some(chart)) => {
            if addon.name.len() > MAX_RELEASE_NAME {
                let remedy = format!("use at most {MAX_RELEASE_NAME} characters");
                report.refuse(&format!("{key}.name"), "is too long for a Helm release", remedy);
            }
            if matches!(chart, Location::Path(path) if path.extension().is_none_or(|end| end != "tgz" && end != "gz")) {
                let remedy = "give the `.tgz` file that `helm package` or `helm pull` writes";
                report.refuse(&format!("{key}.chart"), "is not a packaged chart", remedy);
            }
            chart
        }
        (None, None) => return report.refuse(key, "has nothing to install", "set `manifest` or `chart`"),
        (Some(_), Some(_)) => return report.refuse(key, "has both `manifest` and `chart`", "make it two add-ons"),
    };
    if matches!(location, Location::Url(_)) && addon.sha256.is_none() {
        let remedy = "download the file once, and write what `sha256sum` prints for it";
        report.refuse(&format!("{key}.sha256"), "is required, since every download is checked", remedy);
    }
}
