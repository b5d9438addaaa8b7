//! A host's operating system, from the report of `os.sh`.

use std::net::IpAddr;

use kubewright_components::{Family, Os, Platform};
use kubewright_resources::Sections;

use super::Network;

/// What only preflight needs to know of the operating system.
#[derive(Clone, Debug, Default)]
pub(crate) struct Condition {
    /// On a Raspberry Pi whose running kernel was not given the cgroup flags, the file that they belong in.
    pub(crate) boot_file: Option<String>,
    /// Its programs are 32-bit, whatever its kernel is.
    pub(crate) is_32_bit: bool,
    /// The kubelet could not change the kernel settings that it insists on.
    pub(crate) has_read_only_sysctls: bool,
    /// Its owner has told the kubelet when to evict.
    pub(crate) has_own_thresholds: bool,
    /// No time server keeps its clock.
    pub(crate) is_adrift: bool,
    /// Its only name servers are on the loopback, which is another one inside a pod.
    pub(crate) has_loopback_resolver: bool,
    /// The size of the file system that holds `/var/lib`.
    pub(crate) disk_mib: u64,
}

pub(super) fn has(sections: &Sections<'_>, feature: &str) -> bool {
    sections.get("features").lines().any(|line| line == feature)
}

pub(super) fn os(sections: &Sections<'_>, network: &Network) -> Os {
    let lines = |title| sections.get(title).lines().map(String::from).collect();
    Os {
        family: Family::of(sections.get("os-release")),
        platform: match sections.get("container") {
            "" => Platform::Machine,
            "lxc" => Platform::Lxc,
            _ => Platform::Container,
        },
        kernel: sections.get("system").split(' ').nth(1).unwrap_or_default().into(),
        absent_modules: lines("absent-modules"),
        has_selinux: has(sections, "selinux"),
        lacks_apparmor_parser: has(sections, "no-apparmor-parser"),
        lacks_time_zones: has(sections, "no-time-zones"),
        has_ufw: has(sections, "ufw"),
        has_firewalld: has(sections, "firewalld"),
        has_network_manager: has(sections, "network-manager"),
        swap_services: lines("swap-services"),
        has_noexec_var: has(sections, "noexec-var"),
        networks: network.segments().map(|route| (route.link.clone(), route.to)).collect(),
        segments: Vec::new(),
    }
}

impl Condition {
    pub(super) fn parse(sections: &Sections<'_>) -> Self {
        let servers = sections.get("resolv.conf").lines().filter_map(|line| line.trim().strip_prefix("nameserver"));
        let servers: Vec<IpAddr> = servers.filter_map(|server| server.trim().parse().ok()).collect();
        let kib = |index| sections.get("disk").split_whitespace().nth(index).and_then(|kib| kib.parse::<u64>().ok());
        Self {
            boot_file: Some(sections.get("boot-file")).filter(|file| !file.is_empty()).map(Into::into),
            is_32_bit: sections.get("word-size") == "32",
            has_read_only_sysctls: has(sections, "read-only-sysctls"),
            has_own_thresholds: has(sections, "own-thresholds"),
            is_adrift: has(sections, "adrift"),
            has_loopback_resolver: !servers.is_empty() && servers.iter().all(IpAddr::is_loopback),
            disk_mib: kib(1).unwrap_or(0) / 1024,
        }
    }
}
