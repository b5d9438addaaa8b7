//! A plan for a hundred hosts.

use std::path::Path;

use kubewright_components::Peer;
use kubewright_spec::Spec;

use super::*;

/// What a first `apply` with the bridge CNI and an edit of the kubelet's settings have to do, in kind.
fn hundred() -> Summary {
    let peer = |number: u8| Peer {
        name: if number <= 3 { format!("cp{number}") } else { format!("w{}", number - 3) },
        role: if number <= 3 { Role::ControlPlane } else { Role::Worker },
        addresses: vec![[10, 0, 0, number].into()],
        pod_subnets: vec![format!("10.244.{number}.0/24").parse().unwrap()],
    };
    let peers: Vec<_> = (1..=100).map(peer).collect();
    let hosts = peers.iter().map(|peer| format!("  - {{address: {}, role: {}}}\n", peer.addresses[0], peer.role));
    let file = "apiVersion: kubewright/v1
name: big
kubernetes: {distribution: kubeadm}
api: {address: 10.0.0.250}
loadBalancer: {provider: metallb, announce: bgp, pools: [{name: public, addresses: [198.51.100.0/28]}]}
bgp: {asn: 64513, peers: [{address: 10.0.0.254, asn: 64512}]}
hosts:\n";
    let spec = Spec::parse(&(file.to_owned() + &hosts.collect::<String>()), Path::new("cluster.yaml")).unwrap();
    let changes = peers.iter().flat_map(|Peer { name, addresses, pod_subnets, role }| {
        let flags = |pods| format!("--node-ip={} --hostname-override={name} --max-pods={pods}\n", addresses[0]);
        let others = peers.iter().filter(move |other| other.name != *name);
        let routes = others.map(|other| Change::new(Verb::Create, format!("route {}", other.pod_subnets[0])));
        let own = [
            Change::new(Verb::Update, "file /etc/flags").diffing(&flags(110), &flags(200)),
            Change::new(Verb::Update, "file /etc/subnet").diffing("", &format!("{}\n", pod_subnets[0])),
            Change::new(Verb::Create, format!("Node {name}")),
            Change::new(Verb::Restart, if *role == Role::Worker { "unit kubelet" } else { "static pod etcd" }),
        ];
        routes.chain(own).map(|change| change.on(name))
    });
    let picture = Picture::new(&spec, "v1.34.3", peers.iter().map(Some));
    Summary { changes: changes.collect(), picture: Some(picture), ..Summary::default() }
}

fn shown(detail: Detail, width: usize) -> String {
    console::strip_ansi_codes(&describe_within(&hundred(), detail, width)).into()
}

#[test]
fn it_fits_one_screen() {
    let expected = "Cluster big: kubeadm v1.34.3
  API            10.0.0.250:6443, by keepalived on layer 2
  Control plane  cp1 (10.0.0.1), cp2 (10.0.0.2), cp3 (10.0.0.3)
  Workers        w1 (10.0.0.4), w2 (10.0.0.5), w3 (10.0.0.6), w4 (10.0.0.7),
                 w5 (10.0.0.8), w6 (10.0.0.9) and 91 more
  Pods           10.244.0.0/16, CNI bridge
  Services       10.96.0.0/16
  Pool           public: 198.51.100.0-198.51.100.15, by metallb over BGP
  BGP peer       10.0.0.254 (AS 64512), from AS 64513 for Services

all 100 hosts
  create  99 routes
  update  file /etc/flags
      @@ -1 +1 @@
      ---node-ip=<address> --hostname-override=<name> --max-pods=110
      +--node-ip=<address> --hostname-override=<name> --max-pods=200
  update  file /etc/subnet (as on cp1; -v shows each host's)
      @@ -0,0 +1 @@
      +10.244.1.0/24
  create  Node <name>

cp1, cp2, cp3
  restart static pod etcd

all 97 workers
  restart unit kubelet

10300 changes.
";
    assert_eq!(shown(Detail::Diffs, 80), expected);
    assert_eq!(shown(Detail::Diffs, 160), expected.replace(",\n                 w5", ", w5"));
}

#[test]
fn everything_is_there_for_the_asking() {
    let text = shown(Detail::Everything, 80);
    for part in ["w97 (10.0.0.100)", "+10.244.100.0/24", "Node w97", "route 10.244.57.0/24"] {
        assert!(text.contains(part), "{part}");
    }
    assert!(!text.contains("<name>") && text.lines().all(|line| line.len() <= 80));
}

#[test]
fn the_diagram_has_the_same_picture() {
    let diagram = hundred().picture.unwrap().mermaid();
    for line in [
        r#"control3["cp3 (10.0.0.3)"]"#,
        r#"workers9["and 89 more"]"#,
        r#"api(["API 10.0.0.250:6443, by keepalived on layer 2"]) --> control"#,
        r#"router1{{"10.0.0.254 (AS 64512), from AS 64513 for Services"}} <-. BGP .-> nodes"#,
    ] {
        assert!(diagram.lines().any(|own| own.trim() == line), "{line}\n{diagram}");
    }
}
