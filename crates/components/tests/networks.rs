//! Flannel, Calico and Multus.
#![cfg(test)]

mod common;

use common::{SECRET, cluster, cluster_with_inputs, spec};
use kubewright_components::distribution::kubeadm::node_fields;
use kubewright_components::{Cluster, Input, api_parts, host_parts, manifest};
use kubewright_resources::api::{Condition, Item, Part};
use kubewright_spec::{Distribution, Runtime, Spec};
use serde_json::{Value, json};

const DUAL: &str = "pods: [10.244.0.0/16, 'fd00:244::/56'], services: [10.96.0.0/16, 'fd00:96::/112']";
const IPV6: &str = "pods: ['fd00:244::/56'], services: ['fd00:96::/112']";

fn part_of(cluster: &Cluster<'_>, name: &str) -> Part {
    api_parts(cluster).unwrap().into_iter().find(|part| part.name == name).unwrap()
}

fn part(spec: &Spec, name: &str) -> Option<Part> {
    Some(part_of(&cluster_with_inputs(spec)?, name))
}

fn object<'a>(part: &'a Part, kind: &str, name: &str) -> &'a Value {
    &part.objects().find(|object| object.0["kind"] == kind && object.reference().name == name).unwrap().0
}

fn pod<'a>(part: &'a Part, name: &str) -> &'a Value {
    &object(part, "DaemonSet", name)["spec"]["template"]
}

fn json_in(part: &Part, config_map: &str, key: &str) -> Value {
    serde_json::from_str(object(part, "ConfigMap", config_map)["data"][key].as_str().unwrap()).unwrap()
}

/// The items from the operator's rollout on, all of which Kubewright writes itself.
fn after_the_operator(part: &Part) -> String {
    let items = part.items.iter().skip_while(|item| !matches!(item, Item::Await(Condition::RolledOut(_))));
    let shown = items.skip(1).map(|item| match item {
        Item::Object(object) => object.shown(),
        Item::Await(Condition::Operated(operated)) => format!("# wait for {}\n", operated.report),
        other => format!("# {other:?}\n"),
    });
    shown.collect::<Vec<_>>().join("---\n")
}

#[test]
fn flannel_follows_the_families_and_restarts_with_them() {
    let flannel = |settings: &str| part(&spec(&format!("network: {{cni: flannel, {settings}}}")), "network");
    let (Some(dual), Some(ipv6)) = (flannel(DUAL), flannel(&format!("{IPV6}, flannel: {{backend: host-gw}}"))) else {
        return;
    };
    let conf = |part| json_in(part, "kube-flannel-cfg", "net-conf.json");
    insta::assert_snapshot!(format!("{:#}\n{:#}", conf(&dual), conf(&ipv6)));
    assert_ne!(pod(&dual, "kube-flannel-ds")["metadata"], pod(&ipv6, "kube-flannel-ds")["metadata"]);
}

#[test]
fn flannel_is_told_the_nodes_addresses_unless_it_is_sent_to_another_interface() {
    let told = |settings: &str| {
        let spec = spec(&format!("network: {{cni: flannel, {DUAL}, flannel: {{{settings}}}}}"));
        let cluster = cluster(&spec);
        let annotations = node_fields(&cluster, &cluster.nodes[0]).annotations;
        ["ip", "ipv6"].map(|key| annotations[&format!("flannel.alpha.coreos.com/node-public-{key}")].clone())
    };
    assert_eq!(told(""), ["10.77.0.11", "fd00:77::b"]);
    assert_eq!(told("interface: eth0"), told(""));
    assert_eq!(told("interface: eth1"), ["", ""]);
}

#[test]
fn calico_by_default_is_the_same_in_both_layouts() {
    let calico = |version| part(&spec(&format!("network: {{cni: calico, calico: {{version: {version}}}}}")), "network");
    let (Some(inside), Some(split)) = (calico("3.28.0"), calico("3.32.1")) else { return };
    insta::assert_snapshot!(after_the_operator(&split));
    assert_eq!(after_the_operator(&inside).replace("3.28.0", "3.32.1"), after_the_operator(&split));
    for part in [&inside, &split] {
        assert_eq!(
            object(part, "CustomResourceDefinition", "installations.operator.tigera.io")["spec"]["scope"],
            "Cluster"
        );
    }
}

#[test]
fn calico_as_a_dual_stack_load_balancer() {
    let spec = spec(&format!(
        "
network:
  {{cni: calico, {DUAL}, calico: {{
    dataplane: nftables, mtu: 1400, hostPorts: false, apiServer: false, interface: bond0.7,
    bgp: {{nodeToNodeMesh: false}},
    pools: {{ipv4: {{cidr: 10.244.0.0/17, blockSize: 24, encapsulation: IPIP}}, ipv6: {{encapsulation: None, nat: false}}}}}}}}
bgp:
  asn: 64600
  peers:
    - {{address: 10.77.0.1, asn: 65000, password: {{env: PASSWORD}}, nodeSelector: {{rack: a, row: b}}}}
    - {{address: 'fd00:77::1', asn: 65000, port: 1179, name: spine}}
loadBalancer:
  provider: calico
  announce: bgp
  pools:
    - {{name: public, addresses: [192.0.2.8-192.0.2.12], communities: ['65535:65282']}}
    - {{name: manual, addresses: ['fd00:78::/112'], autoAssign: false}}"
    ));
    let Some(mut cluster) = cluster_with_inputs(&spec) else { return };
    let part = part_of(&cluster, "network");
    insta::assert_snapshot!(after_the_operator(&part));
    assert_eq!(object(&part, "Secret", "bgp-passwords")["stringData"], json!({"peer-10-77-0-1": SECRET}));

    let secrets = cluster.inputs.0.iter_mut().filter(|(input, _)| matches!(input, Input::Secret(_)));
    secrets.for_each(|(_, text)| *text = "quo\"ted".to_owned().into());
    let refusal = api_parts(&cluster).unwrap_err().to_string();
    assert!(refusal.starts_with("Calico cannot use the BGP password in $PASSWORD") && !refusal.contains("quo"));
}

