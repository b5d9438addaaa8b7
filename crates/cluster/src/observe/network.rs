//! A host's links and routes, from `ip -json`.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::Deserialize;

#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    pub(crate) links: Vec<Link>,
    /// The main table, with the preferred of equal routes first.
    pub(crate) routes: Vec<Route>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Link {
    #[serde(rename = "ifname")]
    pub(crate) name: String,
    pub(crate) mtu: u32,
    #[serde(rename = "address")]
    pub(crate) mac: String,
    #[serde(rename = "addr_info")]
    pub(crate) addresses: Vec<Address>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Address {
    local: Option<IpAddr>,
    prefixlen: u8,
    scope: String,
    temporary: bool,
    deprecated: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) to: IpNet,
    pub(crate) link: String,
    /// It has no gateway.
    pub(crate) is_direct: bool,
    advertised: bool,
}

impl Link {
    pub(crate) fn holds(&self, address: IpAddr) -> bool {
        self.addresses.iter().any(|held| held.local == Some(address))
    }

    /// Its addresses, each with its prefix length.
    pub(crate) fn networks(&self) -> impl Iterator<Item = IpNet> {
        self.addresses.iter().filter_map(|held| IpNet::new(held.local?, held.prefixlen).ok())
    }

    /// The addresses that a node could use, the best first. One without a subnet is often a floating one.
    pub(crate) fn lasting_addresses(&self) -> Vec<IpAddr> {
        let lasting =
            self.addresses.iter().filter(|held| held.scope == "global" && !held.temporary && !held.deprecated);
        let mut lasting: Vec<_> = lasting.filter_map(|held| IpNet::new(held.local?, held.prefixlen).ok()).collect();
        lasting.sort_by_key(|held| held.prefix_len() == held.max_prefix_len());
        lasting.iter().map(IpNet::addr).collect()
    }
}

impl Network {
    /// Reads the links, and the IPv4 and IPv6 routes. What can't be read is absent, and preflight says so.
    pub(crate) fn parse(links: &str, routes: [&str; 2]) -> Self {
        let everything = [IpAddr::from(Ipv4Addr::UNSPECIFIED), Ipv6Addr::UNSPECIFIED.into()];
        let routes = routes.into_iter().zip(everything).flat_map(|(text, everything)| {
            let routes: Vec<serde_json::Value> = serde_json::from_str(text).unwrap_or_default();
            routes.into_iter().filter_map(move |route| {
                let to = match route["dst"].as_str()? {
                    "default" => IpNet::new(everything, 0).ok()?,
                    to => to.parse().or_else(|_| to.parse::<IpAddr>().map(IpNet::from)).ok()?,
                };
                let hop = route["nexthops"].get(0).unwrap_or(&route);
                let is_direct = hop["gateway"].is_null() && hop["via"].is_null();
                Some(Route { to, link: hop["dev"].as_str()?.into(), is_direct, advertised: route["protocol"] == "ra" })
            })
        });
        Self { links: serde_json::from_str(links).unwrap_or_default(), routes: routes.collect() }
    }

    pub(crate) fn link(&self, name: &str) -> Option<&Link> {
        self.links.iter().find(|link| link.name == name)
    }

    pub(crate) fn link_holding(&self, address: IpAddr) -> Option<&Link> {
        self.links.iter().find(|link| link.holds(address))
    }

    /// The direct routes to segments. A floating address's own route is no segment.
    pub(crate) fn segments(&self) -> impl Iterator<Item = &Route> {
        self.routes
            .iter()
            .filter(|route| route.is_direct && (1..route.to.max_prefix_len()).contains(&route.to.prefix_len()))
    }

    /// The route to the segment that `address` is on.
    pub(crate) fn segment_of(&self, address: IpAddr) -> Option<&Route> {
        self.segments().find(|route| route.to.contains(&address))
    }

    pub(crate) fn default_link(&self, ipv4: bool) -> Option<&Link> {
        let route = self.routes.iter().find(|route| route.to.prefix_len() == 0 && route.to.addr().is_ipv4() == ipv4);
        self.link(&route?.link)
    }

    /// The links with routes that came from router advertisements.
    pub(crate) fn advertised_links(&self) -> BTreeSet<&str> {
        self.routes.iter().filter(|route| route.advertised).map(|route| route.link.as_str()).collect()
    }
}
