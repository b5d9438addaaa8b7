//! A cluster straight from an Ansible inventory.
#![cfg(test)]

mod support;

use std::fs;

use support::{Lab, Ran};

const HOSTS: &str = "[kube_control_plane]
node1 ansible_host=10.77.0.11 ip=10.77.0.11

[etcd:children]
kube_control_plane

[kube_node]
node1

[all:vars]
ansible_user=guarded
ansible_ssh_common_args='-o PubkeyAuthentication=no'
";

/// `upstream_dns_servers` also gives the lab's CoreDNS a Corefile that it can read.
const VARIABLES: &str = r#"kube_network_plugin: bridge
kube_proxy_mode: iptables
kube_service_addresses: 10.233.0.0/18
kube_pods_subnet: "{{ '10.233.0.0' | ansible.utils.ipmath(64 * 256) }}/18"
upstream_dns_servers: [10.77.0.1]
enable_nodelocaldns: no
helm_enabled: false
node_labels: {from: "{{ inventory_hostname }}"}
kubelet_max_pods: 77
ansible_password: "{{ vault_password }}"
ansible_become_password: "{{ vault_password }}"
"#;

#[test]
fn a_kubespray_inventory_builds_a_cluster_with_its_vaulted_passwords() {
    let lab = Lab::bare_for("hosts: [{address: 10.77.0.11, role: control-plane}]");
    let password = fs::read_to_string(lab.path("sudo-password")).unwrap();
    lab.on("cp1", "echo 'PasswordAuthentication yes' >/etc/ssh/sshd_config.d/00-password.conf; systemctl reload ssh");

    let inventory = lab.path("inventory");
    let variables = inventory.join("group_vars/k8s_cluster");
    fs::create_dir_all(&variables).unwrap();
    fs::write(inventory.join("inventory.ini"), HOSTS).unwrap();
    fs::write(variables.join("k8s-cluster.yml"), VARIABLES).unwrap();
    fs::write(variables.join("vault.yml"), format!("vault_password: '{password}'\n")).unwrap();
    fs::write(lab.path("vault-password"), "example\n").unwrap();
    let vault = format!("--vault-password-file {}", lab.path("vault-password").display());
    let mut encrypt = std::process::Command::new("ansible-vault");
    encrypt.env("LC_ALL", "C.UTF-8").arg("encrypt").args(vault.split(' ')).arg(variables.join("vault.yml"));
    Ran::of(&mut encrypt).ok();
    let run = |command: &str| lab.kubewright(&format!("{command} -i {} {vault}", inventory.display()));

    run("apply --yes -e metrics_server_enabled=true").exits(2).says(&["metrics_server_enabled: not carried over"]);
    run("apply --yes -e ansible_password=wrong").exits(2).says(&["Permission denied"]);
    let built = run("apply --yes").ok();
    assert!(!format!("{}{}", built.stdout, built.stderr).contains(&password));
    run("verify").ok();
    run("plan --check").ok();
    let kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf get node node1 -o";
    let node = lab.on(
        "cp1",
        &format!("{kubectl} jsonpath='{{.metadata.labels.from}} {{.spec.podCIDR}} {{.status.capacity.pods}}'"),
    );
    assert_eq!(node, "node1 10.233.64.0/24 77");

    // The imported file is the same cluster.
    lab.write_file(&run("import").ok().stdout);
    let mut plan = lab.command(&["kubewright", "plan", "--check"]);
    Ran::of(plan.env("SSH_PASSWORD", &password).env("SUDO_PASSWORD", &password)).ok();
}
