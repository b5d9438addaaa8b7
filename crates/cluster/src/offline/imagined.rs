//! The cluster that a file would make of bare hosts, worked out without reaching them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use kubewright_artifacts::Store;
use kubewright_components::Cluster;
use kubewright_spec::{Architecture, Host, Spec};
use serde_json::json;

use crate::observe::{Facts, Network, Seen, Survey};
use crate::{Error, decide};

/// Resolves the file as `apply` would, if every host were bare and had this `architecture`.
pub(crate) fn cluster<'a>(spec: &'a Spec, store: &Store, architecture: Architecture) -> Result<Cluster<'a>, Error> {
    let seen = spec.hosts.iter().zip(1..).map(|(host, number)| Seen { host, facts: facts(host, number, architecture) });
    let survey = Survey { seen: seen.collect(), unreachable: Vec::new(), running: None };
    let resolved = decide::resolve(spec, &survey, store, |_| true).map_err(Error::Refused)?;
    Error::refuse(resolved.objections).map(|()| resolved.cluster)
}

fn facts(host: &Host, number: u32, architecture: Architecture) -> Facts {
    // These ranges are set aside for benchmarks and for documentation.
    let invented: [IpAddr; 2] = [
        Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + number).into(),
        Ipv6Addr::from_bits(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0).to_bits() + u128::from(number)).into(),
    ];
    let addresses = invented.iter().chain(&host.node_addresses);
    let addresses: Vec<_> = addresses.map(|ip| json!({"local": ip, "prefixlen": 24, "scope": "global"})).collect();
    let interface = host.interface.as_deref().unwrap_or("imagined");
    let links = json!([{"ifname": interface, "mtu": 1500, "addr_info": addresses}]).to_string();
    let routes = json!([{"dst": "default", "dev": interface}]).to_string();
    let machine = match architecture {
        Architecture::Amd64 => "x86_64",
        Architecture::Arm64 => "aarch64",
        Architecture::Arm => "armv7l",
    };
    Facts {
        hostname: format!("imagined-{number}"),
        machine: machine.into(),
        network: Network::parse(&links, [&routes, &routes]),
        ..Facts::default()
    }
}
