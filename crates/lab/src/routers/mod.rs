//! A BGP router for each peer of the cluster file. All are one BIRD on the switch, which forwards by what they learn.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use kubewright_spec::{BgpPeer, Spec};
use secrecy::ExposeSecret;

use crate::error::{Error, Result};
use crate::folder::{self, Folder};
use crate::layout::Layout;
use crate::switch::Switch;
use crate::system::{self, START_OVER};

const HEAD: &str = "router id 192.0.2.1;
log \"routers.log\" all;
protocol device {}
protocol kernel { ipv4 { export all; }; }
protocol kernel { ipv6 { export all; }; }
";

/// The routers that a cluster file calls for.
pub(crate) struct Routers {
    /// Their addresses, but for those that the switch has anyway.
    addresses: BTreeSet<IpNet>,
    /// A BGP protocol for each router and each address that may dial it. Holds their passwords.
    sessions: Vec<String>,
}

impl Routers {
    pub(crate) fn of(spec: &Spec, layout: &Layout) -> Result<Self> {
        let speakers: Vec<_> = [spec.api_bgp(), spec.cni_bgp(), spec.balancer_bgp()].into_iter().flatten().collect();
        let is_host = |address: IpAddr| layout.find(&address.to_string()).is_ok();
        let peers =
            speakers.iter().flat_map(|bgp| bgp.peers.iter().map(|peer| (peer, peer.local_asn.unwrap_or(bgp.asn))));
        let peers = peers.filter(|(peer, _)| !is_host(peer.address) && !peer.address.is_loopback());
        let mut pairs: Vec<_> = peers.flat_map(|peer| spec.hosts.iter().map(move |host| (peer, host))).collect();
        // Any host may dial, since labels can also come from elsewhere. Those that the file selects have the say.
        pairs.sort_by_key(|((peer, _), host)| !host.has_labels(&peer.node_selector));

        let (mut routers, mut dialled) = (Self { addresses: BTreeSet::new(), sessions: Vec::new() }, BTreeSet::new());
        for ((peer, asn), host) in pairs {
            if layout.gateways.iter().all(|gateway| gateway.addr() != peer.address) {
                routers.addresses.insert(peer.address.into());
            }
            let machine = layout.find(&host.address)?;
            for from in machine.addresses.iter().map(IpNet::addr) {
                if from.is_ipv4() == peer.address.is_ipv4() && dialled.insert((peer.address, peer.port, from)) {
                    let number = routers.sessions.len() + 1;
                    routers.sessions.push(session(number, peer, from, asn)?);
                }
            }
        }
        Ok(routers)
    }

    /// Refuses if there are routers to run, and nothing to run them with.
    pub(crate) fn require_bird(&self) -> Result<()> {
        if self.sessions.is_empty() { Ok(()) } else { system::require(&["bird", "birdc"]) }
    }

    /// Starts, reconfigures or stops them.
    pub(crate) fn start(&self, lab: &Folder) -> Result<()> {
        let path = lab.path().join("routers.conf");
        match self.sessions.is_empty() {
            true if !path.exists() => return Ok(()),
            true => folder::remove(&path)?,
            false => folder::write(&path, HEAD.to_owned() + &self.sessions.concat(), 0o600)?,
        }
        let mut command = Switch::of(lab).command();
        command.current_dir(lab.path()).args(system::shell(include_str!("routers.sh")));
        system::run(
            command.args(self.addresses.iter().map(IpNet::to_string)),
            "start the lab's BGP routers",
            START_OVER,
        )
    }
}

fn session(number: usize, peer: &BgpPeer, from: IpAddr, asn: u32) -> Result<String> {
    let refuse = |finding: String| {
        Error::refused(
            format!("the lab's router {}: {finding}", peer.address),
            "rehearse with a password of plain letters",
        )
    };
    let password = match &peer.password {
        Some(secret) => {
            let password = secret.reveal().map_err(|error| refuse(error.to_string()))?;
            // BIRD's strings have no escapes.
            if password.expose_secret().contains(|letter: char| letter == '"' || letter.is_control()) {
                return Err(refuse("its password has a `\"` or a control character".into()));
            }
            format!("  password \"{}\";\n", password.expose_secret())
        }
        None => String::new(),
    };
    // A passive router never dials the neighbour's port, but BIRD tells the sessions with one neighbour apart by it.
    Ok(format!(
        "protocol bgp session{number} {{
  description \"router {address}, host {from}\";
  local {address} port {} as {};
  neighbor {from} port {number} as {asn};
  passive; direct; strict bind; error wait time 1, 5;
{password}  ipv4 {{ import all; export none; }};
  ipv6 {{ import all; export none; }};
}}
",
        peer.port,
        peer.asn,
        address = peer.address,
    ))
}
