//! The syntax of the strings in `system` and `proxy`.

use super::accept;
use crate::Flaw;
use crate::syntax::is_made_of;

/// Whether `text` starts with a letter or a digit, and has only those and the given punctuation.
fn is_name(text: &str, punctuation: &str) -> bool {
    text.len() <= 255 && is_made_of(text, punctuation) && text.starts_with(|c: char| c.is_ascii_alphanumeric())
}

pub(super) fn time_zone(text: &str) -> Result<String, Flaw> {
    let remedy = "use a name that `timedatectl list-timezones` shows, such as `Europe/Berlin`";
    accept(text, text.split('/').all(|part| is_name(part, "-_+")), "is not a time zone", remedy)
}

pub(super) fn package(text: &str) -> Result<String, Flaw> {
    // apt takes a closing `-` as the order to remove the package.
    let is_valid = is_name(text, "-_.+") && !text.ends_with('-');
    accept(text, is_valid, "is not a package's name", "write one name, without a version")
}

/// The kernel makes no difference between `-` and `_`, and shows the latter.
pub(super) fn module(text: &str) -> Result<String, Flaw> {
    accept(&text.replace('-', "_"), is_name(text, "-_"), "is not a kernel module's name", "write it as `lsmod` does")
}

pub(super) fn sysctl(text: &str) -> Result<String, Flaw> {
    let parts: Vec<_> = text.split(['.', '/']).collect();
    let is_valid = parts.len() > 1 && parts.iter().all(|part| is_name(part, "-_"));
    accept(text, is_valid, "is not a kernel setting's name", "write it as `sysctl -a` does, such as `vm.swappiness`")
}

pub(super) fn proxy_url(text: &str) -> Result<String, Flaw> {
    if text.contains('@') {
        return Err(Flaw::new("holds a user or a password", "move them to `proxy.user` and `proxy.password`"));
    }
    let (scheme, place) = text.split_once("://").unwrap_or(("http", text));
    let (scheme, place) = (scheme.to_ascii_lowercase(), place.strip_suffix('/').unwrap_or(place));
    let (host, port) = place.rsplit_once(':').filter(|_| !place.ends_with(']')).unwrap_or((place, "80"));
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => is_name(host, "-_."),
    };
    let is_valid = ["http", "https", "socks5"].contains(&scheme.as_str())
        && is_host
        && port.parse::<std::num::NonZeroU16>().is_ok();
    let remedy = "write it like `http://proxy.example.com:3128`";
    accept(&format!("{scheme}://{place}"), is_valid, "is not a proxy's URL", remedy)
}

pub(super) fn no_proxy(text: &str) -> Result<String, Flaw> {
    // Every client takes a leading dot for a whole domain, and only some take a star.
    let entry = text.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(text);
    let remedy = "write one name, `.domain`, address or CIDR in each item";
    accept(entry, entry.len() <= 255 && is_made_of(entry, "-_.:/[]"), "is not a name or an address", remedy)
}
