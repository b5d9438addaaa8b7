//! What a host is, in one round trip.

use std::collections::BTreeSet;

use kubewright_artifacts::ImageRef;
use kubewright_components::{MEMBER_FILE, Member, Quirks};
use kubewright_remote::{Remote, Script};
use kubewright_resources::Sections;
use kubewright_resources::host::{Resource, State};

use super::runtime::Runtimes;
use super::{Network, Upkeep, distribution};
use crate::Problem;
use crate::clock::now;
use crate::pki::Authority;

const CAP_SYS_RESOURCE: u64 = 1 << 24;

/// A host, as it is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    pub(crate) hostname: String,
    /// As `uname -m` has it.
    pub(crate) machine: String,
    /// Its kernel's major and minor version.
    pub(crate) kernel: Option<(u32, u32)>,
    /// Its kernel has no IPVS, and no module for it.
    pub(crate) lacks_ipvs: bool,
    pub(crate) condition: super::os::Condition,
    /// How many seconds its clock is ahead of this machine's.
    pub(crate) clock_skew: i64,
    /// The parts of a base system that it lacks.
    pub(crate) missing: Vec<String>,
    pub(crate) memory_mib: u64,
    pub(crate) free_disk_mib: u64,
    pub(crate) cgroup_controllers: Vec<String>,
    pub(crate) network: Network,
    pub(crate) listening: BTreeSet<u16>,
    pub(crate) quirks: Quirks,
    /// The container runtimes that are installed.
    pub(crate) runtimes: Runtimes,
    pub(crate) standing: Standing,
    /// The images of its API server and its etcd.
    pub(crate) pod_images: Vec<ImageRef>,
    pub(crate) authority: Option<Authority>,
    /// On k3s, its node's password stands for that.
    pub(crate) has_kubelet_certificate: bool,
    /// The datastore that it has run with.
    pub(crate) datastore: Option<kubewright_spec::Datastore>,
    pub(crate) k3s_version: Option<semver::Version>,
    pub(crate) upkeep: Upkeep,
    pub(crate) state: State,
}

/// What a host has to do with any cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct Standing {
    /// The hash of the authority that it trusts.
    pub(crate) identity: Option<String>,
    /// Kubewright's record.
    pub(crate) member: Option<Member>,
    /// Files that show that some Kubernetes runs or ran here.
    pub(crate) traces: Vec<String>,
    /// It has run with a datastore, whichever kind that is, and has what that left on it.
    pub(crate) has_etcd_data: bool,
    pub(crate) etcd_has_served: bool,
}

impl Facts {
    /// Looks at a host, and at `others` besides what its receipt lists. A run that is `changing` first waits for
    /// what a dead run left at work there.
    pub(crate) async fn gather(remote: &dyn Remote, others: &[Resource], changing: bool) -> Result<Self, Problem> {
        let script =
            Script::new(include_str!("../sections.sh")).with(include_str!("facts.sh")).with(include_str!("os.sh"));
        let script = if changing { script.then("await_earlier_runs") } else { script };
        let script = Upkeep::ask(distribution::ask(Runtimes::ask(script.then("facts"))));
        let before = now();
        let output = remote.run(&State::ask(script, others)).await;
        let output = output.map_err(|error| Problem::new(format!("cannot look at the host: {error}")))?;
        Self::parse(&Sections::parse(&output), before, now())
    }

    /// Reads a report that was made between two times of this machine's.
    fn parse(sections: &Sections<'_>, before: i64, after: i64) -> Result<Self, Problem> {
        let lines = |title| sections.get(title).lines().map(String::from).collect::<Vec<_>>();
        let word = |title, index| sections.get(title).split_whitespace().nth(index).unwrap_or_default();
        let field = |title, name| {
            sections.get(title).lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next())
        };
        let flag = |name| sections.get("flags").lines().any(|line| line == name);

        let time: i64 = word("time", 0).parse().unwrap_or(0);
        let capabilities =
            field("status", "CapBnd:").and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or(u64::MAX);
        let network = Network::parse(sections.get("links"), [sections.get("routes4"), sections.get("routes6")]);
        let mut kernel = word("system", 1).split(['.', '-']).map_while(|number| number.parse().ok());
        let unified = sections.get("controllers");
        let legacy = sections.get("cgroups").lines().filter_map(|line| line.strip_suffix("\t1")?.split('\t').next());
        let port = |line: &str| line.split_whitespace().nth(3)?.rsplit_once(':')?.1.parse().ok();
        let listens = |link: &&str| sections.get("advertised").contains(&format!("/{link}/"));
        let member = Some(sections.get("member")).filter(|text| !text.is_empty()).map(Member::parse).transpose();
        let is_encrypted = member.iter().flatten().any(|member| member.cluster.encrypt_secrets);
        let unreadable = |cause| {
            Problem::new(format!("cannot read {MEMBER_FILE}: {cause}"))
                .hint("upgrade Kubewright, or put the file back as it was")
        };

        Ok(Self {
            hostname: word("system", 0).to_lowercase(),
            machine: word("system", 2).into(),
            kernel: kernel.next().zip(kernel.next()),
            lacks_ipvs: !flag("ipvs"),
            condition: super::os::Condition::parse(sections),
            clock_skew: time.saturating_sub(time.clamp(before, after.max(before))),
            missing: lines("missing")
                .into_iter()
                .chain((!flag("systemd")).then(|| "a running systemd".into()))
                .collect(),
            memory_mib: field("memory", "MemTotal:").and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) / 1024,
            free_disk_mib: word("disk", 3).parse::<u64>().unwrap_or(0) / 1024,
            cgroup_controllers: match unified {
                "" => legacy.map(Into::into).collect(),
                _ => unified.split(' ').map(Into::into).collect(),
            },
            listening: sections.get("listening").lines().filter_map(port).collect(),
            quirks: Quirks {
                cgroup_v1: unified.is_empty(),
                swap: super::os::has(sections, "swap"),
                fixed_limits: capabilities & CAP_SYS_RESOURCE == 0 || word("users", 1) != "0",
                fixed_conntrack: !sections.get("container").is_empty(),
                resolved: flag("resolved"),
                brought_runtime: false,
                runtime_had_pods: false,
                kubeadm_drop_in: sections.get("foreign").contains("/10-kubeadm.conf"),
                advertised_links: network.advertised_links().into_iter().filter(listens).map(Into::into).collect(),
                os: super::os::os(sections, &network),
            },
            network,
            runtimes: Runtimes::parse(sections),
            standing: Standing {
                identity: distribution::identity(sections),
                member: member.map_err(unreadable)?,
                traces: lines("foreign"),
                has_etcd_data: distribution::datastore(sections).is_some(),
                etcd_has_served: flag("etcd-started"),
            },
            pod_images: sections.get("pods").lines().filter_map(|line| line.split_once(": ")?.1.parse().ok()).collect(),
            authority: Authority::from_files(|file| sections.get(file)).filter(|own| own.is_whole(is_encrypted)),
            has_kubelet_certificate: distribution::has_node_credential(sections),
            datastore: distribution::datastore(sections),
            k3s_version: distribution::k3s_version(sections),
            upkeep: Upkeep::parse(sections)?,
            state: State::parse(sections).map_err(Problem::new)?,
        })
    }
}

#[cfg(test)]
mod tests;
