//! The `system`, `proxy` and `proxmox` blocks: what is done to the machines beneath Kubernetes.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Host, Secret, Spec, Ssh};

/// What is done to a host's operating system.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct System {
    /// What to do about swap. By default it is turned off.
    pub swap: Option<Swap>,
    /// What to do about an enforcing SELinux. By default it is made permissive.
    pub selinux: Option<Selinux>,
    /// What to do about a running ufw or firewalld. By default it is opened for the cluster.
    pub firewall: Option<Firewall>,
    /// The time zone, such as `Europe/Berlin`. By default it is left as it is.
    #[schemars(extend("format" = "time-zone"))]
    pub time_zone: Option<String>,
    /// More OS packages, installed where they are missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("items" = {"type": "string", "format": "package"}))]
    pub packages: Vec<String>,
    /// More kernel modules, loaded now and at every boot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("items" = {"type": "string", "format": "module"}))]
    pub modules: Vec<String>,
    /// More kernel settings, by their names for `sysctl`, set now and at every boot.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "sysctls_schema")]
    pub sysctls: BTreeMap<String, String>,
    /// The line of shell that reboots the host, in place of `systemctl reboot`.
    #[schemars(extend("format" = "line"))]
    pub reboot_command: Option<String>,
}

fn sysctls_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": {"format": "sysctl"},
        "additionalProperties": {"type": "string", "format": "line"},
    })
}

keywords! {
    /// What to do about swap.
    Swap {
        /// Turn it off, also after a reboot. A container can't, and keeps it.
        Disable = "disable",
        /// Leave it on, and have the kubelet put up with it.
        Keep = "keep",
    }
}

keywords! {
    /// What to do about an enforcing SELinux.
    Selinux {
        /// Have it log what it would deny, also after a reboot.
        Permissive = "permissive",
        /// Leave it enforcing, and install the policy for containers.
        Keep = "keep",
    }
}

keywords! {
    /// What to do about a running ufw or firewalld.
    Firewall {
        /// Add rules for just what the cluster's components need.
        Open = "open",
        /// Leave its rules to their owner.
        Keep = "keep",
    }
}

/// The HTTP proxy through which the hosts pull images and install packages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proxy {
    /// The proxy's URL, for plain HTTP.
    #[schemars(extend("format" = "proxy-url"))]
    pub http: Option<String>,
    /// The proxy's URL, for HTTPS. By default it is that of `http`.
    #[schemars(extend("format" = "proxy-url"))]
    pub https: Option<String>,
    /// The user that the proxy asks for.
    #[schemars(extend("format" = "line"))]
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// More names, domains, addresses and networks to reach directly. The cluster's own are added by themselves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("items" = {"type": "string", "format": "no-proxy"}))]
    pub no_proxy: Vec<String>,
}

/// A Proxmox VE machine on which some of the hosts are LXC containers. They are found by their MAC addresses.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Hypervisor {
    /// What SSH dials: an IP address, a DNS name or an `ssh_config` alias.
    #[schemars(extend("format" = "ssh-host"))]
    pub address: String,
    /// How to reach it. The user is root by default; `key` and `jump` default to those of the top-level `ssh`.
    #[serde(default)]
    pub ssh: Ssh,
}

impl Spec {
    /// What is done to `host`: its own values over the top-level ones, and the lists of both.
    pub fn system_for(&self, host: &Host) -> System {
        let (all, own) = (self.system.clone(), host.system.clone());
        System {
            swap: own.swap.or(all.swap),
            selinux: own.selinux.or(all.selinux),
            firewall: own.firewall.or(all.firewall),
            time_zone: own.time_zone.or(all.time_zone),
            packages: [all.packages, own.packages].concat(),
            modules: [all.modules, own.modules].concat(),
            sysctls: all.sysctls.into_iter().chain(own.sysctls).collect(),
            reboot_command: own.reboot_command.or(all.reboot_command),
        }
    }

    /// How to reach `hypervisor`.
    pub fn ssh_for_hypervisor(&self, hypervisor: &Hypervisor) -> Ssh {
        let own = hypervisor.ssh.clone();
        Ssh {
            user: own.user.or_else(|| Some("root".into())),
            key: own.key.or_else(|| self.ssh.key.clone()),
            jump: own.jump.or_else(|| self.ssh.jump.clone()),
            ..own
        }
    }
}
