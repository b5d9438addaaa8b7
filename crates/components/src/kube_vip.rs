//! What kube-vip for the API and kube-vip for Services have in common.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use kubewright_artifacts::{ImageRef, catalog};
use kubewright_spec::BgpPeer;
use semver::Version;
use serde_json::{Value, json};

use crate::{Cluster, Error, Input};

/// Older releases name their variables otherwise.
const OLDEST: Version = Version::new(0, 9, 0);
/// The first release that reads a configuration file.
const READS_FILE: Version = Version::new(1, 0, 1);
/// Where the container finds that file.
pub(crate) const CONFIG: &str = "/etc/kube-vip/config.json";
/// The API group of roles and their bindings.
pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

/// One kube-vip process.
pub(crate) struct KubeVip {
    /// Its block in the cluster file.
    key: &'static str,
    version: Version,
    pub(crate) image: ImageRef,
    env: BTreeMap<String, Value>,
    reads_file: bool,
}

impl KubeVip {
    pub(crate) fn new(key: &'static str, version: Version, image: Option<&str>) -> Result<Self, Error> {
        let given = image.map(str::parse).transpose().map_err(|error| Error(format!("`{key}.image`: {error}")))?;
        let image = given.unwrap_or_else(|| catalog::balancers::kube_vip_image(&version));
        let process = Self { key, version, image, env: BTreeMap::new(), reads_file: false };
        process.require(&OLDEST, "Kubewright")?;
        Ok(process)
    }

    fn require(&self, oldest: &Version, what: &str) -> Result<(), Error> {
        let Self { key, version, .. } = self;
        let hint = format!("hint: set `{key}.version: v{}`", catalog::balancers::KUBE_VIP);
        match version >= oldest {
            true => Ok(()),
            false => Err(Error(format!("{what} needs kube-vip v{oldest} or newer, not v{version}\n{hint}"))),
        }
    }

    /// Sets a variable, in place of any earlier value.
    pub(crate) fn set(&mut self, name: &str, value: impl ToString) {
        // Kubernetes would expand `$(NAME)`.
        self.env.insert(name.into(), json!({"name": name, "value": value.to_string().replace('$', "$$")}));
    }

    /// Sets the user's own variables.
    pub(crate) fn set_all(&mut self, env: &BTreeMap<String, String>) {
        if env.contains_key("bgp_routerinterface") {
            // kube-vip would prefer this to the interface's address.
            self.env.remove("bgp_routerid");
        }
        env.iter().for_each(|(name, value)| self.set(name, value));
    }

    /// Sets a variable to a field of the pod.
    pub(crate) fn set_from(&mut self, name: &str, field: &str) {
        let from = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": field}});
        self.env.insert(name.into(), json!({"name": name, "valueFrom": from}));
    }

    /// Sets the seconds of leader election.
    pub(crate) fn elect(&mut self, lease: u16, renew: u16, retry: u16) {
        self.set("vip_leaderelection", true);
        self.set("vip_leaseduration", lease);
        self.set("vip_renewdeadline", renew);
        self.set("vip_retryperiod", retry);
    }

    /// Speaks BGP to `peers`. With a password among them, or if `needs_file`, they are left to [`configuration`]:
    /// whoever may read pods sees their variables.
    pub(crate) fn dial(&mut self, asn: u32, peers: &[&BgpPeer], needs_file: bool) -> Result<(), Error> {
        self.set("bgp_enable", true);
        self.set("bgp_as", asn);
        self.reads_file = needs_file || peers.iter().any(|peer| peer.password.is_some());
        if self.reads_file {
            return self.require(&READS_FILE, "a BGP password, or a router ID other than the node's address,");
        }
        let entry = |peer: &&BgpPeer| match peer.address {
            IpAddr::V4(address) => format!("{address}:{}::{}", peer.asn, peer.multihop),
            IpAddr::V6(address) => format!("[{address}]:{}::{}", peer.asn, peer.multihop),
        };
        if !peers.is_empty() {
            self.set("bgp_peers", peers.iter().map(entry).collect::<Vec<_>>().join(","));
        }
        Ok(())
    }

    /// Whether [`CONFIG`] must be mounted.
    pub(crate) fn reads_file(&self) -> bool {
        self.reads_file
    }

    /// Its container, without a name or mounts.
    pub(crate) fn container(&self) -> Value {
        let arguments: &[&str] = if self.reads_file { &["manager", "--config-file", CONFIG] } else { &["manager"] };
        json!({
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "args": arguments,
            "env": self.env.values().collect::<Vec<_>>(),
            "securityContext": {"capabilities": {"add": ["NET_ADMIN", "NET_RAW"], "drop": ["ALL"]}},
        })
    }
}

/// The text of [`CONFIG`].
pub(crate) fn configuration(
    cluster: &Cluster<'_>,
    peers: &[&BgpPeer],
    router_id: Option<Ipv4Addr>,
) -> Result<String, Error> {
    let entry = |peer: &&BgpPeer| {
        let password = peer.password.clone().map(Input::Secret);
        let password = password.as_ref().map(|password| cluster.inputs.text(password)).transpose()?;
        Ok(json!({"Address": peer.address, "AS": peer.asn, "MultiHop": peer.multihop, "Password": password}))
    };
    let peers = peers.iter().map(entry).collect::<Result<Vec<_>, Error>>()?;
    // kube-vip drops its defaults for the last two if the file leaves them out, and then announces no Service.
    let file =
        json!({"BGPConfig": {"RouterID": router_id, "Peers": peers}, "DebounceTime": "0s", "DHCPBackoffAttempts": 3});
    Ok(format!("{file:#}\n"))
}

/// What announcing Services takes.
pub(crate) fn service_rules() -> Value {
    let (read, write) = (["get", "list", "watch"], ["get", "list", "watch", "update"]);
    json!([
        {"apiGroups": [""], "resources": ["services", "endpoints"], "verbs": write},
        {"apiGroups": [""], "resources": ["services/status"], "verbs": ["update"]},
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": read},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "create", "update"]},
    ])
}

/// A role with `rules` and its binding to `subject`: in `namespace`, or else everywhere.
pub(crate) fn grant(name: &str, namespace: Option<&str>, rules: &Value, subject: &Value) -> [Value; 2] {
    let (role, metadata) = match namespace {
        Some(namespace) => ("Role", json!({"namespace": namespace, "name": name})),
        None => ("ClusterRole", json!({"name": name})),
    };
    [
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": role, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": format!("{role}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": role, "name": name},
            "subjects": [subject],
        }),
    ]
}
