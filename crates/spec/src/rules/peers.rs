//! Rules about BGP peers: what each speaker can honour, and which sessions can exist together.

use std::collections::HashMap;
use std::net::IpAddr;

use super::bgp::known_speakers;
use super::{family, refuse_foreign_family, refuse_repeats};
use crate::model::{Speaker, parse_ip};
use crate::report::Report;
use crate::{BGP_PORT, BgpPeer, Host, Labels, MetallbMode, Role, Spec};

/// The hold time that MetalLB and Cilium use by default.
const DEFAULT_HOLD_TIME: u16 = 90;

/// One speaker's dialling of one peer.
struct Session<'a> {
    speaker: Speaker,
    key: String,
    peer: &'a BgpPeer,
}

impl Session<'_> {
    /// Whether the file shows that `host` dials the peer.
    fn runs_on(&self, spec: &Spec, host: &Host) -> bool {
        let has_speaker = match self.speaker {
            Speaker::KubeVipApi => host.role == Role::ControlPlane,
            Speaker::KubeVipServices => host.role == Role::Worker || !spec.kube_vip_shares_sessions(),
            Speaker::Metallb => host.has_labels(&spec.load_balancer.metallb.node_selector),
            Speaker::Calico | Speaker::Cilium => true,
        };
        has_speaker && host.has_labels(&self.peer.node_selector)
    }

    /// Where `host` dials from, if not from its own address.
    fn source(&self, spec: &Spec, host: &Host) -> Option<String> {
        let env = kube_vip_env(spec, self.speaker, &["bgp_sourceip", "bgp_sourceif"]);
        let source = env.cloned().or_else(|| self.peer.source_address.map(|ip| ip.to_string()));
        source.filter(|source| !parse_ip(source).is_ok_and(|ip| is_address_of(host, ip)))
    }
}

fn sessions<'a>(spec: &'a Spec, report: &Report) -> Vec<Session<'a>> {
    let mut sessions = Vec::new();
    for speaker in known_speakers(spec, report).unwrap_or_default() {
        if spec.bgp_layers(speaker).iter().all(|layer| report.is_sound(&format!("{}.peers", layer.key))) {
            let (list, peers) = spec.bgp_peers(speaker);
            let peers = report.items(&list, peers).into_iter().filter(|(key, _)| report.is_clean(key));
            sessions.extend(peers.map(|(key, peer)| Session { speaker, key, peer }));
        }
    }
    sessions
}

/// The first of these variables that the user sets for `speaker`, if it is kube-vip.
fn kube_vip_env<'a>(spec: &'a Spec, speaker: Speaker, names: &[&str]) -> Option<&'a String> {
    let env = match speaker {
        Speaker::KubeVipApi => &spec.api.as_ref()?.kube_vip.env,
        Speaker::KubeVipServices => &spec.load_balancer.kube_vip.env,
        _ => return None,
    };
    names.iter().find_map(|name| env.get(*name))
}

fn is_address_of(host: &Host, ip: IpAddr) -> bool {
    host.node_addresses.contains(&ip) || parse_ip(&host.address) == Ok(ip)
}

/// Each peer's settings fit together, whoever dials it.
pub(super) fn settings(spec: &Spec, report: &mut Report) {
    for block in spec.bgp_blocks() {
        let mut names = Vec::new();
        for (key, peer) in report.items(&format!("{}.peers", block.key), block.peers.unwrap_or_default()) {
            if !report.is_clean(&key) {
                continue;
            }
            if let Some(source) = peer.source_address.filter(|source| family(*source) != family(peer.address)) {
                let message = format!("is {}, but the peer is {}", family(source), family(peer.address));
                report.refuse(&format!("{key}.sourceAddress"), message, "use an address of the peer's family");
            }
            let hold = peer.hold_time.unwrap_or(DEFAULT_HOLD_TIME);
            if peer.keepalive_time.is_some_and(|keepalive| keepalive >= hold) {
                let message = format!("is not less than the hold time of {hold} seconds");
                report.refuse(&format!("{key}.keepaliveTime"), message, "use about a third of `holdTime`");
            }
            names.push((key, peer.object_name()));
        }
        refuse_repeats(report, names, "peer", "list a router once, or give each entry its own `name`");
    }
}

