//! Which hosts and subnets a cluster file calls for. Nothing here touches the machine.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::iter;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use kubewright_spec::{ApiAddress, Host, Role, Spec};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const REBUILD: &str = "run `kubewright lab down` first, or give another lab's folder in `KUBEWRIGHT_LAB`";

/// The hosts of a lab, and the switch's address in each of their subnets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) machines: Vec<Machine>,
    pub(crate) gateways: Vec<IpNet>,
}

/// What is fixed about a host for as long as the lab is up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Machine {
    /// Counts from 1, and names the things that a host's name is too long for.
    pub(crate) number: u16,
    pub(crate) name: String,
    /// The first is the one that SSH dials.
    pub(crate) addresses: Vec<IpNet>,
    /// The default route of each address family.
    pub(crate) gateways: Vec<IpAddr>,
    pub(crate) interface: String,
    /// The account that the cluster file logs in to.
    pub(crate) user: String,
    pub(crate) port: u16,
}

impl Machine {
    pub(crate) fn address(&self) -> IpAddr {
        self.addresses[0].addr()
    }

    pub(crate) fn switch_port(&self) -> String {
        format!("port{}", self.number)
    }

    /// The same after every boot, as its neighbours' caches expect.
    pub(crate) fn mac(&self) -> String {
        let [high, low] = self.number.to_be_bytes();
        format!("02:77:00:01:{high:02x}:{low:02x}")
    }

    /// The setting in which this machine falls short of `wanted`.
    fn lacks(&self, wanted: &Self) -> Option<&'static str> {
        let checks = [
            ("name", wanted.name == self.name),
            ("interface", wanted.interface == self.interface),
            ("nodeAddresses", wanted.addresses.iter().all(|address| self.addresses.contains(address))),
            ("ssh.port", wanted.port == self.port),
            ("ssh.user", ["root", "ops", "guarded", &self.user].contains(&wanted.user.as_str())),
        ];
        checks.into_iter().find(|(_, met)| !met).map(|(setting, _)| setting)
    }
}

impl Layout {
    /// The host that has this name or address.
    pub(crate) fn find(&self, host: &str) -> Result<&Machine> {
        let by_address = || self.owner(host.parse().ok()?);
        self.machines.iter().find(|machine| machine.name == host).or_else(by_address).ok_or_else(|| {
            let names: Vec<_> = self.machines.iter().map(|machine| machine.name.as_str()).collect();
            Error::refused(format!("the lab has no host `{host}`"), format!("its hosts are {}", names.join(", ")))
        })
    }

    /// This layout with the hosts of `spec` that it lacks. Those that it has never change or go.
    pub(crate) fn extended(mut self, spec: &Spec) -> Result<Self> {
        for host in &spec.hosts {
            self.add(spec, host)?;
        }
        self.add_gateways(spec)?;
        for machine in &mut self.machines {
            let mut families = BTreeSet::new();
            let firsts = machine.addresses.iter().filter(|address| families.insert(address.addr().is_ipv6()));
            let gateways = firsts.filter_map(|address| self.gateways.iter().find(|gateway| gateway.contains(address)));
            machine.gateways = gateways.map(IpNet::addr).collect();
        }
        Ok(self)
    }

    fn add(&mut self, spec: &Spec, host: &Host) -> Result<()> {
        let addresses = addresses(spec, host)?;
        let existing = self.owner(addresses[0].addr());
        let name = host.name.clone().or_else(|| existing.map(|machine| machine.name.clone()));
        let interface = host.interface.clone().or_else(|| existing.map(|machine| machine.interface.clone()));
        let ssh = spec.ssh_for(host);
        let wanted = Machine {
            number: self.machines.last().map_or(1, |last| last.number + 1),
            name: name.unwrap_or_else(|| self.free_name(spec, host.role)),
            addresses,
            gateways: Vec::new(),
            interface: interface.unwrap_or_else(|| "eth0".into()),
            user: ssh.user.unwrap_or_else(|| "root".into()),
            port: ssh.port.unwrap_or(22),
        };
        match existing.map(|machine| (&machine.name, machine.lacks(&wanted))) {
            Some((name, Some(setting))) => {
                Err(Error::refused(format!("the lab's host `{name}` was installed with another `{setting}`"), REBUILD))
            }
            Some((_, None)) => Ok(()),
            None => self.check_new(&wanted).map(|()| self.machines.push(wanted)),
        }
    }

    fn check_new(&self, wanted: &Machine) -> Result<()> {
        let Machine { name, user, .. } = wanted;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let taken = wanted.addresses.iter().find_map(|address| Some((address.addr(), self.owner(address.addr())?)));
        let (finding, remedy) = if name.len() > 64 {
            (format!("`{name}` is too long for a host name"), "give the host a `name` of at most 64 characters")
        } else if wanted.interface == "lo" {
            (format!("`{name}` cannot reach the switch through `lo`"), "give the host another `interface`")
        } else if !user.chars().all(is_plain) {
            (format!("the lab cannot make an account called `{user}`"), "set `ssh.user` to `ops` for the rehearsal")
        } else if self.machines.iter().any(|machine| machine.name == *name) {
            (format!("the lab has a host `{name}` at another address"), REBUILD)
        } else if let Some((address, owner)) = taken {
            let finding = format!("`{name}` would have the address {address}, which `{}` has", owner.name);
            (finding, "give each host `nodeAddresses` of its own")
        } else {
            return Ok(());
        };
        Err(Error::refused(finding, remedy))
    }

