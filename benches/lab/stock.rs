//! The baseline's folder: the lab's own artifacts, laid out for `stock.sh`.

use std::fs;
use std::path::Path;

use kubewright_artifacts::{Arch, Product, Sources, Store, catalog, default_cache, image_archive};
use tempfile::TempDir;
use tokio::io::AsyncRead;

use crate::support::{Lab, Ran};
use crate::{Shape, VIP};

const FOLDERS: [(Product, &str); 4] = [
    (Product::Kubernetes, "usr/local/bin"),
    (Product::Containerd, "usr/local/bin"),
    (Product::Runc, "usr/local/sbin"),
    (Product::CniPlugins, "opt/cni/bin"),
];

pub struct Stock(TempDir);

impl Stock {
    /// Unpacks what the lab's bundle has for Kubernetes `version`. That is not part of the baseline's time.
    #[tokio::main(flavor = "current_thread")]
    pub async fn unpack(lab: &Lab, shape: Shape, version: &str) -> Self {
        let bundle = Some(lab.path("artifacts/bundle.tar"));
        let store = Store::open(Sources { cache: default_cache(), bundle, search: None }).unwrap();
        let (folder, arch) = (TempDir::new().unwrap(), Arch::from_uname(std::env::consts::ARCH).unwrap());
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

async fn write(path: &Path, mut content: impl AsyncRead + Unpin) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = tokio::fs::OpenOptions::new().create_new(true).write(true).mode(0o755).open(path).await.unwrap();
    tokio::io::copy(&mut content, &mut file).await.unwrap();
    file.sync_all().await.unwrap();
}
