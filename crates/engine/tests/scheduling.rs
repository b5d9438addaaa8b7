//! The scheduler's rules, on random graphs.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use kubewright_engine::{Graph, Step, run};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
struct Job {
    host: u8,
    exclusive: bool,
    fails: bool,
    turns: u8,
    needs: Vec<usize>,
}

fn jobs() -> impl Strategy<Value = Vec<Job>> {
    let job = (0..5u8, prop::bool::weighted(0.3), prop::bool::weighted(0.05), 0..4u8);
    prop::collection::vec((job, prop::collection::vec(any::<usize>(), 0..3)), 0..30).prop_map(|jobs| {
        let numbered = jobs.into_iter().enumerate();
        numbered
            .map(|(index, ((host, exclusive, fails, turns), needs))| {
                let needs = needs.iter().filter_map(|need| need.checked_rem(index)).collect();
                Job { host, exclusive, fails, turns, needs }
            })
            .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn needs_limits_and_the_slot_are_kept(jobs in jobs(), limit in 1..4usize) {
        let mut graph = Graph::default();
        let mut ids = Vec::new();
        for (index, job) in jobs.iter().enumerate() {
            let needs = graph.milestone(job.needs.iter().map(|&need| ids[need]));
            ids.push(graph.add(Step::new("", index).on(job.host.to_string()).exclusive_if(job.exclusive), [needs]));
        }
        let [running, done, failed] = [(); 3].map(|()| RefCell::new(BTreeSet::<usize>::new()));
        let any_exclusive = |set: &RefCell<BTreeSet<usize>>| set.borrow().iter().any(|&other| jobs[other].exclusive);
        let perform = async |index: usize| {
            let job = &jobs[index];
            assert!(job.needs.iter().all(|need| done.borrow().contains(need)));
            assert!(!job.exclusive || !(any_exclusive(&running) || any_exclusive(&failed)));
            running.borrow_mut().insert(index);
            assert!(running.borrow().iter().map(|&other| jobs[other].host).collect::<BTreeSet<_>>().len() <= limit);
            for _ in 0..job.turns {
                tokio::task::yield_now().await;
            }
            running.borrow_mut().remove(&index);
            if job.fails { &failed } else { &done }.borrow_mut().insert(index);
            if job.fails { Err(()) } else { Ok(()) }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let outcome = runtime.block_on(run(&graph, NonZeroUsize::new(limit).unwrap(), |step| perform(step.action), |_| {}));

        prop_assert_eq!(outcome.failed.len(), failed.borrow().len());
        prop_assert_eq!(outcome.skipped, jobs.len() - done.borrow().len() - failed.borrow().len());
        for (index, job) in jobs.iter().enumerate() {
            let free = job.needs.iter().all(|need| done.borrow().contains(need)) && !(job.exclusive && any_exclusive(&failed));
            prop_assert!(!free || done.borrow().contains(&index) || failed.borrow().contains(&index));
        }
    }
}
