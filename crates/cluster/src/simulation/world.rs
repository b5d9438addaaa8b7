//! Hosts, etcd and the API, in memory. It asserts the promises at the moment when one could be broken.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use k8s_openapi::api::core::v1::{Node, NodeAddress, NodeCondition, NodeStatus, NodeSystemInfo};
use kubewright_components::{EtcdStart, Member as Record};
use kubewright_resources::host::State;
use kubewright_spec::{Datastore, Spec};
use semver::Version;
use serde_json::json;

use crate::Problem;
use crate::decide::Health;
use crate::etcd::{Member, peer_url};
use crate::observe::{Facts, Network, Running, Seen, Standing, Survey};
use crate::pki::Authority;

/// What an API server is started with.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Server {
    pub(super) version: Version,
    pub(super) has_bad_flag: bool,
}

#[derive(Clone, Default)]
pub(super) struct Machine {
    pub(super) is_cut: bool,
    pub(super) state: State,
    pub(super) record: Option<Record>,
    /// Which authority it trusts.
    pub(super) authority: Option<usize>,
    pub(super) has_keys: bool,
    pub(super) kubelet_program: Option<Version>,
    pub(super) kubelet: Option<Version>,
    pub(super) etcd_manifest: Option<EtcdStart>,
    /// The ID of the member whose data it has.
    pub(super) etcd_data: Option<String>,
    pub(super) etcd_has_served: bool,
    pub(super) server: Option<Server>,
    pub(super) is_etcd_restarting: bool,
    pub(super) is_server_restarting: bool,
}

#[derive(Clone, Default)]
pub(super) struct World {
    /// One process is then etcd, the API server and the kubelet, and it adds itself to etcd.
    pub(super) is_k3s: bool,
    /// By the last byte of their addresses.
    pub(super) machines: BTreeMap<u8, Machine>,
    pub(super) authorities: usize,
    /// The list that etcd formed with.
    founders: Vec<String>,
    pub(super) members: Vec<Member>,
    ids: usize,
    pub(super) nodes: BTreeMap<String, Node>,
    pub(super) drained: BTreeSet<String>,
    /// Counts changes, so that a wait can tell when nothing more is going to happen.
    pub(super) clock: usize,
}

pub(super) fn address(host: u8) -> IpAddr {
    [10, 0, 0, host].into()
}

pub(super) fn host_at(address: IpAddr) -> u8 {
    let IpAddr::V4(address) = address else { panic!("{address}") };
    address.octets()[3]
}

pub(super) fn name(host: u8) -> String {
    format!("host{host}")
}

/// What a kubelet reports.
pub(super) fn ready(address: IpAddr, version: &Version) -> NodeStatus {
    NodeStatus {
        addresses: Some(vec![NodeAddress { type_: "InternalIP".into(), address: address.to_string() }]),
        conditions: Some(vec![NodeCondition { type_: "Ready".into(), status: "True".into(), ..<_>::default() }]),
        node_info: Some(NodeSystemInfo { kubelet_version: format!("v{version}"), ..<_>::default() }),
        ..NodeStatus::default()
    }
}

impl World {
    pub(super) fn machine(&mut self, host: u8) -> &mut Machine {
        self.machines.entry(host).or_default()
    }

    pub(super) fn member(&self, host: u8) -> Option<&Member> {
        self.members.iter().find(|member| member.address() == Some(address(host)))
    }

    pub(super) fn add_member(&mut self, host: u8, is_learner: bool) {
        self.ids += 1;
        let peer_urls = vec![peer_url(address(host))];
        self.members.push(Member { id: self.ids.to_string(), peer_urls, is_learner, ..Member::default() });
    }

    /// Whether its etcd runs as a member, with quorum or without.
    pub(super) fn etcd_runs(&self, host: u8) -> bool {
        let machine = &self.machines[&host];
        let is_listed = self.member(host).is_some_and(|member| machine.etcd_data.as_ref() == Some(&member.id));
        let crashes = self.is_k3s && machine.server.as_ref().is_some_and(|server| server.has_bad_flag);
        is_listed && machine.kubelet.is_some() && !machine.is_etcd_restarting && !crashes
    }

    fn votes(&self, member: &Member) -> bool {
        let host = host_at(member.address().unwrap());
        !member.is_learner && self.etcd_runs(host) && !self.machines[&host].is_cut
    }

    pub(super) fn voters(&self) -> usize {
        self.members.iter().filter(|member| !member.is_learner).count()
    }

    pub(super) fn has_quorum(&self) -> bool {
        self.members.iter().filter(|member| self.votes(member)).count() * 2 > self.voters()
    }

