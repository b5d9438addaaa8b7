//! What stands in the way of taking over a k3s cluster. Pure.

use kubewright_components::distribution::{K3S_AGENT_TOKEN, K3S_SERVER_TOKEN};
use kubewright_resources::host::Part;
use kubewright_spec::{Arguments, Spec};
use serde_json::Value;

use super::evidence::{Evidence, document, flags};
use super::losses::{lost, wanted_text};
use crate::Problem;
use crate::pki::{Authority, Tokens};

pub(super) const DROP_INS: &str = "/etc/rancher/k3s/config.yaml.d";
const CONFIG: &str = "/etc/rancher/k3s/config.yaml";
const REGISTRIES: &str = "/etc/rancher/k3s/registries.yaml";

/// These count only at a first start, or are read from the cluster itself.
const SPENT: [&str; 13] = [
    "agent-token",
    "agent-token-file",
    "cluster-init",
    "kubeconfig-output",
    "node-ip",
    "node-label",
    "node-name",
    "node-taint",
    "s",
    "server",
    "t",
    "token",
    "token-file",
];
/// What all servers must agree on, so that it can't change one server at a time: each flag, its default, and its place
/// in the cluster file.
const SHARED: [(&str, &str, &str); 8] = [
    ("cluster-cidr", "10.42.0.0/16", "network.pods"),
    ("cluster-domain", "cluster.local", "dns.domain"),
    ("disable", "", "kubernetes.k3s.disable` and `loadBalancer.provider"),
    ("disable-kube-proxy", "false", "network.kubeProxy.mode"),
    ("disable-network-policy", "false", "kubernetes.k3s.disable"),
    ("flannel-backend", "vxlan", "network.cni` and `network.flannel.backend"),
    ("secrets-encryption", "false", "controlPlane.encryptSecrets"),
    ("service-cidr", "10.43.0.0/16", "network.services"),
];
/// The variables whose names are not their flags'.
const VARIABLES: [(&str, &str); 2] = [("url", "server"), ("kubeconfig-mode", "write-kubeconfig-mode")];

/// A server's keys, with the tokens that it has stored itself.
pub(super) fn authority(evidence: &Evidence) -> Option<Authority> {
    let stored = ["token", "agent-token"].map(|name| evidence.get(&format!("/var/lib/rancher/k3s/server/{name}")));
    let [server, agent] = Tokens::of_running(stored)?;
    Authority::from_files(|path| match path {
        K3S_SERVER_TOKEN => &server,
        K3S_AGENT_TOKEN => &agent,
        _ => evidence.get(path),
    })
}

/// The words of each of a unit's settings of this `name`.
fn unit_setting(unit: &str, name: &str) -> Vec<Vec<String>> {
    let unit = format!("{unit}\n").replace("\\\n", " ").replace("%%", "%");
    let values = unit.lines().filter_map(|line| line.trim_start().strip_prefix(name)?.strip_prefix('='));
    values.map(|value| shlex::split(value).unwrap_or_default()).collect()
}

/// The words of the command that runs k3s.
fn command(evidence: &Evidence) -> Vec<String> {
    let unit = evidence.k3s_unit().and_then(|name| evidence.unit(name)).unwrap_or_default();
    unit_setting(unit, "ExecStart").pop().unwrap_or_default()
}

/// The text of the file in which the install script puts variables.
fn environment_file(evidence: &Evidence) -> &str {
    evidence.get(&format!("/etc/systemd/system/{}.service.env", evidence.k3s_unit().unwrap_or_default()))
}

/// The variables that the unit gives k3s.
fn environment(evidence: &Evidence) -> Vec<(String, String)> {
    let name = evidence.k3s_unit().unwrap_or_default();
    let file = environment_file(evidence).lines().filter_map(shlex::split);
    let words = unit_setting(evidence.unit(name).unwrap_or_default(), "Environment").into_iter().chain(file).flatten();
    words.filter_map(|word| word.split_once('=').map(|(name, value)| (name.into(), value.into()))).collect()
}

/// Adds the keys of one of k3s's files. One that ends in `+` adds to what is there.
fn read_file(settings: &mut Arguments, text: &str) {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    for (key, value) in document(text).as_object().into_iter().flatten() {
        let values = settings.0.entry(key.trim_end_matches('+').into()).or_default();
        values.retain(|_| key.ends_with('+'));
        values.extend(value.as_array().map_or_else(|| vec![plain(value)], |items| items.iter().map(plain).collect()));
    }
}

