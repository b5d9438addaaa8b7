//! A running host's turn: the work that disturbs it, done while no other control-plane host is disturbed.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kubewright_components::stage;
use kubewright_resources::host::{Resource, Work};

/// Marks a cordon as Kubewright's, so that a later run lifts it, and lifts no other.
pub(crate) const CORDON_ANNOTATION: &str = "kubewright/cordoned";

/// How a host is before its turn. Those that are worse off go first, as quorum may need them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Health {
    /// Its etcd member does not serve.
    Down,
    /// Its API server is not ready, or on a worker, its kubelet does not report.
    Ailing,
    #[default]
    Well,
}

/// What is done in one host's turn.
#[derive(Debug, Default)]
pub(crate) struct Turn {
    /// In their order.
    pub(crate) works: Vec<Work>,
    pub(crate) health: Health,
    /// Its kubelet moves to another version.
    pub(crate) upgrades: bool,
    /// The process that holds its etcd member, if that may move to another minor release.
    pub(crate) datastore: Option<&'static str>,
    pub(crate) drains: bool,
    pub(crate) reboots: bool,
    /// Its Node is ready now, so the turn ends only when it is again.
    pub(crate) is_ready: bool,
}

fn ready_status(node: &Node) -> Option<&str> {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    Some(&conditions.find(|condition| condition.type_ == "Ready")?.status)
}

pub(super) fn is_ready(node: &Node) -> bool {
    ready_status(node) == Some("True")
}

/// Whether a Node's kubelet is in touch, ready or not.
pub(crate) fn is_reporting(node: &Node) -> bool {
    matches!(ready_status(node), Some("True" | "False"))
}

pub(super) fn has_our_cordon(node: &Node) -> bool {
    node.annotations().contains_key(CORDON_ANNOTATION)
}

impl Turn {
    /// The turn of `node`, whose Node is `own` among `nodes`. With no other node, pods have nowhere to go.
    ///
    /// A control-plane host counts as well until its servers have been asked.
    pub(super) fn new(
        node: &kubewright_components::Node<'_>,
        own: Option<&Node>,
        nodes: &[Node],
        wants_drain: bool,
    ) -> Self {
        let health =
            if node.is_control_plane() || own.is_some_and(is_reporting) { Health::Well } else { Health::Ailing };
        let drains = wants_drain && own.is_some() && nodes.len() > 1;
        Self { health, drains, is_ready: own.is_some_and(is_ready), ..Self::default() }
    }

    /// Whether `work` is undone if it harms the host. Once the `last` member has started a newer etcd, no older one can.
    pub(crate) fn may_roll_back(&self, work: &Work, last: bool) -> bool {
        let holds_data = |resource: &Resource| matches!(resource, Resource::Unit(it) | Resource::StaticPod(it) if Some(&*it.name) == self.datastore);
        self.health == Health::Well && work.interrupts() && !(last && work.resources().any(holds_data))
    }
}

/// Takes out of `works` those that change what a running process reads, and those that must follow them.
pub(super) fn take_disturbing(works: &mut Vec<Work>) -> Vec<Work> {
    // Images need only a runtime that runs, so they arrive before anything is stopped.
    let runtime_runs = works.iter().all(|work| work.part != stage::RUNTIME || work.is_empty() || work.interrupts());
    let mut held: Vec<Work> = Vec::new();
    for work in std::mem::take(works) {
        let follows =
            work.needs.iter().any(|need| *need == stage::SERVING || held.iter().any(|held| held.part == *need));
        let waits = work.disturbs() || (follows && !(runtime_runs && work.brings_only_images()));
        if waits && !work.follows_api { held.push(work) } else { works.push(work) }
    }
    held
}

#[cfg(test)]
mod tests {
    use kubewright_resources::Sections;
    use kubewright_resources::host::{Part, Process, State, diff};

    use super::*;

    #[test]
    fn a_newer_etcd_is_not_rolled_back_on_the_last_member() {
        let receipt = "\n@@ receipt\nkubewright-receipt 1\npod\tetcd\ta\told\t.\npod\tother\tb\told\t.";
        let part = |name| Part::new(name, [Resource::StaticPod(Process::new(name, ["/manifest"]))]);
        let works = diff(&[part("etcd"), part("other")], &State::parse(&Sections::parse(receipt)).unwrap());
        let turn = Turn { datastore: Some("etcd"), ..Turn::default() };
        let cases = [(0, false), (0, true), (1, true)];
        assert_eq!(cases.map(|(index, last)| turn.may_roll_back(&works[index], last)), [true, false, true]);
        assert!(Turn::default().may_roll_back(&works[0], true));
        assert!(!Turn { health: Health::Ailing, ..turn }.may_roll_back(&works[1], false));
    }
}
