//! What hosts of each operating system are given, from their facts.
#![cfg(test)]

mod common;

use common::{SECRET, cluster, cluster_with_inputs, files, spec};
use kubewright_components::{Cluster, Family, Os, Platform, host_parts};
use kubewright_resources::host::Resource;

const WORKER: usize = 3;

fn keys(cluster: &Cluster<'_>, node: usize, part: &str) -> Vec<String> {
    let parts = host_parts(cluster, &cluster.nodes[node]).unwrap().into_iter().filter(|found| found.name == part);
    parts.flat_map(|part| part.resources).map(|resource| resource.key().to_string()).collect()
}

/// What a worker with `os` gets that a plain one does not.
fn extras(blocks: &str, swap: bool, os: Os) -> Vec<String> {
    let plain = keys(&cluster(&spec("")), WORKER, "system");
    let spec = spec(blocks);
    let mut cluster = cluster(&spec);
    (cluster.nodes[WORKER].quirks.swap, cluster.nodes[WORKER].quirks.os) = (swap, os);
    keys(&cluster, WORKER, "system").into_iter().filter(|key| !plain.contains(key)).collect()
}

fn os(release: &str, kernel: &str, absent: &[&str]) -> Os {
    let absent_modules = absent.iter().map(ToString::to_string).collect();
    Os { family: Family::of(release), kernel: kernel.into(), absent_modules, ..Os::default() }
}

#[test]
fn a_family_is_known_by_its_release_file() {
    for (release, family) in [
        ("VERSION_ID=\"13\"\nID=debian", Family::Debian),
        ("ID=ubuntu\nID_LIKE=debian", Family::Debian),
        ("ID=raspbian\r\n", Family::Debian),
        ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"", Family::RedHat),
        ("ID=\"ol\"\nID_LIKE=\"fedora\"", Family::RedHat),
        ("ID=\"opensuse-leap\"\nID_LIKE=\"suse opensuse\"", Family::Suse),
        ("ID=manjaro\nID_LIKE=arch", Family::Arch),
        ("ID=gentoo", Family::Other),
    ] {
        assert_eq!(Family::of(release), family, "{release}");
    }
}

#[test]
fn each_family_gets_its_own_packages_and_only_for_what_it_lacks() {
    let rocky = os("ID=rhel", "6.12.0-55.el10_0.x86_64", &["br_netfilter"]);
    assert_eq!(extras("", false, rocky), ["package kernel-modules-extra-6.12.0-55.el10_0.x86_64"]);
    let oracle = os("ID=fedora", "6.12.0-1.el10uek.x86_64", &["br_netfilter"]);
    assert_eq!(extras("", false, oracle), ["package kernel-uek-modules-extra-6.12.0-1.el10uek.x86_64"]);
    assert_eq!(extras("", false, os("ID=rhel", "5.14.0-570.el9_6.aarch64", &[])), [""; 0]);

    let pi = os("ID=ubuntu", "5.15.0-1061-raspi", &["vxlan"]);
    assert_eq!(extras("", false, pi.clone()), [""; 0]);
    let both = ["package linux-modules-extra-5.15.0-1061-raspi", "package linux-modules-extra-raspi"];
    assert_eq!(extras("network: {cni: none}", false, pi), both);

    for (release, parser, zones) in [("ID=sles", "apparmor-parser", "timezone"), ("ID=arch", "apparmor", "tzdata")] {
        let bare = Os { lacks_apparmor_parser: true, lacks_time_zones: true, ..os(release, "", &[]) };
        let expected = [format!("package {parser}"), format!("package {zones}"), "setting time-zone".into()];
        assert_eq!(extras("system: {timeZone: Europe/Berlin}", false, bare), expected);
    }
}

#[test]
fn swap_and_selinux_give_way_unless_they_are_kept_or_are_the_machines() {
    let os = Os { has_selinux: true, swap_services: vec!["dphys-swapfile".into()], ..Os::default() };
    let expected = [
        "file /etc/systemd/system/dphys-swapfile.service.d/kubewright-swap.conf",
        "file /etc/systemd/system/swap.d/kubewright-swap.conf",
        "setting swap",
        "setting selinux",
    ];
    assert_eq!(extras("", true, os.clone()), expected);
    assert_eq!(extras("system: {swap: keep, selinux: keep}", true, os.clone()), ["package container-selinux"]);
    let in_lxc = ["file /etc/systemd/system/kubewright-container.service", "unit kubewright-container"];
    assert_eq!(extras("", true, Os { platform: Platform::Lxc, ..os }), in_lxc);
}

