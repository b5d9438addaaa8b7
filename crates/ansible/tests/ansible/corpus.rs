//! Real inventories, each with what `ansible-inventory` made of it and what it should become.

use std::fs;
use std::path::{Path, PathBuf};

use kubewright_ansible::{Inventory, translate};
use serde_json::{Value, json};

use crate::{PASSWORD, repository, request, skip};

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Each folder, with its `case.json` and its inventory.
fn cases() -> Vec<(PathBuf, Value, PathBuf)> {
    let Ok(folders) = fs::read_dir(repository("../shared/inventories")) else {
        skip("there is no ../shared/inventories");
        return Vec::new();
    };
    let case = |folder: PathBuf| {
        let case = read(&folder.join("case.json"));
        let inventory = folder.join(case["inventory"].as_str().unwrap());
        (folder, case, inventory)
    };
    let cases: Vec<_> = folders.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).map(case).collect();
    assert!(cases.len() >= 24);
    cases
}

#[test]
fn groups_and_variables_are_ansibles() {
    for (folder, _, inventory) in cases() {
        let mut expected = read(&folder.join("expected.json"));
        expected["_meta"].as_object_mut().unwrap().remove("profile");
        let listed = Inventory::read(&request(&inventory, Some(PASSWORD))).unwrap().list();
        assert_eq!(listed, expected, "{}", folder.display());
    }
}

#[test]
fn each_becomes_its_cluster_from_its_files_and_from_its_listing() {
    for (folder, case, inventory) in cases() {
        for inventory in [inventory, folder.join("expected.json")] {
            let translation = translate(&request(&inventory, Some(PASSWORD))).unwrap();
            let file = &translation.document;
            let hosts = |role: &str| -> Vec<_> {
                let hosts = file["hosts"].as_array().unwrap().iter();
                hosts.filter(|host| host["role"] == role).map(|host| &host["address"]).collect()
            };
            let is_other = translation.losses.iter().any(|loss| loss.key == "kube_network_plugin");
            let flavor = match translation.project {
                "timothystewart6/k3s-ansible" => "k3s-ansible",
                "k3s-io/k3s-ansible" => "k3s-io",
                "Kubespray" => "kubespray",
                _ => "vexxhost",
            };
            let found = json!({
                "flavor": flavor,
                "inventory": case["inventory"],
                "source": case["source"],
                "control_plane": hosts("control-plane"),
                "workers": hosts("worker"),
                "vip": file["api"]["address"],
                "cni": if is_other && file["network"]["cni"] == "none" { Some("other") } else { file["network"]["cni"].as_str() },
                "load_balancer": file["loadBalancer"]["provider"],
                "version": file["kubernetes"]["version"],
            });
            assert_eq!(found, case, "{}", inventory.display());
            assert_eq!(serde_saphyr::from_str::<Value>(&translation.text).unwrap(), *file);

            let objections = translation.check().err().unwrap_or_default();
            let said = format!("{} {:?} {objections:?}", translation.text, translation.losses);
            for unwanted in ["example-password", "example-token", "example-k3s-token", "unknown key", "\u{e000}"] {
                assert!(!said.contains(unwanted), "{}: `{unwanted}` in {said}", inventory.display());
            }
        }
    }
}
