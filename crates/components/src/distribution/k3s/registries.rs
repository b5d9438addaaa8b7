//! `registries`, as k3s's `registries.yaml`.

use kubewright_resources::host::Resource;
use kubewright_resources::yaml;
use kubewright_spec::Mirror;
use serde_json::{Map, json};

use crate::host::NOTICE;
use crate::runtime::registries::dialled;
use crate::{Cluster, Error, Input};

const PATH: &str = "/etc/rancher/k3s/registries.yaml";

pub(super) fn files(cluster: &Cluster<'_>) -> Result<Vec<Resource>, Error> {
    let spec = cluster.spec;
    let (mut mirrors, mut configs, mut files) = (Map::new(), Map::new(), Vec::new());
    // k3s takes a path that goes on after `/v2` as the whole of the API's.
    let endpoint = |Mirror { host, prefix, .. }: &Mirror| {
        let scheme = if spec.is_plain_http(host) { "http" } else { "https" };
        format!("{scheme}://{host}/v2/{prefix}").trim_end_matches('/').to_owned()
    };
    for (host, registry) in &spec.registries {
        let own = Mirror { plain_http: true, host: host.clone(), prefix: String::new() };
        let endpoints: Vec<_> =
            registry.mirrors.iter().chain(spec.is_plain_http(host).then_some(&own)).map(endpoint).collect();
        if !endpoints.is_empty() {
            mirrors.insert(host.clone(), json!({"endpoint": endpoints}));
        }
        let mut config = json!({});
        if let Some((username, password)) = registry.username.as_ref().zip(registry.password.as_ref()) {
            let password = cluster.inputs.text(&Input::Secret(password.clone()))?;
            config["auth"] = json!({"username": username, "password": password});
        }
        if let Some(ca) = &registry.ca {
            let path = format!("/etc/rancher/k3s/registries/{host}.crt");
            files.push(Resource::file(&path, cluster.inputs.certificates(ca)?));
            config["tls"]["ca_file"] = path.into();
        }
        if registry.skip_verify {
            config["tls"]["insecure_skip_verify"] = true.into();
        }
        if config != json!({}) {
            // Older releases find Docker Hub's login only under the host that answers for it.
            configs.extend([host, dialled(host)].map(|name| (name.to_owned(), config.clone())));
        }
    }
    if !(mirrors.is_empty() && configs.is_empty()) {
        let text = NOTICE.to_owned() + &yaml(&json!({"mirrors": mirrors, "configs": configs}));
        let has_password = spec.registries.values().any(|registry| registry.password.is_some());
        files.push(if has_password { Resource::secret_file(PATH, text) } else { Resource::private_file(PATH, text) });
    }
    Ok(files)
}
