//! Kubespray's addresses for the API and for Services.

use serde_json::{Value as Json, json};

use crate::projects::common::{self, number};
use crate::translate::Draft;
use crate::translate::values::Kind::Number;
use crate::translate::values::{self, compact, entries, items, text};

const CONFIG: &str = "metallb_config";
const WELL_KNOWN: [(&str, &str); 4] = [
    ("no-export", "65535:65281"),
    ("no-advertise", "65535:65282"),
    ("local-as", "65535:65283"),
    ("nopeer", "65535:65284"),
];

pub fn translate(draft: &mut Draft) {
    let has_kube_vip = draft.is_on("kube_vip_enabled");
    let for_api = has_kube_vip && draft.is_on("kube_vip_controlplane_enabled");
    let for_services = has_kube_vip && draft.is_on("kube_vip_services_enabled");
    let announce = (has_kube_vip && draft.is_on("kube_vip_bgp_enabled")).then_some("bgp");
    if announce.is_some() && (for_api || for_services) {
        let asn = draft.get_as("kube_vip_local_as", Number);
        draft.set("bgp.asn", asn, "kube_vip_local_as");
        common::kube_vip_peers(draft, "bgp.peers", "kube_vip_bgppeers", "kube_vip_bgp_");
        common::router_ids(draft, "kube_vip_bgp_routerid");
    }
    api(draft, for_api, announce);

    let is_cilium = *draft.setting("network.cni") == "cilium";
    let cilium_pools = is_cilium.then(|| draft.get("cilium_loadbalancer_ip_pools")).flatten();
    let asked = [
        ("metallb_enabled", draft.is_on("metallb_enabled")),
        ("kube_vip_services_enabled", for_services),
        ("cilium_loadbalancer_ip_pools", cilium_pools.is_some()),
    ];
    let mut asked = asked.into_iter().filter_map(|(variable, is_on)| is_on.then_some(variable));
    match asked.next() {
        Some("metallb_enabled") => metallb(draft),
        Some(variable @ "kube_vip_services_enabled") => {
            let election = draft.is_on("kube_vip_enableServicesElection").then_some(true);
            let kube_vip =
                json!({"perServiceElection": election, "interface": draft.text("kube_vip_services_interface")});
            draft.set(
                "loadBalancer",
                compact(json!({"provider": "kube-vip", "announce": announce, "kubeVip": kube_vip})),
                variable,
            );
        }
        Some(variable) => cilium(draft, &cilium_pools.unwrap_or_default(), variable),
        None => draft.set("loadBalancer.provider", "none", ""),
    }
    asked.for_each(|variable| draft.lose(variable, "one load balancer serves Services"));
    if is_cilium && *draft.setting("loadBalancer.provider") != "cilium" && draft.is_on("cilium_l2announcements") {
        draft.set("network.cilium.values.l2announcements.enabled", true, "cilium_l2announcements");
    }
}

fn api(draft: &mut Draft, has_kube_vip: bool, announce: Option<&str>) {
    const EXTERNAL: &str = "loadbalancer_apiserver";
    let external = draft.get(EXTERNAL).unwrap_or_default();
    let port = Some(number(&external["port"])).filter(|port| *port != 6443);
    if has_kube_vip {
        let address = draft.text("kube_vip_address").unwrap_or_else(|| text(&external["address"]));
        let mut kube_vip = json!({"version": draft.text("kube_vip_version")});
        for (key, name) in
            [("leaseDuration", "leaseduration"), ("renewDeadline", "renewdeadline"), ("retryPeriod", "retryperiod")]
        {
            kube_vip[key] = draft.get_as(&format!("kube_vip_{name}"), Number).into();
        }
        let api = json!({"address": address, "provider": "kube-vip", "port": port, "announce": announce, "kubeVip": kube_vip});
        draft.set("api", compact(api), "kube_vip_address");
        common::shared_interface(draft, "api.kubeVip.interface", "kube_vip_interface");
    } else if !external.is_null() {
        let address = external.get("address").map(text).or_else(|| draft.text("apiserver_loadbalancer_domain_name"));
        draft.set("api", compact(json!({"address": address, "provider": "external", "port": port})), EXTERNAL);
    }
    external.get("address").iter().for_each(|address| common::san(draft, &text(address), EXTERNAL));
}

fn cilium(draft: &mut Draft, pools: &Json, variable: &str) {
    draft.set("loadBalancer.provider", "cilium", variable);
    for pool in items(pools) {
        let range =
            |range: &Json| format!("{}-{}", text(&range["start"]), text(range.get("stop").unwrap_or(&range["start"])));
        let addresses = values::list(&pool["cidrs"]).into_iter().chain(items(&pool["ranges"]).iter().map(range));
        draft.push("loadBalancer.pools", common::pool(&text(&pool["name"]), &addresses.collect()), variable);
        draft.lose_others(variable, pool, "name cidrs ranges");
    }
    if !draft.is_on("cilium_l2announcements") {
        draft.lose(variable, "without `cilium_l2announcements`, it does not say how the addresses are announced");
    }
}

