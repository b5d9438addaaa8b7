//! How operating systems differ. Nothing else asks which one a host has.

use ipnet::IpNet;

/// What a host's operating system is and has.
#[derive(Clone, Debug, Default)]
pub struct Os {
    /// The networks of its node addresses.
    pub segments: Vec<IpNet>,
}
