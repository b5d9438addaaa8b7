//! What runs beside Kubernetes itself: what of it is kept as it is, and what is replaced. Pure.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use kubewright_components::Job;
use kubewright_spec::{ApiProvider, Cni, Spec};
use serde_json::Value;

use super::evidence::{Evidence, document};
use super::kubeadm::MANIFESTS;
use crate::Problem;

/// The well-known add-ons that a cluster runs.
pub(super) type Addons = BTreeSet<(Job, &'static str)>;

/// The jobs that the cluster already has the file's choice for, each with the file's settings for that.
pub(super) fn kept(spec: &Spec, addons: &Addons) -> BTreeMap<Job, String> {
    // k3s runs that balancer itself.
    let is_chosen = |(job, addon): &&(Job, &str)| job.chosen(spec).is_some_and(|it| it == *addon && it != "servicelb");
    addons.iter().filter(is_chosen).map(|(job, _)| (*job, job.settings(spec))).collect()
}

/// Refuses a file that would install a second CNI or a second balancer.
pub(super) fn rivals(spec: &Spec, addons: &Addons) -> Vec<Problem> {
    let refusal = |job: Job| {
        let chosen = job.chosen(spec)?;
        let found: Vec<_> = addons.iter().filter(|(own, _)| *own == job).map(|(_, addon)| *addon).collect();
        // A cluster that runs has some pod network, even if it is not known.
        let may_be_new = job != Job::Network || spec.network.cni == Cni::Bridge || spec.has_embedded_flannel();
        let found = match found.is_empty() {
            true if may_be_new => return None,
            true => "another".into(),
            false if found.contains(&&*chosen) => return None,
            false => found.join(" and "),
        };
        let problem = Problem::new(format!("`{}` is `{chosen}`, but the cluster runs {found}", job.key()));
        Some(problem.hint("name what it runs, or set `none`, which leaves that as it is"))
    };
    [Job::Network, Job::Balancer].into_iter().filter_map(refusal).collect()
}

/// The manifests on a control-plane host that the file's provider of the API's address takes the place of.
pub(super) fn address_holders<'e>(spec: &Spec, evidence: &'e Evidence, is_kept: bool) -> Result<Vec<&'e str>, Problem> {
    let Some(api) = spec.api.as_ref().filter(|api| api.provider != ApiProvider::External && !is_kept) else {
        return Ok(Vec::new());
    };
    let is_holder = |path: &str| ["keepalived", "haproxy", "kube-vip"].iter().any(|name| path.contains(name));
    let holders: Vec<_> = evidence.files_in(MANIFESTS).filter(|(path, _)| is_holder(path)).collect();
    let announces_services = |text: &str| {
        let variables = document(text)["spec"]["containers"][0]["env"].take();
        variables.as_array().into_iter().flatten().any(|it| it["name"] == "svc_enable" && it["value"] == "true")
    };
    let finding = match ["keepalived", "haproxy"].into_iter().find(|unit| evidence.unit(unit).is_some()) {
        Some(unit) => format!("runs {unit} as a service of its own, which `{}` would compete with", api.provider),
        None if holders.is_empty() => {
            format!("has no static pod for `api.address` that `{}` could replace", api.provider)
        }
        None if holders.iter().any(|(_, text)| announces_services(text)) => {
            "its kube-vip also announces Services".into()
        }
        None => return Ok(holders.into_iter().map(|(path, _)| path).collect()),
    };
    Err(Problem::new(finding).hint("set `api.provider: external`, which leaves the address to whatever holds it now"))
}

/// A host's own configuration of the bridge plugin.
pub(super) struct Bridge {
    pub(super) path: String,
    pub(super) subnets: Vec<IpNet>,
    /// The folder of its leases.
    pub(super) leases: String,
}

/// The pod network of a host on which `network.cni: bridge` can carry on. `assigned` is what its Node has.
pub(super) fn bridge(evidence: &Evidence, assigned: &[IpNet]) -> Result<Bridge, Problem> {
    let is_read = |path: &str| [".conf", ".conflist", ".json"].iter().any(|ending| path.ends_with(ending));
    let read = |(path, text): (&str, &str)| {
        let network = document(text);
        let plugin = network["plugins"].get(0).unwrap_or(&network);
        let (ipam, link) = (&plugin["ipam"], plugin["bridge"].as_str().unwrap_or("cni0"));
        let ranges = ipam["ranges"].as_array().into_iter().flatten().map(|range| &range[0]).chain([ipam]);
        let subnets: Vec<_> = ranges.filter_map(|range: &Value| range["subnet"].as_str()?.parse().ok()).collect();
        let leases =
            format!("{}/{}", ipam["dataDir"].as_str().unwrap_or("/var/lib/cni/networks"), network["name"].as_str()?);
        let is_plain = plugin["type"] == "bridge" && ipam["type"] == "host-local" && link == "cni0";
        let agrees = !subnets.is_empty() && (assigned.is_empty() || assigned == subnets);
        (is_plain && agrees).then(|| Bridge { path: path.into(), subnets, leases })
    };
    evidence.files_in("/etc/cni/net.d").find(|(path, _)| is_read(path)).and_then(read).ok_or_else(|| {
        Problem::new("its pods are not on the bridge plugin's `cni0`, with addresses from its Node's subnet")
            .hint("set `network.cni` to what the cluster runs, or to `none`, which leaves that as it is")
    })
}
