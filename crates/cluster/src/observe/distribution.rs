//! What a host has of either distribution: its keys, its identity and its data.

use kubewright_components::Member;
use kubewright_components::distribution::kubeadm::ENCRYPTION;
use kubewright_components::distribution::{K3S_SQLITE, LAYOUTS};
use kubewright_remote::Script;
use kubewright_resources::Sections;
use kubewright_spec::Datastore;
use semver::Version;

use crate::pki;

/// k3s writes this once it has read the cluster's keys from its datastore, or has made the datastore.
const K3S_HAS_RUN: &str = "/var/lib/rancher/k3s/server/token";

fn log_of(etcd_data: &str) -> String {
    format!("{etcd_data}/member/wal")
}

/// Adds the questions to a script.
pub(super) fn ask(script: Script) -> Script {
    let shown = LAYOUTS.iter().flat_map(|layout| layout.authority.iter().chain([&layout.trusted_ca]));
    let sought = LAYOUTS.iter().flat_map(|layout| [log_of(layout.etcd_data), layout.node_credential.into()]);
    script
        .with(include_str!("distribution.sh"))
        .call("show_files", shown.chain([&ENCRYPTION]))
        .call("list_present", sought.chain([K3S_SQLITE.into(), K3S_HAS_RUN.into()]))
        .then("k3s_version")
}

fn is_present(sections: &Sections<'_>, path: &str) -> bool {
    sections.get("present").lines().any(|line| line == path)
}

/// The hash of the authority that the host trusts.
pub(super) fn identity(sections: &Sections<'_>) -> Option<String> {
    let paths = LAYOUTS.iter().flat_map(|layout| [format!("{}.crt", layout.server_ca), layout.trusted_ca.into()]);
    paths.into_iter().find_map(|path| pki::identity(sections.get(&path)))
}

/// Whether the host has what its node proves its name with.
pub(super) fn has_node_credential(sections: &Sections<'_>) -> bool {
    LAYOUTS.iter().any(|layout| is_present(sections, layout.node_credential))
}

/// The datastore that the host has run with.
pub(super) fn datastore(sections: &Sections<'_>) -> Option<Datastore> {
    if LAYOUTS.iter().any(|layout| is_present(sections, &log_of(layout.etcd_data))) {
        Some(Datastore::Etcd)
    } else if is_present(sections, K3S_SQLITE) {
        Some(Datastore::Sqlite)
    } else {
        let is_external = Member::parse(sections.get("member")).is_ok_and(|own| own.cluster.has_external_datastore());
        (is_external && is_present(sections, K3S_HAS_RUN)).then_some(Datastore::External)
    }
}

/// The version of the host's k3s.
pub(super) fn k3s_version(sections: &Sections<'_>) -> Option<Version> {
    sections.get("k3s").strip_prefix("k3s version v")?.split_whitespace().next()?.parse().ok()
}
