//! Kubespray

mod balancer;
mod network;
mod table;

use std::collections::HashSet;

use serde_json::json;

use super::{Groups, Project, common, registries};
use crate::translate::{Draft, connection, values};

pub const PROJECT: Project = Project {
    title: "Kubespray",
    distribution: "kubeadm",
    cluster: "cluster",
    control_plane: Groups { names: "kube_control_plane kube-master kube_master", variable: None },
    workers: Groups { names: "kube_node kube-node", variable: None },
    signs: "kube_control_plane kube-master kube_master",
    derived: &[
        ("kube_control_plane", "kube-master kube_master"),
        ("kube_node", "kube-node"),
        ("calico_rr", "calico-rr"),
        ("k8s_cluster", "kube_control_plane kube_node calico_rr"),
    ],
    table: table::TABLE,
    translate,
};

fn translate(draft: &mut Draft) {
    common::name(draft, "cluster_name");
    let families = network::translate(draft);
    hosts(draft, &families);
    groups(draft);
    balancer::translate(draft);
    for variable in ["apiserver_loadbalancer_domain_name", "supplementary_addresses_in_ssl_keys"] {
        draft.list(variable).iter().for_each(|name| common::san(draft, name, variable));
    }
    dns(draft);
    images(draft);
    common::proxy_variables(draft);
    if !draft.setting("proxy").is_null() {
        draft
            .list("additional_no_proxy")
            .into_iter()
            .for_each(|name| draft.push("proxy.noProxy", name, "additional_no_proxy"));
    }
}

fn hosts(draft: &mut Draft, families: &[network::Family]) {
    let inventory = &draft.evaluator.inventory;
    let bastion = inventory.host("bastion").or(inventory.members("bastion").first().copied());
    let jump = bastion.map(|host| connection::jump(draft, host));
    for member in draft.members.clone().iter() {
        let name = draft.text_for(member.host, "kube_override_hostname").unwrap_or_default();
        common::node_name(draft, member, &name, "kube_override_hostname");
        let mut addresses = Vec::new();
        for family in families {
            let address = draft.text_for(member.host, family.ip);
            let known = address.clone().unwrap_or_else(|| values::text(&draft.host(member)["address"]));
            if draft.text_for(member.host, family.access_ip).is_some_and(|access| access != known) {
                draft.lose_for(member.host, family.access_ip, "hosts reach each other at their nodes' addresses");
            }
            addresses.extend(address);
        }
        common::node_addresses(draft, member, addresses, "ip");
        if draft.host(member)["ssh"]["jump"].is_null() && draft.host(member)["local"].is_null() {
            draft.set_on(member, "ssh.jump", jump.clone(), "bastion");
        }
    }
}

fn groups(draft: &mut Draft) {
    let [nodes, etcd, reflectors] = ["kube_node", "etcd", "calico_rr"]
        .map(|group| HashSet::<_>::from_iter(draft.evaluator.inventory.members(group)));
    let control_plane = common::control_plane(draft);
    if !etcd.is_empty() && etcd != control_plane.iter().map(|member| member.host).collect() {
        draft.lose("[etcd]", "etcd runs on the control-plane hosts, all of them and no others");
    }
    if !reflectors.is_empty() {
        draft.lose("[calico_rr]", "there are no route reflectors");
    }
    if control_plane.iter().any(|member| nodes.contains(&member.host)) {
        if common::has_workers(draft) {
            draft.set("controlPlane.schedulable", true, "");
        }
        for member in control_plane.iter().filter(|member| !nodes.contains(&member.host)) {
            let mut taints = values::list(&draft.host(member)["taints"]);
            taints.push("node-role.kubernetes.io/control-plane:NoSchedule".into());
            draft.set_on(member, "taints", taints, "node_taints");
        }
    }
}

/// CoreDNS's usual configuration, with other servers to ask.
fn dns(draft: &mut Draft) {
    let servers = draft.list("upstream_dns_servers");
    let domain = draft.text("dns_domain").unwrap_or_else(|| "cluster.local".into());
    let is_word = |text: &String| text.chars().all(|c| c.is_ascii_alphanumeric() || ".:[]-/".contains(c));
    if !servers.iter().chain([&domain]).all(is_word) {
        draft.lose("upstream_dns_servers", "a server or the domain is malformed");
    } else if !servers.is_empty() {
        let corefile = include_str!("Corefile").replace("DOMAIN", &domain).replace("SERVERS", &servers.join(" "));
        draft.set("dns.corefile", corefile, "upstream_dns_servers");
    }
}

fn images(draft: &mut Draft) {
    let upstream = ["registry.k8s.io", "k8s.gcr.io", "gcr.io/google-containers"];
    let repository = draft.text("kube_image_repo").filter(|name| !upstream.contains(&&**name));
    draft.set("artifacts.imageRepository", repository, "kube_image_repo");
    for (name, registry) in [("docker", "docker.io"), ("quay", "quay.io"), ("github", "ghcr.io"), ("gcr", "gcr.io")] {
        let variable = format!("{name}_image_repo");
        let replacement = draft.text(&variable).filter(|name| name != registry);
        registries::set(draft, registry, json!({"replacement": replacement}), &variable);
    }
    let runtime = draft.text_for(draft.first.host, "container_manager").unwrap_or_default();
    registries::insecure(draft, &format!("{runtime}_insecure_registries"));
    match &*runtime {
        "docker" => {
            let mirrors = draft.list("docker_registry_mirrors");
            registries::mirrors(draft, "docker.io", mirrors, "docker_registry_mirrors");
        }
        "crio" => registries::containerd(draft, "crio_registries"),
        _ => {
            registries::insecure(draft, "containerd_registries");
            registries::containerd(draft, "containerd_registries_mirrors");
        }
    }
    let variable = format!("{runtime}_registry_auth");
    for login in values::items(&draft.get(&variable).unwrap_or_default()) {
        registries::login(draft, &values::text(&login["registry"]), login, &variable);
    }
}
