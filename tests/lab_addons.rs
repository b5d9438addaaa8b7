//! Add-ons, Helm releases and kube-proxy's modes, with pods that really run.
#![cfg(test)]

mod support;

use std::fs;
use std::process::Command;

use support::{Lab, Ran, eventually};

const NONE: [&str; 0] = [];
const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {a: b}}\n";

#[test]
fn add_ons_are_installed_changed_and_removed() {
    let lab = Lab::bare_for("hosts: [{address: 10.77.0.11, role: control-plane}]");
    let (plain, fixtures) = (lab.file(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"));
    Ran::of(Command::new("tar").args(["-C", fixtures, "-czf"]).arg(lab.path("page.tgz")).arg("page")).ok();
    fs::write(lab.path("settings.yaml"), format!("{SETTINGS}---\n{}", SETTINGS.replace("one", "two"))).unwrap();
    lab.write_file(&format!(
        "{plain}
network: {{kubeProxy: {{mode: iptables}}}}
addons:
  - {{name: settings, manifest: settings.yaml, namespace: shop}}
  - {{name: page, chart: page.tgz, namespace: shop, values: {{greeting: first, password: hunter2-hunter2, claim: true}}}}
"
    ));
    let shows = |greeting: &str| {
        let address = lab.kubectl("-n shop get service page -o jsonpath={.spec.clusterIP}");
        let fetch = format!(
            "timeout 2 bash -c 'exec 3<>/dev/tcp/{address}/80; printf \"GET / HTTP/1.0\\r\\n\\r\\n\" >&3; cat <&3' || :"
        );
        eventually(greeting, || lab.on("cp1", &fetch).ends_with(greeting).then_some(()));
    };
    lab.apply();
    shows("first");
    assert_eq!(lab.apply(), NONE);

    lab.edit("greeting: first, password: hunter2", "greeting: second, password: hunter3");
    lab.edit("mode: iptables", "mode: nftables");
    fs::write(lab.path("settings.yaml"), SETTINGS).unwrap();
    let plan = lab.kubewright("plan").ok().says(&["greeting: second", "remove  ConfigMap shop/two", "kube-proxy"]);
    assert!(!plan.stdout.contains("hunter"), "{}", plan.stdout);
    lab.apply();
    shows("second");
    assert_eq!(
        lab.on("cp1", "nft list tables | grep -c 'ip kube-proxy'; iptables-save | grep -c KUBE-SVC || :"),
        "1\n0"
    );
    assert_eq!(lab.kubectl("-n shop get configmaps one two --ignore-not-found -o name"), "configmap/one");
    assert_eq!(lab.apply(), NONE);

    // The pod's own reason ends the wait, where its deadline would have said nothing of the kind.
    lab.edit("greeting: second", "image: registry.invalid/page:1");
    let failed = lab.kubewright("apply --yes").exits(1).says(&["pod page-", "on cp1", "registry.invalid/page:1"]);
    let waited = failed
        .stderr
        .split_once("to roll out after ")
        .and_then(|(_, rest)| rest.split(' ').next()?.parse::<u32>().ok());
    assert!(waited.is_some_and(|seconds| seconds < 600), "{}", failed.stderr);

    lab.write_file(&plain);
    lab.apply();
    let left = lab.kubectl("-n shop get deployments,services,secrets,persistentvolumeclaims -o name");
    assert_eq!(left, "persistentvolumeclaim/page");
    assert_eq!(lab.apply(), NONE);
}
