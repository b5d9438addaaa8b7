//! k3s-io/k3s-ansible

use serde_json::{Value as Json, json};

use super::{Groups, Project, common, k3s_flags, registries};
use crate::translate::table::{Section, always, copy, harmless, lost, names, noted, only, read};
use crate::translate::values::Kind::{Choice, Number, Text};
use crate::translate::{Draft, values};

pub const PROJECT: Project = Project {
    title: "k3s-io/k3s-ansible",
    distribution: "k3s",
    cluster: "k3s-ansible",
    control_plane: Groups { names: "server", variable: Some("server_group") },
    workers: Groups { names: "agent", variable: Some("agent_group") },
    signs: "k3s_* api_endpoint",
    derived: &[],
    table: TABLE,
    translate,
};

const TABLE: &[Section] = &[always(&[
    copy("k3s_version", "kubernetes.version", Text).vital(),
    read("cluster_context", "name"),
    read("token", "kubernetes.k3s.token"),
    read("api_endpoint", "api.address"),
    read("api_port", "api.port").or("6443"),
    read("extra_server_args server_config_yaml", "kubernetes.k3s.serverArgs"),
    read("extra_agent_args agent_config_yaml", "kubernetes.k3s.agentArgs"),
    read("use_external_database", "kubernetes.k3s.externalDatastore"),
    read("registries_config_yaml", "registries"),
    read("extra_service_envs", "proxy"),
    read("extra_manifests", "addons"),
    copy("manage_firewall", "hosts[].system.firewall", Choice(&[("true", "open"), ("false", "keep")])).unless("open"),
    noted("airgap_dir", "to install offline, make a bundle with `kubewright bundle`, and pass `--bundle`"),
    only("k3s_server_location", "/var/lib/rancher/k3s"),
    lost("extra_install_envs"),
    harmless("systemd_dir user_kubectl kubeconfig"),
])];

fn translate(draft: &mut Draft) {
    common::name(draft, "cluster_context");
    draft.set("network.cni", "flannel", "");
    // The playbooks leave swap as it is.
    draft.set("system.swap", "keep", "");
    k3s_flags::token(draft, "token");
    // A host's name in the inventory stands for that host.
    let is_server = |draft: &Draft, endpoint: &str| {
        let named = draft.evaluator.inventory.host(endpoint);
        common::control_plane(draft).iter().any(|member| Some(member.host) == named)
            || common::is_control_plane_address(draft, endpoint)
    };
    let endpoint = draft.get_for(draft.first.host, "api_endpoint").as_ref().map(values::text);
    k3s_flags::translate(draft, true);
    let port = draft.get_as("api_port", Number).filter(|port| *port != 6443);
    match endpoint {
        Some(address) if !is_server(draft, &address) => {
            draft.set(
                "api",
                values::compact(json!({"address": address, "provider": "external", "port": port})),
                "api_endpoint",
            );
        }
        _ if port.is_some() => draft.lose("api_port", "servers listen on port 6443"),
        Some(address) => common::san(draft, &address, "api_endpoint"),
        None => {}
    }
    if draft.is_on("use_external_database") && draft.setting("kubernetes.k3s.externalDatastore").is_null() {
        draft.lose("use_external_database", "no `--datastore-endpoint` was found");
    }
    registries::k3s(draft, "registries_config_yaml");
    environment(draft);
    for path in values::items(&draft.get("extra_manifests").unwrap_or_default()).iter().map(values::text) {
        let stem = std::path::Path::new(&path).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        draft.push("addons", json!({"name": name.trim_matches('-'), "manifest": path}), "extra_manifests");
    }
}

fn environment(draft: &mut Draft) {
    const VARIABLE: &str = "extra_service_envs";
    let lines: Vec<_> = values::items(&draft.get(VARIABLE).unwrap_or_default()).iter().map(values::text).collect();
    let pairs = lines.iter().filter_map(|line| line.split_once('='));
    let environment: Json = pairs.map(|(name, value)| (name, value.trim_matches(['"', '\'']))).collect();
    common::proxy(draft, &environment, VARIABLE);
    for (name, _) in values::entries(&environment)
        .filter(|(name, _)| !names("http_proxy https_proxy no_proxy", &name.to_lowercase()))
    {
        draft.lose(VARIABLE, &format!("the cluster file has no setting for its `{name}`"));
    }
}
