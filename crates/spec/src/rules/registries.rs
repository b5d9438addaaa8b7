//! Rules about `registries` and the hosts' runtimes.

use crate::report::Report;
use crate::{DOCKER_HUB, Distribution, Runtime, Spec};

/// Credentials are whole, and no setting is for TLS that is not spoken.
pub(super) fn entries(spec: &Spec, report: &mut Report) {
    for (host, entry) in &spec.registries {
        let key = format!("registries.{host}");
        if !report.is_clean(&key) {
            continue;
        }
        match (&entry.username, &entry.password) {
            (Some(_), None) => report.refuse(&key, "has a `username` but no `password`", "set both"),
            (None, Some(_)) => report.refuse(&key, "has a `password` but no `username`", "set both"),
            (Some(name), _) if name.contains(':') => {
                report.refuse(&format!("{key}.username"), "holds a colon", "write the user's name alone");
            }
            _ => {}
        }
        if spec.is_plain_http(host) && (entry.ca.is_some() || entry.skip_verify) {
            let remedy = "remove `ca` and `skipVerify`, or reach the registry by HTTPS";
            report.refuse(&key, "has settings for TLS, but is reached by plain HTTP", remedy);
        } else if entry.ca.is_some() && entry.skip_verify {
            report.refuse(&format!("{key}.ca"), "has no effect with `skipVerify`", "keep one of the two");
        }
    }
}

/// Each host's runtime can do what `registries` asks.
pub(super) fn runtimes(spec: &Spec, report: &mut Report) {
    let hosts = report.items("hosts", &spec.hosts);
    let Some((host, _)) = hosts.iter().find(|(_, host)| host.runtime == Runtime::Docker) else { return };
    if spec.kubernetes.distribution != Distribution::Kubeadm {
        return;
    }
    for (name, entry) in &spec.registries {
        for (key, mirror) in report.items(&format!("registries.{name}.mirrors"), &entry.mirrors) {
            let has_login = spec.registries.get(&mirror.host).is_some_and(|own| own.username.is_some());
            let limit = match (name == DOCKER_HUB, mirror.prefix.is_empty(), has_login) {
                (false, ..) => "has mirrors only for `docker.io`",
                (_, false, _) => "has no mirrors with a path",
                (.., true) => "does not log in to mirrors",
                _ => continue,
            };
            let remedy = "use `replacement` in place of the mirror, or give the host another runtime";
            report.refuse(&key, format!("cannot work on `{host}`, since Docker {limit}"), remedy);
        }
    }
}
