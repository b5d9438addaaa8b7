//! kube-vip and MetalLB.
#![cfg(test)]

mod common;

use common::{SECRET, cluster, cluster_with_inputs, files, spec};
use kubewright_components::{Cluster, api_parts, host_parts, ports};
use kubewright_resources::api::{Item, Object, Part};
use serde_json::{Value, json};

const POOL: &str = "pools: [{name: lan, addresses: [10.77.0.80-10.77.0.90]}]";
const BGP: &str =
    "bgp: {asn: 64513, peers: [{address: 10.77.0.1, asn: 64512}, {address: 'fd00:77::1', asn: 64512, multihop: true}]}";
const GUARDED_BGP: &str = "bgp: {asn: 64513, peers: [{address: 10.77.0.1, asn: 64512, password: {env: A}}]}";
const API_BY_BGP: &str = "api: {address: 10.78.0.10, provider: kube-vip, announce: bgp}";
const DUAL_STACK: &str = "network: {pods: ['fd00:244::/56', 10.244.0.0/16], services: ['fd00:96::/112', 10.96.0.0/16]}";

fn part(cluster: &Cluster<'_>, name: &str) -> Part {
    api_parts(cluster).unwrap().into_iter().find(|part| part.name == name).unwrap()
}

fn shown<'a>(objects: impl Iterator<Item = &'a Object>) -> String {
    objects.map(Object::shown).collect::<Vec<_>>().join("---\n")
}

fn find<'a>(part: &'a Part, kind: &str, name: &str) -> &'a Value {
    part.objects().map(|object| &object.0).find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
}

#[test]
fn kube_vip_holds_the_api_by_arp_with_rights_to_one_lease() {
    let spec = spec("api: {address: 10.77.0.10, provider: kube-vip}");
    let cluster = cluster(&spec);
    let rights = part(&cluster, "kube-vip");
    assert!(rights.early);
    insta::assert_snapshot!(files(&cluster, 0, &["kube-vip"]) + &shown(rights.objects()));
    assert_eq!(files(&cluster, 3, &["kube-vip"]), "");
}

#[test]
fn kube_vip_shares_its_sessions_with_services() {
    let spec = spec(&format!("{API_BY_BGP}\n{BGP}\nloadBalancer: {{provider: kube-vip, announce: bgp, {POOL}}}"));
    let Some(cluster) = cluster_with_inputs(&spec) else { return };
    insta::assert_snapshot!(files(&cluster, 1, &["kube-vip"]) + &shown(part(&cluster, "kube-vip-services").objects()));
    assert_eq!(find(&part(&cluster, "kube-vip"), "ClusterRole", "kubewright:kube-vip")["kind"], "ClusterRole");
    assert_eq!([0, 3].map(|node| ports(&cluster, &cluster.nodes[node])), [[2112], [2113]]);
}

