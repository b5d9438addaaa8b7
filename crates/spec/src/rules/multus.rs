//! Rules about `network.multus`.

use serde_json::Value as Json;

use super::{refuse_older, refuse_repeats};
use crate::Spec;
use crate::model::is_default;
use crate::report::Report;

/// Multus has settings only if it is installed, and each network is distinct and names a plugin.
pub(super) fn settings(spec: &Spec, report: &mut Report) {
    let multus = &spec.network.multus;
    if !multus.enabled && !is_default(multus) && report.is_sound("network.multus.enabled") {
        report.refuse("network.multus", "has no effect without `enabled: true`", "set that, or remove the settings");
    }
    refuse_older(report, "network.multus.version", multus.version.as_ref(), (4, 1), "Kubewright");
    let mut names = Vec::new();
    for (key, network) in report.items("network.multus.networks", &multus.networks) {
        let names_plugin = match network.config.get("plugins").and_then(Json::as_array) {
            Some(plugins) => !plugins.is_empty() && plugins.iter().all(|plugin| plugin["type"].is_string()),
            None => network.config.get("type").is_some_and(Json::is_string),
        };
        if !names_plugin {
            let remedy = "give it a `type`, such as `macvlan`, or a list of `plugins` that each have one";
            report.refuse(&format!("{key}.config"), "does not name its plugin", remedy);
        }
        if report.is_sound(&format!("{key}.namespace")) {
            names.push((format!("{key}.name"), (&network.namespace, &network.name)));
        }
    }
    refuse_repeats(report, names, "name", "give each network in a namespace its own name");
}
