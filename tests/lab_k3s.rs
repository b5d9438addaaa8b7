//! The promises on k3s, from the bundle with a real k3s and kube-vip that `KUBEWRIGHT_LAB_IMAGES` names.
#![cfg(test)]

mod support;

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use support::{CONTROL_PLANE, Lab, Ran, report};

const NONE: [&str; 0] = [];
/// Nothing in it may be taken for syntax.
const TOKEN: &str = "K10ab%cd $x \"q\"::a:b";
const CP2: &str = "  - {address: 10.77.0.12, role: control-plane}\n";
const CP3: &str = "  - {address: 10.77.0.13, role: control-plane}\n";
const DB: &str = "/var/lib/rancher/k3s/server/db";

fn bare(provider: &str, more_servers: &str, blocks: &str) -> Lab {
    assert!(std::env::var_os("KUBEWRIGHT_LAB_IMAGES").is_some(), "KUBEWRIGHT_LAB_IMAGES must name a bundle with k3s");
    Lab::bare_on(
        "{distribution: k3s, k3s: {disable: [traefik, metrics-server, local-storage]}}",
        &format!(
            "api: {{address: 10.77.0.10, provider: {provider}}}
hosts:
  - {{address: 10.77.0.11, role: control-plane}}
{more_servers}  - {{address: 10.77.0.21, role: worker, labels: {{disk: ssd}}}}
{blocks}"
        ),
    )
}

type Chapter<'a> = (&'a str, &'a dyn Fn(&Lab));

