//! Hosts on which a cluster can't be built.
#![cfg(test)]

mod support;

use std::fs;

use support::{HOSTS, KUBEWRIGHT, Lab};

const ONE_HOST: &str = "hosts: [{address: 10.77.0.11, role: control-plane}]";

#[test]
fn preflight_names_every_problem_and_changes_nothing() {
    let lab = Lab::bare();
    lab.on("cp1", "systemd-run --quiet /usr/sbin/sshd -D -p 2379");
    lab.on("cp2", "ip route add 10.244.7.0/24 via 10.77.0.1; ip route replace 10.77.0.1 dev eth0");
    lab.on("cp3", "ip netns add cni-theirs");
    lab.on("w1", "ip address add 10.77.0.10/32 dev eth0; ip route del default");
    let before = HOSTS.map(|host| lab.picture(host));
    lab.kubewright("apply --yes").exits(2).says(&[
        "10.77.0.11: something listens on port 2379",
        "10.77.0.12: `network.pods` 10.244.0.0/16 overlaps its route to 10.244.7.0/24",
        "10.77.0.13: has containers that CNI plugins connect",
        "10.77.0.21: has no route that covers 10.96.0.0/16",
        "`api.address` 10.77.0.10 is in use by the machine with MAC",
        "Nothing was changed",
    ]);

    lab.on("cp2", "hostname cp1");
    lab.edit("role: worker", "role: worker, interface: eth7");
    let said = ["10.77.0.12: is named `cp1`, as 10.77.0.11 is", "10.77.0.21: has no interface `eth7`", "port 2379"];
    lab.kubewright("apply --yes").exits(2).says(&said);
    for (host, before) in HOSTS.iter().zip(&before) {
        lab.assert_unchanged(host, before);
    }
}

#[test]
fn a_host_that_cannot_be_reached_or_trusted_stops_a_founding() {
    let lab = Lab::bare();
    let before = lab.picture("cp1");
    lab.kubewright("plan").ok().says(&["10.77.0.11: accepted its new host key, ED25519 SHA256:"]);
    lab.lab(&["cut", "w1"]);
    lab.kubewright("apply --yes").exits(2).says(&["10.77.0.21: cannot connect", "Nothing was changed"]);
    lab.lab(&["mend", "w1"]);

    lab.edit("user: ops", "user: guarded");
    lab.kubewright("apply --yes").exits(2).says(&[
        "10.77.0.11: cannot become root",
        "10.77.0.21: cannot",
        "ssh.sudoPassword",
    ]);
    fs::write(lab.path("wrong"), "not-the-password\r\n").unwrap();
    lab.edit("user: guarded", "user: guarded\n  sudoPassword: {file: wrong}");
    let refused = lab.kubewright("apply --yes").exits(2).says(&["incorrect password"]);
    assert!(!refused.stderr.contains("not-the-password"));

    lab.edit("user: guarded", "user: root");
    lab.on("cp2", "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl reload ssh");
    lab.kubewright("apply --yes").exits(2).says(&["10.77.0.12: its SSH host key is not trusted"]);
    lab.assert_unchanged("cp1", &before);
}

#[test]
fn a_kubelet_that_cannot_start_gives_its_host_and_its_own_words() {
    let lab = Lab::bare_for(ONE_HOST);
    let override_it = "mkdir /etc/systemd/system/kubelet.service.d; cd /etc/systemd/system/kubelet.service.d
        printf '[Service]\\nExecStart=\\nExecStart=/usr/local/bin/kubelet --no-such-flag\\n' >broken.conf";
    lab.on("cp1", override_it);
    let failed = lab.kubewright("apply --yes --output json").exits(1).json();
    let [problem] = &failed["problems"].as_array().unwrap()[..] else { panic!("{failed}") };
    assert_eq!(problem["host"], "cp1");
    let message = problem["message"].as_str().unwrap();
    assert!(message.contains("kubelet keeps exiting") && message.contains("unknown flag: --no-such-flag"), "{message}");

    // Once it is mended, Kubewright finishes the job, this time from the host itself and with no SSH.
    lab.on("cp1", "rm -r /etc/systemd/system/kubelet.service.d");
    let there = lab.path("hosts/cp1/var/tmp");
    fs::copy(KUBEWRIGHT, there.join("kubewright")).unwrap();
    fs::copy(lab.path("artifacts/bundle.tar"), there.join("bundle.tar")).unwrap();
    fs::write(there.join("cluster.yaml"), lab.file().replace("10.77.0.11", "localhost")).unwrap();
    let local = "cd /var/tmp && PATH=$PWD:/usr/bin && kubewright apply --yes --bundle bundle.tar && kubewright verify";
    assert!(lab.on("cp1", local).contains("ok     a Service answers by its DNS name"));
}
