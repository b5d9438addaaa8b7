//! The address filters of `ansible.utils`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use minijinja::{Environment, Error, Value};

use super::collections::{is_list, items};
use super::filters::{defined, known};
use super::{facts, invalid};

pub fn add(environment: &mut Environment<'static>) {
    for (name, ipv4) in [("ipaddr", None), ("ipv4", Some(true)), ("ipv6", Some(false))] {
        environment.add_filter(name, move |value: Value, query: Option<Value>| {
            let query = query.map(|query| query.to_string()).unwrap_or_default();
            if !is_list(&value) {
                return Ok(ask(&defined(value)?.to_string(), ipv4, &query)?.unwrap_or(false.into()));
            }
            let answers = items(&value)?.into_iter().map(|item| ask(&item.to_string(), ipv4, &query));
            answers.filter_map(Result::transpose).collect::<Result<Value, Error>>()
        });
    }
    environment
        .add_filter("ipwrap", |text: String| if text.parse::<Ipv6Addr>().is_ok() { format!("[{text}]") } else { text });
    environment.add_filter("nthhost", |text: &str, index: i64| {
        Ok::<_, Error>(nth(network(text)?, index).map_or(false.into(), |address| Value::from(address.to_string())))
    });
    for (name, sign) in [("ipmath", 1), ("next_nth_usable", 1), ("previous_nth_usable", -1)] {
        environment.add_filter(name, move |text: &str, by: i64| {
            let moved = shift(network(text)?.addr(), i128::from(by) * sign);
            moved.map(|address| address.to_string()).ok_or_else(|| invalid("the address is out of range"))
        });
    }
}

fn parse(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

fn network(text: &str) -> Result<IpNet, Error> {
    parse(known(text)?).ok_or_else(|| invalid("an address or a network is needed"))
}

fn shift(address: IpAddr, by: i128) -> Option<IpAddr> {
    Some(match address {
        IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits().checked_add_signed(by.try_into().ok()?)?).into(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits().checked_add_signed(by)?).into(),
    })
}

/// A negative index counts from the end.
fn nth(network: IpNet, index: i64) -> Option<IpAddr> {
    let index = i128::from(index);
    let address = if index < 0 { shift(network.broadcast(), index + 1) } else { shift(network.network(), index) };
    address.filter(|address| network.contains(address))
}

fn ask(text: &str, ipv4: Option<bool>, query: &str) -> Result<Option<Value>, Error> {
    if facts::is_in(text) && ipv4.is_none() && matches!(query, "" | "address") {
        return Ok(Some(text.into()));
    }
    let Some(network) = parse(known(text)?).filter(|network| ipv4.is_none_or(|ipv4| network.addr().is_ipv4() == ipv4))
    else {
        return Ok(None);
    };
    let (address, prefix) = (network.addr(), network.prefix_len());
    let is_network = address == network.network() && prefix < network.max_prefix_len();
    let usable = |index| nth(network, index).map(|address| address.to_string());
    let answer = match query {
        "prefix" => return Ok(Some(prefix.into())),
        "version" => return Ok(Some(if address.is_ipv4() { 4 } else { 6 }.into())),
        "" => Some(text.to_owned()),
        "address" | "ip" => (!is_network || address.is_ipv6()).then(|| address.to_string()),
        "host" | "address/prefix" => (!is_network).then(|| network.to_string()),
        "net" => is_network.then(|| network.to_string()),
        "subnet" | "network/prefix" | "cidr" => Some(network.trunc().to_string()),
        "network" | "network_id" => Some(network.network().to_string()),
        "netmask" => Some(network.netmask().to_string()),
        "broadcast" => Some(network.broadcast().to_string()),
        "first_usable" => usable(1),
        "last_usable" => usable(-2),
        "range_usable" => usable(1).zip(usable(-2)).map(|(first, last)| format!("{first}-{last}")),
        _ => match (query.parse(), parse(query)) {
            (Ok(index), _) => nth(network, index).map(|address| format!("{address}/{prefix}")),
            (_, Some(outer)) => outer.contains(&network).then(|| text.to_owned()),
            _ => return Err(invalid(format!("`ipaddr('{query}')` is not supported"))),
        },
    };
    Ok(answer.map(Value::from))
}