    /// Gives the switch the first free address of each subnet that it has none in.
    fn add_gateways(&mut self, spec: &Spec) -> Result<()> {
        let shared = match spec.api.as_ref().map(|api| &api.address) {
            Some(ApiAddress::Name(name)) => return Err(not_an_address("api.address", name)),
            address => address.and_then(ApiAddress::ip),
        };
        if let Some(owner) = shared.and_then(|address| self.owner(address)) {
            return Err(Error::refused(format!("`api.address` belongs to the lab's host `{}`", owner.name), REBUILD));
        }
        let of_hosts = || self.machines.iter().flat_map(|machine| &machine.addresses);
        let is_used = |address: IpAddr| {
            let mut pooled = spec.load_balancer.pools.iter().flat_map(|pool| &pool.addresses);
            shared == Some(address) || self.owner(address).is_some() || pooled.any(|range| range.contains(address))
        };
        let mut gateways = self.gateways.clone();
        if let Some(gateway) = gateways.iter().map(IpNet::addr).find(|address| is_used(*address)) {
            return Err(Error::refused(format!("the file uses {gateway}, an address of the lab's switch"), REBUILD));
        }
        for subnet in of_hosts().map(IpNet::trunc) {
            if !gateways.iter().any(|gateway| gateway.trunc() == subnet) {
                let free = subnet.hosts().take(65_536).find(|address| *address != subnet.addr() && !is_used(*address));
                let finding = format!("{subnet} has no address left for the lab's switch");
                gateways.push(in_subnet(free.ok_or_else(|| Error::refused(finding, "make a pool smaller"))?));
            }
        }
        self.gateways = gateways;
        Ok(())
    }

    fn owner(&self, address: IpAddr) -> Option<&Machine> {
        self.machines.iter().find(|machine| machine.addresses.contains(&in_subnet(address)))
    }

    fn free_name(&self, spec: &Spec, role: Role) -> String {
        let prefix = if role == Role::ControlPlane { "cp" } else { "w" };
        let given = spec.hosts.iter().filter_map(|host| host.name.as_ref());
        let taken: BTreeSet<_> = self.machines.iter().map(|machine| &machine.name).chain(given).collect();
        let mut names = (1..=taken.len() + 1).map(|number| format!("{prefix}{number}"));
        names.find(|name| !taken.contains(name)).unwrap_or_default()
    }
}

/// The addresses that the file gives `host`, and an IPv6 one if it gives none.
fn addresses(spec: &Spec, host: &Host) -> Result<Vec<IpNet>> {
    if spec.is_local(host) {
        let finding = format!("the host `{}` is this machine, which the lab never changes", host.address);
        return Err(Error::refused(finding, "give it the address of a remote host, without `local`"));
    }
    let dialled = host.address.parse().map_err(|_| not_an_address("address", &host.address))?;
    let others = host.node_addresses.iter().copied().filter(|address| *address != dialled);
    let mut addresses: Vec<IpAddr> = iter::once(dialled).chain(others).collect();
    if let IpAddr::V4(address) = dialled
        && addresses.iter().all(IpAddr::is_ipv4)
    {
        addresses.push(twin(address).into());
    }
    if let Some(address) = addresses.iter().find(|address| !is_assignable(**address)) {
        let finding = format!("{address} is not a host's address in {}", in_subnet(*address).trunc());
        return Err(Error::refused(finding, "the lab's subnets are /24 and /64; rehearse with another address"));
    }
    Ok(addresses.into_iter().map(in_subnet).collect())
}

fn is_assignable(address: IpAddr) -> bool {
    let subnet = in_subnet(address);
    let special = match address {
        IpAddr::V4(_) => address == subnet.broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local() || address.to_ipv4_mapped().is_some(),
    };
    !(special || address.is_loopback() || address.is_multicast() || address == subnet.network())
}

fn in_subnet(address: IpAddr) -> IpNet {
    IpNet::new_assert(address, if address.is_ipv4() { 24 } else { 64 })
}

/// The IPv6 address that is written with the same digits: `fd00:77:0::11` for `10.77.0.11`.
fn twin(address: Ipv4Addr) -> Ipv6Addr {
    let [_, b, c, d] = address.octets().map(u16::from).map(|n| n / 100 * 0x100 + n / 10 % 10 * 0x10 + n % 10);
    Ipv6Addr::new(0xfd00, b, c, 0, 0, 0, 0, d)
}

fn not_an_address(setting: &str, name: &str) -> Error {
    Error::refused(
        format!("the lab's network has no DNS, and the `{setting}` `{name}` is a name"),
        "write an IP address in its place for the rehearsal",
    )
}
