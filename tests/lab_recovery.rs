//! One cluster, through everything that it must come back from.
#![cfg(test)]

mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use support::{CONTROL_PLANE, KUBEWRIGHT, Lab, Ran, eventually, report};

const CLUSTER: &str = "hosts:
  - {address: 10.77.0.11, role: control-plane}
  - {address: 10.77.0.12, role: control-plane}
  - {address: 10.77.0.13, role: control-plane}
api: {address: 10.77.0.10, provider: keepalived}
network: {cni: bridge}
controlPlane: {encryptSecrets: true}
backups: {schedule: hourly, keep: 2}";

/// `written-before`, as a Secret holds it.
const KEPT: &str = "d3JpdHRlbi1iZWZvcmU=";

#[test]
fn a_cluster_comes_back_from_expiry_lost_quorum_and_nothing() {
    let lab = Lab::bare_for(CLUSTER);
    lab.apply();
    lab.kubectl("create secret generic kept --from-literal=text=written-before");
    let chapters = [
        ("backups", backups_are_private_checked_and_pruned as fn(&Lab)),
        ("certificates near their end", certificates_near_their_end_are_warned_of_and_then_renewed),
        ("expired certificates", expired_certificates_are_renewed),
        ("a survivor", the_cluster_goes_on_from_one_survivor),
        ("a restore onto the same hosts", an_interrupted_restore_is_finished_by_a_rerun),
        ("a restore onto wiped hosts", wiped_hosts_come_back_from_the_file_alone),
    ];
    for (title, chapter) in chapters {
        let started = Instant::now();
        chapter(&lab);
        report(&format!("{title} took {:.0} s", started.elapsed().as_secs_f32()));
    }
}

fn path(lab: &Lab, name: &str) -> String {
    lab.path(name).display().to_string()
}

fn kept(lab: &Lab) -> String {
    lab.kubectl("get secret kept -o jsonpath={.data.text}")
}

