//! The names by which parts on a host need each other, and the lifecycle's events that they can need.

/// The record of which cluster the host belongs to. Every other part needs it.
pub const MEMBERSHIP: &str = "membership";
/// Kernel settings and OS packages.
pub const SYSTEM: &str = "system";
/// The container runtime.
pub const RUNTIME: &str = "container runtime";
/// The last of the control plane's images.
pub const CONTROL_PLANE_IMAGES: &str = "control plane images";
/// The images that any node runs.
pub const NODE_IMAGES: &str = "node images";
/// The API server, which comes after etcd.
pub const CONTROL_PLANE: &str = "control plane";
/// The kubelet.
pub const KUBELET: &str = "kubelet";

/// Event: the host has the cluster's certificate authority and its own certificate.
pub const CREDENTIALS: &str = "credentials";
/// Event: the cluster is ready for this host to start.
pub const ADMITTED: &str = "admitted";
/// Event: this host's etcd member and API server answer.
pub const SERVING: &str = "serving";
/// Event: the API has its early parts.
pub const PREPARED: &str = "prepared";

/// The events. A part that needs one waits for the lifecycle to reach it.
pub const EVENTS: [&str; 4] = [CREDENTIALS, ADMITTED, SERVING, PREPARED];
