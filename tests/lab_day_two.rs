//! One cluster's life after its first day: upgraded, reinstalled, rebooted and shrunk.
#![cfg(test)]

mod support;

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use support::{CONTROL_PLANE, Lab, VIP, eventually, report};

const NONE: [&str; 0] = [];
const OLD: &str = "v1.33.4";
const NEW: &str = "v1.34.3";

#[test]
fn a_cluster_keeps_its_data_through_day_two() {
    let lab = Lab::bare_on(
        &format!("{{distribution: kubeadm, version: {OLD}}}"),
        "ssh: {user: ops}
api: {address: 10.77.0.10, provider: keepalived}
network: {cni: bridge}
hosts:
  - {address: 10.77.0.11, role: control-plane}
  - {address: 10.77.0.12, role: control-plane}
  - {address: 10.77.0.13, role: control-plane}
  - {address: 10.77.0.21, role: worker}",
    );
    let chapters: [(&str, &dyn Fn()); 5] = [
        ("founding", &|| found(&lab)),
        ("upgrade", &|| upgrade(&lab)),
        ("replace", &|| replace_the_first_host(&lab)),
        ("reboot", &|| reboot(&lab)),
        ("remove", &|| shrink(&lab)),
    ];
    for (title, chapter) in chapters {
        let started = Instant::now();
        chapter();
        eprintln!("chapter {title}: {:.0?}", started.elapsed());
    }
}

