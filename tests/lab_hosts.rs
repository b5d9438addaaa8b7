//! One small cluster on hosts that are hardened, quirky and firewalled.
#![cfg(test)]

mod support;

use std::time::Instant;

use support::{Lab, eventually, report};

const HOSTS: [&str; 2] = ["cp1", "w1"];
const FILE: &str = "
hosts:
  - {address: 10.77.0.11, role: control-plane, ssh: {user: ops}}
  - address: 10.77.0.21
    role: worker
    ssh: {user: guarded}
controlPlane: {schedulable: true}
api: {address: 10.77.0.10}";

/// Calls functions of `harden.sh` on a host.
fn harden(lab: &Lab, host: &str, calls: &str) {
    lab.on(host, &format!("{}\n{calls}", include_str!("support/harden.sh")));
}

fn prepare(lab: &Lab) {
    std::thread::scope(|scope| {
        scope.spawn(|| harden(lab, "cp1", "harden 1; noisy_bash; use_ufw"));
        scope.spawn(|| harden(lab, "w1", "harden 2; noisy_fish; use_firewalld"));
    });
}

fn answers(lab: &Lab, address: &str, port: u16) -> bool {
    let connect = format!("exec 3<>/dev/tcp/{address}/{port}");
    lab.command(&["timeout", "1", "bash", "-c", &connect]).output().unwrap().status.success()
}

#[test]
fn hardened_and_quirky_hosts_just_work() {
    let started = Instant::now();
    let lap = |what: &str| report(&format!("{what} after {:.0?}", started.elapsed()));
    let lab = Lab::bare_for(FILE);
    prepare(&lab);
    lab.edit("user: guarded", "user: guarded, sudoPassword: {file: sudo-password}");
    let plain = lab.file();
    let with = |blocks: &str| lab.write_file(&format!("{plain}\nproxmox: [{{address: 10.77.0.21}}]\n{blocks}\n"));
    let firewalls =
        || [lab.on("cp1", "ufw status"), lab.on("w1", "firewall-cmd --get-policies; firewall-cmd --get-zones")];
    let before = firewalls();
    lap("quirky hosts");

    with("system: {packages: [no-such-package], modules: [no_such_module], sysctls: {vm.swappiness: 7}}");
    lab.kubewright("apply --yes").exits(2).says(&[
        "10.77.0.11: cannot install package no-such-package: E: Unable to locate",
        "10.77.0.21: cannot install package no-such-package",
        "10.77.0.11: cannot load module no_such_module",
        "10.77.0.21: cannot change sysctl vm/swappiness: it is read-only",
    ]);
    lab.on("cp1", "test ! -e /var/lib/kubewright");

    std::fs::write(lab.path("proxy-password"), "p@ss 'w%rd\n").unwrap();
    with(
        "system: {timeZone: Asia/Tokyo, packages: [ipset], sysctls: {net.ipv4.tcp_rmem: 4096 65536 999999}}
proxy: {http: 'http://10.77.0.1:3128', user: ops, password: {file: proxy-password}}",
    );
    // Another program holds dpkg's lock until the package is about to be installed, and for a while longer.
    harden(&lab, "w1", "hold_dpkg");
    // The only control-plane host, and so the whole lock, is rebooted on the way: `w1` has the files of its hypervisor.
    harden(&lab, "cp1", "pose_as_guest");
    harden(&lab, "w1", &format!("pose_as_hypervisor {}", lab.on("cp1", "cat /sys/class/net/eth0/address")));
    let container = lab.on("w1", "cat /etc/pve/lxc/200.conf");
    let built = std::thread::scope(|scope| {
        let apply = scope.spawn(|| lab.kubewright("apply --yes"));
        let is_asked = || lab.path("hosts/w1/var/tmp/reboot-200").exists();
        eventually("the reboot to be asked for", || (is_asked() || apply.is_finished()).then_some(()));
        lab.on("cp1", "systemd-run --quiet --on-active=100ms --timer-property=AccuracySec=10ms systemctl reboot");
        apply.join().unwrap().ok().says(&["container 200 on 10.77.0.21"])
    });
    assert!(!(built.stdout + &built.stderr).contains("p%40ss"));
    lap("built");
    lab.kubewright("verify").ok();
    assert_eq!(lab.apply(), [""; 0]);
    lap("verified and found unchanged");

    let environment = "tr '\\0' '\\n' </proc/$(pidof containerd)/environ";
    for host in HOSTS {
        let found = lab.on(host, "date +%Z; command -v ipset; cut -f3 /proc/sys/net/ipv4/tcp_rmem");
        assert_eq!(found, "JST\n/usr/sbin/ipset\n999999");
        let environment = lab.on(host, environment);
        assert!(environment.contains("HTTPS_PROXY=http://ops:p%40ss%20%27w%25rd@10.77.0.1:3128\n"), "{environment}");
        assert!(environment.contains("10.244.0.0/16,10.96.0.0/16,10.77.0.0/24"), "{environment}");
    }
    lab.on("cp1", "! grep -r stray-proxy /etc/kubernetes");
    // The API answers anyone. etcd and the kubelets answer only the cluster.
    assert!(answers(&lab, "10.77.0.10", 6443));
    for (address, port) in [("10.77.0.11", 2379), ("10.77.0.11", 10250), ("10.77.0.21", 10250)] {
        assert!(!answers(&lab, address, port), "{address}:{port} is open");
    }

    with("");
    let changes = lab.apply();
    assert!(changes.contains(&"w1: restart unit containerd".into()), "{changes:#?}");
    assert_eq!(lab.on("w1", &format!("date +%Z; {environment} | grep -ci proxy || :")), "UTC\n0");
    lap("settings undone");

    lab.kubewright("reset --yes").ok();
    assert_eq!(firewalls(), before);
    for host in HOSTS {
        lab.on(host, "test ! -e /usr/sbin/ipset && test ! -e /etc/kubewright");
    }
    assert_eq!(lab.on("w1", "cat /etc/pve/lxc/200.conf; ls /etc/pve"), format!("{container}\nlxc"));
    lap("reset");
}
