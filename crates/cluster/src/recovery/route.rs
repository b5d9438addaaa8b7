//! What a restore does, and to which hosts. Nothing here does I/O.
//!
//! It notes on every control-plane host that it has begun, sets their data aside, and gives
//! one of them new data. From there it is an `apply`: that host starts, and the others join it.

use crate::Problem;
use crate::observe::Facts;
use crate::observe::{Restore, Stage};

/// A control-plane host that answers.
#[derive(Clone, Debug, Default)]
pub(super) struct Remains<'a> {
    pub(super) host: &'a str,
    pub(super) has_authority: bool,
    pub(super) has_data: bool,
    pub(super) has_set_aside: bool,
    pub(super) restore: Option<Restore>,
    /// When its member first served, by this machine's clock.
    pub(super) served_since: Option<i64>,
}

/// Where the data comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    File,
    Survivors { has_quorum: bool },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// Empty every host, and put the data on `seed`. Hosts are named by their index.
    Anew { began: i64, seed: usize, survivors: Vec<usize> },
    /// The data is in place already.
    Resume { began: i64 },
}

impl<'a> Remains<'a> {
    pub(super) fn of(host: &'a str, facts: &Facts) -> Self {
        let upkeep = &facts.upkeep;
        Self {
            host,
            has_authority: facts.authority.is_some(),
            has_data: facts.standing.has_etcd_data,
            has_set_aside: upkeep.has_set_aside,
            restore: upkeep.restore,
            served_since: upkeep.served_since.map(|since| since.saturating_sub(facts.clock_skew)),
        }
    }

    /// It missed the `last` restore, and so is a member of an etcd that is no longer the cluster's.
    fn is_stale(&self, last: Restore) -> bool {
        self.has_data
            && self.restore.is_none_or(|own| own.began != last.began || own.stage == Stage::Emptying)
            && self.served_since.is_some_and(|since| since < last.began)
    }
}

/// The newest restore, at the latest stage that any host has noted.
fn last(hosts: &[Remains<'_>]) -> Option<Restore> {
    hosts.iter().filter_map(|host| host.restore).max_by_key(|restore| (restore.began, restore.stage))
}

/// Why nothing but a restore may change these hosts.
pub(super) fn objections(hosts: &[Remains<'_>]) -> Vec<Problem> {
    let Some(last) = last(hosts) else { return Vec::new() };
    if last.stage == Stage::Emptying {
        return vec![Problem::new("a restore was interrupted").hint("run the same `kubewright restore` again")];
    }
    let stale = |host: &Remains<'_>| {
        Problem::new("was away when the cluster was restored, and still has the etcd data from before")
            .on(host.host)
            .hint("run `kubewright restore --survivor`, which keeps the restored data and takes this host back")
    };
    hosts.iter().filter(|host| host.is_stale(last)).map(stale).collect()
}

/// `favourite` is the host that nodes reach the API at, if they share no address.
pub(super) fn route(
    hosts: &[Remains<'_>],
    origin: Origin,
    favourite: Option<usize>,
    now: i64,
) -> Result<Route, Problem> {
    let last = last(hosts);
    let is_at = |stage| last.filter(|last| last.stage == stage).map(|last| last.began);
    let began = is_at(Stage::Emptying).unwrap_or_else(|| last.map_or(now, |last| now.max(last.began + 1)));
    let best = |need_keys: bool| {
        let fit = (0..hosts.len()).filter(|&index| hosts[index].has_authority || !need_keys);
        fit.min_by_key(|&index| (Some(index) != favourite, !hosts[index].has_authority))
    };
    let Origin::Survivors { has_quorum } = origin else {
        let seed = best(false).ok_or_else(|| {
            Problem::new("no control-plane host answers").hint("bring one back, or list a new one in the cluster file")
        })?;
        return Ok(Route::Anew { began, seed, survivors: Vec::new() });
    };

    if has_quorum && objections(hosts).is_empty() {
        return is_at(Stage::Starting).map(|began| Route::Resume { began }).ok_or_else(|| {
            Problem::new("etcd has its quorum, so there is nothing to recover from")
                .hint("run `kubewright apply`; `kubewright remove` takes a dead host out")
        });
    }
    let has_some = |host: &Remains<'_>| {
        host.has_data || (host.has_set_aside && host.restore.is_some_and(|own| own.began == began))
    };
    let survivors: Vec<_> = (0..hosts.len()).filter(|&index| has_some(&hosts[index])).collect();
    let seed = best(true).filter(|_| !survivors.is_empty()).ok_or_else(|| {
        Problem::new("no control-plane host that answers has etcd's data and the cluster's keys")
            .hint("restore from a backup, with `kubewright restore FILE`")
    })?;
    Ok(Route::Anew { began, seed, survivors })
}

/// The revision to start at: past any that a client can have seen, even of an earlier restore of the
/// same backup. It follows the clock, at a rate of writes that no etcd sustains.
pub(super) fn next_revision(revision: u64, now: i64) -> u64 {
    (revision + 1_000_000_000).max(now.unsigned_abs().saturating_mul(100_000))
}

#[cfg(test)]
mod tests;
