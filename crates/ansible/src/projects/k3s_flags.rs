//! k3s's command line and `config.yaml`: the flags that have a setting become it, and the rest are passed through.

use std::collections::BTreeSet;

use kubewright_spec::Role;
use serde_json::Value as Json;

use super::{common, registries};
use crate::jinja::facts::Fact;
use crate::translate::table::names;
use crate::translate::values::{self, Kind};
use crate::translate::{Draft, Member};

/// The flags that are one setting of the cluster.
pub const SETTINGS: [(&str, &str, Kind); 7] = [
    ("cluster-cidr", "network.pods", Kind::List),
    ("service-cidr", "network.services", Kind::List),
    ("service-node-port-range", "network.nodePorts", Kind::Text),
    ("cluster-domain", "dns.domain", Kind::Text),
    ("secrets-encryption", "controlPlane.encryptSecrets", Kind::Flag),
    ("disable-kube-proxy", "network.kubeProxy.mode", Kind::Choice(&[("true", "none"), ("false", "iptables")])),
    ("cluster-init", "kubernetes.k3s.datastore", Kind::Choice(&[("true", "etcd"), ("false", "")])),
];
/// The flags that are secrets, each with its setting and environment variable.
pub const SECRETS: [(&str, &str, &str); 7] = [
    ("token", "kubernetes.k3s.token", "K3S_TOKEN"),
    ("agent-token", "kubernetes.k3s.agentToken", "K3S_AGENT_TOKEN"),
    ("datastore-endpoint", "kubernetes.k3s.externalDatastore.endpoint", "K3S_DATASTORE_ENDPOINT"),
    ("etcd-s3-access-key", "kubernetes.k3s.secretServerArgs.etcd-s3-access-key", "K3S_S3_ACCESS_KEY"),
    ("etcd-s3-secret-key", "kubernetes.k3s.secretServerArgs.etcd-s3-secret-key", "K3S_S3_SECRET_KEY"),
    ("etcd-s3-session-token", "kubernetes.k3s.secretServerArgs.etcd-s3-session-token", "K3S_S3_SESSION_TOKEN"),
    ("vpn-auth", "kubernetes.k3s.secretServerArgs.vpn-auth", "K3S_VPN_AUTH"),
];
/// Flags that may be repeated. Of any other, the last counts.
const REPEATED: &str = "*-arg disable tls-san node-* cluster-cidr service-cidr cluster-dns airgap-extra-registry";
const MASTER_TAINTS: &str = "node-role.kubernetes.io/master node-role.kubernetes.io/control-plane";
/// The samples' tokens, which everyone knows.
const PUBLIC_TOKENS: [&str; 3] = ["some-SUPER-DEDEUPER-secret-password", "changeme!", "mytoken"];

/// One host's flags.
struct Flags {
    member: Member,
    variable: &'static str,
    flags: Vec<(String, String)>,
}

impl Flags {
    /// As in k3s, a flag on the command line hides that key of the file.
    fn read(draft: &mut Draft, member: Member, has_files: bool) -> Self {
        let (mut variable, file) = match member.role {
            Role::ControlPlane => ("extra_server_args", "server_config_yaml"),
            Role::Worker => ("extra_agent_args", "agent_config_yaml"),
        };
        let line = draft.text_for(member.host, variable).or_else(|| draft.evaluator.salvage(member.host, variable));
        let line = line.unwrap_or_default();
        let mut flags =
            values::flags(&line).map_err(|why| draft.lose_for(member.host, variable, why)).unwrap_or_default();
        flags.iter_mut().filter(|(name, _)| name == "no-deploy").for_each(|(name, _)| *name = "disable".into());
        if let Some(written) = has_files.then(|| draft.get_for(member.host, file)).flatten() {
            let config = registries::embedded(written).filter(|config| config.is_object() || config.is_null());
            if config.is_none() {
                draft.lose_for(member.host, file, "it is not a YAML map");
            }
            let given: BTreeSet<_> = flags.iter().map(|(name, _)| name.clone()).collect();
            for (name, value) in config.iter().flat_map(values::entries).filter(|(name, _)| !given.contains(*name)) {
                let text = |item: &Json| match item.as_u64() {
                    // YAML 1.1 has read `0644` as octal.
                    Some(mode @ ..=0o777) if name == "write-kubeconfig-mode" && mode != 400 && mode != 440 => {
                        format!("{mode:o}")
                    }
                    _ => values::text(item),
                };
                flags.extend(
                    values::items(value).iter().map(|item| (name.trim_end_matches('+').to_owned(), text(item))),
                );
            }
            variable = if given.is_empty() { file } else { variable };
        }
        Self { member, variable, flags }
    }