fn metallb(draft: &mut Draft) {
    draft.set("loadBalancer.provider", "metallb", "metallb_enabled");
    let (variable, config) = match draft.get(CONFIG) {
        Some(config) if config.get("address_pools").is_some() => (CONFIG, config),
        config => ("metallb_ip_range", older_config(draft, config.unwrap_or_default())),
    };
    draft.lose_others(variable, &config, "address_pools layer2 layer3 speaker controller");
    let peers = &config["layer3"]["metallb_peers"];
    let on_layer2 = values::list(&config["layer2"]);
    let announce = if on_layer2.is_empty() && !values::is_empty(peers) { "bgp" } else { "layer2" };
    draft.set("loadBalancer.announce", Some(announce).filter(|announce| *announce == "bgp"), variable);
    for (name, written) in entries(&config["address_pools"]) {
        let hearing: Vec<_> = entries(peers)
            .map(|(_, peer)| peer)
            .filter(|peer| values::list(&peer["address_pool"]).contains(name))
            .collect();
        let mut pool = common::pool(name, &written["ip_range"]);
        pool["autoAssign"] = written.get("auto_assign").map(values::is_on).filter(|is_on| !is_on).into();
        pool["avoidBuggyIPs"] = values::is_on(&written["avoid_buggy_ips"]).then_some(true).into();
        match (on_layer2.contains(name), hearing.first()) {
            (true, None) => {}
            (false, None) => {
                draft.note(variable, &format!("the pool `{name}` is announced, though the inventory leaves that open"))
            }
            (true, Some(_)) => {
                draft.lose(variable, &format!("the pool `{name}` is announced on layer 2 only, not by BGP too"))
            }
            (false, Some(peer)) => {
                pool["announce"] = (announce != "bgp").then_some("bgp").into();
                pool["communities"] = communities(draft, &config, peer).into();
                pool["aggregationLength"] = number(&peer["aggregation_length"]);
            }
        }
        draft.push("loadBalancer.pools", compact(pool), variable);
    }
    entries(peers).for_each(|(name, peer)| metallb_peer(draft, name, peer, &config["layer3"]["defaults"], variable));
    workloads(draft, &config);
}

/// The variables from before `metallb_config`, in its shape.
fn older_config(draft: &mut Draft, mut config: Json) -> Json {
    let mut pools = draft.get("metallb_additional_address_pools").filter(Json::is_object).unwrap_or(json!({}));
    if let (Some(name), Some(ranges)) = (draft.text("metallb_pool_name"), draft.get("metallb_ip_range")) {
        let (auto_assign, avoid) = (draft.get("metallb_auto_assign"), draft.get("metallb_avoid_buggy_ips"));
        let pool = json!({"ip_range": ranges, "protocol": draft.get("metallb_protocol"), "auto_assign": auto_assign, "avoid_buggy_ips": avoid});
        pools[name] = compact(pool);
    }
    let by = |is_bgp| {
        entries(&pools).filter(move |(_, pool)| (pool["protocol"] == "bgp") == is_bgp).map(|(name, _)| json!(name))
    };
    let peers = draft.get("metallb_peers").filter(|_| by(true).next().is_some()).unwrap_or_default();
    let peers = (1..).zip(items(&peers)).map(|(number, peer)| {
        let mut peer = peer.clone();
        values::merge(&mut peer, json!({"address_pool": by(true).collect::<Json>()}));
        (format!("peer{number}"), peer)
    });
    let layers = json!({"layer2": by(false).collect::<Json>(), "layer3": {"metallb_peers": peers.collect::<Json>()}});
    values::merge(&mut config, layers);
    values::merge(&mut config, json!({"address_pools": pools}));
    config
}

fn communities(draft: &mut Draft, config: &Json, peer: &Json) -> Vec<String> {
    let names = values::list(&peer["communities"]);
    for name in &names {
        let known = WELL_KNOWN.iter().find(|(known, _)| known == name).map(|(_, value)| json!(value));
        if let Some(value) = config["layer3"]["communities"].get(name).cloned().or(known) {
            draft.set("loadBalancer.metallb.communities", json!({name: value}), CONFIG);
        }
    }
    names
}

fn metallb_peer(draft: &mut Draft, name: &str, written: &Json, defaults: &Json, variable: &str) {
    let get = |key: &str| written.get(key).unwrap_or(&defaults[key]);
    let asn = number(&written["my_asn"]);
    if draft.setting("loadBalancer.bgp.asn").is_null() {
        draft.set("loadBalancer.bgp.asn", asn.clone(), variable);
    }
    let mut peer = common::peer(&written["peer_address"], &written["peer_asn"]);
    let more = json!({
        "name": name,
        "port": Some(number(get("peer_port"))).filter(|port| *port != 179),
        "holdTime": values::seconds(get("hold_time")).filter(|seconds| *seconds > 0),
        "multihop": values::is_on(&written["multihop"]).then_some(true),
        "sourceAddress": written["source_address"],
        "localAsn": (*draft.setting("loadBalancer.bgp.asn") != asn).then_some(asn),
        "password": written.get("password").map(|password| draft.withhold(variable, "BGP_PASSWORD", &text(password))),
    });
    values::merge(&mut peer, more);
    draft.push("loadBalancer.bgp.peers", compact(peer), variable);
    let known = "peer_address peer_asn my_asn peer_port hold_time multihop source_address password communities \
                 address_pool aggregation_length";
    draft.lose_others(variable, written, known);
}

fn workloads(draft: &mut Draft, config: &Json) {
    for workload in ["speaker", "controller"] {
        let variable = format!("metallb_{workload}_tolerations");
        let older = draft.get(&variable).unwrap_or_default();
        for toleration in items(&config[workload]["tolerations"]).iter().chain(items(&older)) {
            draft.push("loadBalancer.metallb.tolerations", compact(toleration.clone()), &variable);
        }
    }
    let is_narrow = |selector: &Json| entries(selector).any(|(key, _)| key != "kubernetes.io/os");
    let selector = config["speaker"].get("nodeselector").cloned().or_else(|| draft.get("metallb_speaker_nodeselector"));
    draft.set("loadBalancer.metallb.nodeSelector", selector.filter(is_narrow), "metallb_speaker_nodeselector");
    // Kubespray reads no other key of the two.
    if is_narrow(&config["controller"]["nodeselector"]) {
        draft.lose(CONFIG, "the cluster file has no setting for its `controller.nodeselector`");
    }
}
