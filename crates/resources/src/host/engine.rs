//! What runs a host's containers.

use kubewright_artifacts::ImageRef;

use super::{Key, Kind, Receipt};

/// A container runtime, and whose it is. The host's receipt names it from the first change on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// Kubewright's containerd, in the usual places.
    Containerd,
    /// Kubewright's containerd, in places of its own, beside a runtime that the host brought.
    ContainerdBeside,
    /// The containerd that ran the pods of a cluster which was taken over.
    HostsContainerd,
    /// Kubewright's CRI-O.
    Crio,
    /// The CRI-O that the host brought.
    HostsCrio,
    /// The Docker that Kubewright installed.
    Docker,
    /// The Docker that the host brought.
    HostsDocker,
}

impl Engine {
    const ALL: [Self; 7] = [
        Self::Containerd,
        Self::ContainerdBeside,
        Self::HostsContainerd,
        Self::Crio,
        Self::HostsCrio,
        Self::Docker,
        Self::HostsDocker,
    ];

    /// The one that a receipt names.
    pub fn of(receipt: &Receipt) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| receipt.claims(&engine.key()))
    }

    /// `runtime.sh` knows these names.
    pub fn key(self) -> Key {
        let name = match self {
            Self::Containerd => "all",
            Self::ContainerdBeside => "in-kubewright-containerd",
            Self::HostsContainerd => "of-pods",
            Self::Crio => "in-crio",
            Self::HostsCrio => "of-pods-in-crio",
            Self::Docker => "in-docker",
            Self::HostsDocker => "of-pods-in-docker",
        };
        Key::new(Kind::Containers, name)
    }

    /// The unit that answers the kubelet.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Containerd | Self::HostsContainerd => "containerd",
            Self::ContainerdBeside => "kubewright-containerd",
            Self::Crio | Self::HostsCrio => "crio",
            Self::Docker | Self::HostsDocker => "kubewright-cri-dockerd",
        }
    }

    /// Whether an image can be sent to it. Only containerd keeps an image's digest when it gets it from an archive.
    pub fn takes(self, image: &ImageRef) -> bool {
        image.digest().is_none() || matches!(self, Self::Containerd | Self::ContainerdBeside | Self::HostsContainerd)
    }
}
