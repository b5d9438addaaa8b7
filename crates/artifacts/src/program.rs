//! The executables that hosts run, by product, version and architecture.

use std::fmt;

use semver::Version;
use serde::{Deserialize, Serialize};

/// A processor architecture, shown as Go and OCI name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    /// 64-bit x86.
    Amd64,
    /// 64-bit ARM.
    Arm64,
    /// 32-bit ARM, from version 7 on. Only k3s is built for it.
    Arm,
}

impl Arch {
    /// The architecture that `uname -m` names, if it is supported.
    pub fn from_uname(machine: &str) -> Option<Self> {
        match machine.trim() {
            "x86_64" | "amd64" => Some(Self::Amd64),
            "aarch64" | "arm64" => Some(Self::Arm64),
            "armv7l" | "armv8l" | "arm" => Some(Self::Arm),
            _ => None,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
            Self::Arm => "arm",
        })
    }
}

/// An upstream project with version numbers of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Product {
    /// kubeadm, kubelet, kubectl and the control plane's images.
    Kubernetes,
    /// k3s, and the archive of the images that it runs.
    K3s,
    /// The container runtime.
    Containerd,
    /// The OCI runtime under containerd.
    Runc,
    /// CRI-O, with the programs that it runs containers by.
    Crio,
    /// What lets the kubelet use Docker.
    CriDockerd,
    /// The reference CNI plugins.
    CniPlugins,
    /// Helm, which installs charts from a control-plane host.
    Helm,
    /// etcd, which comes as an image.
    Etcd,
    /// CoreDNS, which comes as an image.
    #[serde(rename = "coredns")]
    CoreDns,
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Kubernetes => "kubernetes",
            Self::K3s => "k3s",
            Self::Containerd => "containerd",
            Self::Runc => "runc",
            Self::Crio => "cri-o",
            Self::CriDockerd => "cri-dockerd",
            Self::CniPlugins => "cni-plugins",
            Self::Helm => "helm",
            Self::Etcd => "etcd",
            Self::CoreDns => "coredns",
        })
    }
}

/// One executable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Program {
    /// The project that releases it.
    pub product: Product,
    /// The release.
    pub version: Version,
    /// What it runs on.
    pub arch: Arch,
    /// Its file name, such as `kubelet`.
    pub name: String,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.name, self.version, self.arch)
    }
}

impl Program {
    /// How its path ends in upstream's tarball. CRI-O's has other files of its programs' names.
    pub(crate) fn member(&self) -> String {
        if self.product == Product::Crio { format!("bin/{}", self.name) } else { self.name.clone() }
    }
}
