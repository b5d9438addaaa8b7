//! Upstream's DaemonSet, made over for the nodes of one container runtime.

use kubewright_artifacts::ImageRef;
use kubewright_resources::api::Object;
use kubewright_spec::{Multus, MultusMode, Runtime};
use serde_json::{Value, json};

use super::RUNTIME_LABEL;
use super::paths::{Paths, STANDARD};
use crate::Error;
use crate::manifest::{Manifest, merge};

const UPSTREAM_PODS: &str = "kube-multus-ds";
/// The thick daemon's ConfigMap, and the volume that holds it.
const UPSTREAM_SETTINGS: &str = "multus-daemon-config";
const SETTINGS_FILE: &str = "daemon-config.json";
const CONTAINER: &str = "kube-multus";
/// Multus has no readiness probe. By then it has written its configuration, or has exited for want of the CNI's.
const SETTLING_SECONDS: u32 = 3;

/// Whether an object of upstream's manifest is one that [`objects`] stands in for.
pub(super) fn is_template(object: &Object) -> bool {
    let named = object.reference();
    matches!((&*named.kind, &*named.name), ("DaemonSet", UPSTREAM_PODS) | ("ConfigMap", UPSTREAM_SETTINGS))
}

/// The name of the DaemonSet, and of its ConfigMap.
pub(super) fn name(runtime: Runtime) -> String {
    format!("kube-multus-{runtime}")
}

/// The DaemonSet and, for the thick daemon, its ConfigMap.
pub(super) fn objects(
    mut templates: Manifest,
    multus: &Multus,
    image: &ImageRef,
    runtime: Runtime,
    paths: Paths,
) -> Result<Manifest, Error> {
    for container in templates.containers() {
        // Upstream's limit of 50Mi has it killed when many pods start at once.
        merge(container, &json!({"image": image, "imagePullPolicy": "IfNotPresent", "resources": {"limits": null}}));
    }
    let own = match multus.mode {
        MultusMode::Thin => thin(multus, paths),
        MultusMode::Thick => thick(&mut templates, multus, runtime, paths)?,
    };
    let labels = json!({RUNTIME_LABEL: runtime.to_string()});
    let pod = json!({
        "nodeSelector": labels,
        "priorityClassName": "system-node-critical",
        "volumes": [
            {"name": "cni", "hostPath": {"path": paths.configuration}},
            {"name": "cnibin", "hostPath": {"path": paths.plugins}},
        ],
    });
    let spec = json!({
        "minReadySeconds": SETTLING_SECONDS,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    let pods = templates.object("DaemonSet", UPSTREAM_PODS)?;
    merge(pods, &json!({"metadata": {"name": name(runtime)}, "spec": spec}));
    merge(pods, &json!({"spec": {"template": {"spec": own}}}));
    Ok(templates)
}

fn thin(multus: &Multus, paths: Paths) -> Value {
    let arguments = [
        "--multus-conf-file=auto".to_owned(),
        format!("--multus-kubeconfig-file-host={}/multus.d/multus.kubeconfig", paths.configuration),
        format!("--namespace-isolation={}", multus.namespace_isolation),
        // Only with this does it also follow its token as that is renewed, and the CNI's configuration.
        "--cleanup-config-on-exit=true".to_owned(),
    ];
    json!({"containers": [{"name": CONTAINER, "args": arguments}]})
}

fn thick(templates: &mut Manifest, multus: &Multus, runtime: Runtime, paths: Paths) -> Result<Value, Error> {
    let config_map = templates.object("ConfigMap", UPSTREAM_SETTINGS)?;
    let text = config_map["data"][SETTINGS_FILE].as_str().unwrap_or_default();
    let mut settings = serde_json::from_str(text).map_err(|error| {
        Error(format!("cannot read Multus's {SETTINGS_FILE}: {error}\nhint: choose another version"))
    })?;
    merge(&mut settings, &json!({"binDir": paths.plugins, "namespaceIsolation": multus.namespace_isolation}));
    let data = json!({SETTINGS_FILE: format!("{settings:#}\n")});
    merge(config_map, &json!({"metadata": {"name": name(runtime)}, "data": data}));

    let mut pod = json!({"volumes": [{"name": UPSTREAM_SETTINGS, "configMap": {"name": name(runtime)}}]});
    if paths != STANDARD {
        // The daemon looks for a plugin in its own file system, and runs it by that path in the host's.
        let mount = json!({"name": "plugin-root", "mountPath": paths.plugin_root});
        let volume = json!({"name": "plugin-root", "hostPath": {"path": paths.plugin_root}});
        merge(&mut pod, &json!({"volumes": [volume], "containers": [{"name": CONTAINER, "volumeMounts": [mount]}]}));
    }
    Ok(pod)
}
