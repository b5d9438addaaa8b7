//! Rules about `network.cilium`.

use serde_json::{Value as Json, json};

use super::{refuse_idle, refuse_older};
use crate::report::Report;
use crate::{
    Announce, BalancerProvider, Cilium, CiliumAlgorithm, CiliumBalancerMode, CiliumRouting, Cni, DsrDispatch, Spec,
    TunnelProtocol,
};

const PROTOCOL: &str = "network.cilium.tunnelProtocol";
const MODE: &str = "network.cilium.loadBalancer.mode";
const DISPATCH: &str = "network.cilium.loadBalancer.dsrDispatch";

/// The block, if Cilium is the CNI and the block could be read.
fn block<'a>(spec: &'a Spec, report: &Report) -> Option<&'a Cilium> {
    let is_known = ["network.cni", "network.cilium", "network.kubeProxy.mode"].iter().all(|key| report.is_clean(key));
    (spec.network.cni == Cni::Cilium && is_known).then_some(&spec.network.cilium)
}

/// The tunnel can carry what direct server return needs.
pub(super) fn routing(spec: &Spec, report: &mut Report) {
    let Some(cilium) = block(spec, report) else { return };
    if cilium.tunnel_protocol.is_some() && cilium.tunnel_protocol != cilium.tunnel_protocol() {
        refuse_idle(report, PROTOCOL, "`routing: tunnel`");
    }
    let Some(dispatch) = cilium.dsr_dispatch() else {
        return refuse_idle(report, DISPATCH, "`mode: dsr` or `hybrid`");
    };
    if cilium.routing == CiliumRouting::Tunnel {
        if cilium.tunnel_protocol() != Some(TunnelProtocol::Geneve) {
            let message = format!("`{}` cannot work through a VXLAN tunnel", cilium.load_balancer.mode);
            report.refuse(MODE, message, "set `tunnelProtocol: geneve` or `routing: native`, or use `snat`");
        }
        if dispatch != DsrDispatch::Geneve {
            report.refuse(DISPATCH, format!("`{dispatch}` cannot work through a tunnel"), "use `geneve`");
        }
    }
}

/// What only works in place of kube-proxy is not asked for beside it.
pub(super) fn replacement(spec: &Spec, report: &mut Report) {
    let Some(cilium) = block(spec, report).filter(|_| !spec.cilium_replaces_kube_proxy()) else { return };
    let is_layer2 = announces_on_layer2(spec) && report.is_sound("loadBalancer.announce");
    for (key, is_asked, what) in [
        ("loadBalancer.provider", is_layer2, "announce on layer 2"),
        (MODE, cilium.load_balancer.mode != CiliumBalancerMode::Snat, "return replies directly"),
        (
            "network.cilium.loadBalancer.algorithm",
            cilium.load_balancer.algorithm != CiliumAlgorithm::Random,
            "use Maglev",
        ),
    ] {
        if is_asked {
            let message = format!("Cilium can only {what} when it replaces kube-proxy");
            report.refuse(key, message, "set `network.cilium.kubeProxyReplacement: true`");
        }
    }
}

/// Each of Hubble's parts has the one before, and the version has the resources that are asked of it.
pub(super) fn parts(spec: &Spec, report: &mut Report) {
    let Some(Cilium { hubble, version, .. }) = block(spec, report) else { return };
    for (part, is_on, needed, is_met) in
        [("relay", hubble.relay, "enabled", hubble.enabled), ("ui", hubble.ui, "relay", hubble.relay)]
    {
        if is_on && !is_met {
            let key = format!("network.cilium.hubble.{part}");
            report.refuse(&key, format!("needs `{needed}: true`"), "change one of the two");
        }
    }
    if spec.cni_bgp().is_some() || spec.load_balancer.provider == BalancerProvider::Cilium {
        let feature = "BGP and pools in `cilium.io/v2`";
        refuse_older(report, "network.cilium.version", version.as_ref(), (1, 18), feature);
    }
}

/// The version can do with IPv6 what is asked of it.
pub(super) fn ipv6(spec: &Spec, report: &mut Report) {
    let Some(cilium) = block(spec, report) else { return };
    let (key, version) = ("network.cilium.version", cilium.version.as_ref());
    if cilium.tunnel_protocol().is_some() && spec.network.pods.iter().all(|pods| pods.addr().is_ipv6()) {
        refuse_older(report, key, version, (1, 18), "a tunnel over IPv6");
    }
    let mut ranges = spec.load_balancer.pools.iter().flat_map(|pool| &pool.addresses);
    if announces_on_layer2(spec) && ranges.any(|range| range.first.is_ipv6()) {
        refuse_older(report, key, version, (1, 19), "announcing IPv6 addresses on layer 2");
    }
}

/// Cilium announces only on interfaces that it is attached to.
pub(super) fn interfaces(spec: &Spec, report: &mut Report) {
    let Some(Cilium { devices, .. }) = block(spec, report).filter(|_| announces_on_layer2(spec)) else { return };
    for (key, name) in report.items("loadBalancer.interfaces", &spec.load_balancer.interfaces) {
        let covers = |device: &String| device.strip_suffix('+').map_or(device == name, |stem| name.starts_with(stem));
        if !devices.is_empty() && !devices.iter().any(covers) {
            report.refuse(&key, "is not among `network.cilium.devices`", "add it there");
        }
    }
}

fn announces_on_layer2(spec: &Spec) -> bool {
    spec.load_balancer.provider == BalancerProvider::Cilium && spec.load_balancer.announce == Announce::Layer2
}

/// Helm values do not contradict the settings that other components and these rules go by.
pub(super) fn values(spec: &Spec, report: &mut Report) {
    let Some(cilium) = block(spec, report) else { return };
    let values = Json::Object(cilium.values.clone());
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let exclusive = spec.network.multus.enabled.then_some(("cni.exclusive", json!(false), "network.multus.enabled"));
    let fixed = [
        ("kubeProxyReplacement", json!(spec.cilium_replaces_kube_proxy()), "network.cilium.kubeProxyReplacement"),
        ("routingMode", json!(cilium.routing), "network.cilium.routing"),
    ];
    let protocol = cilium.tunnel_protocol().map(|protocol| ("tunnelProtocol", json!(protocol), PROTOCOL));
    for (name, expected, owner) in fixed.into_iter().chain(protocol).chain(exclusive) {
        if values.pointer(&format!("/{}", name.replace('.', "/"))).is_some_and(|found| text(found) != text(&expected)) {
            let (message, remedy) = (format!("contradicts `{owner}`"), format!("remove it; `{owner}` sets it"));
            report.refuse(&format!("network.cilium.values.{name}"), message, remedy);
        }
    }
}
