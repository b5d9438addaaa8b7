//! Restores of three hosts, stopped at any step, with any hosts away, and run again.

use proptest::prelude::*;

use super::*;
use crate::recovery::seeded;

/// What a host's disk holds. Data is known by its revision.
#[derive(Clone, Debug, Default)]
struct Disk {
    has_keys: bool,
    data: Option<u64>,
    aside: Vec<(i64, u64)>,
    restore: Option<Restore>,
    served_since: Option<i64>,
}

impl Disk {
    fn set_aside(&self, began: i64) -> Option<u64> {
        self.aside.iter().find(|(id, _)| *id == began).map(|(_, revision)| *revision)
    }

    fn remains(&self) -> Remains<'static> {
        Remains {
            host: "",
            has_authority: self.has_keys,
            has_data: self.data.is_some(),
            has_set_aside: self.restore.is_some_and(|own| self.set_aside(own.began).is_some()),
            restore: self.restore,
            served_since: self.served_since,
        }
    }
}

fn remains(disks: &[&mut Disk]) -> Vec<Remains<'static>> {
    disks.iter().map(|disk| disk.remains()).collect()
}

/// Takes at most `steps` of the procedure's steps. If it gets to the end, returns the revision that it took.
fn restore(disks: &mut [&mut Disk], file: Option<u64>, now: i64, steps: usize) -> Option<u64> {
    let origin = if file.is_some() { Origin::File } else { Origin::Survivors { has_quorum: false } };
    let Route::Anew { began, seed, survivors } = route(&remains(disks), origin, None, now).ok()? else { return None };
    let mut steps = 0..steps;
    for disk in disks.iter_mut() {
        steps.next()?;
        disk.restore = Some(Restore::new(began, Stage::Emptying));
    }
    for disk in disks.iter_mut() {
        steps.next()?;
        disk.aside.extend(disk.data.take().map(|revision| (began, revision)));
        disk.served_since = None;
    }
    let taken = file.or_else(|| survivors.iter().map(|&index| disks[index].set_aside(began).unwrap()).max())?;
    steps.next()?;
    (disks[seed].has_keys, disks[seed].data) = (true, Some(next_revision(taken, now)));
    for disk in disks.iter_mut() {
        steps.next()?;
        disk.restore = Some(Restore::new(began, Stage::Starting));
    }
    Some(taken)
}

fn disks() -> impl Strategy<Value = [Disk; 3]> {
    let disk =
        |data: Option<u64>| Disk { has_keys: data.is_some(), data, served_since: data.map(|_| 1), ..Disk::default() };
    prop::array::uniform3(prop::option::weighted(0.7, 100..110u64).prop_map(disk))
}

const NOW: i64 = 1_800_000_000;

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn however_it_is_interrupted_a_rerun_ends_with_one_copy_of_the_newest_data(
        mut disks in disks(), file in prop::option::of(1..50u64), stops in prop::collection::vec(0..10usize, 0..4),
    ) {
        let before = disks.each_ref().map(|disk| disk.data);
        let newest = file.or(before.into_iter().flatten().max());
        for (time, steps) in (NOW..).zip(stops) {
            restore(&mut disks.each_mut(), file, time, steps);
            // `apply` may go on only with the old cluster untouched, or with the restored data alone.
            let data = disks.each_ref().map(|disk| disk.data);
            let is_restored = matches!(data.iter().flatten().collect::<Vec<_>>()[..], [revision] if *revision > 1000);
            prop_assert!(data == before || is_restored || !objections(&remains(&disks.each_mut())).is_empty());
        }
        let taken = restore(&mut disks.each_mut(), file, NOW + 10, usize::MAX);
        // An interrupted run may have raised the revision of that same data.
        prop_assert!(taken == newest || (file.is_none() && taken > Some(1000)), "{taken:?}");
        prop_assert_eq!(disks.iter().filter(|disk| disk.data.is_some()).count(), usize::from(newest.is_some()));
        prop_assert!(objections(&remains(&disks.each_mut())).is_empty());
        for (disk, old) in disks.iter().zip(before) {
            prop_assert!(old.is_none_or(|old| disk.aside.iter().any(|(_, revision)| *revision == old)));
        }
    }

    #[test]
    fn a_host_that_missed_a_restore_is_refused_and_its_data_never_wins(mut disks in disks(), steps in 0..2usize) {
        // It may have dropped out after the restore had begun.
        restore(&mut disks.each_mut(), Some(1), NOW, steps);
        let [away, others @ ..] = &mut disks;
        restore(&mut others.each_mut(), Some(1), NOW, usize::MAX).unwrap();
        let is_stale = away.data.is_some();
        prop_assert_eq!(objections(&remains(&disks.each_mut())).len(), usize::from(is_stale));
        let asked = route(&remains(&disks.each_mut()), Origin::Survivors { has_quorum: true }, None, NOW + 5).unwrap();
        prop_assert_eq!(matches!(asked, Route::Anew { .. }), is_stale);
        prop_assert_eq!(restore(&mut disks.each_mut(), None, NOW + 5, usize::MAX), Some(next_revision(1, NOW)));
    }

    #[test]
    fn the_revision_is_past_what_an_earlier_restore_has_reached(
        first in 0..1u64 << 40, second in 0..1u64 << 40, seconds in 1..1i64 << 30, writes_a_second in 0..100_000u64,
    ) {
        let reached = next_revision(first, NOW) + seconds.unsigned_abs() * writes_a_second;
        let next = next_revision(second, NOW + seconds);
        // Clients in JavaScript keep revisions as floating-point numbers.
        prop_assert!(next > reached && next < 1 << 53);
    }
}

#[test]
fn quorum_is_not_forced_on_a_cluster_that_has_it() {
    let healthy = Remains { has_authority: true, has_data: true, served_since: Some(1), ..Remains::default() };
    let refusal = route(&[healthy.clone(), healthy], Origin::Survivors { has_quorum: true }, None, NOW).unwrap_err();
    assert!(refusal.message.starts_with("etcd has its quorum"));
}
