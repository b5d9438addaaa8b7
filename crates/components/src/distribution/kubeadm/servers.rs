//! The API server, the controller manager and the scheduler: their sections of kubeadm's configuration.

use kubewright_spec::{ApiProvider, Arguments, Cni, Component, Spec};
use serde_json::{Map, Value, json};

use super::{ENCRYPTION, config};
use crate::settings::OIDC_CA;

/// The one admission plugin that kubeadm turns on. It keeps each kubelet to its own node.
const NODE_RESTRICTION: &str = "NodeRestriction";

/// The sections that hold anything, by their keys.
pub(super) fn sections(spec: &Spec) -> Map<String, Value> {
    let plane = &spec.control_plane;
    let oidc_ca = plane.oidc.as_ref().and_then(|oidc| oidc.ca.as_ref()).map(|_| OIDC_CA);
    let mut manager = spec.controller_manager_arguments();
    if spec.network.cni == Cni::Bridge {
        manager.set("allocate-node-cidrs", false);
    }
    let sections = [
        ("apiServer", section(&api_server(spec), &plane.api_server, oidc_ca)),
        ("controllerManager", section(&manager, &plane.controller_manager, None)),
        ("scheduler", section(&spec.scheduler_arguments(), &plane.scheduler, None)),
    ];
    let filled = sections.into_iter().filter(|(_, section)| !section.is_null());
    filled.map(|(key, section)| (key.into(), section)).collect()
}

fn api_server(spec: &Spec) -> Arguments {
    let mut arguments = spec.api_server_arguments(OIDC_CA);
    // HAProxy listens on the same port at the shared address, and the kernel prefers the exact match.
    // kube-vip gets the same, so that moving between the two restarts no API server.
    if spec.api.as_ref().is_some_and(|api| api.provider != ApiProvider::External) {
        arguments.set("permit-port-sharing", true);
    }
    if spec.control_plane.encrypt_secrets {
        arguments.set("encryption-provider-config", ENCRYPTION);
    }
    let is_named =
        arguments.pairs().any(|(name, value)| name.contains("admission") && value.contains(NODE_RESTRICTION));
    if let Some(plugins) = arguments.0.get_mut("enable-admission-plugins").filter(|_| !is_named) {
        *plugins = vec![format!("{NODE_RESTRICTION},{}", plugins.join(","))];
    }
    arguments
}

fn section(arguments: &Arguments, component: &Component, own_file: Option<&str>) -> Value {
    let folders = component.volumes.iter().map(|volume| (&*volume.path, "DirectoryOrCreate", volume.writable));
    let files = component.files.iter().map(|file| &*file.path).chain(own_file).map(|path| (path, "File", false));
    let volume = |(index, (path, kind, writable)): (usize, (&str, &str, bool))| {
        let name = format!("extra-{index}");
        json!({"name": name, "hostPath": path, "mountPath": path, "pathType": kind, "readOnly": !writable})
    };
    let volumes: Vec<_> = folders.chain(files).enumerate().map(volume).collect();

    let mut section = Value::Null;
    if arguments.pairs().next().is_some() {
        section["extraArgs"] = config::arguments(arguments.pairs());
    }
    if !volumes.is_empty() {
        section["extraVolumes"] = volumes.into();
    }
    section
}
