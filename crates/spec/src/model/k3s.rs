//! The `kubernetes.k3s` block.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{Arguments, Cni, Distribution, Host, Role, Secret, Spec};

/// Settings of the `k3s` distribution.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct K3s {
    /// Where the cluster's objects are kept. By default `external` if `externalDatastore` is given, else `sqlite` for
    /// one server and `etcd` for several. A cluster that is on etcd stays there.
    ///
    /// Read it through `Spec::datastore`.
    pub datastore: Option<Datastore>,
    /// A database of your own.
    pub external_datastore: Option<ExternalDatastore>,
    /// What servers join with, and what the cluster's keys are encrypted with in the datastore. Generated if omitted.
    pub token: Option<Secret>,
    /// What agents join with. Generated if omitted.
    pub agent_token: Option<Secret>,
    /// The bundled add-ons to leave out. `loadBalancer.provider` decides about `servicelb`.
    #[serde(skip_serializing_if = "is_default")]
    pub disable: Vec<BundledAddon>,
    /// Further arguments of `k3s server`.
    #[serde(skip_serializing_if = "is_default")]
    pub server_args: Arguments,
    /// Further arguments of `k3s server` whose values are secret, such as `etcd-s3-secret-key`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("propertyNames" = {"format": "argument"}))]
    pub secret_server_args: BTreeMap<String, Secret>,
    /// Further arguments of `k3s agent`. Servers do not get them.
    #[serde(skip_serializing_if = "is_default")]
    pub agent_args: Arguments,
}

/// A PostgreSQL, MySQL, MariaDB or etcd that k3s does not run itself.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExternalDatastore {
    /// Its connection string, such as `postgres://user:password@host:5432/k3s`.
    pub endpoint: Secret,
    /// The authority that signed its certificate, in PEM.
    pub ca: Option<Secret>,
    /// The certificate to log in with, in PEM.
    pub certificate: Option<Secret>,
    /// That certificate's key, in PEM.
    pub key: Option<Secret>,
}

keywords! {
    /// Where a cluster's objects are kept.
    #[derive(Default)]
    Datastore {
        /// In etcd, with a member on each control-plane host.
        #[default]
        Etcd = "etcd",
        /// In a file on the only server.
        Sqlite = "sqlite",
        /// In a database of your own.
        External = "external",
    }
}

keywords! {
    /// Something that k3s runs unless it is told not to.
    BundledAddon {
        /// CoreDNS.
        Coredns = "coredns",
        /// The Traefik ingress controller.
        Traefik = "traefik",
        /// The local-path provisioner of volumes.
        LocalStorage = "local-storage",
        /// The metrics server.
        MetricsServer = "metrics-server",
        /// The RuntimeClasses for NVIDIA, WebAssembly and crun.
        Runtimes = "runtimes",
        /// The network policy controller, which runs only beside the embedded Flannel.
        NetworkPolicy = "network-policy",
    }
}

impl K3s {
    /// Every secret that the block points to, each with its key in it.
    pub(crate) fn secrets_mut(&mut self) -> Vec<(String, &mut Secret)> {
        let mut secrets = vec![("token", self.token.as_mut()), ("agentToken", self.agent_token.as_mut())];
        if let Some(ExternalDatastore { endpoint, ca, certificate, key }) = &mut self.external_datastore {
            secrets.extend([
                ("externalDatastore.endpoint", Some(endpoint)),
                ("externalDatastore.ca", ca.as_mut()),
                ("externalDatastore.certificate", certificate.as_mut()),
                ("externalDatastore.key", key.as_mut()),
            ]);
        }
        let named = secrets.into_iter().filter_map(|(key, secret)| Some((key.to_owned(), secret?)));
        let arguments = self.secret_server_args.iter_mut();
        named.chain(arguments.map(|(name, secret)| (format!("secretServerArgs.{name}"), secret))).collect()
    }
}

impl Spec {
    /// Whether the distribution is k3s.
    pub fn is_k3s(&self) -> bool {
        self.kubernetes.distribution == Distribution::K3s
    }

    /// Whether the pod network is the Flannel inside k3s.
    pub fn has_embedded_flannel(&self) -> bool {
        self.is_k3s() && self.network.cni == Cni::Flannel
    }

    /// Whether the cluster's DNS is left to the user.
    pub fn lacks_coredns(&self) -> bool {
        self.kubernetes.k3s.disable.contains(&BundledAddon::Coredns)
    }

    /// The datastore that the file asks for, of a cluster that is `now` on one, or is new.
    pub fn datastore(&self, now: Option<Datastore>) -> Datastore {
        let k3s = &self.kubernetes.k3s;
        let is_alone = self.hosts_with(Role::ControlPlane).count() == 1;
        match k3s.datastore {
            _ if !self.is_k3s() => Datastore::Etcd,
            Some(chosen) => chosen,
            None if k3s.external_datastore.is_some() => Datastore::External,
            None if is_alone && now != Some(Datastore::Etcd) => Datastore::Sqlite,
            None => Datastore::Etcd,
        }
    }

    /// The further arguments of a host's k3s: its own over its role's. Those for one of Kubernetes's programs, such as
    /// `kubelet-arg`, add up.
    pub fn k3s_arguments(&self, host: &Host) -> Arguments {
        let k3s = &self.kubernetes.k3s;
        let mut arguments = if host.role == Role::ControlPlane { &k3s.server_args } else { &k3s.agent_args }.clone();
        for (name, values) in &host.k3s_args.0 {
            let all = arguments.0.entry(name.clone()).or_default();
            all.retain(|_| name.ends_with("-arg"));
            all.extend(values.iter().cloned());
        }
        arguments
    }
}
