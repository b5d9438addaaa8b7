//! Rules about where BGP settings are written and who reads them.

use super::{refuse_idle, refuse_repeats};
use crate::model::{Speaker, is_default};
use crate::report::Report;
use crate::{Cni, Spec};

/// The settings that decide who speaks BGP.
const CHOICES: &[&str] = &[
    "api.provider",
    "api.announce",
    "network.cni",
    "network.calico.bgp.enabled",
    "network.cilium.bgp.enabled",
    "loadBalancer.provider",
    "loadBalancer.announce",
];

/// Who speaks BGP, if that is known.
pub(super) fn known_speakers(spec: &Spec, report: &Report) -> Option<Vec<Speaker>> {
    CHOICES.iter().all(|key| report.is_sound(key)).then(|| spec.speakers())
}

/// A component has BGP settings only if it speaks BGP.
pub(super) fn idle_blocks(spec: &Spec, report: &mut Report) {
    let Some(speakers) = known_speakers(spec, report) else { return };
    if !speakers.contains(&Speaker::KubeVipApi) {
        refuse_idle(report, "api.bgp", "`provider: kube-vip` and `announce: bgp`");
    }
    if spec.balancer_speaker().is_none() && report.is_clean("loadBalancer.pools") {
        refuse_idle(report, "loadBalancer.bgp", "a provider and `announce: bgp`");
    }
    let (speaker, fields) = match spec.network.cni {
        Cni::Calico => (Speaker::Calico, ["asn", "peers", "nodeToNodeMesh"].as_slice()),
        Cni::Cilium => (Speaker::Cilium, ["asn", "peers", "exportPodCidr", "gracefulRestartTime"].as_slice()),
        _ => return,
    };
    if spec.cni_speaker().is_none() {
        let block = speaker.block();
        for field in fields {
            refuse_idle(report, &format!("{block}.{field}"), "`enabled: true`");
        }
        if spec.balancer_speaker() == Some(speaker) {
            let message = format!("is false, but {} is to announce Services by BGP", speaker.name());
            report.refuse(&format!("{block}.enabled"), message, "remove it, or change `loadBalancer`");
        }
    }
}

/// Each speaker has one AS number and one list of peers.
pub(super) fn sources(spec: &Spec, report: &mut Report) {
    for speaker in known_speakers(spec, report).unwrap_or_default() {
        let (name, layers) = (speaker.name(), spec.bgp_layers(speaker));
        let is_mesh_only = speaker == Speaker::Calico && spec.bgp_peers(speaker).1.is_empty();
        if !is_mesh_only && layers.iter().all(|layer| layer.asn.is_none() && report.is_clean(layer.key)) {
            let remedy = format!("set `bgp.asn` or `{}.asn` to the cluster's AS number", speaker.block());
            report.refuse("bgp.asn", format!("is required, since {name} speaks BGP"), remedy);
        }
        if let [cni, balancer, _] = layers.as_slice() {
            let asn = cni.asn.and(balancer.asn).map(|_| "asn");
            for field in asn.into_iter().chain(cni.peers.and(balancer.peers).map(|_| "peers")) {
                let message = format!("is also set in `{}`, and {name} has one set of sessions", cni.key);
                report.refuse(&format!("{}.{field}", balancer.key), message, "keep one of the two");
            }
        }
    }
}

/// Router IDs are distinct, and given only where something uses them.
pub(super) fn router_ids(spec: &Spec, report: &mut Report) {
    let takes_id = |speaker: &Speaker| !matches!(speaker, Speaker::Metallb | Speaker::Calico);
    let is_used = known_speakers(spec, report).is_none_or(|speakers| speakers.iter().any(takes_id));
    let mut ids = Vec::new();
    for (key, host) in report.items("hosts", &spec.hosts) {
        let (key, Some(id)) = (format!("{key}.routerId"), host.router_id) else { continue };
        if !is_used {
            refuse_idle(report, &key, "kube-vip or Cilium speaking BGP");
        } else if id.is_unspecified() {
            report.refuse(&key, "`0.0.0.0` is not a router ID", "use an IPv4 address that no other router has");
        }
        ids.push((key, id));
    }
    refuse_repeats(report, ids, "router ID", "give each host its own");
}

/// BGP settings that are allowed but achieve nothing yet.
pub(crate) fn warnings(spec: &Spec) -> Vec<String> {
    let speakers = spec.speakers();
    let mut warnings = Vec::new();
    if speakers.is_empty() && !is_default(&spec.bgp) {
        let remedy = "set `announce: bgp` in `api` or `loadBalancer`, or `bgp.enabled` in the CNI's block";
        warnings.push(format!("nothing is told to speak BGP, so `bgp` is not used; {remedy}"));
    }
    for speaker in speakers {
        let needs_router = match speaker {
            Speaker::KubeVipApi | Speaker::KubeVipServices => false,
            Speaker::Calico => spec.balancer_speaker() == Some(speaker) || !spec.network.calico.bgp.has_mesh(),
            Speaker::Metallb | Speaker::Cilium => true,
        };
        let (key, peers) = spec.bgp_peers(speaker);
        if needs_router && peers.is_empty() {
            let name = speaker.name();
            warnings.push(format!("{name} has no BGP peers, so no router hears it; set `{key}`, or add peers by hand"));
        }
    }
    warnings
}
