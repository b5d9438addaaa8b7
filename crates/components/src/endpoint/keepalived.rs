//! keepalived moves the address between hosts, and HAProxy spreads what arrives there over the API servers.

use std::net::IpAddr;

use ipnet::IpNet;
use kubewright_artifacts::ImageRef;
use kubewright_resources::host::{Leftover, Part, Resource};
use kubewright_spec::{Api, Role};
use serde_json::json;

use super::{IMAGES, PART, static_pod};
use crate::host::{NOTICE, images};
use crate::{API_PORT, Cluster, Error, Node, Peer, socket, stage};

// Not the usual paths, which a keepalived or HAProxy of the host's own may read.
const KEEPALIVED_CONFIG: &str = "/etc/kubewright/keepalived.conf";
const HAPROXY_CONFIG: &str = "/etc/kubewright/haproxy.cfg";
/// The loopback port on which HAProxy tells keepalived whether this host should hold the address.
pub(super) const MONITOR_PORT: u16 = 6440;

pub(super) fn parts(cluster: &Cluster<'_>, node: &Node<'_>, api: &Api, address: IpAddr) -> Result<Vec<Part>, Error> {
    let image = |given: &Option<String>, default: &ImageRef| match given {
        Some(given) => given.parse::<ImageRef>().map_err(|error| Error(format!("`api.keepalived`: {error}"))),
        None => Ok(default.clone()),
    };
    let keepalived_image = cluster.image(&image(&api.keepalived.image, &cluster.versions.keepalived)?);
    let haproxy_image = cluster.image(&image(&api.keepalived.haproxy_image, &cluster.versions.haproxy)?);
    let images =
        images(IMAGES, node, [keepalived_image.clone(), haproxy_image.clone()]).after([stage::CONTROL_PLANE_IMAGES]);
    let Some(peers) = &cluster.peers else { return Ok(vec![images, Part::deferred(PART)]) };

    let rights = json!({"runAsUser": 0, "capabilities": {"add": ["NET_ADMIN", "NET_BROADCAST", "NET_RAW"]}});
    let haproxy =
        json!({"image": haproxy_image, "command": ["haproxy", "-db", "-f", HAPROXY_CONFIG], "securityContext": rights});
    let command = ["keepalived", "--dont-fork", "--log-console", "--vrrp", "--use-file", KEEPALIVED_CONFIG];
    let keepalived = json!({"image": keepalived_image, "command": command, "securityContext": rights});

    let mut resources = vec![Resource::Leftover(Leftover::Address(address))];
    // k3s lets nobody in unnamed. Until its API server is ready it answers 503.
    let check = if cluster.spec.is_k3s() { "\n  http-check expect status 200,401" } else { "" };
    let config = haproxy_config(&socket(address, api.port), &node.peer, peers, check);
    resources.extend(static_pod(cluster, "haproxy", haproxy, vec![Resource::file(HAPROXY_CONFIG, config)]));
    let config = keepalived_config(node, api, address);
    resources.extend(static_pod(cluster, "keepalived", keepalived, vec![Resource::file(KEEPALIVED_CONFIG, config)]));
    Ok(vec![images, Part::new(PART, resources).after([IMAGES, stage::CONTROL_PLANE, stage::KUBELET])])
}

fn last_byte(address: IpAddr) -> u8 {
    match address {
        IpAddr::V4(address) => address.octets()[3],
        IpAddr::V6(address) => address.octets()[15],
    }
}

fn keepalived_config(node: &Node<'_>, api: &Api, address: IpAddr) -> String {
    format!(
        r#"{NOTICE}global_defs {{
  script_user root
  enable_script_security
}}

vrrp_script api {{
  script "/usr/bin/wget -q -T 2 -O /dev/null http://127.0.0.1:{MONITOR_PORT}/healthy"
  interval 1
  timeout 3
  fall 3
  rise 1
  init_fail
}}

vrrp_instance api {{
  version 3
  state BACKUP
  nopreempt
  interface {interface}
  virtual_router_id {router}
  priority {priority}
  advert_int 0.4
  garp_master_refresh 2
  virtual_ipaddress {{
    {address}
  }}
  track_script {{
    api
  }}
}}
"#,
        interface = node.api_interface.as_ref().unwrap_or(&node.interface),
        // Clusters that share a segment differ in their addresses, so by default they differ here.
        router = api.keepalived.router_id.unwrap_or(match last_byte(address) {
            0 => u8::MAX,
            byte => byte,
        }),
        // Unequal priorities keep two hosts from taking the address at the same instant.
        priority = 150 + last_byte(node.address) % 20 * 5,
        address = IpNet::from(address),
    )
}

fn haproxy_config(listen: &str, own: &Peer, peers: &[Peer], check: &str) -> String {
    let servers = peers.iter().filter(|peer| peer.role == Role::ControlPlane);
    let line = |peer: &Peer| Some(format!("  server {} {}\n", peer.name, socket(*peer.addresses.first()?, API_PORT)));
    format!(
        "{NOTICE}global
  maxconn 4000
  uid 65534
  gid 65534

defaults
  mode tcp
  option tcpka
  option redispatch 1
  retries 3
  timeout connect 500ms
  timeout check 5s
  timeout client 4h
  timeout server 4h

frontend api
  bind {listen} transparent
  default_backend api

frontend monitor
  mode http
  bind 127.0.0.1:{MONITOR_PORT}
  monitor-uri /healthy
  monitor fail unless {{ srv_is_up(api/{own}) }}

backend api
  option httpchk GET /readyz{check}
  default-server check check-ssl verify none inter 1s fastinter 500ms downinter 500ms rise 1 fall 3
{servers}",
        own = own.name,
        servers = servers.filter_map(line).collect::<String>(),
    )
}
