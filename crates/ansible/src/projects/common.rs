//! What several projects say in much the same way.

use kubewright_spec::Role;
use serde_json::{Value as Json, json};

use crate::jinja::facts::{self, Fact};
use crate::translate::values::{self, Kind};
use crate::translate::{Draft, Member};

pub const ON_OFF: Kind = Kind::Choice(&[("Enabled", "true"), ("Disabled", "false")]);

pub fn control_plane(draft: &Draft) -> Vec<Member> {
    draft.members.iter().filter(|member| member.role == Role::ControlPlane).copied().collect()
}

pub fn has_workers(draft: &Draft) -> bool {
    draft.members.last().is_some_and(|member| member.role == Role::Worker)
}

/// Names the cluster after the first label of a variable's value.
pub fn name(draft: &mut Draft, variable: &str) {
    let name = draft.text(variable).unwrap_or_default().to_lowercase();
    let label = name.split('.').next().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    draft.set("name", label.trim_matches('-'), variable);
}

/// Sets a node's name, unless it is the host's own.
pub fn node_name(draft: &mut Draft, member: &Member, name: &str, variable: &str) {
    if Fact::read(name) != Some((member.host, Fact::Hostname)) {
        draft.set_on(member, "name", name.to_lowercase(), variable);
    }
}

/// Sets a node's addresses. An interface's address becomes that interface.
pub fn node_addresses(draft: &mut Draft, member: &Member, addresses: Vec<String>, variable: &str) {
    let mut plain = Vec::new();
    for address in addresses {
        match Fact::read(&address) {
            Some((host, Fact::Address(interface))) if host == member.host => {
                draft.set_on(member, "interface", interface, variable)
            }
            _ => plain.push(address),
        }
    }
    // The address that SSH dials is found anyway.
    if !matches!(&plain[..], [only] if draft.host(member)["address"] == **only) {
        draft.set_on(member, "nodeAddresses", plain, variable);
    }
}

/// Sets an interface that the control-plane hosts agree on. Otherwise each finds its own.
pub fn shared_interface(draft: &mut Draft, setting: &str, variable: &str) {
    let names: Vec<_> = control_plane(draft).iter().map(|member| draft.text_for(member.host, variable)).collect();
    match &names[..] {
        [Some(first), ..] if !facts::is_in(first) && names.iter().all(|name| name.as_ref() == Some(first)) => {
            draft.set(setting, first.as_str(), variable);
        }
        _ if names.iter().all(Option::is_none) => {}
        _ => draft.note(variable, "each host finds the interface for the address by itself"),
    }
}

/// Whether `address` stands for a control-plane host, and so is in its API server's certificate anyway.
pub fn is_control_plane_address(draft: &Draft, address: &str) -> bool {
    let is_own = |member: &Member| {
        let host = draft.host(member);
        host["address"] == address || values::items(&host["nodeAddresses"]).contains(&json!(address))
    };
    facts::Fact::read(address).is_some() || control_plane(draft).iter().any(is_own)
}

/// Adds a name to the API servers' certificates.
pub fn san(draft: &mut Draft, name: &str, variable: &str) {
    let is_found =
        Fact::read(name).is_some() || (name.parse::<std::net::IpAddr>().is_ok() && is_node_address(draft, name));
    if !is_found && *draft.setting("api.address") != name && name != "localhost" {
        draft.push("controlPlane.sans", name, variable);
    }
}

fn is_node_address(draft: &Draft, address: &str) -> bool {
    control_plane(draft).iter().map(|member| draft.host(member)).any(|host| {
        match values::items(&host["nodeAddresses"]) {
            [] => host["address"] == address && host["interface"].is_null(),
            given => given.contains(&json!(address)),
        }
    })
}

pub fn peer(address: &Json, asn: &Json) -> Json {
    json!({"address": values::text(address), "asn": number(asn)})
}

/// Anything that is no number is left for `validate` to object to.
pub fn number(value: &Json) -> Json {
    Kind::Number.convert(value).unwrap_or_else(|| value.clone())
}

