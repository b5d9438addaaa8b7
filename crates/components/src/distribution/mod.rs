//! Kubernetes distributions.

pub mod kubeadm;
