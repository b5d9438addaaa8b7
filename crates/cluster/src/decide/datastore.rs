//! The datastore: which one a cluster will be on, and how k3s's servers come to share it.

use kubewright_components::{Joining, Node, Settled};
use kubewright_spec::{Datastore, Spec};

use crate::Problem;
use crate::etcd::{Member, peer_url};
use crate::observe::Survey;
use crate::pki::Tokens;

/// The members of a running cluster's datastore. Where that is not etcd, each server that has run counts as one, so
/// that one decision serves for all.
pub(super) fn members(survey: &Survey<'_>) -> Option<Vec<Member>> {
    let others = survey.seen.iter().filter(|seen| seen.facts.datastore.is_some_and(|own| own != Datastore::Etcd));
    let others = others.filter(|_| survey.datastore() != Some(Datastore::Etcd)).filter_map(|seen| {
        let urls = vec![peer_url(*seen.facts.standing.member.as_ref()?.node.addresses.first()?)];
        Some(Member { name: seen.name().into(), peer_urls: urls.clone(), client_urls: urls, ..Member::default() })
    });
    Some(survey.running.as_ref()?.members.iter().cloned().chain(others).collect())
}

/// How new servers get in, given the nodes that have a place.
pub(super) fn joining(spec: &Spec, survey: &Survey<'_>, nodes: &[Node<'_>]) -> Joining {
    let is_entry = |node: &&Node<'_>| match &survey.running {
        Some(running) => running.through == node.host.address,
        None => node.etcd.as_ref().is_some_and(|start| start.founder || start.has_data),
    };
    let now = survey.datastore();
    Joining {
        through: nodes.iter().find(is_entry).map(|node| node.address),
        from_sqlite: now == Some(Datastore::Sqlite) && spec.datastore(now) == Datastore::Etcd,
    }
}

/// Refuses what k3s can't change: the way back from etcd, its tokens, and the other settings that it has settled.
pub(super) fn objections(spec: &Spec, survey: &Survey<'_>, was: Option<&Settled>, now: &Settled) -> Vec<Problem> {
    let mut problems = Vec::new();
    if survey.datastore() == Some(Datastore::Etcd) && spec.datastore(survey.datastore()) == Datastore::Sqlite {
        let message = "`kubernetes.k3s.datastore` is `sqlite`, but the cluster is on etcd and can't go back";
        problems.push(Problem::new(message).hint("remove the setting"));
    }
    match Tokens::read(&spec.kubernetes.k3s) {
        Ok(tokens) => problems.extend(survey.authority().into_iter().flat_map(|authority| tokens.check(authority))),
        Err(problem) => problems.push(problem),
    }
    let settled = was.iter().flat_map(|was| &was.k3s).filter_map(|(key, was)| Some((key, was, now.k3s.get(key)?)));
    problems.extend(settled.filter_map(|(key, was, now)| super::drift::changed(key, was, now, Clone::clone)));
    problems
}
