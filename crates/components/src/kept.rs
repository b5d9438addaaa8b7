//! Add-ons that a cluster had when it was taken over. They are left to whatever installed them.

use kubewright_resources::fingerprint;
use kubewright_spec::{ApiProvider, BalancerProvider, Cni, Spec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A job that such an add-on does, in place of the component that the cluster file names for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Job {
    /// The pod network.
    Network,
    /// Further interfaces for pods.
    Multus,
    /// The API's shared address.
    Address,
    /// Addresses for Services.
    Balancer,
}

impl Job {
    /// Every job.
    pub const ALL: [Self; 4] = [Self::Network, Self::Multus, Self::Address, Self::Balancer];

    /// The setting that chooses who does it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Network => "network.cni",
            Self::Multus => "network.multus",
            Self::Address => "api.provider",
            Self::Balancer => "loadBalancer.provider",
        }
    }

    /// What the file chooses, unless it leaves the job to the user.
    pub fn chosen(self, spec: &Spec) -> Option<String> {
        let (cni, balancer) = (spec.network.cni, spec.load_balancer.provider);
        match self {
            Self::Network => (cni != Cni::None).then(|| cni.to_string()),
            Self::Multus => spec.network.multus.enabled.then(|| "multus".into()),
            Self::Address => {
                Some(spec.api.as_ref()?.provider).filter(|it| *it != ApiProvider::External).map(|it| it.to_string())
            }
            Self::Balancer => (balancer != BalancerProvider::None).then(|| balancer.to_string()),
        }
    }

    /// Stands for the settings of what the file has [chosen](Self::chosen), to notice an edit that could have no effect.
    pub fn settings(self, spec: &Spec) -> String {
        let (network, balancer) = (json!(spec.network), &spec.load_balancer);
        let chosen = self.chosen(spec).unwrap_or_default();
        let own_balancer = (balancer.provider.to_string() == chosen).then_some(balancer);
        let settings = match self {
            Self::Network | Self::Multus => json!([network[&chosen], own_balancer, spec.bgp]),
            Self::Address => json!([spec.api, spec.bgp]),
            Self::Balancer => json!([balancer, spec.bgp]),
        };
        fingerprint([said(settings).to_string()])
    }
}

/// `value` without the settings that say nothing, which later releases add more of.
fn said(value: Value) -> Value {
    let is_blank = |value: &Value| [json!(null), json!(false), json!([]), json!({})].contains(value);
    match value {
        Value::Array(items) => items.into_iter().map(said).collect(),
        Value::Object(settings) => {
            settings.into_iter().map(|(key, value)| (key, said(value))).filter(|(_, value)| !is_blank(value)).collect()
        }
        scalar => scalar,
    }
}
