//! The store, with the cluster file's mirrors, logins and private CAs.

use std::env;

use kubewright_artifacts::{Access, Login, Proxy, Site, Sources, Store};
use kubewright_spec::{Fetch, FileMirror, Secret, Spec};

use crate::Problem;

/// The store that every command on this cluster uses.
pub(crate) fn open_store(spec: &Spec, sources: Sources) -> Result<Store, Problem> {
    let registries = spec.registries.iter().map(|(host, entry)| {
        let mirrors = entry.mirrors.iter().map(|mirror| registry(spec, &mirror.host, &mirror.prefix));
        (host.clone(), mirrors.chain([registry(spec, host, "")]).collect())
    });
    let mirrors = spec.artifacts.mirrors.iter().map(file_mirror).collect();
    let access = Access {
        mirrors,
        registries: registries.collect(),
        proxy: proxy(spec),
        hosts_fetch: spec.artifacts.fetch == Fetch::Hosts,
    };
    Ok(Store::open(sources).map_err(Problem::new)?.through(access))
}

/// The file's proxy, unless this machine's environment names its own.
fn proxy(spec: &Spec) -> Option<Proxy> {
    let variable = |name: &str| {
        [name.to_uppercase(), name.into()].iter().filter_map(|name| env::var(name).ok()).find(|text| !text.is_empty())
    };
    if ["https_proxy", "http_proxy", "all_proxy"].iter().any(|name| variable(name).is_some()) {
        return None;
    }
    let proxy = hosts_proxy(spec)?;
    let speaks_http = |url: &String| url.starts_with("http");
    Some(Proxy {
        http: proxy.http.filter(speaks_http),
        https: proxy.https.filter(speaks_http),
        bypass: [proxy.bypass].into_iter().chain(variable("no_proxy")).collect::<Vec<_>>().join(","),
        login: proxy.login,
    })
}

pub(super) fn hosts_proxy(spec: &Spec) -> Option<Proxy> {
    let given = spec.proxy.as_ref()?;
    let hosts = spec.hosts.iter().map(|host| &*host.address);
    let bypass =
        ["localhost,127.0.0.0/8,::1"].into_iter().chain(hosts).chain(given.no_proxy.iter().map(String::as_str));
    Some(Proxy {
        http: given.http.clone(),
        https: given.https.clone().or_else(|| given.http.clone()),
        login: login(given.user.as_ref(), given.password.as_ref()),
        bypass: bypass.collect::<Vec<_>>().join(","),
    })
}

fn login(user: Option<&String>, password: Option<&Secret>) -> Option<Login> {
    Some(Login { user: user?.clone(), password: password?.reveal().map_err(|error| error.to_string()) })
}

fn file_mirror(mirror: &FileMirror) -> (String, Site) {
    let login = login(mirror.username.as_ref(), mirror.password.as_ref());
    let site = Site { login, ca: mirror.ca.clone(), ..Site::at(&mirror.url) };
    (mirror.replaces.clone().unwrap_or_else(|| "https://".into()), site)
}

fn registry(spec: &Spec, host: &str, prefix: &str) -> Site {
    let entry = spec.registries.get(host).cloned().unwrap_or_default();
    let is_mirror = spec.registries.values().flat_map(|entry| &entry.mirrors).any(|mirror| mirror.host == host);
    let origin = match spec.is_plain_http(host) {
        true => format!("http://{host}"),
        // Even on this machine, where a registry is otherwise taken to speak plain HTTP.
        false if host != "docker.io" && (is_mirror || entry.ca.is_some() || entry.skip_verify) => {
            format!("https://{host}")
        }
        false => Site::of_registry(host).url,
    };
    Site {
        url: if prefix.is_empty() { origin } else { format!("{origin}/v2/{prefix}") },
        login: login(entry.username.as_ref(), entry.password.as_ref()),
        ca: entry.ca,
        insecure: entry.skip_verify,
    }
}
