//! The rules about CNIs, load balancers, BGP and add-ons.

use crate::assert_problems;
use crate::rules::{DUAL_STACK, table};

const HOSTS: &str = "hosts: [{address: 10.77.0.11, role: control-plane, labels: {rack: a}}, \
                     {address: 10.77.0.21, role: worker, labels: {rack: b}}]";
const PEER: &str = "address: 10.77.0.1, asn: 64512";
const POOLS: &str = "pools: [{name: a, addresses: [10.77.0.80]}]";
const API_BY_BGP: &str = "api: {address: 10.77.0.10, provider: kube-vip, announce: bgp}";

#[test]
fn the_example_of_the_design_is_valid() {
    assert_problems(include_str!("fixtures/networked.yaml"), &[]);
}

#[test]
fn blocks_of_components_that_are_not_chosen() {
    table(
        "%",
        &[
            ("network: {calico: {dataplane: iptables}}", &["network.calico: has no effect without `cni: calico`"]),
            ("network: {cni: calcio, calico: {mtu: 1400}}", &["did you mean `calico`?"]),
            ("network: {multus: {mode: thick}}", &["without `enabled: true`"]),
            ("network: {multus: {enabled: false}}", &[]),
            ("network: {cni: cilium, cilium: {bgp: {enabled: false, asn: 1}}}", &["bgp.asn: has no effect"]),
            ("api: {address: 10.77.0.10, kubeVip: {interface: eth0}, bgp: {asn: 1}}", &["api.kubeVip", "api.bgp"]),
            (
                "loadBalancer: {metallb: {mode: frr}, interfaces: [eth0], bgp: {asn: 1}}",
                &["metallb", "interfaces", "bgp"],
            ),
            ("hosts: [{address: a, role: control-plane, routerId: 1.1.1.1}]", &["routerId: has no effect"]),
        ],
    );
}

#[test]
fn kube_vip_for_the_api() {
    table(
        "api: {address: 10.77.0.10, provider: kube-vip, %}",
        &[
            ("kubeVip: {version: v1.2.3, leaseDuration: 5, renewDeadline: 3, retryPeriod: 1, env: {port: 1}}", &[]),
            ("port: 8443", &["must be 6443"]),
            ("kubeVip: {leaseDuration: 3, retryPeriod: 3}", &["1.2 times", "is not more than `renewDeadline`"]),
            ("announce: bgp", &["bgp.asn: is required", "cannot start without a peer"]),
            ("announce: bgp, bgp: {asn: 1}, kubeVip: {env: {bgp_peers: '10.77.0.1:2'}}", &[]),
            ("announce: bgp, bgp: {asn: 1, peers: [{address: 10.77.0.1, asn: 2, holdTime: 9}]}", &["cannot honour"]),
            (
                "announce: bgp, bgp: {asn: 1, peers: [{address: 10.77.0.1, asn: 2, nodeSelector: {a: b}}]}",
                &["no peer selects"],
            ),
        ],
    );
}

#[test]
fn peers() {
    let balancer = format!("loadBalancer: {{provider: metallb, announce: bgp, {POOLS}}}");
    table(
        &format!("{HOSTS}\n{balancer}\nbgp: {{asn: 1, peers: [{{asn: 2, %}}]}}"),
        &[
            ("address: 10.77.0.1, port: 1179, multihop: true, holdTime: 9, localAsn: 3, password: {env: A}", &[]),
            ("address: 10.77.0.1, password: hunter2", &["never hold the secret itself"]),
            ("address: 10.77.0.80", &["lies in `loadBalancer.pools[0].addresses[0]`"]),
            ("address: 'fd00::1'", &["speaks BGP only over IPv4"]),
            ("address: 10.77.0.1, keepaliveTime: 90", &["less than the hold time", "`native` mode cannot honour"]),
            ("address: 10.77.0.1, sourceAddress: 10.77.0.99", &["several hosts dial"]),
            ("address: 10.77.0.1}, {asn: 2, address: 10.77.0.1", &["is the same peer"]),
            ("address: 10.77.0.1}, {asn: 2, name: b, address: 10.77.0.1", &["MetalLB would twice dial"]),
        ],
    );
    table(
        &format!(
            "{HOSTS}\nnetwork: {{cni: cilium, cilium: {{bgp: {{asn: 1, peers: [{{{PEER}, nodeSelector: {{rack: a}}}}, \
             {{address: 10.77.0.2, asn: 2, %}}]}}}}}}"
        ),
        &[
            ("nodeSelector: {rack: a}", &[]),
            ("nodeSelector: {rack: b}", &[]),
            ("multihop: true", &["one group of peers"]),
        ],
    );
}

