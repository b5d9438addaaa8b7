//! Taking over a cluster that stock kubeadm commands have built.
#![cfg(test)]

mod support;

use kubewright_artifacts::catalog;
use support::stock::{Shape, Stock, bring_k3s};
use support::{Lab, eventually, report};

const ADDED: &str = "  - {address: 10.77.0.22, role: worker}\n";

const KUBEADM: &str = "kubectl --kubeconfig /etc/kubernetes/admin.conf";
const K3S: &str = "k3s kubectl --cache-dir=/dev/null";

/// Each pod of the workload, with its address, its container and how often that has restarted.
fn workload(lab: &Lab, kubectl: &str) -> String {
    let pod = "{.metadata.uid} {.status.podIP} {.status.containerStatuses[0]['containerID','restartCount','ready']}";
    lab.on("cp1", &format!("{kubectl} get pods -l app=workload -o jsonpath=\"{{range .items[*]}}{pod}, {{end}}\""))
}

/// Starts a pod on each of so many `nodes`, and returns the [`workload`].
fn start_workload(lab: &Lab, kubectl: &str, nodes: usize) -> String {
    let pods = include_str!("fixtures/workload.yaml").replace("IMAGE", &catalog::probe_image().to_string());
    lab.on("cp1", &format!("echo '{pods}' | {kubectl} create -f -"));
    eventually("the workload", || Some(workload(lab, kubectl)).filter(|pods| pods.matches(" 0 true").count() == nodes))
}

#[test]
fn a_cluster_that_kubeadm_built_is_taken_over_while_its_workload_runs() {
    take_over_kubeadm(Shape(1, 1));
}

#[test]
#[ignore = "takes ten minutes"]
fn three_control_plane_hosts_that_kubeadm_joined_are_taken_over_in_turns() {
    take_over_kubeadm(Shape(3, 1));
}

fn take_over_kubeadm(shape: Shape) {
    let (lab, hosts) = (Shape(shape.0, 2).boot(), shape.hosts());
    lab.edit(ADDED, "");
    Stock::unpack(&lab, shape, "1.34.3").run(&lab, &["build"]);
    let (running, authority) =
        (start_workload(&lab, KUBEADM, hosts.len()), lab.on("cp1", "cat /etc/kubernetes/pki/ca.crt"));

    // Whatever the file would change is refused, and so is a takeover that was not asked for.
    lab.kubewright("apply --yes --adopt").exits(2).says(&["set up by kubeadm", "reach the API at 10.77.0.10:8443"]);
    lab.edit("provider: keepalived", "provider: keepalived, port: 8443");
    lab.on("w1", "echo 'maxPods: 50' >>/var/lib/kubelet/config.yaml");
    let lost = [
        "`service-cluster-ip-range: 10.96.0.0/12`",
        "`network.services`",
        "10.77.0.21: the kubelet runs with `maxPods: 50`",
    ];
    lab.edit("cni: bridge", "cni: bridge, services: 10.100.0.0/16");
    lab.kubewright("apply --yes --adopt").exits(2).says(&lost);
    lab.edit("10.100.0.0/16", "10.96.0.0/12");
    lab.edit("role: worker", "role: worker, kubelet: {config: {maxPods: 50}}");
    lab.kubewright("plan").ok().says(&[
        &format!("found kubeadm v1.34.3 with {} nodes at 10.77.0.10:8443", hosts.len()),
        "take over",
        "backup",
    ]);
    lab.kubewright("apply --yes").exits(2).says(&["pass `--adopt`"]);
    hosts.iter().for_each(|host| drop(lab.on(host, "test ! -e /var/lib/kubewright")));

    let taken = lab.kubewright("apply --yes --adopt").ok().says(&["backup from before the takeover"]);
    report(taken.stdout.trim());
    assert_eq!(workload(&lab, KUBEADM), running);
    assert_eq!(lab.on("w1", "cat /etc/kubernetes/pki/ca.crt"), authority);
    assert_eq!(lab.kubewright("plan --output json").ok().changes(), [""; 0]);

    lab.edit("hosts:\n", &format!("hosts:\n{ADDED}"));
    lab.apply();
    lab.kubewright("verify").ok().says(&[&format!("{0} of {0} ready", hosts.len() + 1)]);
}

/// Has `k3s_layouts.sh` set up a server and an agent as a `playbook` does, takes them over, and adds a server.
fn take_over_k3s(playbook: &str) {
    let added = "  - {address: 10.77.0.12, role: control-plane}\n";
    let hosts = format!(
        "hosts:\n  - {{address: 10.77.0.11, role: control-plane}}\n{added}  - {{address: 10.77.0.21, role: worker}}"
    );
    let lab = Lab::bare_on(
        "{distribution: k3s, k3s: {disable: [traefik, metrics-server, local-storage]}}",
        &format!(
            "controlPlane: {{schedulable: true}}\nnetwork: {{pods: 10.42.0.0/16, services: 10.43.0.0/16}}\n{hosts}"
        ),
    );
    let whole = lab.file();
    lab.edit(added, "");
    bring_k3s(&lab, &["cp1", "w1"]);
    for (host, role) in [("cp1", "server"), ("w1", "agent")] {
        lab.lab(&[
            "ssh",
            host,
            "--",
            "sh",
            "-c",
            include_str!("fixtures/k3s_layouts.sh"),
            "-",
            &format!("{playbook}_{role}"),
        ]);
    }
    let kept = || lab.on("cp1", "cd /var/lib/rancher/k3s/server; cat token tls/server-ca.crt");
    let (running, keys) = (start_workload(&lab, K3S, 2), kept());

    let taken = lab.kubewright("apply --yes --adopt").ok().says(&["found k3s", "backup from before the takeover"]);
    assert!(!taken.stderr.contains("ab%cd"));
    assert_eq!((workload(&lab, K3S), kept()), (running, keys));
    assert_eq!(lab.kubewright("plan --output json").ok().changes(), [""; 0]);
    assert_eq!(lab.on("w1", "systemctl is-active k3s-agent k3s-node || :"), "active\ninactive");
    lab.write_file(&whole);
    lab.apply();
    lab.kubewright("verify").ok().says(&["3 of 3 ready"]);
}

#[test]
#[ignore = "needs KUBEWRIGHT_LAB_IMAGES, with k3s"]
fn on_k3s_a_cluster_with_everything_in_its_units_is_taken_over() {
    take_over_k3s("flags");
}

#[test]
#[ignore = "needs KUBEWRIGHT_LAB_IMAGES, with k3s"]
fn on_k3s_a_cluster_of_the_install_script_is_taken_over() {
    take_over_k3s("script");
}
