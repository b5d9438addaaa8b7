//! Membership decisions over every combination of what three control-plane hosts can have been through.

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

fn decided(histories: [History; 3], members: Option<&[Member]>) -> Result<Decision, Vec<Problem>> {
    let standings = histories.map(|history| (history != Unreachable).then(|| standing(history)));
    decide(Distribution::Kubeadm, &candidates(&standings), !histories.contains(&Unreachable), members)
}

fn listed(index: usize) -> Member {
    let urls = vec![peer_url(address(index))];
    Member { name: NAMES[index].into(), peer_urls: urls.clone(), client_urls: urls, ..Member::default() }
}

#[test]
fn no_history_leads_to_a_second_cluster_or_a_member_without_its_data() {
    let all = [Unreachable, Bare, Recorded, Admitted, Started, Served, LostData];
    for histories in all.into_iter().flat_map(|a| all.into_iter().flat_map(move |b| all.map(|c| [a, b, c]))) {
        let is_founding = histories.iter().all(|history| (Bare..=Admitted).contains(history));
        let can_carry_on = histories.iter().any(|history| *history >= Admitted) && !histories.contains(&LostData);
        let decision = decided(histories, None);
        assert_eq!(decision.is_ok(), is_founding || can_carry_on, "{histories:?}");
        let Ok(decision) = decision else { continue };
        assert_eq!(decision.phase == Phase::Founding, is_founding, "{histories:?}");
        for (history, place) in histories.into_iter().filter(|history| *history != Unreachable).zip(decision.places) {
            let start = EtcdStart { founder: true, members: founders(), has_data: history >= Started };
            let expected = if is_founding || history >= Admitted { Place::Voter(start) } else { Place::Later };
            assert_eq!(place, expected, "{histories:?}");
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

#[test]
fn quorum_needs_a_majority_without_the_host() {
    let survives =
        [(1, 1), (2, 2), (3, 3), (3, 2), (4, 4), (4, 3), (5, 4), (5, 3)].map(|(all, up)| quorum_survives(all, up - 1));
    assert_eq!(survives, [false, false, true, false, true, false, true, false]);
}
