//! The arguments of Kubernetes's programs, and the settings that turn into some.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

use super::is_default;
use crate::{FreeMap, Host, Spec};

/// A program's arguments: each name, without its dashes, and the values that it is given with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Arguments(pub BTreeMap<String, Vec<String>>);

impl Arguments {
    /// Each name with its value, a name with several once for each.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(name, values)| values.iter().map(move |value| (name.as_str(), value.as_str())))
    }

    /// Gives `name` this one value.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.into(), vec![value.to_string()]);
    }

    /// These, with `other` in place of those that it names too.
    #[must_use]
    pub fn under(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }
}

impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Values {
            One(String),
            Many(Vec<String>),
        }
        let listed = |(name, values)| match values {
            Values::One(value) => (name, vec![value]),
            Values::Many(values) => (name, values),
        };
        Ok(Self(BTreeMap::<String, Values>::deserialize(deserializer)?.into_iter().map(listed).collect()))
    }
}

impl JsonSchema for Arguments {
    fn schema_name() -> Cow<'static, str> {
        "Arguments".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let value = json_schema!({"type": "string", "format": "line"});
        json_schema!({
            "type": "object",
            "propertyNames": {"format": "argument"},
            "additionalProperties": {"anyOf": [value, {"type": "array", "items": value}]},
        })
    }
}

/// Settings of the kubelet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Kubelet {
    /// Its arguments.
    pub args: Arguments,
    /// Merged last into the KubeletConfiguration, as a patch is.
    #[schemars(schema_with = "super::free_schema")]
    pub config: FreeMap,
}

/// An OpenID Connect provider.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Oidc {
    /// The provider's URL, exactly as its tokens state it.
    #[schemars(extend("format" = "https-url"))]
    pub issuer_url: String,
    /// The audience that tokens must have.
    #[schemars(extend("format" = "line"))]
    pub client_id: String,
    /// The claim that holds the user's name. By default `sub`.
    #[schemars(extend("format" = "line"))]
    pub username_claim: Option<String>,
    /// What goes before each user's name. `-` means nothing.
    #[schemars(extend("format" = "line"))]
    pub username_prefix: Option<String>,
    /// The claim that holds the user's groups.
    #[schemars(extend("format" = "line"))]
    pub groups_claim: Option<String>,
    /// What goes before each group's name.
    #[schemars(extend("format" = "line"))]
    pub groups_prefix: Option<String>,
    /// Claims that tokens must have, with these values.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend(
        "propertyNames" = {"format": "line"},
        "additionalProperties" = {"type": "string", "format": "line"},
    ))]
    pub required_claims: BTreeMap<String, String>,
    /// A PEM file of the authority that signed the provider's certificate, if it is a private one.
    #[schemars(extend("format" = "path"))]
    pub ca: Option<PathBuf>,
}

impl Spec {
    /// The API server's arguments from every setting, for any distribution. `oidc_ca` is where the hosts keep
    /// `controlPlane.oidc.ca`.
    pub fn api_server_arguments(&self, oidc_ca: &str) -> Arguments {
        let mut arguments = self.gate_arguments();
        if !is_default(&self.network.node_ports) {
            arguments.set("service-node-port-range", &self.network.node_ports);
        }
        if let Some(oidc) = &self.control_plane.oidc {
            let settings = [
                ("oidc-issuer-url", Some(oidc.issuer_url.as_str())),
                ("oidc-client-id", Some(oidc.client_id.as_str())),
                ("oidc-username-claim", oidc.username_claim.as_deref()),
                ("oidc-username-prefix", oidc.username_prefix.as_deref()),
                ("oidc-groups-claim", oidc.groups_claim.as_deref()),
                ("oidc-groups-prefix", oidc.groups_prefix.as_deref()),
                ("oidc-ca-file", oidc.ca.as_ref().map(|_| oidc_ca)),
            ];
            for (name, value) in settings.into_iter().filter_map(|(name, value)| Some((name, value?))) {
                arguments.set(name, value);
            }
            let claims = oidc.required_claims.iter().map(|(claim, value)| format!("{claim}={value}"));
            arguments.0.insert("oidc-required-claim".into(), claims.collect());
        }
        arguments.under(&self.control_plane.api_server.args)
    }

    /// The controller manager's arguments from every setting.
    pub fn controller_manager_arguments(&self) -> Arguments {
        self.gate_arguments().under(&self.control_plane.controller_manager.args)
    }

    /// The scheduler's arguments from every setting.
    pub fn scheduler_arguments(&self) -> Arguments {
        self.gate_arguments().under(&self.control_plane.scheduler.args)
    }

    /// The arguments of a host's kubelet: its own over the top-level ones. Feature gates are not among them.
    pub fn kubelet_arguments(&self, host: &Host) -> Arguments {
        self.kubelet.args.clone().under(&host.kubelet.args)
    }

    /// `kubernetes.featureGates` as an argument, if there are any.
    pub fn gate_arguments(&self) -> Arguments {
        let gates: Vec<_> = self.kubernetes.feature_gates.iter().map(|(gate, on)| format!("{gate}={on}")).collect();
        let mut arguments = Arguments::default();
        if !gates.is_empty() {
            arguments.set("feature-gates", gates.join(","));
        }
        arguments
    }
}