#[test]
fn two_speakers() {
    let bgp = format!("{HOSTS}\nbgp: {{asn: 1, peers: [{{{PEER}}}]}}");
    table(
        &format!("{bgp}\n{API_BY_BGP}\nloadBalancer: {{announce: bgp, {POOLS}, provider: %}}"),
        &[
            ("metallb", &["kube-vip for the API and MetalLB would both dial `10.77.0.1` from `10.77.0.11`"]),
            ("metallb, metallb: {nodeSelector: {rack: b}}", &[]),
            ("metallb, bgp: {peers: [{address: 10.77.0.2, asn: 2}]}", &[]),
            ("metallb, bgp: {peers: [{address: 10.77.0.1, asn: 2, nodeSelector: {rack: b}}]}", &[]),
            (
                "metallb, bgp: {peers: [{address: 10.77.0.1, asn: 2, nodeSelector: {rack: a}, \
                 sourceAddress: 10.77.0.99}]}",
                &[],
            ),
            (
                "metallb, bgp: {peers: [{address: 10.77.0.1, asn: 2, nodeSelector: {rack: a}, \
                 sourceAddress: 10.77.0.11}]}",
                &["both dial"],
            ),
            ("kube-vip", &[]),
            ("kube-vip, bgp: {peers: [{address: 10.77.0.2, asn: 2, port: 1179}]}", &["cannot honour"]),
            ("kube-vip, bgp: {asn: 2}", &["both dial"]),
        ],
    );
    let metallb = format!("loadBalancer: {{provider: metallb, announce: bgp, {POOLS}}}");
    table(
        &format!("{bgp}\n{metallb}\nnetwork: {{cni: calico, calico: {{bgp: {{%}}}}}}"),
        &[("enabled: true", &["Calico and MetalLB"]), ("peers: []", &[]), ("", &[])],
    );
    table(
        &format!(
            "{bgp}\nnetwork: {{cni: calico, calico: {{bgp: {{asn: 3}}}}}}\n\
             loadBalancer: {{announce: bgp, {POOLS}, provider: %}}"
        ),
        &[
            ("calico", &[]),
            ("calico, bgp: {asn: 4}", &["is also set in `network.calico.bgp`"]),
            ("metallb, bgp: {peers: [{address: 10.77.0.21, asn: 2}]}", &["BIRD holds port 179"]),
        ],
    );
}

#[test]
fn pools() {
    let head = format!("{DUAL_STACK}\nbgp: {{asn: 1, peers: [{{name: r, {PEER}}}]}}");
    table(
        &format!("{head}\nloadBalancer: {{provider: metallb, pools: [{{name: a, addresses: [10.77.1.0/24%}}]}}"),
        &[
            (", 'fd00::/120'], autoAssign: false, avoidBuggyIPs: true, namespaces: [a], interfaces: [eth0]", &[]),
            ("], announce: bgp, peers: [r], communities: ['1:2'], aggregationLength: 24", &[]),
            (", 'fd00::/120'], announce: bgp", &["`native` mode cannot announce"]),
            ("], communities: ['1:2']", &["has no effect without `announce: bgp`"]),
            (
                "], announce: bgp, communities: [x, 'large:1:2:3', '1:65536']",
                &["name of a", "large", "is not a BGP community"],
            ),
            ("], announce: bgp, aggregationLength: 23, aggregationLengthV6: 64", &["use 24 or more", "without IPv6"]),
            ("], announce: bgp, peers: [s], localPref: 5", &["no peer is named", "own AS"]),
        ],
    );
    table(
        "loadBalancer: {provider: kube-vip, pools: [{name: a, addresses: [10.77.0.80], %}",
        &[
            ("namespaces: [a]}], interfaces: [eth0]", &[]),
            ("namespaces: [a, b]}]", &["once in each"]),
            ("autoAssign: false}]", &["`kube-vip` cannot honour"]),
            ("}], interfaces: [eth0, eth1]", &["one interface"]),
        ],
    );
    table(
        &format!("loadBalancer: {{provider: metallb, {POOLS}, metallb: {{tolerations: [%]}}}}"),
        &[
            ("{operator: Exists}, {key: a, value: b, effect: NoSchedule}", &[]),
            ("{value: a}, {key: a, operator: Exists, value: b}", &["has no `key`", "`operator: Equal`"]),
        ],
    );
}

