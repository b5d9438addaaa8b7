//! Membership decisions over every combination of what three control-plane hosts can have been through.

use std::mem::discriminant;

use kubewright_components::Member as Record;

use super::*;

const NAMES: [&str; 3] = ["cp1", "cp2", "cp3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum History {
    Unreachable,
    Bare,
    Recorded,
    Admitted,
    Started,
    Served,
    LostData,
}
use History::*;

fn address(index: usize) -> IpAddr {
    [10, 77, 0, 11 + index as u8].into()
}

fn founders() -> Vec<String> {
    (0..3).map(|index| format!("{}={}", NAMES[index], peer_url(address(index)))).collect()
}

fn standing(history: History) -> Standing {
    let record = Record::parse(include_str!("../../../../components/tests/member-1.json")).unwrap();
    Standing {
        identity: (history >= Admitted).then(|| "sha256:one".into()),
        member: (history >= Recorded).then_some(record),
        traces: Vec::new(),
        has_etcd_data: matches!(history, Started | Served),
        etcd_has_served: history >= Served,
    }
}

fn candidates(standings: &[Option<Standing>]) -> Vec<Candidate<'_>> {
    let reached = standings.iter().enumerate().filter_map(|(index, standing)| Some((index, standing.as_ref()?)));
    let candidate = |(index, standing): (usize, _)| {
        let (name, has_authority) = (NAMES[index], matches!(standing, &Standing { identity: Some(_), .. }));
        Candidate { host: name, name, address: address(index), is_control_plane: true, has_authority, standing }
    };
    reached.map(candidate).collect()
}

/// The founders of a cluster that starts with all three in its file.
fn founders_of(distribution: Distribution) -> Vec<String> {
    founders().into_iter().take(if distribution == Distribution::K3s { 1 } else { 3 }).collect()
}

fn decided_on(
    distribution: Distribution,
    histories: [History; 3],
    members: Option<&[Member]>,
) -> Result<Decision, Vec<Problem>> {
    let mut standings = histories.map(|history| (history != Unreachable).then(|| standing(history)));
    for (index, record) in
        standings.iter_mut().enumerate().filter_map(|(i, own)| Some((i, own.as_mut()?.member.as_mut()?)))
    {
        record.etcd_members = founders_of(distribution);
        record.founder = index < record.etcd_members.len();
    }
    decide(distribution, &candidates(&standings), !histories.contains(&Unreachable), members)
}

/// What is decided, which in a running cluster must be the same for both distributions.
fn decided(histories: [History; 3], members: Option<&[Member]>) -> Result<Decision, Vec<Problem>> {
    let [kubeadm, k3s] = [Distribution::Kubeadm, Distribution::K3s].map(|own| decided_on(own, histories, members));
    let outline =
        |decision: &Decision| (decision.joiners.clone(), Vec::from_iter(decision.places.iter().map(discriminant)));
    assert_eq!(kubeadm.as_ref().map(outline), k3s.as_ref().map(outline), "{histories:?}");
    kubeadm
}

fn every_history() -> impl Iterator<Item = [History; 3]> {
    let all = [Unreachable, Bare, Recorded, Admitted, Started, Served, LostData];
    all.into_iter().flat_map(move |a| all.into_iter().flat_map(move |b| all.map(|c| [a, b, c])))
}

fn listed(index: usize) -> Member {
    let urls = vec![peer_url(address(index))];
    Member { name: NAMES[index].into(), peer_urls: urls.clone(), client_urls: urls, ..Member::default() }
}

