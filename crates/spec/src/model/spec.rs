//! The file as a whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Addon, Api, Artifacts, Bgp, ControlPlane, Host, Kubelet, Kubernetes, Labels, LoadBalancer, Network, Registries,
    Role, Ssh, Toleration, rules,
};

/// A cluster, as its file describes it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// The version of the file's format.
    #[schemars(extend("enum" = ["kubewright/v1"]))]
    pub api_version: String,
    /// The cluster's name, a DNS label.
    #[schemars(extend("format" = "dns-label"))]
    pub name: String,
    /// Which Kubernetes to run.
    pub kubernetes: Kubernetes,
    /// How to reach the hosts, unless a host says otherwise. What is left out comes from your `ssh_config`.
    #[serde(default)]
    pub ssh: Ssh,
    /// The machines. At least one is a control-plane host; use an odd number of those.
    pub hosts: Vec<Host>,
    /// What is done to the hosts' operating systems, unless a host says otherwise.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub system: crate::System,
    /// The HTTP proxy through which the hosts pull images and install packages.
    pub proxy: Option<crate::Proxy>,
    /// The Proxmox VE machines on which hosts are LXC containers.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub proxmox: Vec<crate::Hypervisor>,
    /// Settings of the control-plane hosts.
    #[serde(default)]
    pub control_plane: ControlPlane,
    /// Settings of every kubelet, unless a host says otherwise.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub kubelet: Kubelet,
    /// The address that the control-plane hosts share. Leave the block out for none.
    pub api: Option<Api>,
    /// The pod and Service networks.
    #[serde(default)]
    pub network: Network,
    /// Addresses for Services of type `LoadBalancer`.
    #[serde(default)]
    pub load_balancer: LoadBalancer,
    /// BGP settings for every component that is told to speak it and does not override them.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub bgp: Bgp,
    /// Your own manifests and charts, installed in this order after everything else.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub addons: Vec<Addon>,
    /// Mirrors, credentials and private CAs, by each registry's `host` or `host:port`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    #[schemars(extend("propertyNames" = {"format": "registry"}))]
    pub registries: Registries,
    /// Backups on a schedule, kept on the control-plane hosts. Leave the block out for none.
    pub backups: Option<crate::Backups>,
    /// The cluster's DNS.
    #[serde(default)]
    pub dns: Dns,
    /// Where binaries and images come from.
    #[serde(default)]
    pub artifacts: Artifacts,
    /// Every secret that is held in memory, for what must keep them all out of its output.
    #[serde(skip)]
    pub held: Vec<crate::Secret>,
}

/// The cluster's DNS.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Dns {
    /// The text of CoreDNS's Corefile, in place of the distribution's.
    #[schemars(extend("format" = "text"))]
    pub corefile: Option<String>,
    /// The domain of the Services' names. By default `cluster.local`.
    #[schemars(extend("format" = "domain"))]
    pub domain: Option<String>,
    /// How many CoreDNS pods run, in place of the distribution's number.
    #[schemars(range(min = 1))]
    pub replicas: Option<u16>,
    /// The labels of the nodes that may run CoreDNS.
    #[serde(default, skip_serializing_if = "super::is_default")]
    #[schemars(schema_with = "super::labels_schema")]
    pub node_selector: Labels,
    /// Tolerations to add to CoreDNS's own.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub tolerations: Vec<Toleration>,
}

impl Dns {
    /// The domain of the Services' names.
    pub fn domain(&self) -> &str {
        self.domain.as_deref().unwrap_or("cluster.local")
    }
}

impl Spec {
    /// Whether ordinary pods run on the control-plane hosts.
    pub fn schedulable(&self) -> bool {
        self.control_plane.schedulable.unwrap_or_else(|| self.hosts_with(Role::Worker).next().is_none())
    }

    /// The hosts that have `role`, in the file's order.
    pub fn hosts_with(&self, role: Role) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(move |host| host.role == role)
    }

    /// How to reach `host`: its own values over the top-level ones.
    pub fn ssh_for(&self, host: &Host) -> Ssh {
        let Ssh { user, port, key, jump, sudo_password, password, options } = host.ssh.clone();
        Ssh {
            user: user.or_else(|| self.ssh.user.clone()),
            port: port.or(self.ssh.port),
            key: key.or_else(|| self.ssh.key.clone()),
            jump: jump.or_else(|| self.ssh.jump.clone()),
            sudo_password: sudo_password.or_else(|| self.ssh.sudo_password.clone()),
            password: password.or_else(|| self.ssh.password.clone()),
            options: self.ssh.options.clone().into_iter().chain(options).collect(),
        }
    }

    /// Whether `host` is the machine that Kubewright runs on, and so is reached without SSH.
    pub fn is_local(&self, host: &Host) -> bool {
        host.local.unwrap_or_else(|| {
            let ssh = self.ssh_for(host);
            host.address.eq_ignore_ascii_case("localhost") && ssh.port.is_none() && ssh.jump.is_none()
        })
    }

    /// What is allowed but probably not meant.
    pub fn warnings(&self) -> Vec<String> {
        let members = self.hosts_with(Role::ControlPlane).count();
        let mut warnings = Vec::new();
        if members > 0 && members.is_multiple_of(2) && self.datastore(None) == crate::Datastore::Etcd {
            warnings.push(format!(
                "{members} control-plane hosts survive no more failures than {}, since etcd needs a majority; \
                 use an odd number",
                members - 1
            ));
        }
        if members > 1 && self.api.is_none() {
            warnings.push(format!(
                "the {members} control-plane hosts share no address, so clients depend on one of them; \
                 set `api.address`"
            ));
        }
        warnings.extend(rules::bgp_warnings(self));
        warnings
    }
}