fn revision(lab: &Lab) -> u64 {
    let list: serde_json::Value = serde_json::from_str(&lab.kubectl("get --raw /api/v1/namespaces")).unwrap();
    list["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

/// Each host's `field` in `status`, sorted.
fn states(status: &Ran, field: &str) -> Vec<String> {
    let hosts = status.json()["hosts"].as_array().unwrap().clone();
    let mut states: Vec<_> = hosts.iter().map(|host| host[field].to_string().replace('"', "")).collect();
    states.sort();
    states
}

fn await_health(lab: &Lab) -> Ran {
    eventually("a healthy status", || Some(lab.kubewright("status -o json")).filter(|ran| ran.status == Some(0)))
}

/// Each host's own API server reads the data from its own member.
fn assert_whole(lab: &Lab) {
    for host in CONTROL_PLANE {
        let server = "--server https://$(ip -o -4 route get 10.77.0.1 | sed 's/.* src \\([^ ]*\\).*/\\1/'):6443";
        let get = format!(
            "kubectl --kubeconfig /etc/kubernetes/admin.conf {server} get secret kept -o jsonpath={{.data.text}}"
        );
        assert_eq!(lab.on(host, &get), KEPT, "on {host}");
    }
    assert_eq!(states(&await_health(lab), "etcd"), ["follower", "follower", "leader"]);
    assert_eq!(lab.kubewright("plan -o json").ok().changes(), [""; 0]);
}

/// Has the cluster's authorities sign all of a host's certificates anew, to last for `period`.
fn shorten(lab: &Lab, host: &str, period: &str) {
    lab.on(host, &format!("period={period}\n{}", include_str!("support/shorten.sh")));
}

fn backups_are_private_checked_and_pruned(lab: &Lab) {
    assert_eq!(lab.on("cp2", "systemctl is-active kubewright-backup.timer"), "active");
    lab.on("cp2", "for _ in 1 2 3; do systemctl start kubewright-backup.service || exit; sleep 1; done");
    let scheduled = lab.on("cp2", "ls /var/lib/kubewright/backups/*-scheduled.tar");
    assert_eq!(scheduled.lines().count(), 2, "{scheduled}");
    assert_eq!(lab.on("cp2", "stat -c %a /var/lib/kubewright/backups/* | uniq"), "600");

    let copy = fs::File::create(lab.path("scheduled.tar")).unwrap();
    let newest = scheduled.lines().last().unwrap();
    Ran::of(Command::new(KUBEWRIGHT).args(["lab", "ssh", "cp2", "--", "cat", newest]).stdout(copy)).ok();

    let file = path(lab, "backup.tar");
    lab.kubewright(&format!("backup {file}")).ok().says(&["Wrote and checked"]);
    let holds = |text: &[u8]| fs::read(&file).unwrap().windows(text.len()).any(|window| window == text);
    assert!(holds(b"/registry/secrets/default/kept") && !holds(b"written-before"), "the Secret is not encrypted");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    lab.kubewright(&format!("backup {file}")).exits(2).says(&["exists", "--yes"]);
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(lab.path("damaged.tar"), bytes).unwrap();
    lab.kubewright(&format!("restore --yes {}", path(lab, "damaged.tar")))
        .exits(2)
        .says(&["snapshot.db", "is damaged"]);
    lab.kubewright("restore --survivor --yes").exits(2).says(&["etcd has its quorum"]);

    await_health(lab);
    let screen = lab.kubewright("status").ok().says(&["is healthy", "leader", "held by cp", "364 d", "coredns", "UTC"]);
    assert!(screen.stdout.lines().all(|line| line.len() <= 80), "{}", screen.stdout);
    println!("{}", screen.stdout);
}

fn certificates_near_their_end_are_warned_of_and_then_renewed(lab: &Lab) {
    shorten(lab, "cp2", "1440h");
    let plan = lab.kubewright("plan -o json").ok().says(&["certificates on cp2 will expire"]);
    assert_eq!(plan.changes(), [""; 0]);
    lab.kubewright("status").ok().says(&["59 d", "certificates on cp2 will expire"]);
    shorten(lab, "cp3", "240h");
    let untouched = lab.processes("cp2");
    assert_eq!(lab.apply(), ["cp3: run renew the certificates, and restart what uses them"]);
    assert_eq!(states(&lab.kubewright("status -o json"), "certificateDays"), ["364", "364", "59"]);
    assert_eq!(
        lab.processes("cp2").lines().find(|line| line.starts_with("etcd")),
        untouched.lines().find(|line| line.starts_with("etcd"))
    );
}

fn expired_certificates_are_renewed(lab: &Lab) {
    CONTROL_PLANE.iter().for_each(|host| shorten(lab, host, "1s"));
    lab.lab(&["off", "cp1", "cp2", "cp3"]);
    lab.lab(&["on", "cp1", "cp2", "cp3"]);
    let status = lab.kubewright("status").exits(1).says(&["its certificates have expired", "kubewright certs renew"]);
    println!("{}{}", status.stdout, status.stderr);

    lab.on(
        "cp1",
        "systemd-run --quiet --wait --unit=crio sh -c 'cat /etc/kubernetes/pki/ca.key /etc/kubernetes/admin.conf'",
    );
    let file = path(lab, "support.tar.gz");
    lab.kubewright(&format!("support {file}")).ok();
    let names =
        ["10.77.0.13/journal/kubelet.log", "/etcd/0.log", "manifests/etcd.yaml", "network/addresses.txt", "crio.log"];
    Ran::of(Command::new("tar").args(["-tzf", &file])).ok().says(&names);
    let packed = Ran::of(Command::new("tar").args(["-xzOf", &file])).ok().stdout;
    let keys = lab.on(
        "cp1",
        "sed -n 3p /etc/kubernetes/pki/ca.key; sed -n 's/.*client-key-data: //p' /etc/kubernetes/admin.conf",
    );
    assert!(keys.lines().count() == 2 && keys.lines().all(|key| !packed.contains(key)));
    assert!(packed.contains("client-key-data [removed]") && packed.contains("expired"));

    lab.kubewright("certs renew --yes").ok();
    assert_eq!(states(&await_health(lab), "certificateDays"), ["364"; 3]);
    assert_eq!(kept(lab), KEPT);
}

fn the_cluster_goes_on_from_one_survivor(lab: &Lab) {
    lab.kubectl("create configmap later");
    lab.lab(&["off", "cp1", "cp3"]);
    let status = lab.kubewright("status").exits(1).says(&["no SSH", "etcd has no quorum", "restore --survivor"]);
    println!("{}{}", status.stdout, status.stderr);
    let said = ["cp2 has the newest data", "10.77.0.11 is left out of etcd", "Restored in", "2 hosts did not answer"];
    lab.kubewright("restore --survivor --yes").exits(1).says(&said);
    lab.kubectl("get configmap later");
    lab.kubectl("create configmap latest");

    lab.lab(&["on", "cp1", "cp3"]);
    lab.kubewright("apply --yes").exits(2).says(&["10.77.0.11: was away when the cluster was restored"]);
}

fn an_interrupted_restore_is_finished_by_a_rerun(lab: &Lab) {
    let direct = "kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://10.77.0.12:6443";
    let seen: u64 = lab
        .on("cp2", &format!("{direct} get configmap latest -o jsonpath={{.metadata.resourceVersion}}"))
        .parse()
        .unwrap();
    let restore = format!("restore --yes {}", path(lab, "scheduled.tar"));
    // One host is slow to stop, so the run is killed with that one's data still in place.
    let folder = "/run/systemd/system/kubelet.service.d";
    lab.on("cp3", &format!("mkdir -p {folder}; printf '[Service]\\nExecStop=/bin/sleep 8\\n' >{folder}/slow.conf; systemctl daemon-reload"));
    let mut run = lab.command(&["kubewright"]).args(restore.split(' ')).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("set the data aside: done")));
    run.kill().unwrap();
    run.wait().unwrap();
    let refused = eventually("the lock to lapse", || {
        Some(lab.kubewright("apply --yes")).filter(|ran| !ran.stderr.contains("another run is changing"))
    });
    refused.exits(2).says(&["a restore was interrupted"]);

    lab.kubewright(&restore).ok();
    assert_whole(lab);
    assert_eq!(lab.kubectl("get configmap later latest --ignore-not-found"), "");
    assert!(revision(lab) > seen);
    let watch =
        lab.kubectl(&format!("get --raw /api/v1/configmaps?watch=true&timeoutSeconds=5&resourceVersion={seen}"));
    assert!(watch.contains("\"code\":410"), "a watcher from before is not told to list again: {watch}");
    for host in CONTROL_PLANE {
        lab.on(host, "ls /var/lib/etcd/before-restore-*/member/snap/db");
    }
}

fn wiped_hosts_come_back_from_the_file_alone(lab: &Lab) {
    let seen = revision(lab);
    lab.lab(&["wipe", "cp1", "cp2", "cp3"]);
    // Whatever holds the shared address may be the old cluster, on other hosts.
    lab.on("cp3", "ip address add 10.77.0.10/32 dev eth0");
    lab.kubewright(&format!("restore --yes {}", path(lab, "backup.tar"))).exits(2).says(&["10.77.0.10 is in use"]);
    lab.on("cp3", "ip address del 10.77.0.10/32 dev eth0");
    lab.kubewright(&format!("restore --yes {}", path(lab, "backup.tar"))).ok().says(&["cluster lab is ready"]);
    assert_whole(lab);
    assert!(revision(lab) > seen);
    lab.kubewright("verify").ok();
}