/// A peer has only settings that each speaker which dials it can honour.
pub(super) fn honoured(spec: &Spec, report: &mut Report) {
    use Speaker::{Calico, Cilium, KubeVipApi, KubeVipServices, Metallb};
    let mode = Some(spec.load_balancer.metallb.mode).filter(|_| report.is_sound("loadBalancer.metallb.mode"));
    for Session { speaker, key, peer } in sessions(spec, report) {
        let is_metallb_without = |lacking| speaker == Metallb && mode != Some(lacking);
        for (field, is_set, is_honoured) in [
            ("sourceAddress", peer.source_address.is_some(), matches!(speaker, Metallb | KubeVipApi)),
            ("nodeSelector", !peer.node_selector.is_empty(), speaker != KubeVipServices),
            ("holdTime", peer.hold_time.is_some(), matches!(speaker, Metallb | Cilium)),
            (
                "keepaliveTime",
                peer.keepalive_time.is_some(),
                speaker == Cilium || is_metallb_without(MetallbMode::Native),
            ),
            ("localAsn", peer.local_asn.is_some(), speaker == Metallb),
            ("port", peer.port != BGP_PORT, !matches!(speaker, KubeVipApi | KubeVipServices)),
        ] {
            if is_set && !is_honoured {
                let (name, remedy) = match (speaker, mode) {
                    (Metallb, Some(mode)) => {
                        (format!("MetalLB in `{mode}` mode"), "set `loadBalancer.metallb.mode: frr-k8s`".to_owned())
                    }
                    _ => (speaker.name().to_owned(), format!("leave it out of `{}.peers`", speaker.block())),
                };
                report.refuse(&format!("{key}.{field}"), format!("{name} cannot honour it"), remedy);
            }
        }
        let key = format!("{key}.address");
        if speaker == Metallb && mode == Some(MetallbMode::Native) && peer.address.is_ipv6() {
            let message = "is IPv6, but MetalLB in `native` mode speaks BGP only over IPv4";
            report.refuse(&key, message, "set `loadBalancer.metallb.mode: frr-k8s`");
        } else if speaker == Calico {
            refuse_foreign_family(spec, report, &key, peer.address);
        }
    }
}

/// kube-vip stops unless it has a peer, and none can be added by hand.
pub(super) fn kube_vip_has_peers(spec: &Spec, report: &mut Report) {
    for speaker in known_speakers(spec, report).unwrap_or_default() {
        if !matches!(speaker, Speaker::KubeVipApi | Speaker::KubeVipServices)
            || kube_vip_env(spec, speaker, &["bgp_peers", "bgp_peeraddress"]).is_some()
            || !spec.bgp_layers(speaker).iter().all(|layer| report.is_clean(layer.key))
        {
            continue;
        }
        let (key, peers) = spec.bgp_peers(speaker);
        if peers.is_empty() {
            let message = format!("{} cannot start without a peer", speaker.name());
            report.refuse(&key, message, "add one, such as `{address: 192.0.2.1, asn: 64512}`");
        } else if speaker == Speaker::KubeVipApi && report.is_clean("hosts") {
            for host in spec.hosts_with(Role::ControlPlane) {
                refuse_unfit_api_peers(report, &key, peers, host);
            }
        }
    }
}

fn refuse_unfit_api_peers(report: &mut Report, key: &str, peers: &[BgpPeer], host: &Host) {
    let mut sources = peers.iter().filter(|peer| host.has_labels(&peer.node_selector)).map(|peer| peer.source_address);
    let address = &host.address;
    match sources.next() {
        None => {
            let message = format!("no peer selects the control-plane host `{address}`, so its kube-vip cannot start");
            report.refuse(key, message, "give that host `labels` that a peer's `nodeSelector` asks for");
        }
        Some(first) if sources.any(|source| source != first) => {
            let message = format!("give `{address}` several source addresses, but its kube-vip has one");
            report.refuse(key, message, "give all of that host's peers the same `sourceAddress`");
        }
        Some(_) => {}
    }
}