    fn take(&mut self, name: &str) -> Vec<String> {
        let mut taken: Vec<_> = self.flags.extract_if(.., |(flag, _)| flag == name).map(|(_, value)| value).collect();
        if taken.len() > 1 && !names(REPEATED, name) {
            taken.drain(..taken.len() - 1);
        }
        taken
    }

    fn take_list(&mut self, name: &str) -> Vec<String> {
        values::list(&self.take(name).into())
    }
}

/// `has_files` says whether the project has `server_config_yaml` and `agent_config_yaml`.
pub fn translate(draft: &mut Draft, has_files: bool) {
    let mut hosts: Vec<_> = draft.members.clone().iter().map(|member| Flags::read(draft, *member, has_files)).collect();
    nodes(draft, &mut hosts);
    let (servers, agents) = hosts.split_at_mut(common::control_plane(draft).len());
    taints(draft, servers, agents);
    cluster(draft, servers);
    for agent in agents.iter_mut() {
        // Agents are given these by Kubewright.
        agent.flags.retain(|(name, _)| !names("server token", name));
    }
    pass_through(draft, servers, "kubernetes.k3s.serverArgs");
    pass_through(draft, agents, "kubernetes.k3s.agentArgs");
}

fn nodes(draft: &mut Draft, hosts: &mut [Flags]) {
    let mut flannel = Vec::new();
    for host in hosts {
        let (member, variable) = (host.member, host.variable);
        let addresses = host.take_list("node-ip");
        let interface = host.take("flannel-iface").pop();
        let interface = interface.filter(|name| Fact::read(name).is_none());
        let advertised = host.take_list("advertise-address");
        if advertised.iter().any(|address| !addresses.contains(address)) && !addresses.is_empty() {
            draft.lose_for(member.host, variable, "`--advertise-address` is not the node's address");
        }
        // With no address of its own, a node has the one on Flannel's interface.
        if addresses.is_empty() {
            draft.set_on(&member, "interface", interface.clone(), variable);
        }
        common::node_addresses(draft, &member, if addresses.is_empty() { advertised } else { addresses }, variable);
        let is_nodes_own = interface.as_ref().is_none_or(|name| draft.host(&member)["interface"] == **name);
        flannel.push((member, variable, interface, is_nodes_own));

        host.take("node-name").iter().for_each(|name| common::node_name(draft, &member, name, variable));
        let labels = host.take_list("node-label");
        let labels = labels.iter().map(|label| label.split_once('=').unwrap_or((label, "")));
        draft.set_on(&member, "labels", labels.collect::<Json>(), variable);
    }
    let Some((member, variable, interface, _)) = flannel.iter().find(|(.., is_nodes_own)| !is_nodes_own) else {
        return;
    };
    if *draft.setting("network.cni") != "flannel" {
    } else if flannel.iter().all(|(_, _, other, _)| other == interface) {
        draft.set("network.flannel.interface", interface.clone(), variable);
    } else {
        let note = "`--flannel-iface` differs between hosts, so Flannel uses the interface with each node's address";
        draft.note_for(member.host, variable, note);
    }
}

/// The taint that keeps pods off all servers becomes `controlPlane.schedulable`.
fn taints(draft: &mut Draft, servers: &mut [Flags], agents: &mut [Flags]) {
    let is_master = |taint: &String| {
        taint.ends_with(":NoSchedule") && names(MASTER_TAINTS, taint.split(['=', ':']).next().unwrap_or_default())
    };
    let all: Vec<_> =
        servers.iter_mut().chain(agents.iter_mut()).map(|host| (host.take_list("node-taint"), &*host)).collect();
    let mut of_servers = all.iter().filter(|(_, host)| host.member.role == Role::ControlPlane);
    let is_closed = common::has_workers(draft) && of_servers.all(|(taints, _)| taints.iter().any(is_master));
    if common::has_workers(draft) && !is_closed {
        draft.set("controlPlane.schedulable", true, "extra_server_args");
    }
    for (mut taints, host) in all {
        taints.retain(|taint| !(is_closed && host.member.role == Role::ControlPlane && is_master(taint)));
        draft.set_on(&host.member, "taints", taints, host.variable);
    }
}

