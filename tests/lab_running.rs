//! A running cluster of three control-plane hosts and a worker. Each test leaves it as it found it.
#![cfg(test)]

mod support;

use std::process::Command;

use support::{CONTROL_PLANE, HOSTS, Lab, Ran, eventually, report};

const NONE: [&str; 0] = [];

#[test]
fn a_second_apply_is_empty_and_restarts_nothing() {
    let lab = Lab::running();
    let receipts = || HOSTS.map(|host| lab.on(host, "cat /var/lib/kubewright/receipt"));
    let before = (HOSTS.map(|host| lab.processes(host)), receipts());
    assert!(before.0[0].contains("kube-apiserver"));
    assert_eq!(lab.kubewright("plan --check --output json").ok().changes(), NONE);
    // Each script that reaches a host goes through sudo, and so does the question at login.
    let trips =
        || HOSTS.map(|host| lab.on(host, "journalctl --sync; journalctl -t sudo -g COMMAND= -o json").lines().count());
    let earlier = trips();
    assert_eq!(lab.apply(), NONE);
    assert!(
        trips().iter().zip(earlier).all(|(now, then)| (1..=3).contains(&(now - then))),
        "{earlier:?}, {:?}",
        trips()
    );
    assert_eq!((HOSTS.map(|host| lab.processes(host)), receipts()), before);
}

#[test]
fn drift_shows_in_the_plan_and_is_repaired() {
    let lab = Lab::running();
    lab.on("w1", "systemctl stop kubelet; echo '# mine' >>/etc/containerd/config.toml; rm /opt/cni/bin/portmap");
    lab.on("cp2", "echo '# mine' >>/etc/kubernetes/manifests/kube-apiserver.yaml");
    lab.on("cp3", "sed -i 's/maxconn 4000/maxconn 400/' /etc/kubewright/haproxy.cfg");
    lab.kubectl("-n kube-system delete service kube-dns");
    let untouched = lab.processes("cp1");

    lab.kubewright("plan --check").exits(3).says(&["-# mine", "-  maxconn 400\n", "+  maxconn 4000\n"]);
    let planned = lab.kubewright("plan --output json").ok().changes();
    let expected = [
        "cp2: update file /etc/kubernetes/manifests/kube-apiserver.yaml",
        "cp2: restart static pod kube-apiserver",
        "cp3: update file /etc/kubewright/haproxy.cfg",
        "cp3: restart static pod haproxy",
        "w1: update file /etc/containerd/config.toml",
        "w1: restart unit containerd",
        "w1: create binary /opt/cni/bin/portmap",
        "w1: start unit kubelet",
        "cluster: create add-on CoreDNS",
    ];
    assert_eq!(planned, expected);
    assert_eq!(lab.on("w1", "systemctl is-active kubelet || :"), "inactive", "a plan changes nothing");

    assert_eq!(lab.apply(), expected);
    assert_eq!(lab.apply(), NONE);
    let but_dns = |processes: &str| processes.lines().filter(|line| !line.contains("coredns")).collect::<String>();
    assert_eq!(but_dns(&lab.processes("cp1")), but_dns(&untouched));
    // If the address has moved, its last holder's kube-proxy takes most of a minute to give up its connection.
    eventually("a verified cluster", || (lab.kubewright("verify").status == Some(0)).then_some(()));
}

#[test]
fn a_second_run_is_refused_until_the_first_has_lapsed() {
    let lab = Lab::running();
    // The first run takes the lock, and then waits for this host.
    lab.on("w1", "systemd-run --quiet --unit busy flock /run/kubewright.busy sleep infinity");
    let first = lab.start_apply();
    let (id, signal) = (first.id().to_string(), |name, id| Ran::of(Command::new("kill").args([name, id])).ok());
    let holder = format!("process {id},");
    eventually("the lock", || lab.on("cp3", "cat /run/kubewright.lock").contains(&holder).then_some(()));
    lab.kubewright("apply --yes").exits(2).says(&["another run is changing this cluster", &holder]);
    lab.kubewright("reset --yes").exits(2).says(&[&holder]);

    signal("-STOP", &id);
    let is_free = |host: &&str| lab.on(host, "flock -n /run/kubewright.lock echo free || :") == "free";
    eventually("the lock to lapse", || CONTROL_PLANE.iter().all(is_free).then_some(()));
    signal("-CONT", &id);
    let ended = first.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("the lock on the control-plane hosts was lost"));
    lab.on("w1", "systemctl stop busy");
    assert_eq!(lab.apply(), NONE);
}

