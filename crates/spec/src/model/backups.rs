//! The `backups` block.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Backups that each control-plane host takes by itself, into `/var/lib/kubewright/backups`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Backups {
    /// How often to take one.
    #[serde(default)]
    pub schedule: Schedule,
    /// How many each host keeps.
    #[serde(default = "default_keep")]
    #[schemars(range(min = 1))]
    pub keep: u16,
}

keywords! {
    /// How often something is done.
    #[derive(Default)]
    Schedule {
        /// Every hour.
        Hourly = "hourly",
        /// Every midnight.
        #[default]
        Daily = "daily",
        /// Every Monday.
        Weekly = "weekly",
    }
}

fn default_keep() -> u16 {
    7
}
