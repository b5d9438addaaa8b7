//! Cilium as the load balancer: the pools, and their announcement on layer 2.

use kubewright_spec::{Announce, BalancerProvider, Spec};
use serde_json::json;

use super::object;
use crate::manifest::Manifest;

pub(super) fn add(spec: &Spec, objects: &mut Manifest) {
    let balancer = &spec.load_balancer;
    if balancer.provider != BalancerProvider::Cilium {
        return;
    }
    for pool in &balancer.pools {
        let blocks: Vec<_> =
            pool.addresses.iter().map(|range| json!({"start": range.first, "stop": range.last})).collect();
        let mut settings = json!({"blocks": blocks});
        if !pool.namespaces.is_empty() {
            let within = json!({"key": "io.kubernetes.service.namespace", "operator": "In", "values": pool.namespaces});
            settings["serviceSelector"] = json!({"matchExpressions": [within]});
        }
        objects.push(object("v2", "CiliumLoadBalancerIPPool", &pool.name, settings));
    }
    if balancer.announce == Announce::Layer2 {
        let mut policy = json!({"loadBalancerIPs": true});
        if !balancer.interfaces.is_empty() {
            policy["interfaces"] = balancer.interfaces.iter().map(|name| exactly(name)).collect();
        }
        objects.push(object("v2alpha1", "CiliumL2AnnouncementPolicy", "kubewright", policy));
    }
}

/// The regular expression that matches only `name`.
fn exactly(name: &str) -> String {
    let escape = |c: char| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.to_string() };
    format!("^{}$", name.chars().map(escape).collect::<String>())
}
