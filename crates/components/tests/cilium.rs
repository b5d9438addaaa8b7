//! Cilium's values and the objects beside its release.
#![cfg(test)]

mod common;

use common::{SECRET, cluster_with_inputs, spec, upstream};
use kubewright_components::api_parts;
use kubewright_resources::api::{Condition, Inventory, Item, Object, Part};
use serde_json::{Value, json};

const PLAIN: &str = "network: {cni: cilium}";
const LAYER2: &str = "
network:
  cni: cilium
  cilium:
    tunnelProtocol: geneve
    kubeProxyReplacement: true
    loadBalancer: {mode: hybrid, algorithm: maglev}
    hubble: {relay: true, ui: true}
    envoy: false
    devices: [eth+]
loadBalancer:
  provider: cilium
  interfaces: [eth0.7]
  pools: [{name: shop, addresses: [10.77.0.80-10.77.0.90], namespaces: [shop]}]";
const BGP: &str = "
network:
  cni: cilium
  pods: [10.244.0.0/16, 'fd00:244::/56']
  services: [10.96.0.0/16, 'fd00:96::/112']
  cilium: {routing: native, bgp: {exportPodCidr: true, gracefulRestartTime: 60}}
loadBalancer: {provider: cilium, announce: bgp, pools: [{name: default, addresses: [192.0.2.0/28, 'fd00:80::/120']}]}
bgp:
  asn: 64513
  peers:
    - {address: 10.77.0.1, asn: 64512, password: {env: BGP}, holdTime: 9, nodeSelector: {rack: a}}
    - {address: 'fd00:77::1', asn: 64512, nodeSelector: {rack: a}}
    - {name: far, address: 10.78.0.1, asn: 64514, port: 1179, multihop: true, nodeSelector: {rack: b}}";
const IPV6: &str = "
network:
  cni: cilium
  pods: 'fd00:244::/56'
  services: 'fd00:96::/112'
  cilium: {kubeProxyReplacement: true, bgp: {asn: 64513, peers: []}}";
const SET_UPS: [(&str, &str); 4] = [("plain", PLAIN), ("layer2", LAYER2), ("bgp", BGP), ("ipv6", IPV6)];

/// The part `network` on a cluster that has this record of it.
fn network_after(blocks: &str, record: Option<Value>) -> Result<Part, String> {
    let spec = spec(blocks);
    let mut cluster = cluster_with_inputs(&spec).unwrap();
    if let Some(record) = record {
        cluster.installed = Inventory::parse(&json!({"data": {"network": record.to_string()}})).unwrap();
    }
    let parts = api_parts(&cluster).map_err(|error| error.to_string())?;
    Ok(parts.into_iter().find(|part| part.name == "network").unwrap())
}

fn network(blocks: &str) -> Part {
    network_after(blocks, None).unwrap()
}

fn values(part: &Part) -> Value {
    part.releases().next().unwrap().values.clone()
}

#[test]
fn each_set_up() {
    for (name, blocks) in SET_UPS {
        let part = network(blocks);
        let shown = part.releases().map(|release| release.shown_values()).chain(part.objects().map(Object::shown));
        let shown = shown.collect::<Vec<_>>().join("---\n");
        assert!(!shown.contains(SECRET));
        insta::assert_snapshot!(name, shown);
    }
}

/// The chart's schema lets unknown keys pass, so Helm would not notice a misspelt one.
#[test]
fn the_chart_knows_every_value() {
    fn unknown(value: &Value, schema: &Value, path: &str) -> Vec<String> {
        let fields = value.as_object().into_iter().flatten();
        let check = |(key, field): (&String, &Value)| match schema["properties"].get(key) {
            Some(schema) => unknown(field, schema, &format!("{path}.{key}")),
            None => vec![format!("{path}.{key}")],
        };
        fields.flat_map(check).collect()
    }
    // The templates read these, and values.yaml has them as comments.
    let unlisted = [".loadBalancer.algorithm", ".loadBalancer.dsrDispatch", ".loadBalancer.mode"];
    let Some(folder) = upstream() else { return };
    let schema = std::fs::read(folder.join("cilium/v1.20.0/values.schema.json")).unwrap();
    let schema = serde_json::from_slice(&schema).unwrap();
    for (name, blocks) in SET_UPS {
        let mut unknown = unknown(&values(&network(blocks)), &schema, "");
        unknown.retain(|path| !unlisted.contains(&path.as_str()));
        assert_eq!(unknown, [""; 0], "{name}");
    }
}

#[test]
fn the_users_values_come_last_and_keep_their_nulls() {
    let values =
        values(&network("network: {cni: cilium, cilium: {values: {operator: {replicas: 3, affinity: null}}}}"));
    assert_eq!(values["operator"], json!({"replicas": 3, "affinity": null, "rollOutPods": true}));
}

#[test]
fn it_leaves_the_configuration_of_multus_alone() {
    let spec = spec("network: {cni: cilium, multus: {enabled: true}}");
    let Some(cluster) = cluster_with_inputs(&spec) else { return };
    let parts = api_parts(&cluster).unwrap();
    assert_eq!(parts.iter().flat_map(Part::releases).next().unwrap().values["cni"]["exclusive"], false);
}

#[test]
fn definitions_are_awaited_first_and_the_legacy_policy_goes_last() {
    let awaited = |blocks| {
        let before = network(blocks).items.into_iter().take_while(|item| !matches!(item, Item::Object(_)));
        let crds =
            before.filter_map(|item| if let Item::Await(Condition::Is(crd, _)) = item { Some(crd) } else { None });
        crds.map(|crd| crd.name).collect::<Vec<_>>()
    };
    assert_eq!(awaited(LAYER2), ["ciliuml2announcementpolicies.cilium.io", "ciliumloadbalancerippools.cilium.io"]);
    assert_eq!(awaited(BGP).len(), 4);
    assert!(matches!(network(BGP).items.last(), Some(Item::Absent(policy)) if policy.kind == "CiliumBGPPeeringPolicy"));
}

#[test]
fn an_upgrade_takes_one_minor_and_stays_compatible_with_the_first() {
    let to = |version| {
        let record = json!({"format": 1, "objects": [], "version": "1.20.0", "readyVersion": "1.19.2", "firstVersion": "1.18.1"});
        network_after(&format!("network: {{cni: cilium, cilium: {{version: {version}}}}}"), Some(record))
    };
    assert_eq!(values(&to("1.20.0").unwrap())["upgradeCompatibility"], "1.18");
    assert!(to("1.21.0").unwrap_err().contains("apply the newest 1.20 first"));
    assert!(to("1.17.0").unwrap_err().contains("apply the newest 1.18 first"));
}