/// The peer that two variables describe.
pub fn single_peer(draft: &mut Draft, address: &str, asn: &str) -> Option<Json> {
    Some(peer(&draft.get(address)?, &draft.get(asn).unwrap_or_default()))
}

/// kube-vip's peers: a list of `address:asn:password:multihop`, or else the variables `PREFIXpeeraddress` and so on.
pub fn kube_vip_peers(draft: &mut Draft, setting: &str, list: &str, prefix: &str) {
    let [address, asn, password] = ["peeraddress", "peeras", "peerpass"].map(|name| format!("{prefix}{name}"));
    if let Some(mut peer) = single_peer(draft, &address, &asn) {
        peer["password"] = draft.secret_for(draft.first.host, &password, "BGP_PASSWORD").into();
        draft.push(setting, values::compact(peer), &address);
    }
    for written in draft.list(list) {
        let bracketed = written.strip_prefix('[').and_then(|rest| rest.split_once("]:"));
        let (address, rest) = bracketed.or_else(|| written.split_once(':')).unwrap_or((&written, ""));
        let mut parts = rest.split(':');
        let mut peer = peer(&json!(address), &json!(parts.next()));
        peer["password"] =
            parts.next().filter(|text| !text.is_empty()).map(|text| draft.withhold(list, "BGP_PASSWORD", text)).into();
        peer["multihop"] = (parts.next() == Some("true")).then_some(true).into();
        draft.push(setting, values::compact(peer), list);
    }
}

/// Gives each control-plane host the router ID that a variable has for it, unless they all have the same.
pub fn router_ids(draft: &mut Draft, variable: &str) {
    let members = control_plane(draft);
    let ids: Vec<_> =
        members.iter().map(|member| draft.text_for(member.host, variable).filter(|id| !facts::is_in(id))).collect();
    if ids.iter().any(|id| *id != ids[0]) {
        members.iter().zip(ids).for_each(|(member, id)| draft.set_on(member, "routerId", id, variable));
    }
}

/// One pool of addresses for Services. MetalLB allows spaces around a range's dash.
pub fn pool(name: &str, ranges: &Json) -> Json {
    let addresses: Vec<_> = values::list(ranges).iter().map(|range| range.replace(' ', "")).collect();
    json!({"name": name, "addresses": addresses})
}

/// Sets the proxy from a map with `http_proxy` and its kin, in either letter case.
pub fn proxy(draft: &mut Draft, environment: &Json, variable: &str) {
    let get = |name: &str| {
        values::entries(environment).find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    for (name, setting) in [("http_proxy", "proxy.http"), ("https_proxy", "proxy.https")] {
        let Some(url) = get(name).map(values::text).filter(|url| !url.is_empty()) else { continue };
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", &url));
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        draft.set(setting, format!("{scheme}://{place}"), variable);
        draft.set("proxy.user", unescape(user), variable);
        if !password.is_empty() {
            let secret = draft.withhold(variable, "PROXY_PASSWORD", &unescape(password));
            draft.set("proxy.password", secret, variable);
        }
    }
    if !draft.setting("proxy").is_null() {
        get("no_proxy")
            .map(values::list)
            .into_iter()
            .flatten()
            .for_each(|name| draft.push("proxy.noProxy", name, variable));
    }
}

/// Sets the proxy from the variables `http_proxy`, `https_proxy` and `no_proxy`.
pub fn proxy_variables(draft: &mut Draft) {
    let environment = ["http_proxy", "https_proxy", "no_proxy"].map(|name| (name, draft.get(name)));
    proxy(draft, &environment.into_iter().collect(), "http_proxy");
}

/// Undoes a URL's `%XX`.
fn unescape(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part.split_at_checked(2).and_then(|(digits, rest)| Some((hex::decode(digits).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend(byte.into_iter().chain(rest.bytes())),
            None => bytes.extend("%".bytes().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
