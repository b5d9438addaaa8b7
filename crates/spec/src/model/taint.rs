//! Node taints, in kubectl's notation.

use std::fmt;
use std::str::FromStr;

use crate::Flaw;
use crate::syntax::{is_label_key, is_label_value};

/// A taint, written `key=value:Effect` or `key:Effect`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    /// The key.
    pub key: String,
    /// The value, which may be empty.
    pub value: String,
    /// What happens to pods that do not tolerate it.
    pub effect: TaintEffect,
}

stored_as_text!(Taint, "taint");

keywords! {
    /// What happens to pods that do not tolerate a taint.
    TaintEffect {
        /// They are not placed on the node.
        NoSchedule = "NoSchedule",
        /// They are placed elsewhere if possible.
        PreferNoSchedule = "PreferNoSchedule",
        /// They are not placed on the node, and are evicted from it.
        NoExecute = "NoExecute",
    }
}

impl FromStr for Taint {
    type Err = Flaw;

    fn from_str(text: &str) -> Result<Self, Flaw> {
        let (pair, effect) = text.rsplit_once(':').unwrap_or((text, ""));
        let effect = [TaintEffect::NoSchedule, TaintEffect::PreferNoSchedule, TaintEffect::NoExecute]
            .into_iter()
            .find(|known| known.to_string().eq_ignore_ascii_case(effect))
            .ok_or_else(|| {
                Flaw::new("has no known effect", "end it with `:NoSchedule`, `:PreferNoSchedule` or `:NoExecute`")
            })?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if !is_label_key(key) || !is_label_value(value) {
            let remedy = "write `key=value:Effect` or `key:Effect`, with the key and value spelled as in a label";
            return Err(Flaw::new("is not a taint", remedy));
        }
        Ok(Self { key: key.to_owned(), value: value.to_owned(), effect })
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        if value.is_empty() { write!(f, "{key}:{effect}") } else { write!(f, "{key}={value}:{effect}") }
    }
}
