//! What etcd can spare.

use std::net::IpAddr;

use crate::etcd::Member;
use crate::observe::Survey;

/// Every member, with its health.
pub(crate) type Roll = [(Member, Result<(), String>)];

/// Whether a quorum of `voters` is left when one stops, and so many of the others are healthy.
fn survives(voters: usize, healthy_others: usize) -> bool {
    healthy_others > voters / 2
}

/// How many voters are not `own`, and the names of those of them that are down.
fn others(roll: &Roll, is_own: impl Fn(&Member) -> bool) -> (usize, Vec<&str>) {
    let others = roll.iter().filter(|(member, _)| !member.is_learner && !is_own(member));
    (others.clone().count(), others.filter(|(_, health)| health.is_err()).map(|(member, _)| member.title()).collect())
}

fn finding(down: &[&str], voters: usize) -> String {
    format!("{} of {voters} members are down: {}", down.len(), down.join(", "))
}

/// The gate: whether the member at `address` may stop for a while.
pub(crate) fn can_pause(roll: &Roll, address: IpAddr) -> Result<(), String> {
    let voters = roll.iter().filter(|(member, _)| !member.is_learner).count();
    let (others, down) = others(roll, |member| member.address() == Some(address));
    // With one or two members quorum never survives. The plan has said so, and was agreed to.
    if voters <= 2 || survives(voters, others - down.len()) { Ok(()) } else { Err(finding(&down, voters)) }
}

/// Whether the members that stay have a quorum among themselves, once the one with `id` has left.
pub(crate) fn can_leave(roll: &Roll, id: &str) -> Result<(), String> {
    let voters = roll.iter().filter(|(member, _)| !member.is_learner).count();
    match others(roll, |member| member.id == id) {
        (0, _) => Err("it is the only member".into()),
        (others, down) if survives(others, others - down.len()) => Ok(()),
        (_, down) => Err(finding(&down, voters)),
    }
}

/// The warning for a cluster whose API can't outlast the restart of a control-plane host.
pub(crate) fn outage(survey: &Survey<'_>) -> Option<String> {
    let voters = survey.running.as_ref()?.members.iter().filter(|member| !member.is_learner).count();
    let servers = survey.seen.iter().filter(|seen| seen.facts.standing.has_etcd_data).count();
    (matches!((voters, servers), (1 | 2, _) | (0, 1)))
        .then(|| "API outage: with fewer than three control-plane hosts, none can restart unnoticed".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::etcd::peer_url;

    const FIRST: [u8; 4] = [10, 0, 0, 0];

    /// `+` is a healthy voter, `-` one that is down, and `l` a learner.
    fn roll(members: &str) -> Vec<(Member, Result<(), String>)> {
        let entry = |(index, letter): (usize, char)| {
            let peer_urls = vec![peer_url([10, 0, 0, index as u8].into())];
            let member = Member { id: index.to_string(), peer_urls, is_learner: letter == 'l', ..Member::default() };
            (member, if letter == '+' { Ok(()) } else { Err(String::new()) })
        };
        members.chars().enumerate().map(entry).collect()
    }

    #[test]
    fn the_first_member_may_pause_only_if_a_majority_runs_without_it() {
        for members in ["+", "++", "++l", "+++", "-++", "++++", "++++-"] {
            assert_eq!(can_pause(&roll(members), FIRST.into()), Ok(()), "{members}");
        }
        for members in ["++-", "++-l", "+++-", "+++--"] {
            assert!(can_pause(&roll(members), FIRST.into()).is_err(), "{members}");
        }
    }

    #[test]
    fn the_first_member_may_leave_only_if_the_rest_have_a_quorum() {
        for members in ["++", "l+", "+++", "-++", "+++-", "-+++-"] {
            assert_eq!(can_leave(&roll(members), "0"), Ok(()), "{members}");
        }
        for members in ["+", "+l", "++-", "+++--"] {
            assert!(can_leave(&roll(members), "0").is_err(), "{members}");
        }
    }
}
