//! Mirrors and logins, as k3s and containerd take them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use crate::Origin;
use crate::read::yaml;
use crate::translate::{Draft, values};

/// The YAML in a variable's text.
pub fn embedded(value: Json) -> Option<Json> {
    match &value {
        Json::String(text) => yaml::parse(text, &Origin::named("")).ok().map(|data| data.to_json()),
        _ => Some(value),
    }
}

fn host(url: &str) -> &str {
    let host = url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or_default();
    if ["registry-1.docker.io", "index.docker.io"].contains(&host) { "docker.io" } else { host }
}

pub fn set(draft: &mut Draft, registry: &str, settings: Json, variable: &str) {
    draft.set("registries", values::compact(json!({host(registry): settings})), variable);
}

/// A URL that is the registry's own says at most that it has no TLS.
pub fn mirrors(draft: &mut Draft, registry: &str, urls: Vec<String>, variable: &str) {
    let (own, others): (Vec<_>, Vec<_>) = urls.into_iter().partition(|url| host(url) == host(registry));
    let is_plain = own.iter().any(|url| url.starts_with("http://")).then_some(true);
    let others: Vec<_> =
        others.into_iter().map(|url| if url.contains("://") { url } else { format!("https://{url}") }).collect();
    set(draft, registry, json!({"mirrors": others, "plainHttp": is_plain}), variable);
}

/// A map with `username` and `password`, or with both in `auth`.
pub fn login(draft: &mut Draft, registry: &str, login: &Json, variable: &str) {
    let joined = STANDARD.decode(values::text(&login["auth"])).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let apart = [values::text(&login["username"]), values::text(&login["password"])];
    let (user, password) = joined.as_deref().and_then(|text| text.split_once(':')).unwrap_or((&apart[0], &apart[1]));
    if !password.is_empty() {
        let password = draft.withhold(variable, &format!("REGISTRY_PASSWORD_{}", host(registry)), password);
        set(draft, registry, json!({"username": user, "password": password}), variable);
    }
    draft.lose_others(variable, login, "registry username password auth");
}

/// The text of k3s's `registries.yaml`.
pub fn k3s(draft: &mut Draft, variable: &str) {
    let Some(written) = draft.get(variable) else { return };
    let Some(file) = embedded(written) else { return draft.lose(variable, "it is not valid YAML") };
    draft.lose_others(variable, &file, "mirrors configs");
    for (registry, mirror) in values::entries(&file["mirrors"]) {
        if values::is_empty(&mirror["endpoint"]) {
            draft.lose(variable, &format!("the mirror for `{registry}` has no endpoint"));
        }
        mirrors(draft, registry, values::list(&mirror["endpoint"]), variable);
        draft.lose_others(variable, mirror, "endpoint");
    }
    for (registry, config) in values::entries(&file["configs"]) {
        login(draft, registry, &config["auth"], variable);
        let skip = values::is_on(&config["tls"]["insecure_skip_verify"]).then_some(true);
        set(draft, registry, json!({"skipVerify": skip}), variable);
        draft.lose_others(variable, &config["tls"], "insecure_skip_verify");
    }
}

/// Kubespray's `containerd_registries_mirrors` and `crio_registries`.
pub fn containerd(draft: &mut Draft, variable: &str) {
    for entry in values::items(&draft.get(variable).unwrap_or_default()) {
        let mut urls = values::list(&entry["server"]);
        for mirror in values::items(&entry["mirrors"]) {
            let url = values::text(mirror.get("host").unwrap_or(&mirror["location"]));
            let skip =
                values::is_on(mirror.get("skip_verify").unwrap_or(&mirror["insecure"])) && !url.starts_with("http://");
            set(draft, &url, json!({"skipVerify": skip.then_some(true)}), variable);
            draft.lose_others(variable, mirror, "host location capabilities skip_verify insecure override_path");
            urls.insert(urls.len() - values::list(&entry["server"]).len(), url);
        }
        urls.dedup();
        mirrors(draft, &values::text(&entry["prefix"]), urls, variable);
        draft.lose_others(variable, entry, "prefix server mirrors location unqualified");
    }
}

/// Registries without TLS: a list of hosts, or a map of hosts to URLs.
pub fn insecure(draft: &mut Draft, variable: &str) {
    match draft.get(variable).unwrap_or_default() {
        Json::Object(map) => {
            map.iter().for_each(|(registry, urls)| mirrors(draft, registry, values::list(urls), variable))
        }
        list => {
            values::list(&list).iter().for_each(|registry| set(draft, registry, json!({"plainHttp": true}), variable))
        }
    }
}
