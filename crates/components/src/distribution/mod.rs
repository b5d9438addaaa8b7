//! Kubernetes distributions.

pub mod kubeadm;
mod layout;

pub use layout::{K3S_AGENT_TOKEN, K3S_SERVER_TOKEN, K3S_SQLITE, LAYOUTS, Layout, layout};
