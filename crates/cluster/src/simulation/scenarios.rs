//! The procedures, on each distribution.

use super::*;

/// Sweeps `command` over the cluster of the hosts `before`, with a file that has those `after`, and these `settings`.
fn on_each(before: &[u8], after: &[u8], settings: &str, command: Command) {
    for flavour in FLAVOURS {
        converges(&built(flavour, before), &Operator::new(flavour, after, settings), command);
    }
}

#[test]
fn founding() {
    on_each(&[], &USUAL, "", Command::Apply);
}

#[test]
fn growing() {
    on_each(&[1], &USUAL, "", Command::Apply);
}

#[test]
fn reconfiguring() {
    on_each(&USUAL, &USUAL, "apiServer: {args: {v: 2}}", Command::Apply);
}

#[test]
fn rebooting() {
    on_each(&USUAL, &USUAL, "", Command::Reboot);
}

#[test]
fn upgrading() {
    for old @ Flavour(distribution, _, next) in FLAVOURS {
        for hosts in [&USUAL[..], &[1, WORKER]] {
            converges(&built(old, hosts), &Operator::new(Flavour(distribution, next, next), hosts, ""), Command::Apply);
        }
    }
}

#[test]
fn replacing_the_first_host() {
    for flavour in FLAVOURS {
        let mut world = built(flavour, &USUAL);
        *world.machine(1) = Machine::default();
        converges(&world, &Operator::new(flavour, &USUAL, ""), Command::Replace(1));
    }
}

#[test]
fn a_wiped_first_host_founds_nothing_whichever_hosts_are_cut_off() {
    for (flavour, cut) in FLAVOURS.into_iter().flat_map(|flavour| (0..8).map(move |cut| (flavour, cut))) {
        let mut world = built(flavour, &USUAL);
        *world.machine(1) = Machine::default();
        USUAL[1..].iter().enumerate().for_each(|(bit, host)| world.machine(*host).is_cut = cut >> bit & 1 == 1);
        let world = RefCell::new(world);
        assert!(Operator::new(flavour, &USUAL, "").apply(&Hands::new(&world, None, 0)).is_err());
        assert!(world.borrow().machines[&1].state.receipt.is_empty());
    }
}

#[test]
fn removing_a_host_alive_or_dead() {
    let cases = [(&USUAL[..], 1, false), (&USUAL, 3, true), (&USUAL, WORKER, false), (&[1, 2, 3, 4, 5], 2, false)];
    for (flavour, (hosts, leaver, is_dead)) in FLAVOURS.into_iter().flat_map(|flavour| cases.map(|it| (flavour, it))) {
        let (mut world, operator) = (built(flavour, hosts), Operator::new(flavour, hosts, ""));
        let rest = Operator::new(flavour, &Vec::from_iter(hosts.iter().copied().filter(|host| *host != leaver)), "");
        world.machine(leaver).is_cut = is_dead;
        sweep(&world, &operator, Command::Remove(leaver), |world, seed| {
            operator.run(Command::Remove(leaver), &Hands::new(world, None, seed)).unwrap();
            assert_eq!(world.borrow().machines[&leaver].record.is_some(), is_dead, "a host that answers is reset");
            rest.apply(&Hands::new(world, None, seed)).unwrap();
            rest.assert_converged(world);
        });
    }
}

#[test]
fn a_bad_flag_never_gets_past_one_host() {
    for flavour in FLAVOURS {
        let [bad, good] = ["apiServer: {args: {bad-flag: 1}}", ""].map(|it| Operator::new(flavour, &USUAL, it));
        sweep(&built(flavour, &USUAL), &bad, Command::Apply, |world, seed| {
            for fault in [Some((Fault::Kill, seed as usize % 5)), None] {
                assert!(bad.apply(&Hands::new(world, fault, seed)).is_err());
                assert!(world.borrow().servers().len() >= 2);
            }
            good.apply(&Hands::new(world, None, seed)).unwrap();
            good.assert_converged(world);
        });
    }
}

#[test]
fn an_upgrade_can_be_called_off_only_until_a_server_runs_it() {
    let old @ Flavour(distribution, _, next) = FLAVOURS[0];
    let [back, on] = [old, Flavour(distribution, next, next)].map(|flavour| Operator::new(flavour, &USUAL, ""));
    let (start, mut outcomes) = (built(old, &USUAL), std::collections::BTreeSet::new());
    for step in 0..40 {
        let world = RefCell::new(start.clone());
        assert!(on.apply(&Hands::new(&world, Some((Fault::Kill, step)), 0)).is_err());
        let has_moved = world.borrow().machines[&1].server != start.machines[&1].server;
        match back.apply(&Hands::new(&world, None, 0)) {
            Ok(_) if !has_moved => back.assert_converged(&world),
            outcome => assert!(has_moved && outcome.is_err_and(|it| it.contains("can't go back")), "at {step}"),
        }
        outcomes.insert(has_moved);
    }
    assert_eq!(outcomes.len(), 2);
}

#[test]
fn workers_go_in_batches_after_one_alone() {
    let plan = |node| HostPlan { node, name: node.to_string(), turn: Some(<_>::default()), ..HostPlan::default() };
    let widths = |workers, parallel| {
        let graph = decide::graph((0..workers).map(plan).collect(), Vec::new(), Phase::Running, parallel);
        let (world, widths) = (RefCell::default(), RefCell::new(Vec::new()));
        let busy = std::cell::Cell::new(0);
        let count = async |step: &kubewright_engine::Step<_>, _| {
            match step.action {
                decide::Action::Begin(_) => widths.borrow_mut().push(busy.replace(busy.get() + 1) + 1),
                decide::Action::Release(..) => busy.set(busy.get() - 1),
                _ => {}
            }
            Ok(())
        };
        Hands::new(&world, None, 0).run(&graph, count).unwrap();
        widths.into_inner()
    };
    let many = widths(20, NonZeroUsize::MAX);
    assert_eq!((many.len(), &many[..2], many.iter().max()), (20, &[1, 1][..], Some(&4)));
    assert_eq!(widths(20, NonZeroUsize::MIN), [1; 20]);
    assert_eq!(widths(4, NonZeroUsize::MAX), [1; 4]);
}