    pub(super) fn health(&self, host: u8) -> Health {
        let machine = &self.machines[&host];
        if !(self.member(host).is_some_and(|member| self.votes(member)) && self.has_quorum()) {
            Health::Down
        } else if machine.is_server_restarting || machine.server.as_ref().is_none_or(|server| server.has_bad_flag) {
            Health::Ailing
        } else {
            Health::Well
        }
    }

    pub(super) fn servers(&self) -> Vec<u8> {
        self.machines.keys().copied().filter(|host| self.health(*host) == Health::Well).collect()
    }

    pub(super) fn roll(&self) -> Vec<(Member, Result<(), String>)> {
        let health = |member| if self.votes(member) { Ok(()) } else { Err(String::new()) };
        self.members.iter().map(|member| (member.clone(), health(member))).collect()
    }

    /// Lets etcd and the kubelets do what they do by themselves.
    pub(super) fn settle(&mut self) {
        self.clock += 1;
        for host in Vec::from_iter(self.machines.keys().copied()) {
            self.start_etcd(host);
        }
        let has_api = !self.servers().is_empty();
        for (&host, machine) in self.machines.iter().filter(|(_, machine)| has_api && !machine.is_cut) {
            let Some((version, node)) = machine.kubelet.as_ref().zip(self.nodes.get_mut(&name(host))) else { continue };
            node.status = Some(ready(address(host), version));
        }
    }

    fn start_etcd(&mut self, host: u8) {
        let machine = &self.machines[&host];
        let Some(start) = machine.etcd_manifest.clone().filter(|_| machine.kubelet.is_some()) else { return };
        if machine.etcd_data.is_some() {
            return;
        }
        if start.founder && !start.has_data {
            if self.founders.is_empty() {
                self.founders.clone_from(&start.members);
                let founder = |host: &u8| start.members.iter().any(|entry| entry.ends_with(&peer_url(address(*host))));
                (1..10).filter(founder).for_each(|host| self.add_member(host, false));
            }
            assert_eq!(self.founders, start.members, "a second cluster is founded");
        } else if machine.is_cut || !self.has_quorum() || (!self.is_k3s && start.members.len() != self.members.len()) {
            return;
        } else if self.is_k3s && self.member(host).is_none() {
            // etcd takes one learner at a time.
            if self.members.iter().any(|member| member.is_learner) {
                return;
            }
            self.add_member(host, true);
        }
        let Some(member) = self.members.iter_mut().find(|it| it.address() == Some(address(host))) else { return };
        assert!(member.client_urls.is_empty(), "a member starts without the data that it had");
        (member.name, member.client_urls) = (name(host), member.peer_urls.clone());
        self.machines.get_mut(&host).unwrap().etcd_data = Some(member.id.clone());
    }

    /// What Kubewright would see.
    pub(super) fn survey<'a>(&self, spec: &'a Spec) -> Survey<'a> {
        let mut survey = Survey { seen: Vec::new(), unreachable: Vec::new(), running: None };
        for host in &spec.hosts {
            let own = host_at(host.address.parse().unwrap());
            match &self.machines[&own] {
                Machine { is_cut: true, .. } => survey.unreachable.push((host, Problem::new("cannot connect"))),
                machine => survey.seen.push(Seen { host, facts: machine.facts(name(own), address(own), self.is_k3s) }),
            }
        }
        survey.running = self.servers().first().map(|&host| Running {
            nodes: self.nodes.values().cloned().collect(),
            members: self.members.clone(),
            through: address(host).to_string(),
            ..Running::default()
        });
        survey
    }
}

impl Machine {
    pub(super) fn facts(&self, hostname: String, address: IpAddr, is_k3s: bool) -> Facts {
        let own = json!({"local": address, "prefixlen": 16, "scope": "global"});
        let links = json!([{"ifname": "eth0", "mtu": 1500, "addr_info": [own]}]).to_string();
        let image = |server: &Server| format!("registry.k8s.io/kube-apiserver:v{}", server.version).parse().unwrap();
        Facts {
            hostname,
            machine: "x86_64".into(),
            network: Network::parse(&links, [r#"[{"dst": "10.0.0.0/16", "dev": "eth0"}]"#, "[]"]),
            standing: Standing {
                identity: self.authority.map(|number| format!("authority {number}")),
                member: self.record.clone(),
                has_etcd_data: self.etcd_data.is_some(),
                etcd_has_served: self.etcd_has_served,
                ..Standing::default()
            },
            pod_images: self.server.iter().filter(|_| !is_k3s).map(image).collect(),
            authority: Authority::from_files(|_| "key").filter(|_| self.has_keys),
            has_kubelet_certificate: self.authority.is_some(),
            datastore: self.etcd_data.as_ref().map(|_| Datastore::Etcd),
            state: self.state.clone(),
            ..Facts::default()
        }
    }
}
