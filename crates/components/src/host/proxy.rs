//! The HTTP proxy, for the programs that pull images and install packages.

use std::collections::BTreeSet;
use std::net::IpAddr;

use kubewright_resources::host::{Process, Resource};
use kubewright_spec::Proxy;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::NOTICE;
use crate::{Cluster, Error, Input, Node};

/// The variables, in a form that both systemd and `sh` read.
const ENVIRONMENT: &str = "/etc/kubewright/proxy.env";

/// The drop-in that gives `unit` the proxy's variables, if there is a proxy. The unit restarts when they change.
///
/// It goes before the unit, in a part that comes after [`SYSTEM`](crate::stage::SYSTEM).
pub(crate) fn environment(cluster: &Cluster<'_>, unit: &mut Process) -> Option<Resource> {
    cluster.spec.proxy.as_ref()?;
    let path = format!("/etc/systemd/system/{}.service.d/kubewright-proxy.conf", unit.name);
    unit.inputs.extend([ENVIRONMENT.into(), path.clone()]);
    // systemd shows `Environment=` to every user.
    Some(Resource::file(path, format!("{NOTICE}[Service]\nEnvironmentFile=-{ENVIRONMENT}\n")))
}

pub(crate) fn input(cluster: &Cluster<'_>) -> Option<Input> {
    cluster.spec.proxy.as_ref()?.password.clone().map(Input::Secret)
}

/// The file with the variables.
pub(super) fn file(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Option<Resource>, Error> {
    let Some(proxy) = &cluster.spec.proxy else { return Ok(None) };
    let password = input(cluster).map(|input| cluster.inputs.text(&input)).transpose()?;
    let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let login = match (&proxy.user, password) {
        (Some(user), Some(password)) => format!("{}:{}@", escaped(user.as_str()), escaped(password)),
        (Some(user), None) => format!("{}@", escaped(user.as_str())),
        (None, _) => String::new(),
    };
    let url = |url: Option<&String>| url.map(|url| url.replacen("://", &format!("://{login}"), 1));
    let variables = [
        ("HTTP_PROXY", url(proxy.http.as_ref())),
        ("HTTPS_PROXY", url(proxy.https.as_ref().or(proxy.http.as_ref()))),
        ("NO_PROXY", Some(direct(cluster, node, proxy).join(","))),
    ];
    let lines = variables.into_iter().filter_map(|(name, value)| {
        value.map(|value| format!("{name}='{value}'\n{}='{value}'\n", name.to_lowercase()))
    });
    let text = NOTICE.to_owned() + &lines.collect::<String>();
    let file = if password.is_some() { Resource::secret_file } else { Resource::private_file };
    Ok(Some(file(ENVIRONMENT, text)))
}

/// What is reached without the proxy. The node's segments stand for the nodes on them, so a new one restarts nothing.
fn direct(cluster: &Cluster<'_>, node: &Node<'_>, proxy: &Proxy) -> Vec<String> {
    let (spec, segments) = (cluster.spec, &node.quirks.os.segments);
    let peers = cluster.peers.iter().flatten().chain(cluster.nodes.iter().map(|node| &node.peer));
    let written =
        spec.hosts.iter().flat_map(|host| host.address.parse().into_iter().chain(host.node_addresses.clone()));
    let mut far: BTreeSet<IpAddr> = peers.flat_map(|peer| peer.addresses.clone()).chain(written).collect();
    far.retain(|address| !segments.iter().any(|segment| segment.contains(address)));

    let mut entries: Vec<_> = ["localhost", "127.0.0.1", "::1", ".svc"].map(String::from).into();
    entries.extend([format!(".{}", spec.dns.domain()), cluster.settled.address.clone(), node.peer.name.clone()]);
    entries
        .extend([&spec.network.pods, &spec.network.services, segments].into_iter().flatten().map(ToString::to_string));
    entries.extend(far.iter().map(ToString::to_string).chain(proxy.no_proxy.iter().cloned()));
    let mut seen = BTreeSet::new();
    entries.retain(|entry| seen.insert(entry.clone()));
    entries
}
