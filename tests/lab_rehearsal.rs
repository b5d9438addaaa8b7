//! A user's own file on bare lab hosts: its addresses, its routers, and what `init` and `plan` make of the hosts.
#![cfg(test)]

mod support;

use std::fs;
use std::time::Instant;

use support::{Lab, Ran, eventually};

const HOSTS: &str = "hosts:
  - {address: 10.244.7.11, role: control-plane}
  - {address: 10.244.7.12, role: control-plane}
  - {address: 10.244.7.13, role: control-plane}
network: {pods: 10.200.0.0/16}";

/// What a load balancer would do on the first host: it dials each router, and announces an address to it.
const SPEAKER: &str = r#"
router id 10.244.7.11;
protocol device {}
protocol static { ipv4; route 198.51.100.1/32 blackhole; route 198.51.100.2/32 blackhole; route 198.51.100.3/32 blackhole; }
template bgp uplink { local as 64513; connect delay time 1; connect retry time 1; }
protocol bgp from uplink { neighbor 10.244.7.1 as 64512; ipv4 { import none; export where net = 198.51.100.1/32; }; }
protocol bgp from uplink {
  neighbor 10.244.7.250 port 1179 as 64513; direct; password "open sesame\"; ipv4 { import none; export where net = 198.51.100.2/32; };
}
protocol bgp from uplink { neighbor 203.0.113.9 as 65000; multihop; ipv4 { import none; export where net = 198.51.100.3/32; }; }
"#;

#[test]
fn a_rehearsal_has_the_files_routers_and_init_proposes_what_plan_accepts() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    fs::write(path("password"), "open sesame\\\n").unwrap();
    let lab = Lab::bare_for(&format!(
        "{HOSTS}
loadBalancer: {{provider: metallb, announce: bgp, pools: [{{name: public, addresses: [198.51.100.0/28]}}]}}
bgp:
  asn: 64513
  peers:
    - {{address: 10.244.7.1, asn: 64512}}
    - {{address: 10.244.7.250, asn: 64513, port: 1179, password: {{file: {}}}}}
    - {{address: 203.0.113.9, asn: 65000, multihop: true}}",
        path("password")
    ));
    // A second `lab up` finds the routers running.
    lab.lab(&["up", "--bare"]);

    fs::write(path("speaker.conf"), SPEAKER).unwrap();
    let host = lab.lab(&["status", "--output", "json"]).json()["hosts"][0]["pid"].to_string();
    let words = ["nsenter", "--net", "--target", &host, "bird", "-f", "-c", &path("speaker.conf"), "-s", &path("ctl")];
    let speaker = Speaker(lab.command(&words).spawn().unwrap());
    let started = Instant::now();
    eventually("a route from each router", || {
        let routes = Ran::of(&mut lab.command(&["ip", "route"])).ok().stdout;
        assert!(started.elapsed().as_secs() < 30, "{routes}\n{:?}", fs::read_to_string(lab.path("routers.log")));
        (1..=3).all(|last| routes.contains(&format!("198.51.100.{last} via 10.244.7.11"))).then_some(())
    });
    drop(speaker);

    // The hosts are in the usual pod network, and a router answers near the top of theirs.
    let (file, before) = (path("cluster.yaml"), lab.picture("cp1"));
    lab.kubewright(&format!("init -f {file} ops@10.244.7.11 ops@10.244.7.12 ops@cp3")).ok();
    let text = fs::read_to_string(&file).unwrap();
    for proposed in [
        "ssh:\n  user: ops\n",
        "{address: 10.244.7.11, role: control-plane, name: cp1, interface: eth0}",
        "{address: cp3, role: control-plane, name: cp3, interface: eth0, nodeAddresses: [10.244.7.13]}",
        "pods: 10.245.0.0/16",
        "address: 10.244.7.239\n",
        "[10.244.7.240-10.244.7.249]",
    ] {
        assert!(text.contains(proposed), "no `{proposed}` in:\n{text}");
    }
    // The lab's bundle has no MetalLB.
    fs::write(&file, text.split_once("loadBalancer:").unwrap().0).unwrap();
    let picture = ["Cluster home: kubeadm v1.", "10.244.7.239:6443", "cp3 (10.244.7.13)", "Node <name>"];
    lab.kubewright(&format!("plan -f {file}")).ok().says(&picture);
    lab.kubewright(&format!("render -f {file} {}", path("review"))).ok();
    assert!(fs::read_to_string(path("review/cluster.mmd")).unwrap().contains("cp3 (10.244.7.13)"));
    lab.assert_unchanged("cp1", &before);

    lab.write_file(lab.file().split_once("loadBalancer:").unwrap().0);
    lab.lab(&["up", "--bare"]);
    assert!(!Ran::of(&mut lab.command(&["ip", "address"])).ok().stdout.contains("203.0.113.9"));
    eventually("the routers to stop", || (!lab.path("routers.ctl").exists()).then_some(()));
}

/// Ends with the test, however that ends.
struct Speaker(std::process::Child);

impl Drop for Speaker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