/// Each session can be opened from the hosts that it selects.
pub(super) fn ends(spec: &Spec, report: &mut Report) {
    let has_bird = spec.cni_speaker() == Some(Speaker::Calico);
    for session in sessions(spec, report) {
        let Session { speaker, key, peer } = &session;
        let takes_source = matches!(speaker, Speaker::Metallb | Speaker::KubeVipApi);
        if takes_source
            && peer.source_address.is_some()
            && spec.hosts.iter().filter(|host| session.runs_on(spec, host)).count() > 1
        {
            let remedy = "list the peer once for each host, with a `name` and a `nodeSelector` for that host alone";
            report.refuse(&format!("{key}.sourceAddress"), "is one host's, but several hosts dial this peer", remedy);
        }
        let is_node = || peer.address.is_loopback() || spec.hosts.iter().any(|host| is_address_of(host, peer.address));
        if has_bird && *speaker != Speaker::Calico && peer.port == BGP_PORT && is_node() {
            let message = format!("is one of the hosts, where Calico's BIRD holds port {BGP_PORT}");
            report.refuse(&format!("{key}.address"), message, "peer with a router outside the cluster, or set `port`");
        }
    }
}

/// A node can have only one CiliumBGPClusterConfig, and there is one for each distinct selector.
pub(super) fn cilium_selectors(spec: &Spec, report: &mut Report) {
    let excludes = |a: &Labels, b: &Labels| a.iter().any(|(key, value)| b.get(key).is_some_and(|other| other != value));
    let mut groups: Vec<Session<'_>> = Vec::new();
    for session in sessions(spec, report).into_iter().filter(|session| session.speaker == Speaker::Cilium) {
        let selector = &session.peer.node_selector;
        match groups.iter().find(|group| !excludes(selector, &group.peer.node_selector)) {
            None => groups.push(session),
            Some(group) if group.peer.node_selector == *selector => {}
            Some(group) => {
                let message =
                    format!("may select some nodes of `{}`, but Cilium gives a node one group of peers", group.key);
                let remedy = "use equal selectors, or ones that ask for different values of one label";
                report.refuse(&format!("{}.nodeSelector", session.key), message, remedy);
            }
        }
    }
}

/// A router takes one session from an address, and drops one of two.
pub(super) fn one_session(spec: &Spec, report: &mut Report) {
    if !report.is_clean("hosts") || !report.is_clean("loadBalancer.metallb.nodeSelector") {
        return;
    }
    let sessions = sessions(spec, report);
    let mut firsts: HashMap<_, &Session<'_>> = HashMap::new();
    for session in &sessions {
        let mut rival = None;
        for (index, host) in spec.hosts.iter().enumerate().filter(|(_, host)| session.runs_on(spec, host)) {
            let ends = (index, session.source(spec, host), session.peer.address, session.peer.port);
            let first = *firsts.entry(ends).or_insert(session);
            let is_repeat = first.speaker == session.speaker && first.peer.object_name() == session.peer.object_name();
            if !is_repeat && rival.is_none() {
                rival = Some((first, host));
            }
        }
        if let Some((first, host)) = rival {
            let (one, other, router) = (first.speaker.name(), session.speaker.name(), session.peer.address);
            let who = if one == other { format!("{one} would twice") } else { format!("{one} and {other} would both") };
            let message = format!(
                "{who} dial `{router}` from `{}`, but a router takes one session from an address",
                host.address
            );
            let remedy = "give one of them other `peers`, another `sourceAddress` or a `nodeSelector` for other nodes, \
                          or announce by `layer2`";
            report.refuse(&format!("{}.address", session.key), message, remedy);
        }
    }
}
