//! The vocabulary of things on hosts and in the API: observe, diff, apply, undo.
//!
//! Components say what should exist as [`host::Part`]s and [`api::Part`]s. Everything that
//! follows from that is written here, once.

pub mod api;
mod call;
mod change;
pub mod host;
mod sections;
pub mod wait;

pub use call::Call;
pub use change::{Change, Verb};
pub use sections::Sections;

/// A short digest of `texts`, for noticing that something differs from what it was.
pub fn fingerprint<S: AsRef<[u8]>>(texts: impl IntoIterator<Item = S>) -> String {
    use sha2::Digest;
    let mut hasher = sha2::Sha256::new();
    for text in texts {
        hasher.update((text.as_ref().len() as u64).to_le_bytes());
        hasher.update(text);
    }
    hex::encode(&hasher.finalize()[..12])
}

/// Writes a JSON value as YAML.
pub fn yaml(value: &serde_json::Value) -> String {
    // JSON is YAML too.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value:#}\n"))
}
