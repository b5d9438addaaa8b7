//! The shell of backups, restores and renewals, and the timer that takes backups.

use kubewright_resources::host::{Part, Process, Resource};
use kubewright_spec::Distribution;

use crate::distribution::layout;
use crate::host::NOTICE;
use crate::{Cluster, Node, stage};

const BACKUP: &str = include_str!("backup.sh");
const SCRIPT: &str = "/var/lib/kubewright/backup.sh";
const UNIT: &str = "kubewright-backup";

fn own_way(distribution: Distribution) -> &'static str {
    match distribution {
        Distribution::Kubeadm => include_str!("kubeadm.sh"),
        Distribution::K3s => include_str!("k3s.sh"),
    }
}

/// The package that makes a backup's file.
pub(crate) const ARCHIVER: &str = "tar";

/// The texts of this folder's shell files.
pub fn libraries(distribution: Distribution) -> [&'static str; 3] {
    [own_way(distribution), BACKUP, include_str!("restore.sh")]
}

/// The files that a backup holds beside the data, of those that the cluster has.
pub fn key_files(distribution: Distribution) -> impl Iterator<Item = &'static str> {
    let encryption = (distribution == Distribution::Kubeadm).then_some(crate::distribution::kubeadm::ENCRYPTION);
    layout(distribution).authority.iter().copied().chain(encryption)
}

pub(crate) fn host_part(cluster: &Cluster<'_>, node: &Node<'_>) -> Option<Part> {
    let mut resources = vec![Resource::package(ARCHIVER)];
    if let Some(backups) = &cluster.spec.backups {
        let distribution = cluster.spec.kubernetes.distribution;
        let (own_way, keys) = (own_way(distribution), key_files(distribution).collect::<Vec<_>>().join(" "));
        let script = format!("{NOTICE}set -eu\n{own_way}\n{BACKUP}\ntake_backup scheduled {} {keys}\n", backups.keep);
        let service = format!(
            "{NOTICE}[Unit]\nDescription=Back up the cluster\n\n\
             [Service]\nType=oneshot\nEnvironment=LC_ALL=C\nExecStart=/bin/sh {SCRIPT}\nTimeoutStartSec=1h\n"
        );
        let timer = format!(
            "{NOTICE}[Unit]\nDescription=Back up the cluster\n\n\
             [Timer]\nOnCalendar={}\nRandomizedDelaySec=10min\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n",
            backups.schedule
        );
        let timer_path = format!("/etc/systemd/system/{UNIT}.timer");
        resources.extend([
            Resource::private_file(SCRIPT, script),
            Resource::file(format!("/etc/systemd/system/{UNIT}.service"), service),
            Resource::file(&timer_path, timer),
            Resource::Unit(Process::new(&format!("{UNIT}.timer"), [timer_path])),
        ]);
    }
    node.is_control_plane().then(|| Part::new("backups", resources).after([stage::SYSTEM]))
}