fn found(lab: &Lab) {
    lab.apply();
    lab.kubectl("create secret generic survivor --from-literal=written=before");
    lab.kubectl(concat!("apply -f ", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/web.yaml"));
    lab.kubectl("rollout status deployment/web --timeout=90s");
}

fn upgrade(lab: &Lab) {
    lab.edit(OLD, "v1.35.0");
    lab.kubewright("apply --yes")
        .exits(2)
        .says(&["1. `kubernetes.version`: the newest v1.34", "2. `kubernetes.version`: v1.35.0"]);
    lab.edit("v1.35.0", NEW);
    lab.lab(&["up", "--bare"]);
    lab.kubewright("apply --yes --limit w1").exits(2).says(&["cp1: must be upgraded to v1.34.3"]);

    lab.kubectl("create rolebinding writer --clusterrole=edit --serviceaccount=default:default");
    let token = format!("Authorization: Bearer {}", lab.kubectl("create token default"));
    let url = format!("https://{VIP}:6443/api/v1/namespaces/default/configmaps");
    let writer = Client::start(lab, "writer", r#"{"metadata": {"name": "write-%s"}}"#, &["-H", &token, &url]);
    let caller = Client::start(lab, "caller", "", &["http://10.77.0.21:30080/"]);

    // The budget lets no replica go, and the first host has one.
    let blocked = lab.kubewright("apply --yes --drain-timeout 2").exits(1);
    eprintln!("{}", blocked.says(&["cp1: drain", "pod default/web-", "disruption budget web-budget"]).stderr);
    assert_eq!((versions(lab), cordoned(lab)), ([OLD; 4].join(" "), String::new()));
    lab.kubectl(r#"patch poddisruptionbudget web-budget -p {"spec":{"minAvailable":1}}"#);
    lab.kubectl("cordon cp3");

    let mut apply = lab.start_apply();
    let mut lines = BufReader::new(apply.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.by_ref().inspect(|line| eprintln!("{line}")).any(|line| line.contains("cp2: control plane: done")));
    apply.kill().unwrap();
    apply.wait().unwrap();
    assert_eq!((versions(lab), cordoned(lab)), ([NEW, OLD, OLD, OLD].join(" "), "cp2 cp3".into()));
    eprintln!("{}", lab.kubewright("apply --yes").ok().stderr);

    let (writes, calls) = (writer.stop(), caller.stop());
    report(&format!("during the upgrade, writes through the shared address: {writes}; calls to the Service: {calls}"));
    let stored = lab.kubectl("get configmaps -o jsonpath={.items[*].metadata.name}");
    let stored: HashSet<_> = stored.split(' ').collect();
    assert!(writes.answered.len() > 100 && calls.answered.len() > 100);
    assert!(writes.answered.iter().all(|number| stored.contains(&*format!("write-{number}"))), "a write is lost");

    assert_eq!((versions(lab), cordoned(lab)), ([NEW; 4].join(" "), "cp3".into()), "another's cordon stays");
    let images = lab.kubectl("-n kube-system get pods -o jsonpath={.items[*].spec.containers[*].image}");
    assert!(!images.contains(OLD) && images.contains(&format!("kube-proxy:{NEW}")), "{images}");
    assert_ne!(lab.on("cp1", "ls /var/lib/kubewright/backups"), "");
    assert_eq!(lab.apply(), NONE);
    lab.kubectl("uncordon cp3");
    lab.edit(NEW, OLD);
    let downgrade = lab.kubewright("apply --yes");
    lab.edit(OLD, NEW);
    downgrade.exits(2).says(&["can't go back"]);
}

fn reboot(lab: &Lab) {
    let boots = || ["cp2", "cp3"].map(|host| lab.on(host, "cat /proc/sys/kernel/random/boot_id"));
    let before = boots();
    lab.kubewright("reboot --yes --limit cp3").ok().says(&["cp3: drain: done", "Rebooted 1 host"]);
    let after = boots();
    assert!(after[0] == before[0] && after[1] != before[1]);
    assert_eq!(cordoned(lab), "");
}

fn replace_the_first_host(lab: &Lab) {
    // A founder's manifest still says `initial-cluster-state=new`.
    lab.on("cp1", "rm -r /var/lib/etcd/member; pkill -9 -x etcd");
    let refusal = "grep -rl 'etcd/member/.*ca.crt: no such file' /var/log/pods/kube-system_etcd-* || :";
    eventually("etcd to refuse to start empty", || (!lab.on("cp1", refusal).is_empty()).then_some(()));
    assert_eq!(lab.on("cp1", "ls /var/lib/etcd"), "");

    lab.lab(&["wipe", "cp1"]);
    lab.kubewright("apply --yes").exits(2).says(&["kubewright apply --replace 10.77.0.11"]);
    let replaced = lab.kubewright("apply --yes --replace cp1 --output json").ok();
    eprintln!("{}", replaced.stderr);
    assert_eq!(replaced.changes()[..2], ["cp1: remove etcd member cp1", "cp1: remove Node cp1"]);
    assert_eq!(members(lab), CONTROL_PLANE);
    assert_eq!(lab.kubewright("apply --yes --replace cp1 --output json").ok().changes(), NONE);
}

fn shrink(lab: &Lab) {
    lab.edit("  - {address: 10.77.0.21, role: worker}", "");
    eprintln!("{}", lab.kubewright("remove w1 --yes").ok().stderr);
    assert_eq!(lab.on("w1", "pgrep -x kubelet; ls -d /var/lib/kubewright /etc/kubernetes/* 2>/dev/null || :"), "");

    lab.lab(&["off", "cp3"]);
    lab.kubewright("remove 10.77.0.12 --yes")
        .exits(2)
        .says(&["etcd would lose its quorum", "1 of 3 members are down: cp3"]);
    eprintln!("{}", lab.kubewright("remove 10.77.0.13 --yes").ok().says(&["cp3 does not answer"]).stderr);
    assert_eq!(members(lab), ["cp1", "cp2"]);
    assert_eq!(lab.kubectl("get nodes -o name"), "node/cp1\nnode/cp2");
    assert_eq!(lab.kubectl("get secret survivor -o jsonpath={.data.written}"), "YmVmb3Jl");
}

/// Each node's, in the order of their names.
fn versions(lab: &Lab) -> String {
    lab.kubectl("get nodes -o jsonpath={.items[*].status.nodeInfo.kubeletVersion}")
}

fn cordoned(lab: &Lab) -> String {
    lab.kubectl("get nodes --field-selector=spec.unschedulable=true -o jsonpath={.items[*].metadata.name}")
}

/// The names in etcd's own list, each of which must be a voter that has started.
fn members(lab: &Lab) -> Vec<String> {
    let pki = "/etc/kubernetes/pki/etcd";
    let rights = format!("--cacert={pki}/ca.crt --cert={pki}/peer.crt --key={pki}/peer.key");
    let list = lab.kubectl(&format!("-n kube-system exec etcd-cp2 -- etcdctl {rights} member list"));
    assert!(list.lines().all(|line| line.contains(", started, ") && line.ends_with("false")), "{list}");
    let mut names: Vec<_> = list.lines().map(|line| line.split(", ").nth(2).unwrap().to_owned()).collect();
    names.sort();
    names
}

/// Makes one request after another, from the lab's network.
struct Client {
    process: Child,
    log: PathBuf,
}

/// What a client saw.
struct Requests {
    answered: Vec<u64>,
    failed: usize,
    /// The longest time between two answers.
    gap: Duration,
}

impl Client {
    fn start(lab: &Lab, name: &str, body: &str, arguments: &[&str]) -> Self {
        let (log, stop) = (lab.path(name), lab.path(name).with_extension("stop"));
        let mut command =
            lab.command(&["sh", "-c", include_str!("support/client.sh"), name, stop.to_str().unwrap(), body]);
        Self { process: command.args(arguments).stdout(fs::File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    fn stop(self) -> Requests {
        let log = self.log.clone();
        drop(self);
        let numbers = |line: &str| line.split(' ').map(|word| word.parse().unwrap()).collect::<Vec<u64>>();
        let all: Vec<_> = fs::read_to_string(log).unwrap().lines().map(numbers).collect();
        assert_eq!(all.last().unwrap()[1], 0, "the last request is answered");
        let answered: Vec<_> = all.iter().filter(|request| request[1] == 0).collect();
        Requests {
            failed: all.len() - answered.len(),
            gap: Duration::from_millis(answered.windows(2).map(|pair| pair[1][2] - pair[0][2]).max().unwrap()),
            answered: answered.iter().map(|request| request[0]).collect(),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        fs::write(self.log.with_extension("stop"), "").unwrap();
        self.process.wait().unwrap();
    }
}

impl std::fmt::Display for Requests {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} answered, {} failed, longest gap {:?}", self.answered.len(), self.failed, self.gap)
    }
}
