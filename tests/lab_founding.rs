//! From bare hosts to a cluster, and back.
#![cfg(test)]

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, Ordering};

use support::{HOSTS, Lab, Ran, eventually};

/// Each run is killed as soon as it reports one of these, the next run at the next.
const KILL_POINTS: [&str; 6] = [
    ": membership: done",
    ": credentials: done",
    ": certificates: done",
    ": etcd: done",
    ": wait for the API server: done",
    "cluster: kubeadm: done",
];

#[test]
fn a_cluster_is_built_and_reset_and_then_founded_by_runs_that_are_killed() {
    let lab = Lab::bare();
    no_secret_shows_and_reset_leaves_the_hosts_as_they_were(&lab);
    a_founding_that_is_killed_again_and_again_finishes(&lab);
    a_bad_flag_is_rolled_back_on_the_first_host(&lab);
    a_wiped_host_founds_nothing_whether_or_not_it_sees_the_others(&lab);
}

fn a_founding_that_is_killed_again_and_again_finishes(lab: &Lab) {
    let mut authorities = BTreeSet::new();
    for point in KILL_POINTS {
        let mut apply = lab.start_apply();
        let (mut lines, mut printed) = (BufReader::new(apply.stderr.take().unwrap()).lines(), String::new());
        while !printed.contains(point) {
            printed += &lines.next().unwrap_or_else(|| panic!("no `{point}` in:\n{printed}")).unwrap();
            printed.push('\n');
        }
        apply.kill().unwrap();
        apply.wait().unwrap();
        authorities.extend(HOSTS.map(|host| lab.on(host, "cat /etc/kubernetes/pki/ca.crt 2>/dev/null || :")));
    }
    lab.apply();
    lab.kubewright("verify").ok().says(&["4 of 4 ready"]);
    assert_eq!(lab.apply(), [""; 0]);
    authorities.remove("");
    assert_eq!(authorities.len(), 1, "the first authority is the only one");
}

fn a_bad_flag_is_rolled_back_on_the_first_host(lab: &Lab) {
    let (original, other) = (lab.file(), lab.on("cp2", "pgrep -x kube-apiserver"));
    lab.edit("\nhosts:", "\ncontrolPlane: {apiServer: {args: {no-such-flag: 1}}}\nhosts:");
    let said = ["cp1: control plane", "unknown flag: --no-such-flag", "was rolled back"];
    lab.kubewright("apply --yes").exits(1).says(&said);
    let ask = "kubectl --kubeconfig /etc/kubernetes/admin.conf -s https://10.77.0.11:6443 get --raw /readyz";
    assert_eq!((lab.on("cp1", ask), lab.on("cp2", "pgrep -x kube-apiserver")), ("ok".into(), other));
    lab.write_file(&original);
}

fn a_wiped_host_founds_nothing_whether_or_not_it_sees_the_others(lab: &Lab) {
    lab.lab(&["wipe", "cp1"]);
    let bare = lab.picture("cp1");
    lab.kubewright("apply --yes").exits(2).says(&["10.77.0.11: is a member of etcd, but its data is gone"]);
    let original = lab.file();
    lab.edit("  - {address: 10.77.0.12, role: control-plane}\n  - {address: 10.77.0.13, role: control-plane}\n", "");
    lab.kubewright("apply --yes").exits(2).says(&["no control-plane host that answers has the cluster's keys"]);
    lab.edit("  - {address: 10.77.0.21, role: worker}\n", "");
    lab.kubewright("apply --yes").exits(2).says(&["a server already answers at `api.address`"]);
    lab.write_file(&original);
    lab.lab(&["cut", "cp2", "cp3"]);
    lab.kubewright("apply --yes").exits(2).says(&["10.77.0.12: cannot connect", "10.77.0.13: cannot connect"]);
    lab.assert_unchanged("cp1", &bare);
}

/// The arguments of every process on this machine, the lab's among them, for as long as `work` runs.
fn arguments_during<T>(work: impl FnOnce() -> T) -> (T, BTreeSet<String>) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let stopped = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut seen = BTreeSet::new();
            while !stopped.load(Ordering::Relaxed) {
                let lines =
                    fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
                seen.extend(lines.map(|line| String::from_utf8_lossy(&line).into_owned()));
                std::thread::sleep(std::time::Duration::from_millis(25));
            }
            seen
        });
        let stop = Stop(&stopped);
        let result = work();
        drop(stop);
        (result, sampler.join().unwrap())
    })
}