#[test]
fn no_history_leads_to_a_second_cluster_or_a_member_without_its_data() {
    let cases = every_history().flat_map(|all| [(Distribution::Kubeadm, all), (Distribution::K3s, all)]);
    for (distribution, histories) in cases {
        let (case, founders) = (format!("{distribution} {histories:?}"), founders_of(distribution));
        let is_founding = histories.iter().all(|history| (Bare..=Admitted).contains(history));
        // A lone founder must have had data if another has.
        let has_run = histories.iter().any(|history| *history >= Started);
        let founder_lost_data = founders.len() == 1 && matches!(histories[0], Recorded | Admitted) && has_run;
        let can_carry_on = histories.iter().any(|history| *history >= Admitted)
            && !histories.contains(&LostData)
            && !founder_lost_data;
        let decision = decided_on(distribution, histories, None);
        assert_eq!(decision.is_ok(), is_founding || can_carry_on, "{case}");
        let Ok(decision) = decision else { continue };
        assert_eq!(decision.phase == Phase::Founding, is_founding, "{case}");
        assert_eq!(decision.joiners, Vec::from_iter((founders.len()..3).filter(|_| is_founding)), "{case}");
        let reached = histories.into_iter().enumerate().filter(|(_, history)| *history != Unreachable);
        for ((index, history), place) in reached.zip(decision.places) {
            let (founder, has_data) = (index < founders.len(), history >= Started);
            if has_data || (founder && (is_founding || history == Admitted)) {
                assert_eq!(place, Place::Voter(EtcdStart { founder, members: founders.clone(), has_data }), "{case}");
            } else if is_founding {
                assert!(matches!(place, Place::Joiner(EtcdStart { founder: false, has_data: false, .. })), "{case}");
            } else {
                assert_eq!(place, Place::Later, "{case}");
            }
        }
    }
}

#[test]
fn in_a_running_cluster_no_host_without_data_starts_but_as_a_joiner() {
    for (histories, count) in every_history().flat_map(|all| (1..=3).map(move |count| (all, count))) {
        let members: Vec<_> = (0..count).map(listed).collect();
        let Ok(decision) = decided(histories, Some(&members)) else { continue };
        for place in decision.places {
            let is_safe = matches!(
                place,
                Place::Voter(EtcdStart { has_data: true, .. }) | Place::Joiner(EtcdStart { founder: false, .. })
            );
            assert!(is_safe, "{histories:?} with {count} members: {place:?}");
        }
    }
}

#[test]
fn new_hosts_join_in_turn_and_each_is_told_of_those_before() {
    let decision = decided([Served, Bare, Bare], Some(&[listed(0)])).unwrap();
    let joiner =
        |count| Place::Joiner(EtcdStart { founder: false, members: founders()[..count].into(), has_data: false });
    assert_eq!((&decision.joiners[..], &decision.places[1..]), (&[1, 2][..], &[joiner(2), joiner(3)][..]));
}

#[test]
fn a_learner_that_was_left_behind_goes_first() {
    let learner = Member { is_learner: true, client_urls: Vec::new(), ..listed(2) };
    for history in [Admitted, Started] {
        assert_eq!(decided([Served, Bare, history], Some(&[listed(0), learner.clone()])).unwrap().joiners, [2, 1]);
    }
}

#[test]
fn a_wiped_member_and_a_removed_one_are_refused() {
    let problems = decided([Bare, Served, Served], Some(&[listed(0), listed(1)])).unwrap_err();
    let said: Vec<_> =
        problems.iter().map(|problem| (problem.host.as_deref().unwrap(), &problem.message[..24])).collect();
    assert_eq!(said, [("cp1", "is a member of etcd, but"), ("cp3", "has etcd data, but has b")]);
}

#[test]
fn hosts_of_another_cluster_or_of_another_tool_are_refused() {
    let refusal = |other| {
        decide(Distribution::Kubeadm, &candidates(&[Some(standing(Served)), Some(other)]), true, None)
            .unwrap_err()
            .remove(0)
    };
    let elsewhere = Standing { identity: Some("sha256:two".into()), ..standing(Served) };
    assert!(refusal(elsewhere).remedy.unwrap().contains("different clusters"));
    let by_hand = Standing { traces: vec!["/var/lib/rancher/k3s/agent".into()], ..Standing::default() };
    assert!(refusal(by_hand).message.contains("Kubewright did not set up"));
}

#[test]
fn a_founder_cannot_be_dropped_half_way() {
    let problems =
        decide(Distribution::Kubeadm, &candidates(&[Some(standing(Admitted)), Some(standing(Bare))]), true, None)
            .unwrap_err();
    assert!(problems[0].message.contains("cp3=https://10.77.0.13:2380"));
}
