//! A bundle from a real registry and a file mirror, and a cluster from that bundle alone.
#![cfg(test)]

#[path = "offline/sites.rs"]
mod sites;
mod support;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Command;

use kubewright_artifacts::{Arch, Blob, BundleWriter, Product, Program};
use serde_json::{Value, json};
use sites::{MIRROR, PASSWORD, REGISTRY, Sites};
use support::{Lab, Ran};

const CHART: &str = "https://charts.example.test/page.tgz";

/// Publishes the lab's images and programs as upstream lays them out, and returns the cluster file's blocks for them.
///
/// The catalog pins upstream's builds of Kubernetes and Helm, which no mirror may replace. The lab's go into `seed.tar`.
async fn publish(lab: &Lab, sites: &Sites) -> String {
    let list = |key: &str| sites.stock[key].as_array().unwrap();
    for image in list("images") {
        let name = image["reference"].as_str().unwrap();
        sites.push(image, &name.parse().unwrap());
        if name.contains("busybox") {
            sites.push(image, &format!("{REGISTRY}/shop/page:1").parse().unwrap());
        }
    }
    let mut seed = BundleWriter::new();
    for (product, version) in sites.stock["versions"].as_object().unwrap() {
        seed.version(serde_json::from_value(json!(product)).unwrap(), version.as_str().unwrap().parse().unwrap());
    }
    let mut files: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for record in list("programs") {
        let text = |key: &str| record[key].as_str().unwrap();
        let product = serde_json::from_value(record["product"].clone()).unwrap();
        let version = text("version").parse().unwrap();
        let program = Program { product, version, arch: Arch::Amd64, name: text("name").into() };
        if [Product::Containerd, Product::Runc, Product::CniPlugins].contains(&product) {
            fs::hard_link(sites.blob(&record["digest"]), sites.folder.join(&program.name)).unwrap();
            files.entry(program.url().unwrap()).or_default().push(program.name);
        } else {
            seed.program(program, Blob::from_file(&sites.blob(&record["digest"])).unwrap());
        }
    }
    seed.write(&lab.path("seed.tar")).await.unwrap();
    for (url, names) in files {
        let script = match &*names[0] {
            "runc" => r#"cp runc "$0" && sha256sum "$0" >"${0%.*}.sha256sum""#,
            _ => r#"tar -c "$@" | gzip -1 >"$0" && sha256sum "$0" | tee "$0.sha256" >"$0.sha256sum""#,
        };
        Ran::of(Command::new("sh").args(["-c", script]).arg(sites.file(&url)).args(names).current_dir(&sites.folder))
            .ok();
    }
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    Ran::of(Command::new("tar").args(["-C", fixtures, "-czf"]).arg(sites.file(CHART)).arg("page")).ok();
    let digest = Blob::from_file(&sites.file(CHART)).unwrap().digest();
    fs::write(lab.path("password"), PASSWORD).unwrap();
    format!(
        "
registries:
  registry.k8s.io: {{mirrors: ['https://{REGISTRY}']}}
  docker.io: {{mirrors: ['https://{REGISTRY}']}}
  '{REGISTRY}': {{username: puller, password: {{file: password}}, ca: sites/ca.pem}}
artifacts: {{mirrors: [{{url: 'http://{MIRROR}'}}]}}
addons: [{{name: page, chart: '{CHART}', sha256: '{digest}', values: {{image: '{REGISTRY}/shop/page:1'}}}}]
"
    )
}

/// Runs `kubewright` in the lab's folder, with one of the test's caches and without the lab's bundle.
fn run(lab: &Lab, cache: &str, arguments: &str) -> Ran {
    let mut command = lab.command(&["kubewright"]);
    command.current_dir(lab.path("")).env("KUBEWRIGHT_BUNDLE", "").env("KUBEWRIGHT_CACHE", lab.path(cache));
    Ran::of(command.env_remove("KUBEWRIGHT_ARTIFACTS").args(arguments.split(' ')))
}

/// Flips one bit of a file. Doing so again mends it.
fn flip(path: &std::path::Path, offset: u64) {
    let (file, mut byte) = (File::options().read(true).write(true).open(path).unwrap(), [0]);
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[byte[0] ^ 1], offset).unwrap();
}

fn entry<'a>(contents: &'a Value, name: &str) -> &'a Value {
    let mut artifacts = contents["artifacts"].as_array().unwrap().iter();
    artifacts.find(|it| it["name"].as_str().unwrap().contains(name)).unwrap_or_else(|| panic!("no {name}: {contents}"))
}