#[test]
fn the_api_outlives_the_host_that_holds_its_address() {
    let lab = Lab::running();
    let [holder] = lab.holders()[..] else { panic!("held by {:?}", lab.holders()) };
    let gap = lab.api_gap(&["kubewright", "lab", "cut", holder]);
    report(&format!("with the holder of its address unplugged, the API was silent for {gap:?}"));

    // The others are still converged, but none may be disturbed: quorum has no member to spare.
    let address = lab.on(holder, "hostname -I").split(' ').next().unwrap().to_owned();
    let other = CONTROL_PLANE.into_iter().find(|host| *host != holder).unwrap();
    lab.on("w1", "systemctl stop kubelet");
    lab.on(other, "echo '# mine' >>/etc/kubernetes/manifests/etcd.yaml");
    let etcd = lab.on(other, "pgrep -x etcd");
    lab.kubewright("apply --yes").exits(1).says(&[&format!("{address}: cannot connect"), "1 of 3 members are down"]);
    assert_eq!(lab.on("w1", "systemctl is-active kubelet"), "active");
    assert_eq!(lab.on(other, "pgrep -x etcd"), etcd);
    assert_eq!(lab.on("w1", "grep -c via /etc/kubewright/routes"), "3", "a dead host keeps its routes");

    lab.lab(&["mend", holder]);
    eventually("a repair", || (lab.kubewright("apply --yes").status == Some(0)).then_some(()));
    assert_ne!(lab.on(other, "pgrep -x etcd"), etcd);
    eventually("one holder", || (lab.holders().len() == 1).then_some(()));
}

#[test]
fn a_host_whose_api_server_fails_gives_up_the_address() {
    let lab = Lab::running();
    let holder = eventually("a holder", || lab.holders().pop());
    lab.on(holder, "rm /etc/kubernetes/manifests/kube-apiserver.yaml");
    eventually("the address to move", || matches!(lab.holders()[..], [other] if other != holder).then_some(()));
    assert!(lab.apply().contains(&format!("{holder}: create file /etc/kubernetes/manifests/kube-apiserver.yaml")));
}

#[test]
fn the_cluster_comes_back_by_itself_after_every_host_loses_power() {
    let lab = Lab::running();
    lab.kubectl("create configmap survivor --from-literal=written=before");
    // On one host it comes in the middle of a restart.
    lab.on("cp2", "cd /etc/kubernetes/manifests; mkdir .retired; mv etcd.yaml kube-apiserver.yaml .retired");
    lab.lab(&[&["off"], &HOSTS[..]].concat());
    lab.lab(&[&["on"], &HOSTS[..]].concat());
    eventually("a verified cluster", || (lab.kubewright("verify").status == Some(0)).then_some(()));
    assert_eq!(lab.kubectl("get configmap survivor -o jsonpath={.data.written}"), "before");
    assert_eq!(lab.apply(), NONE);
}

#[test]
fn a_control_plane_that_is_wholly_down_is_started_together() {
    let lab = Lab::running();
    for host in CONTROL_PLANE {
        lab.on(host, "systemctl stop kubelet; pkill -9 -x etcd; pkill -9 -x kube-apiserver");
    }
    let plan = lab.kubewright("plan --output json").exits(1);
    assert_eq!(plan.json()["deferred"], true);
    assert_eq!(lab.apply(), CONTROL_PLANE.map(|host| format!("{host}: start unit kubelet")));
}