#[test]
fn kube_vip_keeps_passwords_out_of_pods() {
    let spec =
        spec(&format!("{API_BY_BGP}\n{GUARDED_BGP}\nloadBalancer: {{provider: kube-vip, announce: bgp, {POOL}}}"));
    let Some(cluster) = cluster_with_inputs(&spec) else { return };
    assert!(files(&cluster, 0, &["config.json"]).contains(SECRET));
    assert!(files(&cluster, 0, &["config.json"]).contains(r#""DebounceTime": "0s""#));
    assert!(!files(&cluster, 0, &["manifests/"]).contains(SECRET));
    let services = part(&cluster, "kube-vip-services");
    assert!(find(&services, "Secret", "kube-vip-services").to_string().contains(SECRET));
    assert!(!shown(services.objects()).contains(SECRET));
}

#[test]
fn kube_vip_gives_each_node_a_router_id_where_its_address_is_none() {
    let spec = spec(&format!("{DUAL_STACK}\n{BGP}\nloadBalancer: {{provider: kube-vip, announce: bgp, {POOL}}}"));
    let Some(cluster) = cluster_with_inputs(&spec) else { return };
    let services = part(&cluster, "kube-vip-services");
    let file = find(&services, "Secret", "kube-vip-services")["stringData"]["w1"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(file).unwrap()["BGPConfig"]["RouterID"], "10.77.0.21");
}

#[test]
fn kube_vip_takes_the_users_text_and_patches() {
    let patch = "{kind: Pod, name: kube-vip, patch: {metadata: {labels: {team: net}}}}";
    let own = format!("kubeVip: {{env: {{a: $(address)}}, patches: [{patch}]}}");
    let spec = spec(&format!("api: {{address: 10.77.0.10, provider: kube-vip, {own}}}"));
    let cluster = cluster(&spec);
    let pod = files(&cluster, 0, &["kube-vip.yaml"]);
    assert!(pod.contains("$$(address)") && pod.contains("team: net"), "{pod}");
    assert_eq!(part(&cluster, "kube-vip").version.as_deref(), Some("1.2.3"));
}

#[test]
fn kube_vip_is_left_alone_while_the_api_is_down() {
    let spec = spec("api: {address: 10.77.0.10, provider: kube-vip}");
    let cluster = Cluster { peers: None, ..cluster(&spec) };
    let parts = host_parts(&cluster, &cluster.nodes[0]).unwrap();
    let own: Vec<_> = parts.iter().filter(|part| part.name.starts_with("API address")).collect();
    assert_eq!(own.iter().map(|part| part.deferred).collect::<Vec<_>>(), [true, true]);
}

#[test]
fn kube_vips_pools_are_ranges_by_namespace() {
    let pools =
        "[{name: a, addresses: [10.77.0.80, 10.77.0.96/30]}, {name: b, addresses: [10.77.0.90], namespaces: [shop]}]";
    let spec = spec(&format!("loadBalancer: {{provider: kube-vip, pools: {pools}}}"));
    let Some(cluster) = cluster_with_inputs(&spec) else { return };
    let ranges =
        json!({"range-global": "10.77.0.80-10.77.0.80,10.77.0.96-10.77.0.99", "range-shop": "10.77.0.90-10.77.0.90"});
    assert_eq!(find(&part(&cluster, "kube-vip-cloud-provider"), "ConfigMap", "kubevip")["data"], ranges);
}

#[test]
fn metallbs_configuration_follows_the_pruning() {
    let spec = spec(&format!(
        "{DUAL_STACK}
loadBalancer:
  provider: metallb
  interfaces: [eth0]
  metallb: {{mode: frr-k8s, communities: {{quiet: '65535:65282'}}}}
  pools:
    - {{name: lan, addresses: [10.77.0.80-10.77.0.90, 'fd00:77::80/124'], autoAssign: false, namespaces: [shop]}}
    - {{name: wan, addresses: [10.78.0.0/24], announce: bgp, peers: [edge], communities: [quiet], aggregationLength: 24}}
bgp:
  asn: 64513
  peers:
    - {{name: edge, address: 10.77.0.1, asn: 64512, password: {{env: A}}, holdTime: 9, keepaliveTime: 3, localAsn: 7}}
    - {{address: 'fd00:77::1', asn: 64512, port: 1179, multihop: true, nodeSelector: {{rack: a}}}}"
    ));
    let Some(cluster) = cluster_with_inputs(&spec) else { return };
    let items = part(&cluster, "metallb").items.into_iter().skip_while(|item| !matches!(item, Item::Prune));
    insta::assert_snapshot!(shown(Part::new("", items).objects()));
}

#[test]
fn metallb_is_placed_at_every_version_and_in_every_mode() {
    for version in ["v0.14.8", "v0.16.0", "v0.16.1"] {
        for mode in ["native", "frr", "frr-k8s"] {
            let own = "logLevel: warn, nodeSelector: {edge: 'yes'}, tolerations: [{operator: Exists}]";
            let metallb = format!("metallb: {{version: {version}, mode: {mode}, {own}}}");
            let spec = spec(&format!("loadBalancer: {{provider: metallb, {POOL}, {metallb}}}"));
            let Some(cluster) = cluster_with_inputs(&spec) else { return };
            let part = part(&cluster, "metallb");
            let speaker = &find(&part, "DaemonSet", "speaker")["spec"]["template"]["spec"];
            assert_eq!(speaker["nodeSelector"], json!({"kubernetes.io/os": "linux", "edge": "yes"}));
            assert!(speaker["containers"].to_string().contains(r#""--log-level=warn","--ignore-exclude-lb""#));
            let controller = &find(&part, "Deployment", "controller")["spec"]["template"]["spec"];
            assert_eq!(controller["tolerations"], json!([{"operator": "Exists"}]));
            assert!(!controller.to_string().contains("127.0.0.1"));
            let crd = find(&part, "CustomResourceDefinition", "bgppeers.metallb.io");
            assert!(!crd["spec"]["conversion"].to_string().contains("caBundle"));
        }
    }
}

#[test]
fn a_version_that_cannot_do_it_is_refused() {
    let metallb = "metallb: {version: v0.14.8, mode: frr}";
    let peers = "bgp: {asn: 1, peers: [{address: 10.77.0.1, asn: 2, localAsn: 3}]}";
    let spec = spec(&format!("loadBalancer: {{provider: metallb, announce: bgp, {POOL}, {metallb}}}\n{peers}"));
    let error = api_parts(&cluster(&spec)).unwrap_err().to_string();
    assert!(error.starts_with("`localAsn` with FRR needs MetalLB v0.16.0 or newer, not v0.14.8"), "{error}");

    let spec = common::spec("api: {address: 10.77.0.10, provider: kube-vip, kubeVip: {version: v0.6.4}}");
    let cluster = cluster(&spec);
    assert!(host_parts(&cluster, &cluster.nodes[0]).unwrap_err().to_string().contains("`api.kubeVip.version: v1.2.3`"));
}