/// What k3s is told, by its environment, its files and its command line.
pub(super) fn settings(evidence: &Evidence) -> Arguments {
    let mut settings = Arguments::default();
    for (variable, value) in environment(evidence) {
        let Some(name) = variable.strip_prefix("K3S_").map(|name| name.to_lowercase().replace('_', "-")) else {
            continue;
        };
        settings.set(VARIABLES.iter().find(|(own, _)| *own == name).map_or(&name, |(_, flag)| flag), value);
    }
    let drop_ins = evidence.files_in(DROP_INS).filter(|(path, _)| path.ends_with(".yaml") || path.ends_with(".yml"));
    for text in [evidence.get(CONFIG)].into_iter().chain(drop_ins.map(|(_, text)| text)) {
        read_file(&mut settings, text);
    }
    for (name, values) in flags(command(evidence).iter().map(String::as_str)).0 {
        settings.0.entry(name).or_default().extend(values);
    }
    settings
}

/// The values of a flag, in one form however they were written.
fn values(settings: &Arguments, name: &str) -> Vec<String> {
    let given = settings.0.get(name).into_iter().flatten();
    let mut values: Vec<String> = match name {
        "disable" | "tls-san" => given.flat_map(|list| list.split(',')).map(|item| item.trim().into()).collect(),
        _ if name.ends_with("-arg") => given.map(|flag| flag.trim_start_matches('-').into()).collect(),
        // An unquoted mode is a number, which loses its leading zero.
        _ if name.ends_with("-mode") => {
            given.last().map(|mode| mode.trim_start_matches('0').into()).into_iter().collect()
        }
        _ if name.ends_with("-cidr") => vec![given.cloned().collect::<Vec<_>>().join(",")],
        _ => given.last().cloned().into_iter().collect(),
    };
    values.retain(|value| !value.is_empty());
    values.sort();
    values.dedup();
    values
}

/// The settings of a host's k3s that its `parts` would change.
pub(super) fn losses(spec: &Spec, is_server: bool, evidence: &Evidence, parts: &[Part]) -> Vec<Problem> {
    let command = command(evidence);
    if command.first().is_none_or(|program| !program.ends_with("/k3s")) || command.iter().any(|word| word.contains('$'))
    {
        let problem = Problem::new("its unit starts k3s in a way that does not show its arguments");
        return vec![problem.hint("write the plain command in `ExecStart`, without variables")];
    }
    let (found, mut wanted, mut problems) = (settings(evidence), Arguments::default(), Vec::new());
    for path in [CONFIG, &format!("{DROP_INS}/kubewright-secrets.yaml")] {
        read_file(&mut wanted, wanted_text(parts, path));
    }
    for (name, default, key) in SHARED.into_iter().filter(|_| is_server) {
        let [found, wanted] = [&found, &wanted].map(|settings| values(settings, name).join(","));
        let [found, wanted] = [&found, &wanted].map(|value| if value.is_empty() { default } else { value });
        problems
            .extend((found != wanted).then(|| lost("k3s", (name, if found.is_empty() { "[]" } else { found }), key)));
    }
    let is_plain = |name: &&String| !SPENT.contains(&name.as_str()) && SHARED.iter().all(|(own, ..)| own != name);
    for name in found.0.keys().filter(is_plain) {
        let key = match name.as_str() {
            "tls-san" => "controlPlane.sans",
            "flannel-iface" => "hosts[].interface",
            "datastore-endpoint" => "kubernetes.k3s.externalDatastore",
            _ if is_server => "kubernetes.k3s.serverArgs",
            _ => "kubernetes.k3s.agentArgs",
        };
        // k3s puts each server's address in its certificate unasked.
        let is_host = |value: &String| name == "tls-san" && spec.hosts.iter().any(|host| host.address == *value);
        let kept = values(&wanted, name);
        let gone = values(&found, name).into_iter().filter(|value| !kept.contains(value) && !is_host(value));
        problems.extend(gone.map(|value| lost("k3s", (name, &value), key)));
    }

    for (name, _) in environment(evidence).iter().filter(|(name, _)| !name.starts_with("K3S_")) {
        let name = name.as_str();
        if name.to_uppercase().ends_with("_PROXY") {
            problems.extend(spec.proxy.is_none().then(|| lost("k3s", (name, "…"), "proxy")));
        } else if environment_file(evidence).contains(name) {
            let remedy = "move it to an `Environment` line in a drop-in of that unit";
            problems
                .push(Problem::new(format!("k3s gets `{name}` from a file that would no longer be read")).hint(remedy));
        }
    }
    problems.extend(registry_losses(&document(evidence.get(REGISTRIES)), &document(wanted_text(parts, REGISTRIES))));
    problems
}

/// Endpoints are written in many ways, so only what is said of each registry is compared, and not how.
fn registry_losses(found: &Value, wanted: &Value) -> Vec<Problem> {
    let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let mut problems = Vec::new();
    for (section, hosts) in entries(found) {
        for (host, settings) in entries(&hosts) {
            let gone = entries(&settings).into_iter().filter(|(name, _)| wanted[&section][&host][name].is_null());
            problems
                .extend(gone.map(|(name, _)| lost("k3s", (&format!("{section}.{host}.{name}"), "…"), "registries")));
        }
    }
    problems
}