#[test]
fn calicos_operator_is_told_the_apis_address_before_it_starts_without_kube_proxy() {
    let api = "api: {address: 'fd00:77::10', provider: keepalived}";
    let spec = spec(&format!("{api}\nnetwork: {{cni: calico, {IPV6}, calico: {{dataplane: ebpf}}}}"));
    let Some(part) = part(&spec, "network") else { return };
    let endpoint = json!({"KUBERNETES_SERVICE_HOST": "fd00:77::10", "KUBERNETES_SERVICE_PORT": "6443"});
    assert_eq!(object(&part, "ConfigMap", "kubernetes-services-endpoint")["data"], endpoint);
    let place = |kind| part.objects().position(|object| object.0["kind"] == kind).unwrap();
    assert!(["Namespace", "ConfigMap", "Deployment", "Installation"].map(place).is_sorted());
    assert_eq!(
        object(&part, "Installation", "default")["spec"]["calicoNetwork"]["nodeAddressAutodetectionV4"],
        json!({"firstFound": false})
    );
}

#[test]
fn calico_is_never_left_to_choose_on_the_interface_of_the_shared_address() {
    let spec =
        spec("api: {address: 10.77.0.10, provider: keepalived}\nnetwork: {cni: calico, calico: {interface: eth0}}");
    let Some(mut cluster) = cluster_with_inputs(&spec) else { return };
    let part = part_of(&cluster, "network");
    let settings = &object(&part, "Installation", "default")["spec"]["calicoNetwork"];
    assert_eq!(settings["nodeAddressAutodetectionV4"], json!({"kubernetes": "NodeInternalIP"}));
    cluster.nodes[3].interface = "eth1".into();
    assert!(api_parts(&cluster).unwrap_err().to_string().contains("on cp1, eth0 holds `api.address`"));
}

#[test]
fn plugins_that_calico_overwrites_are_left_to_it() {
    let has = |cni: &str, plugin: &str| {
        let spec = spec(&format!("network: {{cni: {cni}}}"));
        let cluster = cluster(&spec);
        let mut resources =
            host_parts(&cluster, &cluster.nodes[0]).unwrap().into_iter().flat_map(|part| part.resources);
        resources.any(|resource| resource.path() == Some(&format!("/opt/cni/bin/{plugin}")))
    };
    assert_eq!([has("flannel", "portmap"), has("calico", "portmap"), has("calico", "macvlan")], [true, false, true]);
}

#[test]
fn multus_runs_a_pinned_image_with_each_runtimes_folders() {
    for (mode, tag) in [("thin", "v4.3.0"), ("thick", "v4.3.0-thick")] {
        let mut spec = spec(&format!("network: {{cni: flannel, multus: {{enabled: true, mode: {mode}}}}}"));
        spec.kubernetes.distribution = Distribution::K3s;
        spec.hosts[3].runtime = Runtime::Crio;
        let Some(cluster) = cluster_with_inputs(&spec) else { return };
        let part = part_of(&cluster, "multus");
        assert_eq!(part.objects().filter(|object| object.0["kind"] == "DaemonSet").count(), 2);
        assert_eq!(part.objects().flat_map(manifest::images).filter(|image| image.tag() == Some(tag)).count(), 4);

        for (node, runtime, plugins) in
            [(0, "containerd", "/var/lib/rancher/k3s/data/cni"), (3, "crio", "/opt/cni/bin")]
        {
            let pod = &pod(&part, &format!("kube-multus-{runtime}"))["spec"];
            assert_eq!(pod["nodeSelector"], json!({"kubewright/runtime": runtime}));
            assert_eq!(node_fields(&cluster, &cluster.nodes[node]).labels["kubewright/runtime"], runtime);
            assert!(
                pod["volumes"].as_array().unwrap().contains(&json!({"name": "cnibin", "hostPath": {"path": plugins}}))
            );
        }
    }
}

#[test]
fn multus_isolates_namespaces_in_both_modes() {
    let multus = |mode| {
        part(
            &spec(&format!("network: {{multus: {{enabled: true, mode: {mode}, namespaceIsolation: true}}}}")),
            "multus",
        )
    };
    let (Some(thin), Some(thick)) = (multus("thin"), multus("thick")) else { return };
    let arguments = &pod(&thin, "kube-multus-containerd")["spec"]["containers"][0]["args"];
    assert!(arguments.as_array().unwrap().contains(&json!("--namespace-isolation=true")));
    assert_eq!(json_in(&thick, "kube-multus-containerd", "daemon-config.json")["namespaceIsolation"], true);
}

#[test]
fn without_a_cni_multus_gets_its_networks_and_is_not_waited_for() {
    let networks = "[{name: lan, namespace: apps, config: {type: macvlan}}]";
    let spec = spec(&format!("network: {{cni: none, multus: {{enabled: true, networks: {networks}}}}}"));
    let Some(part) = part(&spec, "multus") else { return };
    assert!(matches!(&part.items[0], Item::Namespace(name) if name == "apps"));
    assert!(!part.items.iter().any(|item| matches!(item, Item::Await(Condition::RolledOut(_)))));
    let config = object(&part, "NetworkAttachmentDefinition", "lan")["spec"]["config"].as_str().unwrap();
    let wanted = json!({"cniVersion": "0.3.1", "name": "lan", "type": "macvlan"});
    assert_eq!(serde_json::from_str::<Value>(config).unwrap(), wanted);
}