fn no_secret_shows_and_reset_leaves_the_hosts_as_they_were(lab: &Lab) {
    let password = lab.path("sudo-password");
    lab.edit("user: ops", &format!("user: guarded\n  sudoPassword: {{file: {}}}", password.display()));
    // What a host's owner had there must be there afterwards.
    let theirs =
        "mkdir -p /etc/containerd /opt/cni/bin /var/lib/etcd/lost+found; echo mine >/etc/containerd/config.toml
        echo mine >/opt/cni/bin/mine; iptables -A INPUT -s 192.0.2.1 -j DROP; ip route add 192.0.2.0/24 via 10.77.0.1";
    lab.on("cp1", theirs);
    let before = HOSTS.map(|host| lab.picture(host));

    let commands = ["plan", "plan --output json", "apply --yes", "verify"];
    let (runs, arguments) = arguments_during(|| commands.map(|command| lab.kubewright(command).ok()));
    assert!(arguments.iter().any(|line| line.starts_with("kubeadm\0")), "the lab's processes were seen");
    let keys =
        lab.on("cp1", "for key in /etc/kubernetes/pki/*.key /etc/kubernetes/pki/etcd/*.key; do sed -n 3p $key; done");
    let password = fs::read_to_string(password).unwrap();
    // sudo logs every command line, also those too brief to have been seen.
    let logs = HOSTS.map(|host| lab.on(host, "journalctl --no-pager --all; cat /var/lib/kubewright/receipt"));
    let public = runs.iter().flat_map(|run| [&run.stdout, &run.stderr]).chain(&arguments).chain(&logs);
    for text in public {
        assert!(
            keys.lines().chain([password.trim()]).all(|secret| !text.contains(secret)),
            "a secret shows in:\n{text}"
        );
    }
    let readable = "find /etc /var/lib/kubelet/pki /var/lib/kubewright -type f -perm /044 -exec grep -lE 'PRIVATE KEY|key-data' {} + || :";
    assert_eq!(HOSTS.map(|host| lab.on(host, readable)), [""; 4]);

    lab.kubewright("reset").exits(2).says(&["pass `--yes`"]);
    lab.kubewright("reset --yes").ok();
    for (host, before) in HOSTS.iter().zip(&before) {
        lab.assert_unchanged(host, before);
    }
    assert_eq!(lab.kubewright("reset --yes --output json").ok().changes(), [""; 0]);
}

#[test]
fn a_dual_stack_cluster_grows_from_one_host_to_four() {
    let lab = Lab::bare();
    lab.edit(
        "cni: bridge",
        "cni: bridge\n  pods: [10.244.0.0/16, 'fd00:244::/56']\n  services: [10.96.0.0/16, 'fd00:96::/112']",
    );
    let whole = lab.file();
    let others = ["10.77.0.12", "10.77.0.13", "10.77.0.21"];
    let lines = whole.lines().filter(|line| !others.iter().any(|address| line.contains(address)));
    lab.write_file(&lines.map(|line| format!("{line}\n")).collect::<String>());
    lab.apply();
    lab.kubewright("verify").ok();
    lab.kubectl("create configmap survivor --from-literal=written=before");

    lab.write_file(&whole);
    let changes = lab.apply();
    assert!(["cp2", "cp3"].iter().all(|host| changes.contains(&format!("{host}: run join etcd"))), "{changes:?}");
    lab.kubewright("verify").ok().says(&["4 of 4 ready", "(8 paths)"]);
    assert_eq!(lab.apply(), [""; 0]);

    // No host is special.
    lab.lab(&["off", "cp1"]);
    let read = ["kubectl", "--request-timeout=2s", "get", "configmap", "survivor", "-o", "jsonpath={.data.written}"];
    eventually("the API", || (Ran::of(&mut lab.command(&read)).stdout == "before").then_some(()));
}

#[test]
fn it_is_an_ordinary_kubeadm_cluster_also_behind_a_jump_host_and_a_load_balancer() {
    let lab = Lab::bare_for(
        "ssh: {user: ops}
api: {address: 10.77.0.9, port: 8443, provider: external}
hosts:
  - {address: 10.77.0.11, role: control-plane}
  - {address: 10.77.0.21, role: worker}",
    );
    lab.edit("10.77.0.9", "10.77.0.1");
    // An SSH forwarding on the switch serves as the user's load balancer. `lab down` ends it.
    let balancer = ["ssh", "-fN", "-L", "10.77.0.1:8443:10.77.0.11:6443", "10.77.0.11"];
    assert!(
        lab.command(&balancer)
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    lab.edit("role: worker", "role: worker, ssh: {jump: root@10.77.0.11}");
    lab.on("w1", "iptables -A INPUT -p tcp --dport 22 -s 10.77.0.1 -j REJECT; sed -i '1i echo Welcome' ~ops/.bashrc");
    lab.apply();
    lab.kubewright("verify").ok().says(&["the API answers at 10.77.0.1:8443"]);

    let join = lab.on("cp1", "kubeadm token create --print-join-command");
    lab.on("w1", "kubeadm reset --force");
    lab.kubectl("delete node w1");
    // The lab's kernel has no configuration for kubeadm to read.
    lab.on("w1", &format!("{join} --node-name joined --ignore-preflight-errors SystemVerification"));
    lab.kubectl("wait --for=create --timeout=60s node/joined");
    lab.kubectl("wait --for=condition=Ready --timeout=60s node/joined");
    lab.on("cp1", "kubeadm upgrade apply v1.34.3 --yes");
    lab.on("w1", "kubeadm upgrade node");
}

#[test]
fn a_cluster_with_ipv6_alone_carries_traffic() {
    let lab = Lab::bare_for(
        "api: {address: 'fd00:77::10'}
network: {pods: 'fd00:244::/56', services: 'fd00:96::/112'}
hosts: [{address: 'fd00:77::11', role: control-plane}, {address: 'fd00:77::21', role: worker}]",
    );
    lab.apply();
    lab.kubewright("verify").ok().says(&["the API answers at [fd00:77::10]:6443", "(2 paths)"]);
    assert_eq!(lab.apply(), [""; 0]);
}
