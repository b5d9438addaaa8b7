//! Taking over things that someone else has put on a host.

use kubewright_remote::Script;

use super::diff::SECRET;
use super::perform::note;
use super::{Key, Kind, Receipt, changing};

const CLAIMED: &str = "claimed";

/// Things that count as Kubewright's from now on, each with its part. What they were made from is unknown, so the next
/// plan makes them again; and nothing of them is saved, so `reset` removes them.
#[derive(Clone, Debug, Default)]
pub struct Claims(pub Vec<(Key, &'static str)>);

impl Claims {
    fn entries(&self) -> impl Iterator<Item = (&Key, &'static str, &'static str)> {
        // Someone else's file may hold a secret.
        self.0.iter().map(|(key, part)| (key, *part, if key.kind == Kind::File { SECRET } else { CLAIMED }))
    }

    /// Makes `receipt` what the host's will be after the [`script`](Self::script).
    pub fn enter(&self, receipt: &mut Receipt) {
        self.entries().for_each(|(key, part, status)| receipt.enter(key.clone(), part, status));
    }

    /// Whether a host still runs a unit as it was when it was claimed.
    pub fn are_untouched(receipt: &Receipt) -> bool {
        receipt.keys().any(|key| key.kind == Kind::Unit && receipt.status(key) == Some(CLAIMED))
    }

    /// Starts a changing script that records them.
    pub fn script(&self) -> Script {
        self.entries()
            .fold(changing(), |script, (key, part, status)| note(script, key, part, status))
            .then("commit_notes")
    }
}