/// Runs each chapter, also after another has failed. All rest on the first.
fn tell(lab: &Lab, chapters: &[Chapter<'_>]) {
    let mut failed = Vec::new();
    for (index, (title, chapter)) in chapters.iter().enumerate() {
        let started = Instant::now();
        let passed = catch_unwind(AssertUnwindSafe(|| chapter(lab))).is_ok();
        report(&format!("k3s, {title}: {} after {:.0?}", if passed { "passed" } else { "FAILED" }, started.elapsed()));
        assert!(passed || index > 0);
        failed.extend((!passed).then_some(*title));
    }
    assert_eq!(failed, NONE);
}

fn k3s_process(lab: &Lab, host: &str) -> String {
    lab.on(host, "systemctl show --value --property=MainPID k3s k3s-agent")
}

fn assert_settled(lab: &Lab) {
    assert_eq!(lab.apply(), NONE);
    lab.kubewright("verify").ok();
    assert_eq!(lab.kubectl("get secret kept -o jsonpath={.data.from}"), "YmVmb3Jl");
}

fn found(lab: &Lab) {
    let built = lab.kubewright("apply --yes").ok();
    assert!(!built.stdout.contains("ab%cd") && !built.stderr.contains("ab%cd"));
    eprintln!("{}", built.stderr);
    lab.kubectl("create secret generic kept --from-literal=from=before");
    let first = k3s_process(lab, "cp1");
    assert_settled(lab);
    assert_eq!(k3s_process(lab, "cp1"), first);
    assert_eq!(lab.kubectl("get nodes -l disk=ssd -o name"), "node/w1");
}

#[test]
#[ignore = "needs KUBEWRIGHT_LAB_IMAGES, with k3s"]
fn on_k3s_a_server_on_sqlite_grows_into_etcd() {
    let lab = bare("keepalived", CP2, "");
    lab.edit("k3s: {", "k3s: {token: {file: token}, ");
    fs::write(lab.path("token"), TOKEN).unwrap();
    let (whole, before) = (lab.file(), lab.picture("cp2"));
    lab.edit(CP2, "");
    let reset = |lab: &Lab| {
        lab.kubewright("reset --yes").ok();
        lab.assert_unchanged("cp2", &before);
    };
    tell(
        &lab,
        &[
            ("founding on SQLite", &found),
            ("tokens", &keep_the_token),
            ("servicelb", &serve_at_a_nodes_address),
            ("growing", &|lab| grow(lab, &whole)),
            ("reset", &reset),
        ],
    );
}

/// The servers' token is on the server, for root alone, and no other is taken for it.
fn keep_the_token(lab: &Lab) {
    let holders = "grep -rlsF 'ab%c''d' /etc /var/lib/rancher/k3s/server /var/lib/kubewright";
    assert_eq!(lab.on("w1", &format!("{holders} || :")), "");
    assert_eq!(lab.on("cp1", &format!("{holders} | xargs stat -c '%a %U' | sort -u")), "600 root");
    fs::write(lab.path("token"), "another").unwrap();
    let refused = lab.kubewright("apply --yes");
    fs::write(lab.path("token"), TOKEN).unwrap();
    refused.exits(2).says(&["`kubernetes.k3s.token` is not the token of the running cluster"]);
    lab.kubewright("reset --yes --limit cp1").exits(2).says(&["only database"]);
}

fn serve_at_a_nodes_address(lab: &Lab) {
    lab.kubectl("-n kube-system expose deployment coredns --name=ready --type=LoadBalancer --port=8181");
    let fetch = "curl -fsSm1 --retry 15 --retry-delay 1 --retry-all-errors http://10.77.0.21:8181/ready";
    Ran::of(&mut lab.command(&Vec::from_iter(fetch.split(' ')))).ok().says(&["OK"]);
}

/// A reinstalled agent comes back in the same run, whichever password the API remembers for its name.
fn grow(lab: &Lab, whole: &str) {
    lab.on("cp1", &format!("test -s {DB}/state.db && ! test -e {DB}/etcd/member"));
    lab.lab(&["wipe", "w1"]);
    lab.kubectl("delete -n kube-system secret w1.node-password.k3s");
    lab.kubectl("create -n kube-system secret generic w1.node-password.k3s --from-literal=hash=stale");
    lab.write_file(whole);
    eprintln!("{}", lab.kubewright("apply --yes").ok().says(&["API outage"]).stderr);
    assert_settled(lab);
    for host in ["cp1", "cp2"] {
        let no_way_in = "! grep -rE '^(cluster-init|server):' /etc/rancher/k3s/config.*";
        lab.on(host, &format!("test -d {DB}/etcd/member/wal && {no_way_in}"));
    }
}

#[test]
#[ignore = "needs KUBEWRIGHT_LAB_IMAGES, with k3s and kube-vip"]
fn on_k3s_three_servers_keep_their_data_through_day_two() {
    let lab = bare("kube-vip", &[CP2, CP3].concat(), "network: {cni: bridge}\ncontrolPlane: {encryptSecrets: true}");
    let before = lab.picture("w1");
    let remove = |lab: &Lab| {
        lab.kubewright("remove w1 --yes").ok();
        lab.assert_unchanged("w1", &before);
        assert!(!lab.kubectl("get -n kube-system secrets -o name").contains("w1.node-password"));
    };
    tell(
        &lab,
        &[
            ("founding on etcd", &found),
            ("replacing the founder", &replace_the_founder),
            ("a bad flag", &misconfigure),
            ("upgrading", &upgrade),
            ("a cold start", &start_cold),
            ("removing an agent", &remove),
        ],
    );
}

/// Without its data, the founder starts no cluster.
fn replace_the_founder(lab: &Lab) {
    lab.on("cp1", &format!("systemctl stop k3s && rm -r {DB} && systemctl start --no-block k3s"));
    let refusal = "journalctl -u k3s | grep -q 'does not start without'";
    lab.on("cp1", &format!("for _ in $(seq 20); do ! {refusal} || exit 0; sleep 0.5; done; exit 1"));
    lab.kubewright("apply --yes").exits(2).says(&["its data is gone"]);
    eprintln!("{}", lab.kubewright("apply --yes --replace cp1").ok().stderr);
    assert_settled(lab);
}

fn misconfigure(lab: &Lab) {
    let (original, before) = (lab.file(), k3s_process(lab, "cp2"));
    lab.edit("controlPlane: {", "controlPlane: {apiServer: {args: {no-such-flag: 1}}, ");
    let failed = lab.kubewright("apply --yes");
    lab.write_file(&original);
    eprintln!("{}", failed.exits(1).says(&["no-such-flag", "was rolled back"]).stderr);
    assert_eq!(k3s_process(lab, "cp2"), before);
}

/// To the version that `KUBEWRIGHT_LAB_K3S_NEXT` names, which the bundle must hold too.
fn upgrade(lab: &Lab) {
    let Ok(next) = std::env::var("KUBEWRIGHT_LAB_K3S_NEXT") else {
        return eprintln!("skipped: no upgrade is tried without KUBEWRIGHT_LAB_K3S_NEXT");
    };
    lab.edit("distribution: k3s", &format!("distribution: k3s, version: {next}"));
    eprintln!("{}", lab.kubewright("apply --yes").ok().stderr);
    assert_eq!(lab.kubectl("get nodes -o jsonpath={.items[*].status.nodeInfo.kubeletVersion}"), [&*next; 4].join(" "));
    assert_eq!(lab.apply(), NONE);
}

/// No server is ready without another, so all must be started before any is waited for.
fn start_cold(lab: &Lab) {
    CONTROL_PLANE.iter().for_each(|host| drop(lab.on(host, "systemctl stop k3s")));
    lab.kubewright("apply --yes --parallel 1").ok();
    lab.kubewright("status").ok();
}

#[test]
#[ignore = "needs KUBEWRIGHT_LAB_IMAGES, with k3s"]
fn on_k3s_wiped_hosts_come_back_from_a_backup_with_their_secrets() {
    let lab = bare("keepalived", "", "controlPlane: {encryptSecrets: true}");
    lab.edit("k3s: {", "k3s: {datastore: etcd, ");
    tell(&lab, &[("founding", &found), ("restoring", &|lab| restore(lab, &["cp1", "w1"])), ("renewing", &renew)]);
}

fn restore(lab: &Lab, wiped: &[&str]) {
    let backup = lab.path("backup").display().to_string();
    lab.kubewright(&format!("backup {backup}")).ok();
    wiped.iter().for_each(|host| drop(lab.lab(&["wipe", host])));
    eprintln!("{}", lab.kubewright(&format!("restore {backup} --yes")).ok().stderr);
    assert_settled(lab);
}

fn renew(lab: &Lab) {
    let certificates = || {
        [("cp1", "server/tls/serving-kube-apiserver.crt"), ("w1", "agent/client-kubelet.crt")]
            .map(|(host, file)| lab.on(host, &format!("sha256sum /var/lib/rancher/k3s/{file}")))
    };
    let before = certificates();
    lab.kubewright("certs renew --yes").ok();
    assert!(certificates().iter().zip(&before).all(|(now, before)| now != before));
    assert_eq!(lab.apply(), NONE);
}