#[test]
fn only_k3s_needs_to_run_programs_from_var() {
    let spec = spec("");
    let mut k3s = spec.clone();
    k3s.kubernetes.distribution = kubewright_spec::Distribution::K3s;
    for (spec, is_needed) in [(&spec, false), (&k3s, true)] {
        let mut cluster = cluster(spec);
        cluster.nodes[WORKER].quirks.os.has_noexec_var = true;
        assert_eq!(keys(&cluster, WORKER, "system").contains(&"unit kubewright-exec".into()), is_needed);
    }
}

#[test]
fn the_files_own_modules_and_settings_persist_and_network_manager_keeps_off() {
    let spec = spec("system: {modules: [nvme-tcp, overlay], sysctls: {net.ipv4.conf.eth0/7.rp_filter: 2}}");
    let mut cluster = cluster(&spec);
    cluster.nodes[WORKER].quirks.os.has_network_manager = true;
    let files = files(&cluster, WORKER, &["modules-load", "sysctl.d", "NetworkManager"]);
    for line in [
        "\noverlay\nbr_netfilter\nnvme_tcp\n\n",
        "\nnet/ipv4/conf/eth0.7/rp_filter = 2\n",
        "\nmatch-device=interface-name:cni0;interface-name:kube-ipvs0\nmanaged=0\n",
    ] {
        assert!(files.contains(line), "no {line:?} in {files}");
    }
}

#[test]
fn a_firewall_is_opened_for_just_the_chosen_components() {
    let rules = |blocks: &str, node: usize| {
        let spec = spec(blocks);
        let mut cluster = cluster(&spec);
        cluster.nodes[node].quirks.os.has_ufw = true;
        let rules = keys(&cluster, node, "firewall").into_iter().map(|rule| rule.replace("ufw rule ", ""));
        // One peer of each role stands for all.
        rules.filter(|rule| !rule.contains("10.77.0.13") && !rule.contains("10.244")).collect::<Vec<_>>().join("\n")
    };
    let balancer = "loadBalancer: {provider: metallb, pools: [{name: a, addresses: [10.77.0.80/30]}]}";
    let cases = [
        ("api: {address: 10.77.0.10, port: 8443}".to_owned(), 0),
        (format!("network: {{cni: flannel, kubeProxy: {{mode: ipvs}}}}\n{balancer}"), WORKER),
        ("network: {cni: calico, calico: {pools: {ipv4: {encapsulation: IPIP}}}}".into(), WORKER),
        ("network: {cni: cilium, cilium: {tunnelProtocol: geneve}}".into(), WORKER),
    ];
    insta::assert_snapshot!(cases.map(|(blocks, node)| format!("{blocks}\n{}\n", rules(&blocks, node))).join("\n"));
    assert_eq!(rules("system: {firewall: keep}", 0), "");
}

#[test]
fn firewalld_gets_policies_and_keeps_them_while_the_peers_are_unknown() {
    let spec = spec("network: {pods: [10.244.0.0/16, 'fd00:244::/56'], services: [10.96.0.0/16, 'fd00:96::/112']}");
    let mut cluster = cluster(&spec);
    cluster.nodes[0].quirks.os.has_firewalld = true;
    let policies = files(&cluster, 0, &["firewalld"]);
    insta::assert_snapshot!(policies);
    cluster.peers = None;
    assert_eq!(files(&cluster, 0, &["firewalld"]), policies);
    assert!(host_parts(&cluster, &cluster.nodes[0]).unwrap().iter().any(|it| it.name == "firewall" && it.deferred));
}

#[test]
fn the_proxy_is_passed_by_for_the_cluster_and_its_password_is_a_secret() {
    let spec = spec(
        "api: {address: 10.77.0.10}
proxy: {http: 'proxy.lan:3128/', user: 'a b', password: {env: PASSWORD}, noProxy: ['*.lan']}",
    );
    let mut cluster = cluster_with_inputs(&spec).unwrap();
    cluster.nodes[WORKER].quirks.os.segments = vec!["10.77.0.16/28".parse().unwrap()];
    let resources = host_parts(&cluster, &cluster.nodes[WORKER]).unwrap().into_iter().flat_map(|part| part.resources);
    let holders: Vec<_> = resources
        .filter_map(|resource| if let Resource::File(file) = resource { Some(file) } else { None })
        .filter(|file| file.text.contains(&SECRET[..6]))
        .collect();
    let [file] = &holders[..] else { panic!("{holders:?}") };
    assert!(file.secret && file.mode == 0o600);
    assert!(file.text.contains("\nhttps_proxy='http://a%20b:s3cr3t%2Dp4ss@proxy.lan:3128'\n"), "{}", file.text);
    let direct = "localhost,127.0.0.1,::1,.svc,.cluster.local,10.77.0.10,w1,10.244.0.0/16,10.96.0.0/16,\
        10.77.0.16/28,10.77.0.11,10.77.0.12,10.77.0.13,.lan";
    assert!(file.text.contains(&format!("\nNO_PROXY='{direct}'\n")), "{}", file.text);
}
