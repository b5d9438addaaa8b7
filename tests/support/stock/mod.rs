//! Clusters that stock kubeadm commands build: the baseline of the benchmark, and something to take over.

use std::fs;
use std::path::Path;
use std::process::Command;

use kubewright_artifacts::{Arch, Product, Sources, Store, catalog, default_cache, image_archive};
use tempfile::TempDir;
use tokio::io::AsyncRead;

use super::{Lab, Ran, VIP};

const FOLDERS: [(Product, &str); 4] = [
    (Product::Kubernetes, "usr/local/bin"),
    (Product::Containerd, "usr/local/bin"),
    (Product::Runc, "usr/local/sbin"),
    (Product::CniPlugins, "opt/cni/bin"),
];

/// How many control-plane hosts and workers a cluster has.
#[derive(Clone, Copy)]
pub struct Shape(pub u8, pub u8);

impl Shape {
    pub fn control_plane(self) -> Vec<String> {
        (0..self.0).map(|index| format!("10.77.0.{}", 11 + index)).collect()
    }

    pub fn workers(self) -> Vec<String> {
        (0..self.1).map(|index| format!("10.77.0.{}", 21 + index)).collect()
    }

    pub fn hosts(self) -> Vec<String> {
        [self.control_plane(), self.workers()].concat()
    }

    pub fn is_shared(self) -> bool {
        self.0 + self.1 > 1
    }

    /// Bare hosts, and their cluster file.
    pub fn boot(self) -> Lab {
        self.boot_at("1.34.3")
    }

    /// Like [`boot`](Self::boot), for a `version` of Kubernetes.
    pub fn boot_at(self, version: &str) -> Lab {
        let entry = |role| move |address| format!("  - {{address: {address}, role: {role}}}\n");
        let control_plane = self.control_plane().into_iter().map(entry("control-plane"));
        let hosts: String = control_plane.chain(self.workers().into_iter().map(entry("worker"))).collect();
        let api =
            if self.is_shared() { format!("api: {{address: {VIP}, provider: keepalived}}") } else { String::new() };
        let lab = Lab::bare_on(
            &format!("{{distribution: kubeadm, version: v{version}}}"),
            &format!("ssh: {{user: root}}\nnetwork: {{cni: bridge}}\n{api}\nhosts:\n{hosts}"),
        );
        // What an earlier round has left to be written must not slow this one.
        Ran::of(&mut Command::new("sync")).ok();
        lab
    }

    /// Waits until every node is Ready and a new pod reaches a Service by its name.
    pub fn await_finish(self, lab: &Lab) {
        let (nodes, image) = (self.hosts().len().to_string(), catalog::probe_image().to_string());
        lab.lab(&["ssh", "cp1", "--", "timeout", "300", "sh", "-c", include_str!("finish.sh"), "-", &nodes, &image]);
    }
}

/// The lab's own artifacts, laid out for `stock.sh`.
pub struct Stock(TempDir);

impl Stock {
    /// Unpacks what the lab's bundle has for Kubernetes `version`. That is not part of the baseline's time.
    #[tokio::main(flavor = "current_thread")]
    pub async fn unpack(lab: &Lab, shape: Shape, version: &str) -> Self {
        let ((store, arch), folder) = (supplies(lab), TempDir::new().unwrap());
        let kubernetes = version.parse().unwrap();
        let own = store.kubeadm_images(&kubernetes).unwrap();
        let (keepalived, haproxy) = (catalog::keepalived_image(), catalog::haproxy_image());
        let probe = catalog::probe_image();
        let worker = vec![&own.pause, &own.proxy, &own.coredns, &probe];
        let servers = [&own.etcd, &own.api_server, &own.controller_manager, &own.scheduler, &keepalived, &haproxy];

        for (role, names) in [("control-plane", [&worker[..], &servers].concat()), ("worker", worker)] {
            let root = folder.path().join(role);
            for (product, path) in FOLDERS {
                let version =
                    if product == Product::Kubernetes { &kubernetes } else { &store.version(product).unwrap() };
                let programs = catalog::programs(product, version, arch).into_iter();
                for program in programs.filter(|program| role != "worker" || program.name != "kubectl") {
                    let content = store.program(&program).await.unwrap().reader().await.unwrap();
                    write(&root.join(path).join(&program.name), content).await;
                }
            }
            write(&root.join("usr/local/bin/stock"), &include_bytes!("host.sh")[..]).await;
            let mut images = Vec::new();
            for name in names {
                images.push(store.image(name, arch).await.unwrap());
            }
            write(&root.with_extension("tar"), image_archive(&images)).await;
        }

        let (control_plane, workers) = (shape.control_plane().join(" "), shape.workers().join(" "));
        let endpoint = if shape.is_shared() { format!("{VIP}:8443") } else { format!("{control_plane}:6443") };
        let settings = format!(
            "control_plane='{control_plane}' workers='{workers}' endpoint={endpoint} version={version}\n\
             pause={} etcd={} coredns={} keepalived={keepalived} haproxy={haproxy}\n",
            own.pause, own.etcd, own.coredns
        );
        fs::write(folder.path().join("stock.env"), settings).unwrap();
        Self(folder)
    }

    /// Runs one of `stock.sh`'s jobs.
    pub fn run(&self, lab: &Lab, job: &[&str]) {
        Ran::of(lab.command(&["sh", "-c", include_str!("stock.sh"), "stock"]).arg(self.0.path()).args(job)).ok();
    }
}

/// Puts k3s and the images of its pods on each of `hosts`, as its own instructions for a machine without internet do.
#[tokio::main(flavor = "current_thread")]
pub async fn bring_k3s(lab: &Lab, hosts: &[&str]) {
    let (store, arch) = supplies(lab);
    for host in hosts {
        let images = lab.path(&format!("hosts/{host}/var/lib/rancher/k3s/agent/images"));
        for program in catalog::programs(Product::K3s, &store.version(Product::K3s).unwrap(), arch) {
            write(&images.join(&program.name), store.program(&program).await.unwrap().reader().await.unwrap()).await;
        }
        write(&images.join("probe.tar"), image_archive(&[store.image(&catalog::probe_image(), arch).await.unwrap()]))
            .await;
        lab.on(host, "mv /var/lib/rancher/k3s/agent/images/k3s /usr/local/bin/");
    }
}

fn supplies(lab: &Lab) -> (Store, Arch) {
    let sources = Sources { cache: default_cache(), bundle: Some(lab.path("artifacts/bundle.tar")), search: None };
    (Store::open(sources).unwrap(), Arch::from_uname(std::env::consts::ARCH).unwrap())
}

async fn write(path: &Path, mut content: impl AsyncRead + Unpin) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = tokio::fs::OpenOptions::new().create_new(true).write(true).mode(0o755).open(path).await.unwrap();
    tokio::io::copy(&mut content, &mut file).await.unwrap();
    file.sync_all().await.unwrap();
}
