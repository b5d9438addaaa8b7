//! Whether the address of a new cluster's API is free.

use std::time::Duration;

use kubewright_remote::{Remote, Script};
use kubewright_spec::{Api, ApiProvider};

use crate::{Problem, tunnel};

/// A neighbour on the segment answers ARP within milliseconds, and a server within a few round trips.
const ON_SEGMENT: Duration = Duration::from_millis(400);
const ELSEWHERE: Duration = Duration::from_secs(3);

/// Refuses an address at which a cluster answers, or a floating one that any machine holds.
pub(crate) async fn check_unclaimed(remote: &dyn Remote, api: &Api) -> Result<(), Problem> {
    let address = api.address.to_string();
    let floats = api.provider != ApiProvider::External;
    let neighbours = async |verb| {
        let script = Script::new("").call("ip", ["neighbour", verb, "to", &address]);
        if floats { remote.run(&script).await.unwrap_or_default() } else { String::new() }
    };
    // Only a fresh answer counts: the cache may remember an earlier holder.
    neighbours("flush").await;
    let mut serves =
        tunnel::something_serves(remote, &address, api.port, if floats { ON_SEGMENT } else { ELSEWHERE }).await;
    let holder = neighbours("show").await;
    let holder = holder.split_once("lladdr ").and_then(|(_, rest)| rest.split(' ').next());
    serves |= holder.is_some() && tunnel::something_serves(remote, &address, api.port, ELSEWHERE).await;
    match holder {
        _ if serves => Err(Problem::new(format!("a server already answers at `api.address`, {}", api.endpoint()))
            .hint("if it is this cluster, list its hosts in the cluster file; otherwise choose another address")),
        Some(holder) => {
            Err(Problem::new(format!("`api.address` {address} is in use by the machine with MAC {holder}"))
                .hint("choose a free address outside the DHCP range"))
        }
        None => Ok(()),
    }
}