#[tokio::test]
async fn a_cluster_is_built_from_a_bundle_alone() {
    let lab = Lab::bare_for("hosts: [{address: 10.77.0.11, role: control-plane}]\nnetwork: {cni: bridge}");
    let (mut sites, before) = (Sites::start(&lab), lab.picture("cp1"));
    let file = lab.file() + &publish(&lab, &sites).await;
    lab.write_file(&file);

    // Everything that is wrong is said at once, and no bundle is written.
    let listed = run(&lab, "online", "bundle --list --reuse seed.tar -o json").ok().json();
    let runc = sites.file(entry(&listed, "runc 1")["url"].as_str().unwrap());
    flip(&runc, 1000);
    fs::write(lab.path("password"), "hunter2").unwrap();
    let refused = run(&lab, "online", "bundle home.tar --reuse seed.tar").exits(2);
    let refused = refused.says(&["runc.amd64", "expected sha256:", "shop/page:1", "401 Unauthorized"]);
    assert!(!refused.stderr.contains("hunter2") && !lab.path("home.tar").exists());
    flip(&runc, 1000);
    fs::write(lab.path("password"), PASSWORD).unwrap();
    let packed = run(&lab, "online", "bundle home.tar --reuse seed.tar -o json").ok().json();
    let mut stocked = sites.stock["images"].as_array().unwrap().iter();
    let busybox = stocked.find(|image| image["reference"].as_str().unwrap().contains("busybox")).unwrap();
    assert_eq!(entry(&packed, "shop/page:1")["digest"], busybox["target"]["digest"]);

    sites.stop_registry();
    sites.requests.lock().unwrap().clear();
    let (bundle, apply) = (lab.path("home.tar"), "apply --yes --bundle home.tar");
    let length = packed["size"].as_u64().unwrap();
    flip(&bundle, length / 2);
    run(&lab, "offline", apply).exits(2).says(&["home.tar", "is corrupt"]);
    flip(&bundle, length / 2);
    let resize = |length| File::options().write(true).open(&bundle).unwrap().set_len(length).unwrap();
    resize(length - 1000);
    run(&lab, "offline", apply).exits(2).says(&["home.tar", "is truncated"]);
    resize(length);
    lab.write_file(&(file.replace("page:1", "page:2") + "api: {address: 10.77.0.10, provider: keepalived}\n"));
    run(&lab, "offline", apply).exits(2).says(&["not in the bundle", "shop/page:2", "haproxy", "keepalived"]);
    lab.write_file(&file);
    lab.assert_unchanged("cp1", &before);

    run(&lab, "offline", apply).ok();
    run(&lab, "offline", "verify --bundle home.tar").ok();
    assert_eq!(lab.kubectl("get deployment page -o jsonpath={.status.readyReplicas}"), "1");
    assert!(run(&lab, "offline", "plan --bundle home.tar -o json").ok().changes().is_empty());
    assert_eq!(*sites.requests.lock().unwrap(), [""; 0]);

    // The host downloads for itself what it has lost: a plain file, a member of a tarball, and an image.
    sites.restart_registry();
    lab.write_file(&file.replace("artifacts: {", "artifacts: {fetch: hosts, "));
    let lost = "/usr/local/sbin/runc /opt/cni/bin/tuning";
    let sums = lab.on("cp1", &format!("sha256sum {lost} && rm {lost}"));
    lab.on("cp1", "ctr -n k8s.io images rm docker.io/library/busybox:1.37.0 >/dev/null");
    flip(&runc, 1000);
    run(&lab, "online", "apply --yes").exits(2).says(&["10.77.0.11", "runc.amd64", "what came is not sha256:"]);
    assert_eq!(lab.on("cp1", &format!("ls {lost} /var/lib/kubewright/fetched 2>/dev/null || :")), "");
    flip(&runc, 1000);
    run(&lab, "online", "apply --yes").ok();
    assert_eq!(lab.on("cp1", &format!("sha256sum {lost}; ls /var/lib/kubewright/fetched 2>/dev/null || :")), sums);
    assert!(run(&lab, "online", "plan -o json").ok().changes().is_empty());
    let requests = sites.requests.lock().unwrap().join("\n");
    assert!(requests.contains("10.77.0.11 /github.com/containernetworking/"), "{requests}");
    let pulls = fs::read_to_string(sites.folder.join("registry.log")).unwrap();
    let is_own = |line: &str| line.starts_with("10.77.0.11 ") && line.contains("/library/busybox/blobs/");
    assert!(pulls.lines().any(|line| is_own(line) && line.contains(" 200 ")), "{pulls}");
}