/// The first server's values of a flag that all servers share.
fn shared(draft: &mut Draft, servers: &mut [Flags], name: &str) -> Vec<String> {
    let mut all =
        servers.iter_mut().map(|server| (server.take(name), &*server)).filter(|(values, _)| !values.is_empty());
    let first = all.next().map(|(values, _)| values).unwrap_or_default();
    for (_, server) in all.filter(|(other, _)| *other != first) {
        draft.lose_for(server.member.host, server.variable, &format!("`--{name}` differs between servers"));
    }
    first
}

fn cluster(draft: &mut Draft, servers: &mut [Flags]) {
    let variable = servers.first().map_or("", |server| server.variable);
    for (setting, default) in [("network.pods", "10.42.0.0/16"), ("network.services", "10.43.0.0/16")] {
        if draft.setting(setting).is_null() {
            draft.set(setting, [default].as_slice(), "");
        }
    }
    for (name, setting, kind) in SETTINGS {
        let given = shared(draft, servers, name);
        if !given.is_empty() {
            draft.set(setting, kind.convert(&values::one_or_all(given)), variable);
        }
    }
    for (name, setting, environment) in SECRETS {
        if let Some(value) = shared(draft, servers, name).pop() {
            let secret = draft.withhold(variable, environment, &value);
            draft.set(setting, secret, variable);
        }
    }
    let is_flannel = *draft.setting("network.cni") == "flannel";
    match shared(draft, servers, "flannel-backend").pop().as_deref() {
        Some("none") if is_flannel => draft.set("network.cni", "none", variable),
        None | Some("none" | "vxlan") => {}
        Some(backend) => draft.set("network.flannel.backend", backend.trim_end_matches("-native"), variable),
    }
    let mut disabled = values::list(&shared(draft, servers, "disable").into());
    let lacks_policy = shared(draft, servers, "disable-network-policy").iter().any(|value| value == "true");
    disabled.extend((lacks_policy && *draft.setting("network.cni") == "flannel").then(|| "network-policy".into()));
    let has_servicelb = disabled.extract_if(.., |name| name == "servicelb").count() == 0;
    disabled.into_iter().for_each(|name| draft.push("kubernetes.k3s.disable", name, variable));
    if draft.setting("loadBalancer.provider").is_null() {
        draft.set("loadBalancer.provider", if has_servicelb { "servicelb" } else { "none" }, variable);
    } else if has_servicelb {
        draft.note(variable, "k3s's own `servicelb` is turned off, since another load balancer serves Services");
    }
    for server in servers {
        server.take("server");
        server.take_list("tls-san").iter().for_each(|name| common::san(draft, name, server.variable));
    }
}

/// What all hosts of a role have goes to `setting`, and the rest to each host.
fn pass_through(draft: &mut Draft, hosts: &mut [Flags], setting: &str) {
    let flags: BTreeSet<_> = hosts.iter().flat_map(|host| &host.flags).map(|(name, _)| name.clone()).collect();
    for name in flags {
        let all: Vec<_> = hosts.iter_mut().map(|host| (host.take(&name), &*host)).collect();
        let argument = |values: &[String]| values::grouped(values.iter().map(|value| (name.clone(), value.clone())));
        match &all[..] {
            [(first, host), rest @ ..] if rest.iter().all(|(other, _)| other == first) => {
                draft.set(setting, argument(first), host.variable);
            }
            _ => all
                .iter()
                .for_each(|(values, host)| draft.set_on(&host.member, "k3sArgs", argument(values), host.variable)),
        }
    }
}

/// Sets the token that servers join with.
pub fn token(draft: &mut Draft, variable: &str) {
    let value = draft.evaluator.get(draft.first.host, variable).ok().flatten().unwrap_or_default();
    if PUBLIC_TOKENS.contains(&&*values::text(&value)) {
        return draft
            .note(variable, "the sample's token is public: a new cluster gets its own, a running one keeps it");
    }
    let secret = draft.secret_for(draft.first.host, variable, "K3S_TOKEN");
    draft.set("kubernetes.k3s.token", secret, variable);
}
