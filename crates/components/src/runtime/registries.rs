//! What every runtime takes from `registries`.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubewright_resources::host::Resource;
use kubewright_spec::{DOCKER_HUB, Spec};
use serde_json::{Map, json};

use crate::{Cluster, Error, Input};

pub(crate) fn inputs<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = Input> + use<'a> {
    cluster.spec.registries.values().flat_map(|registry| {
        registry.password.clone().map(Input::Secret).into_iter().chain(registry.ca.clone().map(Input::File))
    })
}

/// Each registry that has a login, with `user:password` in base64.
pub(super) fn logins<'a>(cluster: &Cluster<'a>) -> Result<Vec<(&'a str, String)>, Error> {
    let mut logins = Vec::new();
    for (host, registry) in &cluster.spec.registries {
        let Some((user, password)) = registry.username.as_ref().zip(registry.password.clone()) else { continue };
        let password = cluster.inputs.text(&Input::Secret(password))?;
        logins.push((host.as_str(), BASE64_STANDARD.encode(format!("{user}:{password}"))));
    }
    Ok(logins)
}

/// The logins as `docker login` stores them, if there are any. The kubelet and CRI-O read that format.
pub(super) fn logins_file(cluster: &Cluster<'_>, path: &str) -> Result<Option<Resource>, Error> {
    let entry = |(host, login): (&str, String)| {
        let key = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
        (key.to_owned(), json!({"auth": login}))
    };
    let logins: Map<_, _> = logins(cluster)?.into_iter().map(entry).collect();
    Ok((!logins.is_empty()).then(|| Resource::secret_file(path, format!("{:#}\n", json!({"auths": logins})))))
}

/// Where a registry's authority goes in a runtime's `certs.d`. The name leaves a `ca.crt` of the host's alone.
pub(super) fn authority_path(folder: &str, host: &str) -> String {
    format!("{folder}/{host}/kubewright.crt")
}

/// The private authorities, in a runtime's `certs.d`. Each pull reads them anew.
pub(super) fn authorities(cluster: &Cluster<'_>, folder: &str) -> Result<Vec<Resource>, Error> {
    let given = cluster.spec.registries.iter().filter_map(|(host, registry)| Some((host, registry.ca.as_ref()?)));
    given.map(|(host, ca)| Ok(Resource::file(authority_path(folder, host), cluster.inputs.certificates(ca)?))).collect()
}

/// The registries and mirrors that are reached without a check of their certificate, or without TLS.
pub(super) fn unverified(spec: &Spec) -> BTreeSet<&str> {
    let mirrors = spec.registries.values().flat_map(|registry| &registry.mirrors).map(|mirror| &mirror.host);
    let skips = |host: &str| spec.registries.get(host).is_some_and(|registry| registry.skip_verify);
    spec.registries
        .keys()
        .chain(mirrors)
        .map(String::as_str)
        .filter(|host| skips(host) || spec.is_plain_http(host))
        .collect()
}

/// The URL of a registry's or a mirror's host.
pub(super) fn url(spec: &Spec, host: &str) -> String {
    format!("{}://{}", if spec.is_plain_http(host) { "http" } else { "https" }, dialled(host))
}

/// The host that answers for a registry.
pub(crate) fn dialled(host: &str) -> &str {
    if host == DOCKER_HUB { "registry-1.docker.io" } else { host }
}
