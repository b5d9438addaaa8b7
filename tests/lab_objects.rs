//! Every component's objects, at every pinned version, against the lab's real API server and the real CRDs.
//!
//! The components' images are not at hand, so nothing is waited for that a pod of theirs would do.
#![cfg(test)]

#[path = "../crates/components/tests/common/mod.rs"]
mod common;
mod support;

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::Path;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kubewright_components::api_parts;
use kubewright_components::manifest::Manifest;
use kubewright_remote::Local;
use kubewright_resources::api::{self, Client, Condition, Inventory, Item, ObjectRef, Part, Site, State};
use support::Lab;

/// One way to address a cluster.
struct Addresses {
    networks: &'static str,
    api: &'static str,
    pool: &'static str,
    routers: [&'static str; 3],
}

const MODES: [Addresses; 3] = [
    Addresses {
        networks: "pods: 10.244.0.0/16, services: 10.96.0.0/16",
        api: "10.77.0.10",
        pool: "[10.77.0.80-10.77.0.90, 10.77.0.96/28]",
        routers: ["10.77.0.1", "10.77.0.2", "10.77.0.3"],
    },
    Addresses {
        networks: "pods: 'fd00:244::/56', services: 'fd00:96::/112'",
        api: "fd00:77::10",
        pool: "['fd00:77::100/120']",
        routers: ["fd00:77::1", "fd00:77::2", "fd00:77::3"],
    },
    Addresses {
        networks: "pods: [10.244.0.0/16, 'fd00:244::/56'], services: [10.96.0.0/16, 'fd00:96::/112']",
        api: "10.77.0.10",
        pool: "[10.77.0.80-10.77.0.90, 'fd00:77::100/120']",
        routers: ["10.77.0.1", "fd00:77::1", "10.77.0.3"],
    },
];

impl Addresses {
    /// Fills in `NETWORKS`, `API`, `POOLS` and `BGP`, the last with so many peers.
    fn fill(&self, blocks: &str, peers: usize) -> String {
        let extras = ["", ", password: {env: BGP}", ", multihop: true"];
        let peer = |(router, extra)| format!("{{address: '{router}', asn: 64512{extra}}}");
        let peers: Vec<_> = self.routers.iter().zip(extras).take(peers).map(peer).collect();
        blocks
            .replace("NETWORKS", self.networks)
            .replace("API", &format!("'{}'", self.api))
            .replace("POOLS", &format!("pools: [{{name: default, addresses: {}}}]", self.pool))
            .replace("BGP", &format!("bgp: {{asn: 64513, peers: [{}]}}", peers.join(", ")))
    }
}

/// A component's set-ups, the older versions first, each with the numbers of peers to try it with.
type SetUps = Vec<(String, &'static [usize])>;

const ANY_PEERS: &[usize] = &[0, 1, 3];
const NO_BGP: &[usize] = &[0];

fn metallb() -> SetUps {
    let mut set_ups = SetUps::new();
    for version in ["0.14.8", "0.16.0", "0.16.1"] {
        for mode in ["native", "frr", "frr-k8s"] {
            let balancer = format!("provider: metallb, POOLS, metallb: {{version: {version}, mode: {mode}}}");
            set_ups.push((format!("network: {{NETWORKS}}\nloadBalancer: {{{balancer}}}"), NO_BGP));
            set_ups
                .push((format!("network: {{NETWORKS}}\nloadBalancer: {{{balancer}, announce: bgp}}\nBGP"), ANY_PEERS));
        }
    }
    set_ups
}

fn kube_vip() -> SetUps {
    let both = |how| {
        let api = format!("api: {{address: API, provider: kube-vip, announce: {how}}}");
        format!("network: {{NETWORKS}}\n{api}\nloadBalancer: {{provider: kube-vip, announce: {how}, POOLS}}")
    };
    vec![(both("layer2"), NO_BGP), (both("bgp") + "\nBGP", &[1, 3])]
}

fn calico() -> SetUps {
    let calico = |settings| format!("network: {{NETWORKS, cni: calico, calico: {{{settings}}}}}");
    vec![
        (calico("version: 3.28.0, dataplane: ebpf"), NO_BGP),
        (calico("version: 3.28.0, bgp: {enabled: true}") + "\nBGP", ANY_PEERS),
        (calico("version: 3.32.1, dataplane: nftables, hostPorts: true, mtu: 1400"), NO_BGP),
        (calico("version: 3.32.1") + "\nloadBalancer: {provider: calico, announce: bgp, POOLS}\nBGP", ANY_PEERS),
    ]
}

fn cilium() -> SetUps {
    let cilium = |how| {
        let network = "network: {NETWORKS, cni: cilium, cilium: {kubeProxyReplacement: true}}";
        format!("{network}\nloadBalancer: {{provider: cilium, announce: {how}, POOLS}}")
    };
    vec![(cilium("layer2"), NO_BGP), (cilium("bgp") + "\nBGP", ANY_PEERS)]
}

fn flannel_and_multus() -> SetUps {
    let networks = "networks: [{name: lan, config: {type: macvlan, master: eth0}}]";
    let beside =
        |mode| format!("network: {{NETWORKS, cni: flannel, multus: {{enabled: true, mode: {mode}, {networks}}}}}");
    vec![(beside("thin"), NO_BGP), (beside("thick"), NO_BGP)]
}

/// Each set-up in each address mode, with each of its numbers of peers.
fn files(set_ups: &SetUps) -> Vec<String> {
    let mut files = Vec::new();
    for ((blocks, peer_counts), mode) in set_ups.iter().flat_map(|set_up| MODES.iter().map(move |mode| (set_up, mode)))
    {
        // `validate` refuses this, as MetalLB would.
        if !(blocks.contains("mode: native}, announce: bgp") && mode.pool.contains(':')) {
            files.extend(peer_counts.iter().map(|&peers| mode.fill(blocks, peers)));
        }
    }
    files
}

fn components() -> [SetUps; 5] {
    [metallb(), kube_vip(), calico(), cilium(), flannel_and_multus()]
}

#[test]
fn every_set_up_is_valid() {
    let file =
        |blocks| kubewright_spec::Spec::parse(&format!("{}{blocks}\n", common::HOSTS), Path::new("cluster.yaml"));
    let refusals = components().into_iter().flat_map(|set_ups| files(&set_ups)).filter_map(|blocks| file(blocks).err());
    assert_eq!(refusals.map(|invalid| invalid.to_string()).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn every_set_up_is_accepted_settles_and_is_removed() {
    let Some(upstream) = common::upstream() else { return };
    let lab = Lab::bare_for("network: {cni: none}\nhosts: [{address: 10.77.0.11, role: control-plane}]");
    lab.apply();
    // With no controllers there are no pods, which could not start anyway.
    lab.on("cp1", "cd /etc/kubernetes/manifests; rm kube-controller-manager.yaml kube-scheduler.yaml");
    let client = connect(&lab).await;
    install_ciliums_kinds(&client, &upstream.join("cilium")).await;

    let mut tried = 0;
    for set_ups in components() {
        let mut made = Vec::new();
        for blocks in files(&set_ups) {
            let parts = parts(&blocks);
            let changes = converge(&client, &parts).await;
            assert!(!made.is_empty() || !changes.is_empty(), "nothing was made for:\n{blocks}");
            assert_eq!(converge(&client, &parts).await, [""; 0], "a second run of:\n{blocks}");
            made.extend(parts.iter().flat_map(Part::objects).map(|object| object.reference()));
            tried += 1;
        }
        converge(&client, &[]).await;
        assert_gone(&client, made).await;
    }
    support::report(&format!("{tried} set-ups were accepted"));
}

/// A client that runs on the lab's network, which this thread moves to.
async fn connect(lab: &Lab) -> Client {
    let kubeconfig = Kubeconfig::from_yaml(&lab.kubewright("kubeconfig").ok().stdout).unwrap();
    let network = File::open(lab.path("switch")).unwrap();
    rustix::thread::move_into_link_name_space(network.as_fd(), Some(rustix::thread::LinkNameSpaceType::Network))
        .unwrap();
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    config.proxy_url = None;
    Client::new(config.try_into().unwrap())
}

/// Cilium's operator would.
async fn install_ciliums_kinds(client: &Client, folder: &Path) {
    let files =
        fs::read_dir(folder).unwrap().flatten().flat_map(|folder| fs::read_dir(folder.path()).unwrap().flatten());
    for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("cilium")) {
        for definition in Manifest::parse(&fs::read_to_string(file.path()).unwrap()).unwrap().0 {
            client.apply(&definition).await.unwrap();
        }
    }
}

/// The parts for a cluster file, without what needs a host or a running pod.
fn parts(blocks: &str) -> Vec<Part> {
    let spec = common::spec(blocks);
    // Fetching the inputs takes a runtime of its own.
    let build = || api_parts(&common::cluster_with_inputs(&spec).unwrap()).unwrap();
    let mut parts = std::thread::scope(|scope| scope.spawn(build).join().unwrap());
    for part in &mut parts {
        part.items.retain(|item| match item {
            Item::Await(condition) => matches!(condition, Condition::Is(_, "Established") | Condition::Established(..)),
            Item::Provision(_) | Item::Release(_) => false,
            _ => true,
        });
        for item in &mut part.items {
            let Item::Object(object) = item else { continue };
            let webhooks = object.0.get_mut("webhooks").and_then(|webhooks| webhooks.as_array_mut());
            webhooks.into_iter().flatten().for_each(|webhook| webhook["failurePolicy"] = "Ignore".into());
        }
    }
    parts
}

/// Observes, compares and applies, as `apply` does. Returns the changes.
async fn converge(client: &Client, parts: &[Part]) -> Vec<String> {
    let state = State::observe(client, Inventory::read(client).await.unwrap(), parts).await.unwrap();
    let host = Local::connect(None).await.unwrap();
    let mut changes = Vec::new();
    for work in api::diff(parts, &state) {
        work.perform(Site { client, host: &host, kubeconfig: "unused", absent_nodes: 0 }).await.unwrap();
        let shown = |change: &kubewright_resources::Change| {
            format!("{} {}", change.resource, change.diff.as_deref().unwrap_or(""))
        };
        changes.extend(work.changes.iter().map(shown));
    }
    assert!(!changes.concat().contains(common::SECRET));
    changes
}

async fn assert_gone(client: &Client, mut objects: Vec<ObjectRef>) {
    objects.sort();
    objects.dedup();
    for object in objects {
        let stays = ["CustomResourceDefinition", "Namespace"].contains(&object.kind.as_str());
        assert_eq!(client.get(&object).await.unwrap().is_some(), stays, "{object}");
    }
}
