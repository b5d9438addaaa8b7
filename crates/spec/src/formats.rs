//! The syntax of each kind of string. A field chooses one by the `format` in its schema.

mod system;

use std::net::{IpAddr, Ipv4Addr};

use crate::model::{parse_cidr, parse_ip, parse_registry, parse_repository, parse_san, parse_version};
use crate::syntax::{is_community, is_dns_label, is_dotted_number, is_label_key, is_label_value, is_made_of};
use crate::{AddressRange, ApiAddress, Flaw, Location, Mirror, PortRange, Taint, is_node_name};

/// A kind of string.
pub(crate) struct Format {
    pub(crate) name: &'static str,
    /// A valid value, for hints and stand-ins.
    pub(crate) example: &'static str,
    /// Gives the text's usual spelling, or a flaw whose message completes a sentence about the text.
    pub(crate) check: Check,
}

type Check = fn(&str) -> Result<String, Flaw>;

const fn format(name: &'static str, example: &'static str, check: Check) -> Format {
    Format { name, example, check }
}

/// The longest path, variable name or SSH argument.
const MAX_LENGTH: usize = 4096;

const COMMUNITY: &str = "write two numbers up to 65535, such as `65535:65282`, or `large:1:2:3`";

static ANY: Format = format("any", "text", |text| Ok(text.to_owned()));

static FORMATS: &[Format] = &[
    format("address-range", "192.0.2.80-192.0.2.90", |text| text.parse().map(|range: AddressRange| range.to_string())),
    format("api-address", "192.0.2.10", |text| text.parse().map(|address: ApiAddress| address.to_string())),
    format("argument", "audit-log-maxage", argument),
    format("cidr", "10.244.0.0/16", |text| parse_cidr(text).map(|cidr| cidr.to_string())),
    format("community", "65535:65282", |text| accept(text, is_community(text), "is not a BGP community", COMMUNITY)),
    format("community-or-name", "65535:65282", |text| {
        accept(text, is_community(text) || is_made_of(text, "-_."), "is not a BGP community", COMMUNITY)
    }),
    format("device", "eth+", |text| interface(text.strip_suffix('+').unwrap_or(text)).map(|_| text.to_owned())),
    format("dns-label", "home", dns_label),
    format("domain", "cluster.local", domain),
    format("feature-gate", "ImageVolume", |text| {
        accept(
            text,
            is_made_of(text, ""),
            "is not a feature gate",
            "write its name, and `true` or `false` as its value",
        )
    }),
    format("folder-url", "https://files.example.com/mirror/", folder_url),
    format("host-path", "/etc/kubernetes/audit/policy.yaml", host_path),
    format("https-url", "https://login.example.com", https_url),
    format("image", "registry.example.com/name:1.0", image),
    format("interface", "eth0", interface),
    format("ip", "192.0.2.11", |text| parse_ip(text).map(|ip| ip.to_string())),
    format("ipv4", "192.0.2.11", |text| {
        accept(text, text.parse::<Ipv4Addr>().is_ok(), "is not an IPv4 address", "write one such as `192.0.2.11`")
    }),
    format("label-key", "disk", label_key),
    format("label-value", "ssd", label_value),
    format("line", "text", line),
    format("location", "folder/file.tgz", |text| text.parse().map(|location: Location| location.to_string())),
    format("mirror", "https://mirror.example.com", |text| text.parse().map(|mirror: Mirror| mirror.to_string())),
    format("module", "nvme_tcp", system::module),
    format("no-proxy", ".example.com", system::no_proxy),
    format("node-name", "node-1", node_name),
    format("package", "open-iscsi", system::package),
    format("proxy-url", "http://proxy.example.com:3128", system::proxy_url),
    format("sysctl", "vm.swappiness", system::sysctl),
    format("time-zone", "Europe/Berlin", system::time_zone),
    format("path", "folder/file", path),
    format("port-range", "30000-32767", |text| text.parse().map(|range: PortRange| range.to_string())),
    format("registry", "registry.example.com:5000", parse_registry),
    format("repository", "registry.example.com/project", parse_repository),
    format("san", "api.example.com", parse_san),
    format("sha256", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", sha256),
    format("ssh-argument", "name", ssh_argument),
    format("ssh-host", "192.0.2.11", ssh_host),
    format("taint", "gpu=yes:NoSchedule", |text| text.parse().map(|taint: Taint| taint.to_string())),
    format("text", "text", |text| {
        accept(text, !text.trim().is_empty(), "is blank", "fill it in, or leave the key out")
    }),
    format("variable", "NAME", variable),
    format("version", "v1.34.3", |text| parse_version(text).map(|version| version.to_string())),
];

/// The format of that name. A string that names none may hold anything.
pub(crate) fn named(name: Option<&str>) -> &'static Format {
    FORMATS.iter().find(|format| Some(format.name) == name).unwrap_or(&ANY)
}

fn accept(text: &str, is_valid: bool, message: &str, remedy: &str) -> Result<String, Flaw> {
    if is_valid { Ok(text.to_owned()) } else { Err(Flaw::new(message, remedy)) }
}

fn dns_label(text: &str) -> Result<String, Flaw> {
    let text = text.to_ascii_lowercase();
    let remedy = "use at most 63 letters, digits and `-`, with a letter or digit at each end";
    accept(&text, is_dns_label(&text), "is not a DNS label", remedy)
}

fn node_name(text: &str) -> Result<String, Flaw> {
    let text = text.to_ascii_lowercase();
    let remedy = "use a DNS name: letters, digits and `-`, in parts of at most 63 characters joined by dots";
    accept(&text, is_node_name(&text), "is not a node name", remedy)
}

