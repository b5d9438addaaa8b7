//! The text of a first cluster file.

use std::collections::HashSet;

use kubewright_cluster::Proposal;

use super::Arguments;

/// A file with made-up hosts.
pub fn starter(own: &Arguments) -> String {
    head(own) + include_str!("starter.yaml")
}

/// Enough of a file to reach the hosts.
pub fn for_looking(own: &Arguments) -> String {
    let lines = own
        .hosts
        .iter()
        .zip(1..)
        .map(|(host, number)| host_line(own, host, &format!("role: control-plane, name: host{number}")));
    // Hosts may be in the default networks. These are set aside for benchmarks.
    let networks = "network: {pods: 198.18.0.0/16, services: 198.19.0.0/16}";
    format!("{}{networks}\nhosts:\n{}", head(own), lines.collect::<String>())
}

/// A file with the hosts that were looked at.
pub fn proposed(own: &Arguments, proposal: &Proposal) -> String {
    let mut text = head(own) + "# Three control-plane hosts survive the loss of one.\nhosts:\n";
    for (given, host) in own.hosts.iter().zip(&proposal.hosts) {
        let mut keys =
            format!("role: {}, name: {}, interface: {}", host.role, scalar(&host.name), scalar(&host.interface));
        if login(given).1.parse() != Ok(host.address) {
            keys += &format!(", nodeAddresses: [{}]", scalar(&host.address.to_string()));
        }
        text += &host_line(own, given, &keys);
    }
    text += &match proposal.shared {
        Some(address) => format!(
            "
# The control-plane hosts share this address. Nothing answered at it just now;
# make sure that it is outside the DHCP range.
api:
  address: {address}
"
        ),
        None => "
# No free address was found for the control-plane hosts to share.
# api:
#   address: 192.0.2.10
"
        .into(),
    };
    let cni = match proposal.one_segment {
        true => "# cni: flannel  # or bridge, calico, cilium, none",
        false => "cni: flannel  # or calico or cilium, as the hosts share no segment",
    };
    text += &format!(
        "
# No host has a route into these networks.
# They and the CNI can't be changed later.
network:
  {cni}
  pods: {}
  services: {}
",
        proposal.pods, proposal.services
    );
    text.extend(proposal.pool.map(|pool| {
        format!(
            "
# Addresses for Services of type LoadBalancer. Nothing answered at them either.
loadBalancer:
  provider: metallb
  pools:
    - {{name: default, addresses: [{pool}]}}
"
        )
    }));
    text
}

fn head(own: &Arguments) -> String {
    let key = own.key.as_ref().map(|key| match key.starts_with("~") {
        true => key.clone(),
        // In the file, a relative path would start at the file's folder.
        false => std::path::absolute(key).unwrap_or_else(|_| key.clone()),
    });
    let settings = [
        ("user", common_user(own).map(scalar)),
        ("port", own.port.map(|port| port.to_string())),
        ("key", key.map(|key| scalar(&key.to_string_lossy()))),
        ("jump", own.jump.as_deref().map(scalar)),
        ("sudoPassword", own.sudo_password_env.as_deref().map(|name| format!("{{env: {}}}", scalar(name)))),
    ];
    let lines: String =
        settings.into_iter().filter_map(|(key, value)| Some(format!("  {key}: {}\n", value?))).collect();
    let ssh = match lines.is_empty() {
        true => "# ssh:\n#   user: ops\n#   sudoPassword: {env: SUDO_PASSWORD}\n".into(),
        false => format!("ssh:\n{lines}"),
    };
    format!(
        "# `kubewright plan` shows what this file would do; `kubewright apply` does it.
# With `kubewright schema`, your editor completes and explains every key.
apiVersion: kubewright/v1
name: {}
kubernetes:
  distribution: {}

# Log in as root or as a user with sudo. Your ssh_config fills in the rest.
{ssh}
",
        scalar(&own.name),
        own.distribution
    )
}

/// The user and the host of `[USER@]HOST`.
fn login(given: &str) -> (Option<&str>, &str) {
    given.rsplit_once('@').map_or((None, given), |(user, host)| (Some(user), host))
}

/// `--user`, or else the one that every host is given with.
fn common_user(own: &Arguments) -> Option<&str> {
    let users: HashSet<_> = own.hosts.iter().map(|host| login(host).0).collect();
    own.user.as_deref().or(if users.len() == 1 { users.into_iter().flatten().next() } else { None })
}

fn host_line(own: &Arguments, given: &str, keys: &str) -> String {
    let (user, address) = login(given);
    let user = user.filter(|user| Some(*user) != common_user(own));
    let ssh = user.map(|user| format!(", ssh: {{user: {}}}", scalar(user))).unwrap_or_default();
    format!("  - {{address: {}, {keys}{ssh}}}\n", scalar(address))
}

/// Text that YAML reads back as it is.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '/')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._/-".contains(letter))
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
}