#[test]
fn calico() {
    table(
        "network: {cni: calico, calico: {%}}",
        &[
            ("pools: {ipv4: {cidr: 10.244.0.0/20, blockSize: 24, encapsulation: IPIP, nodeSelector: all()}}", &[]),
            ("pools: {ipv4: {cidr: 192.168.0.0/16, blockSize: 19}}", &["is not within", "use 20 to 32"]),
            ("pools: {ipv4: {cidr: 10.244.0.0/27}}", &["does not fit"]),
            ("pools: {ipv6: {nat: true}}", &["has no IPv6 CIDR"]),
            ("bgp: {enabled: false}, pools: {ipv4: {encapsulation: None}}", &["needs BGP"]),
            ("version: v3.28.0, dataplane: nftables", &["3.29"]),
        ],
    );
    table(
        "network: {cni: calico, pods: 'fd00:244::/56', services: 'fd00:96::/112', calico: {%}}",
        &[("pools: {ipv6: {encapsulation: IPIP}}", &["cannot carry IPv6"]), ("mtu: 1200", &["too small for IPv6"])],
    );
}

#[test]
fn cilium() {
    table(
        "network: {cni: cilium, cilium: {%}}",
        &[
            (
                "routing: native, kubeProxyReplacement: true, loadBalancer: {mode: hybrid, algorithm: maglev}, \
                 devices: [eth+]",
                &[],
            ),
            ("kubeProxyReplacement: true, loadBalancer: {mode: dsr}", &["through a VXLAN tunnel"]),
            ("loadBalancer: {algorithm: maglev}", &["when it replaces kube-proxy"]),
            ("routing: native, tunnelProtocol: geneve", &["without `routing: tunnel`"]),
            ("hubble: {ui: true}", &["needs `relay: true`"]),
            ("values: {kubeProxyReplacement: true, routingMode: tunnel}", &["contradicts"]),
            ("values: {a: !vault b, a: c}", &["`!` tag", "already set"]),
            ("version: 1.17.0, bgp: {asn: 1}", &["1.18"]),
        ],
    );
    table(
        &format!(
            "loadBalancer: {{provider: cilium, {POOLS}}}\nnetwork: {{cni: cilium, cilium: {{kubeProxyReplacement: %}}}}"
        ),
        &[("true", &[]), ("false", &["can only announce on layer 2"])],
    );
    table(
        "loadBalancer: {provider: cilium, interfaces: [eth0], pools: [{name: a, addresses: ['fd00:80::/120']}]}\n\
         network: {cni: cilium, pods: [10.244.0.0/16, 'fd00:244::/56'], services: [10.96.0.0/16, 'fd00:96::/112'], \
         cilium: {kubeProxyReplacement: true, %}}",
        &[
            ("devices: [eth+]", &[]),
            ("devices: [eth1]", &["not among `network.cilium.devices`"]),
            ("version: 1.18.2", &["too old for announcing IPv6"]),
        ],
    );
}

#[test]
fn kube_proxy() {
    table(
        "network: {%}",
        &[
            ("cni: none, kubeProxy: {mode: none}", &[]),
            ("kubeProxy: {mode: none}", &["nothing else would make Services work"]),
            ("cni: calico, calico: {dataplane: ebpf}, kubeProxy: {mode: ipvs}", &["is set to replace"]),
            ("cni: calico, kubeProxy: {mode: nftables}", &["does not work with Calico's `iptables`"]),
            ("cni: calico, calico: {dataplane: ebpf}, kubeProxy: {config: {a: b}}", &["is not installed"]),
            ("kubeProxy: {config: {mode: ipvs, conntrack: {maxPerCore: 0}}}", &["config.mode: cannot be set here"]),
        ],
    );
}

#[test]
fn multus_networks() {
    table(
        "network: {multus: {enabled: true, networks: [{name: a, config: %}]}}",
        &[
            ("{plugins: [{type: bridge}]}}, {name: a, namespace: b, config: {type: macvlan}", &[]),
            ("{type: macvlan}}, {name: a, config: {type: macvlan}", &["is the same name"]),
            ("{master: eth0}", &["does not name its plugin"]),
            ("'{type'", &["is not valid JSON"]),
        ],
    );
}

#[test]
fn addons() {
    table(
        "addons: [{name: a, %}]",
        &[
            (&format!("chart: 'https://example.com/a.tgz', sha256: {}, values: {{a: 1}}", "A0".repeat(32)), &[]),
            ("manifest: 'https://example.com/a.yaml'", &["sha256: is required"]),
            ("manifest: 'https://me:hunter2@example.com/a.yaml'", &["the value holds credentials"]),
            ("chart: 'oci://example.com/a'", &["is not an HTTP URL"]),
            ("chart: charts/a", &["is not a packaged chart"]),
            ("manifest: a.yaml, values: {a: 1}", &["has no effect without `chart`"]),
            ("manifest: a.yaml, chart: a.tgz", &["has both"]),
            ("manifest: a.yaml}, {name: a", &["has nothing to install", "is the same name"]),
        ],
    );
}
