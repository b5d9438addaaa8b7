//! Builds the components' input from a cluster file's text alone.
#![allow(dead_code, reason = "each test file uses some of these")]

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};

use kubewright_artifacts::{Arch, Blob, Product, Sources, Store, catalog, default_cache};
use kubewright_components::{
    Cluster, Content, EtcdStart, Input, Inputs, Node, Peer, Quirks, Settled, Versions, host_parts, inputs, socket,
    stage,
};
use kubewright_resources::host::{Part, Resource};
use kubewright_spec::{Cni, Role, Spec, node_prefix};

/// What every secret reads as.
pub const SECRET: &str = "s3cr3t-p4ss";

/// Three control-plane hosts and a worker, to which a test adds its own blocks.
pub const HOSTS: &str = "
apiVersion: kubewright/v1
name: test
kubernetes: {distribution: kubeadm}
hosts:
  - {address: 10.77.0.11, role: control-plane}
  - {address: 10.77.0.12, role: control-plane}
  - {address: 10.77.0.13, role: control-plane}
  - {address: 10.77.0.21, role: worker}
";

/// [`HOSTS`] and `blocks`, which must be valid.
pub fn spec(blocks: &str) -> Spec {
    Spec::parse(&format!("{HOSTS}{blocks}\n"), Path::new("cluster.yaml")).unwrap_or_else(|invalid| panic!("{invalid}"))
}

/// The folder with upstream's manifests: `KUBEWRIGHT_ARTIFACTS`, or `shared/upstream` beside the checkout.
pub fn upstream() -> Option<PathBuf> {
    let beside = || {
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .ancestors()
            .map(|folder| folder.join("shared/upstream"))
            .find(|path| path.is_dir())
    };
    let folder = std::env::var_os("KUBEWRIGHT_ARTIFACTS").map(PathBuf::from).or_else(beside);
    if folder.is_none() {
        let reason = "this test needs upstream's manifests, in the folder that KUBEWRIGHT_ARTIFACTS names";
        assert!(std::env::var_os("CI").is_none(), "{reason}");
        eprintln!("skipped: {reason}");
    }
    folder
}

/// A new cluster on plain hosts, named `cp1`… and `w1`…, without its inputs.
pub fn cluster(spec: &Spec) -> Cluster<'_> {
    let mut nodes: Vec<_> = (0..spec.hosts.len()).map(|index| node(spec, index)).collect();
    let founders = nodes.iter().filter(|node| node.is_control_plane());
    let members: Vec<_> =
        founders.map(|node| format!("{}=https://{}", node.peer.name, socket(node.address, 2380))).collect();
    for node in nodes.iter_mut().filter(|node| node.is_control_plane()) {
        node.etcd = Some(EtcdStart { founder: true, members: members.clone(), has_data: false });
    }
    let kubernetes = spec.kubernetes.version.clone().unwrap_or_else(|| catalog::default_version(Product::Kubernetes));
    let images = catalog::kubeadm_images(&kubernetes).unwrap();
    Cluster {
        spec,
        settled: Settled::new(spec, &nodes[0].address.to_string()),
        versions: Versions::new(kubernetes, images, |_| None),
        datastore: spec.datastore(None),
        joining: Default::default(),
        peers: Some(nodes.iter().map(|node| node.peer.clone()).collect()),
        nodes,
        absent_quirks: Vec::new(),
        installed: Default::default(),
        inputs: Inputs::default(),
        bundled_images: Vec::new(),
        foreign_images: Vec::new(),
    }
}

/// Like [`cluster`], with its inputs and a stand-in for each chart. `None` if it needs upstream's manifests and they are not here.
pub fn cluster_with_inputs(spec: &Spec) -> Option<Cluster<'_>> {
    let mut cluster = cluster(spec);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for input in inputs(&cluster).unwrap() {
        let text = match &input {
            Input::Chart(_) | Input::ChartFile(_) => {
                cluster.inputs.0.push((input, Content::Chart(Blob::from_bytes(b"a chart"))));
                continue;
            }
            Input::Secret(_) => SECRET.to_owned(),
            Input::File(path) => std::fs::read_to_string(path).unwrap(),
            Input::Document(document) => {
                assert!(document.digest.is_some(), "{input} has no pinned digest, and tests download nothing");
                let store =
                    Store::open(Sources { cache: default_cache(), bundle: None, search: Some(upstream()?) }).unwrap();
                let bytes = runtime.block_on(async { store.document(document).await.unwrap().bytes().await.unwrap() });
                String::from_utf8(bytes).unwrap()
            }
        };
        cluster.inputs.0.push((input, text.into()));
    }
    Some(cluster)
}

/// The files of one node whose paths contain any of `words`, each under its path.
pub fn files(cluster: &Cluster<'_>, node: usize, words: &[&str]) -> String {
    let resources = host_parts(cluster, &cluster.nodes[node]).unwrap().into_iter().flat_map(|part| part.resources);
    let shown = resources.filter_map(|resource| match resource {
        Resource::File(file) if words.iter().any(|word| file.path.contains(word)) => {
            Some(format!("==> {} ({:o})\n{}\n", file.path, file.mode, file.text))
        }
        _ => None,
    });
    shown.collect()
}

/// Each of a host's parts comes after those that it needs, and no thing is in two.
pub fn assert_sound(parts: &[Part]) {
    for (index, part) in parts.iter().enumerate() {
        assert!(parts[index..].iter().all(|later| !part.needs.contains(&later.name)), "{}", part.name);
        assert_eq!(part.needs.contains(&stage::MEMBERSHIP), index > 0, "{}", part.name);
    }
    let mut keys = HashSet::new();
    for resource in parts.iter().flat_map(|part| &part.resources) {
        assert!(keys.insert(resource.key()), "{}", resource.key());
    }
}

fn node(spec: &Spec, index: usize) -> Node<'_> {
    let host = &spec.hosts[index];
    let number = spec.hosts[..=index].iter().filter(|other| other.role == host.role).count();
    let (prefix, last) = if host.role == Role::ControlPlane { ("cp", 10 + number) } else { ("w", 20 + number) };
    let address = |ipv4: bool| -> IpAddr {
        let given = host
            .node_addresses
            .iter()
            .copied()
            .chain(host.address.parse().ok())
            .find(|given: &IpAddr| given.is_ipv4() == ipv4);
        let ipv6 = Ipv6Addr::new(0xfd00, 0x77, 0, 0, 0, 0, 0, last as u16);
        given.unwrap_or(if ipv4 { Ipv4Addr::new(10, 77, 0, last as u8).into() } else { ipv6.into() })
    };
    let pods = &spec.network.pods;
    let addresses: Vec<_> = pods.iter().map(|pods| address(pods.addr().is_ipv4())).collect();
    let subnets = pods.iter().map(|pods| pods.subnets(node_prefix(pods)).unwrap().nth(index).unwrap());
    let interface = host.interface.clone().unwrap_or_else(|| "eth0".into());
    Node {
        host,
        address: addresses[0],
        peer: Peer {
            name: host.name.clone().unwrap_or_else(|| format!("{prefix}{number}")),
            role: host.role,
            addresses,
            pod_subnets: subnets.filter(|_| spec.network.cni == Cni::Bridge).collect(),
        },
        api_interface: Some(interface.clone()),
        interface,
        mtu: 1500,
        arch: Arch::Amd64,
        quirks: Quirks::default(),
        etcd: None,
    }
}
