//! The networking components themselves, from the bundle of their images that `KUBEWRIGHT_LAB_IMAGES` names.
#![cfg(test)]

mod support;

use std::fs;
use std::process::Stdio;

use support::Lab;

const NONE: [&str; 0] = [];

/// A router on the lab's switch, which takes routes from every host.
const ROUTER: &str = r#"
router id 10.77.0.1;
protocol device {}
protocol kernel { ipv4 { export all; }; }
template bgp host { local 10.77.0.1 as 64512; passive; password "sesame"; ipv4 { import all; export none; }; }
protocol bgp cp1 from host { neighbor 10.77.0.11 as 64513; }
protocol bgp w1 from host { neighbor 10.77.0.21 as 64513; }
"#;

#[test]
#[ignore = "needs KUBEWRIGHT_LAB_IMAGES, with kube-vip, MetalLB, Flannel and Multus"]
fn each_component_carries_traffic_and_reset_clears_it_away() {
    assert!(std::env::var_os("KUBEWRIGHT_LAB_IMAGES").is_some(), "KUBEWRIGHT_LAB_IMAGES must name a bundle");
    let lab = Lab::bare_for(
        "hosts: [{address: 10.77.0.11, role: control-plane}, {address: 10.77.0.21, role: worker}]
api: {address: 10.77.0.10, provider: kube-vip}",
    );
    let (plain, before) = (lab.file(), ["cp1", "w1"].map(|host| (host, lab.picture(host))));
    fs::write(lab.path("bird.conf"), ROUTER).unwrap();
    fs::write(lab.path("bgp-password"), "sesame\n").unwrap();
    // `lab down` ends it.
    let mut bird = lab.command(&["bird", "-c"]);
    bird.arg(lab.path("bird.conf")).arg("-s").arg(lab.path("bird.ctl")).stdout(Stdio::null()).stderr(Stdio::null());
    assert!(bird.status().unwrap().success(), "this test needs BIRD 2");

    let on_segment = "pools: [{name: default, addresses: [10.77.0.80-10.77.0.90]}]";
    let routed = "announce: bgp, pools: [{name: default, addresses: [10.78.0.0/28]}],
  bgp: {asn: 64513, peers: [{address: 10.77.0.1, asn: 64512, password: {file: bgp-password}}]}";
    let set_ups = [
        ("{enabled: true}", format!("metallb, {on_segment}"), "10.77.0.8"),
        ("{enabled: true, mode: thick}", format!("metallb, {routed}"), "10.78.0."),
        ("{enabled: false}", format!("kube-vip, {on_segment}"), "10.77.0.8"),
    ];
    for (multus, balancer, address) in set_ups {
        lab.write_file(&format!(
            "{plain}\nnetwork: {{cni: flannel, multus: {multus}}}\nloadBalancer: {{provider: {balancer}}}\n"
        ));
        lab.apply();
        let verified = lab.kubewright("verify").ok().says(&["LoadBalancer", address]);
        assert_eq!(verified.stdout.contains("second interface"), multus.contains("true"));
        assert_eq!(lab.apply(), NONE);
        support::report(&format!("Multus {multus}, {balancer}\n{}", verified.stdout));
    }
    lab.kubewright("reset --yes").ok();
    for (host, before) in &before {
        lab.assert_unchanged(host, before);
    }
}