fn domain(text: &str) -> Result<String, Flaw> {
    let text = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    accept(&text, is_node_name(&text) && !is_dotted_number(&text), "is not a domain", "write one like `cluster.local`")
}

fn argument(text: &str) -> Result<String, Flaw> {
    let name = text.strip_prefix("--").unwrap_or(text);
    let is_valid = is_made_of(name, "-") && !name.starts_with('-') && !name.contains(char::is_uppercase);
    accept(name, is_valid, "is not an argument's name", "write `name: value`, the name in lower case and with `-`")
}

fn line(text: &str) -> Result<String, Flaw> {
    let is_valid = text.len() <= MAX_LENGTH && !text.contains(char::is_control);
    accept(text, is_valid, "is not one line of text", &format!("write at most {MAX_LENGTH} characters, with no break"))
}

fn host_path(text: &str) -> Result<String, Flaw> {
    let path = text.trim_end_matches('/');
    let is_part = |part: &str| is_made_of(part, "-_.+@") && !matches!(part, "." | "..");
    let is_valid = path.len() <= 255 && path.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_part));
    accept(
        path,
        is_valid,
        "is not a plain path on a host",
        "write an absolute one of letters, digits, `-`, `_` and `.`",
    )
}

/// Ends with a slash, so that one host's name is never the start of another's.
fn folder_url(text: &str) -> Result<String, Flaw> {
    if text.contains('@') {
        return Err(Flaw::new("holds credentials", "write them as `username` and `password`"));
    }
    match text.parse() {
        Ok(Location::Url(url)) if !url.contains(['?', '#']) => Ok(format!("{}/", url.trim_end_matches('/'))),
        _ => Err(Flaw::new("is not a folder's URL", "write it like `https://files.example.com/mirror`")),
    }
}

fn https_url(text: &str) -> Result<String, Flaw> {
    let is_valid = text.starts_with("https://") && text.parse::<Location>().is_ok() && !text.contains(['?', '#']);
    accept(text, is_valid, "is not an HTTPS URL", "write it like `https://login.example.com`, with no query")
}

fn label_key(text: &str) -> Result<String, Flaw> {
    let remedy = "use at most 63 letters, digits, `-`, `_` and `.`, optionally after a prefix such as `example.com/`";
    accept(text, is_label_key(text), "is not a label key", remedy)
}

fn label_value(text: &str) -> Result<String, Flaw> {
    let remedy = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
    accept(text, is_label_value(text), "is not a label value", remedy)
}

fn interface(text: &str) -> Result<String, Flaw> {
    let is_valid = text.len() <= 15 && is_made_of(text, "-_.") && !text.starts_with(['-', '.']);
    let remedy = "use the name that `ip link` shows, up to any `@`: at most 15 letters, digits, `-`, `_` and `.`";
    accept(text, is_valid, "is not an interface name", remedy)
}

fn image(text: &str) -> Result<String, Flaw> {
    let is_valid = is_made_of(text, "-_./:@[]") && !text.starts_with(['-', '/', ':', '@']) && !text.contains("//");
    accept(text, is_valid, "is not an image reference", "write it like `registry.example.com/name:1.0`")
}

fn variable(text: &str) -> Result<String, Flaw> {
    let is_valid = text.len() <= MAX_LENGTH && is_made_of(text, "_") && !text.starts_with(|c: char| c.is_ascii_digit());
    accept(text, is_valid, "is not a variable's name", "write the name alone, with no `$`: letters, digits and `_`")
}

fn sha256(text: &str) -> Result<String, Flaw> {
    let hex = text.strip_prefix("sha256:").unwrap_or(text).to_ascii_lowercase();
    let is_valid = hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit());
    accept(&hex, is_valid, "is not a SHA-256 digest", "write the 64 hex digits that `sha256sum` prints")
}

pub(crate) fn path(text: &str) -> Result<String, Flaw> {
    let names_other_home = text.starts_with('~') && !text.starts_with("~/");
    let is_valid = (1..=MAX_LENGTH).contains(&text.len()) && !text.contains(char::is_control) && !names_other_home;
    let remedy = "write a path that is absolute, starts with `~/`, or is relative to this file's folder";
    accept(text, is_valid, "is not a file's path", remedy)
}

/// Text that `ssh` cannot take for an option or for several arguments.
fn ssh_argument(text: &str) -> Result<String, Flaw> {
    let is_one_word =
        (1..=MAX_LENGTH).contains(&text.len()) && !text.contains(|c: char| c.is_whitespace() || c.is_control());
    let remedy = "write one word that does not start with `-`; SSH options belong in `ssh_config`";
    accept(text, is_one_word && !text.starts_with('-'), "cannot be passed to SSH", remedy)
}

/// Letter case is kept, since the name may be an `ssh_config` alias, which OpenSSH matches exactly.
fn ssh_host(text: &str) -> Result<String, Flaw> {
    ssh_argument(text)?;
    let is_scoped_ip = text
        .split_once('%')
        .is_some_and(|(ip, zone)| matches!(ip.parse(), Ok(IpAddr::V6(_))) && interface(zone).is_ok());
    let is_name = is_made_of(text, "-_.+") && !is_dotted_number(text);
    accept(
        text,
        is_name || is_scoped_ip || parse_ip(text).is_ok(),
        "is not an IP address, a DNS name or an `ssh_config` alias",
        "write the host alone; a user goes in `ssh.user`, and a port in `ssh.port`",
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_example_is_valid() {
        for format in super::FORMATS {
            assert!((format.check)(format.example).is_ok(), "{}", format.name);
        }
    }
}
