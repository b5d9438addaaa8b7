//! How operating systems differ. Nothing else asks which one a host has.

use ipnet::IpNet;

/// Distributions that name their packages alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Family {
    /// Debian, Ubuntu, Raspberry Pi OS and their kin.
    Debian,
    /// RHEL, Fedora and their rebuilds.
    RedHat,
    /// SLES and openSUSE.
    Suse,
    /// Arch and its kin.
    Arch,
    /// Any other. It is taken as it is.
    #[default]
    Other,
}

impl Family {
    /// The family that the text of `/etc/os-release` names, by its `ID` or else its `ID_LIKE`.
    pub fn of(release: &str) -> Self {
        let value = |key| release.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap_or_default();
        let mut names = [value("ID="), value("ID_LIKE=")].into_iter().flat_map(|names| names.split(['"', '\'', ' ']));
        let family = |name: &str| match name {
            "debian" | "ubuntu" | "raspbian" => Some(Self::Debian),
            "rhel" | "fedora" | "centos" => Some(Self::RedHat),
            "suse" | "opensuse" | "sles" => Some(Self::Suse),
            "arch" | "archarm" => Some(Self::Arch),
            _ => None,
        };
        names.find_map(family).unwrap_or_default()
    }
}

/// What kind of machine a host is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Platform {
    /// It has a kernel of its own.
    #[default]
    Machine,
    /// An LXC container, as on Proxmox.
    Lxc,
    /// Some other container.
    Container,
}

/// What a host's operating system is and has. The default needs nothing done.
#[derive(Clone, Debug, Default)]
pub struct Os {
    /// Its family.
    pub family: Family,
    /// Whether its kernel is its own.
    pub platform: Platform,
    /// As `uname -r` has it.
    pub kernel: String,
    /// Those of the kernel modules that distributions pack apart which it can't load.
    pub absent_modules: Vec<String>,
    /// SELinux is on, whether or not it enforces.
    pub has_selinux: bool,
    /// AppArmor is on, but its parser is missing, without which no container starts.
    pub lacks_apparmor_parser: bool,
    /// It has no database of time zones.
    pub lacks_time_zones: bool,
    /// ufw is on.
    pub has_ufw: bool,
    /// firewalld is on.
    pub has_firewalld: bool,
    /// NetworkManager runs.
    pub has_network_manager: bool,
    /// The installed services that turn swap on without a swap unit.
    pub swap_services: Vec<String>,
    /// No program may be run from `/var/lib`.
    pub has_noexec_var: bool,
    /// The networks that it is on, each with its interface.
    pub networks: Vec<(String, IpNet)>,
    /// The networks of its node addresses.
    pub segments: Vec<IpNet>,
}

impl Os {
    /// The packages that bring `module`, if the running kernel lacks it and its distribution packs it apart.
    pub fn packages_for_module(&self, module: &str) -> Vec<String> {
        let kernel = &self.kernel;
        if self.platform != Platform::Machine || self.absent_modules.iter().all(|absent| absent != module) {
            return Vec::new();
        }
        match self.family {
            Family::RedHat if kernel.contains("uek") => vec![format!("kernel-uek-modules-extra-{kernel}")],
            Family::RedHat => vec![format!("kernel-modules-extra-{kernel}")],
            // Ubuntu's. The second brings the same for each later kernel.
            Family::Debian if kernel.ends_with("-raspi") => {
                vec![format!("linux-modules-extra-{kernel}"), "linux-modules-extra-raspi".into()]
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn apparmor_package(&self) -> Option<&'static str> {
        let name = if self.family == Family::Suse { "apparmor-parser" } else { "apparmor" };
        (self.lacks_apparmor_parser && self.platform == Platform::Machine).then_some(name)
    }

    pub(super) fn time_zone_package(&self) -> Option<&'static str> {
        self.lacks_time_zones.then_some(if self.family == Family::Suse { "timezone" } else { "tzdata" })
    }
}