#[test]
fn labels_and_taints_are_added_changed_and_removed() {
    let lab = Lab::running();
    let original = lab.file();
    let taints = |node| lab.kubectl(&format!("get node {node} -o jsonpath={{.spec.taints[*]['key','value']}}"));
    let labels = || lab.kubectl("get node w1 -o jsonpath={.metadata.labels['disk','zone','theirs']}");
    lab.kubectl("label node w1 theirs=kept");
    assert_eq!(taints("cp1"), "node-role.kubernetes.io/control-plane");

    lab.edit("role: worker", "role: worker, labels: {disk: ssd, zone: 1.10}, taints: ['gpu=yes:NoSchedule']");
    assert_eq!(lab.apply(), ["w1: update Node w1"]);
    assert_eq!((labels(), taints("w1")), ("ssd 1.10 kept".into(), "gpu yes".into()));

    lab.edit("disk: ssd, zone: 1.10", "disk: hdd");
    lab.edit("gpu=yes", "gpu=no");
    lab.edit("\nhosts:", "\ncontrolPlane: {schedulable: true}\nhosts:");
    assert_eq!(lab.kubewright("apply --yes --limit w1 --output json").ok().changes(), ["w1: update Node w1"]);
    assert_eq!(lab.apply().len(), 3);
    assert_eq!((labels(), taints("w1"), taints("cp1")), ("hdd kept".into(), "gpu no".into(), String::new()));

    lab.write_file(&original);
    assert_eq!(lab.apply().len(), 4);
    assert_eq!((labels(), taints("w1")), ("kept".into(), String::new()));
}

#[test]
fn what_cannot_change_is_refused_by_name_and_a_dropped_host_is_left_running() {
    let lab = Lab::running();
    let original = lab.file();
    lab.edit("v1.34.3", "v1.33.4");
    lab.edit("cni: bridge", "cni: none\n  pods: 10.200.0.0/16");
    lab.edit("10.77.0.10", "10.77.0.9");
    lab.edit("role: worker", "role: worker, name: renamed");
    let keys = ["`kubernetes.version`", "`network.cni`", "`network.pods`", "`api.address`", "10.77.0.21: `name`"];
    lab.kubewright("apply --yes").exits(2).says(&keys);

    lab.write_file(&original);
    lab.edit("  - {address: 10.77.0.21, role: worker}\n", "");
    let plan = lab.kubewright("plan --output json").ok().says(&["node w1 is not in the cluster file"]);
    assert!(plan.changes().iter().all(|change| change.contains("update Node cp")), "{:?}", plan.changes());
    lab.kubewright("verify").exits(1).says(&["w1: it is not in the cluster file"]);
    lab.write_file(&original);
    lab.kubewright("reset --yes --limit cp2").exits(2).says(&["is a member of etcd"]);
}

#[test]
fn verify_cleans_up_and_render_shows_the_files_that_the_hosts_have() {
    let lab = Lab::running();
    let checks = lab.kubewright("verify --output json").ok().json();
    assert!(checks["checks"].as_array().unwrap().len() >= 8, "{checks}");
    assert_eq!(lab.kubectl("get pods,services --all-namespaces -l kubewright/verify -o name"), "");

    let folder = tempfile::tempdir().unwrap();
    lab.kubewright(&format!("render {}", folder.path().display())).ok();
    let rendered = |path: &str| std::fs::read_to_string(folder.path().join(path)).unwrap();
    assert_eq!(
        rendered("hosts/cp2/etc/kubewright/haproxy.cfg").trim(),
        lab.on("cp2", "cat /etc/kubewright/haproxy.cfg")
    );
    assert!(rendered("objects/nodes.yaml").contains("name: w1"));
    Ran::of(Command::new("grep").args(["-r", "PRIVATE KEY"]).arg(folder.path())).exits(1);
    let kubeconfig = lab.kubewright("kubeconfig --output json").ok().json();
    assert_eq!(kubeconfig["clusters"][0]["cluster"]["server"], "https://10.77.0.10:6443");
}
