//! `import`, and `-i` where it needs no host.
#![cfg(test)]

mod support;

use std::fs;
use std::process::Command;

use support::{KUBEWRIGHT, Ran};

const INVENTORY: &str = "[kube_control_plane]
cp1 ansible_host=127.0.0.1 ansible_port=1 ansible_become_password=hunter2
[k8s_cluster:children]
kube_control_plane
[k8s_cluster:vars]
kube_network_plugin=weave
";

fn run(inventory: &str, arguments: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("hosts"), inventory).unwrap();
    let mut command = Command::new(KUBEWRIGHT);
    Ran::of(command.current_dir(&folder).env_remove("ANSIBLE_VAULT_PASSWORD_FILE").args(arguments.split(' ')))
}

#[test]
fn import_prints_the_file_and_names_what_it_lacks() {
    let said = ["hosts:6: kube_network_plugin: not carried over", "$SUDO_PASSWORD", "1.20 is not supported"];
    let text = run(INVENTORY, "import hosts -e kube_version=1.20.1").ok().says(&said);
    let json = run(INVENTORY, "import hosts -e kube_version=1.20.1 --output json").ok().json();
    assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&text.stdout).unwrap(), json);
    assert_eq!(json["network"]["cni"], "none");
    assert!(!format!("{}{}", text.stdout, text.stderr).contains("hunter2"));
}

#[test]
fn every_command_refuses_an_inventory_that_would_lose_a_setting() {
    for command in ["validate", "plan", "apply --yes", "verify", "render out", "kubeconfig", "reset --yes", "status"] {
        let refused = run(INVENTORY, &format!("{command} -i hosts --output json")).exits(2).json();
        assert_eq!(refused["problems"][0]["key"], "kube_network_plugin", "{command}");
    }
    run(INVENTORY, "validate -i hosts -e kube_network_plugin=flannel").ok().says(&["hosts is valid"]);
}

#[test]
fn bad_input_is_refused() {
    let refused = run("[master]\na b\n", "import hosts --output json").exits(2).says(&["hosts:2: "]).json();
    assert_eq!((&refused["problems"][0]["file"], &refused["problems"][0]["line"]), (&"hosts".into(), &2.into()));
    run(INVENTORY, "import nothing").exits(2).says(&["nothing: cannot be read"]);
    run(INVENTORY, "import hosts --vault-password-file nothing").exits(2).says(&["nothing: cannot be read"]);
    run(INVENTORY, "validate -i hosts -f hosts").exits(2).says(&["each name a cluster"]);
    run(INVENTORY, "validate -e a=b").exits(2).says(&["are for an inventory"]);
}
