//! One table for each group of rules. A case lists all of its problems, so follow-on noise fails it.

use crate::{assert_problems, file_with};

pub(crate) const DUAL_STACK: &str =
    "network: {pods: [10.244.0.0/16, 'fd00:244::/56'], services: [10.96.0.0/16, 'fd00:96::/112']}";

/// Checks each case, put in place of the `%` in `template`.
#[track_caller]
pub(crate) fn table(template: &str, cases: &[(&str, &[&str])]) {
    for (case, expected) in cases {
        assert_problems(&file_with(&template.replace('%', case)), expected);
    }
}

#[test]
fn shapes() {
    table(
        "%",
        &[
            ("apiVersion: v1", &["apiVersion: `v1` is not a known choice; use `kubewright/v1`"]),
            ("name:", &["name: is required"]),
            ("name: a.b", &["is not a DNS label"]),
            ("name: !vault x", &["`!` tag"]),
            ("name: {{ cluster }}", &["a block is not allowed here"]),
            ("name: a\nname: b", &["`name` is already set on line 1"]),
            ("hosts: []", &["hosts: is required"]),
            (
                "hosts: [10.77.0.11]",
                &["hosts[0]: a single value is not allowed here; write a block with `address` and `role`"],
            ),
            ("netwrok: {cni: none}", &["netwrok: unknown key; did you mean `network`?"]),
            ("network: {cni: brigde}", &["did you mean `bridge`?"]),
            ("network: {pod: 10.1.0.0/16, services: 10.244.0.0/16}", &["did you mean `pods`?"]),
            ("controlPlane: {schedulable: maybe}", &["write `true` or `false`"]),
            ("ssh: {<<: text}", &["can only merge blocks"]),
            ("ssh: {port: 0}", &["from 1 to 65535"]),
            ("ssh: {user: -oProxyCommand=x, jump: a b}", &["ssh.user", "ssh.jump"]),
            ("ssh: {key: ~ops/key}", &["is not a file's path"]),
            ("dns: {corefile: ''}", &["is blank"]),
        ],
    );
}

#[test]
fn versions() {
    table(
        "kubernetes: {distribution: kubeadm, version: %}",
        &[
            ("1.32.0", &[]),
            ("v1.36.9", &[]),
            ("1.30", &["`1.30` has no patch number; write all three numbers, such as `v1.30.0`"]),
            ("latest", &["is not a version"]),
            ("1.31.9", &["use a version from 1.32 to 1.36"]),
            ("1.37.0", &["1.37 is not supported"]),
            ("v1.34.3+k3s1", &["is not a kubeadm release"]),
        ],
    );
}

#[test]
fn one_host() {
    table(
        "hosts: [{role: control-plane, %}]",
        &[
            ("address: My_Alias", &[]),
            ("address: 'fe80::1%eth0'", &[]),
            ("address: -F", &["cannot be passed to SSH"]),
            ("address: \"a\\u0007\"", &["cannot be passed to SSH"]),
            ("address: ops@node", &["a user goes in `ssh.user`"]),
            ("address: 'node:22'", &["a port in `ssh.port`"]),
            ("address: 10.77.0.256", &["is not an IP address"]),
            ("address: 10.244.3.1", &["lies in the default `network.pods` (`10.244.0.0/16`)"]),
            ("address: localhost, ssh: {user: ops}", &["has no effect on a local host"]),
            ("address: a, name: a_b", &["is not a node name"]),
            ("address: a, interface: sixteen-letters0", &["is not an interface name"]),
            (
                "address: a, labels: {a/b/c: d, e: f g}",
                &["is not a label key", "labels.e: the value is not a label value"],
            ),
            ("address: a, taints: ['a=b', '=b:NoExecute']", &["has no known effect", "is not a taint"]),
            ("address: a, taints: ['a=1:NoExecute', 'a:NoSchedule', 'a=2:NoExecute']", &["taints[2]: is the same key"]),
            ("address: a, nodeAddresses: [10.77.0.1/24]", &["is not an IP address"]),
            ("address: a, nodeAddresses: [127.0.0.1]", &["loopback"]),
            ("address: a, nodeAddresses: [10.96.0.9]", &["lies in the default `network.services`"]),
            ("address: a, nodeAddresses: [10.77.0.1, 10.77.0.2]", &["is the same family"]),
            ("address: a, nodeAddresses: ['fd00::1']", &["has no IPv6 CIDR"]),
        ],
    );
    table(
        &format!("{DUAL_STACK}\nhosts: [{{role: control-plane, address: a, nodeAddresses: [%]}}]"),
        &[("10.77.0.1, 'fd00::1'", &[]), ("10.77.0.1", &["the cluster is dual stack"])],
    );
}

#[test]
fn roles() {
    table(
        "hosts: [{address: a, role: %}]\ncontrolPlane: {schedulable: false}",
        &[
            ("worker", &["has no control-plane host"]),
            ("control-plane", &["nothing could run"]),
            ("master", &["use `control-plane` or `worker`"]),
        ],
    );
}

#[test]
fn duplicates() {
    table(
        "hosts: [{role: control-plane, %}]",
        &[
            ("address: a}, {role: worker, address: A, ssh: {port: 22}", &["hosts[1].address: is the same machine"]),
            ("address: 'fd00::1'}, {role: worker, address: 'fd00:0::1'", &["is the same machine"]),
            ("address: localhost}, {role: worker, address: b, local: true", &["is the same machine"]),
            ("address: 10.0.0.1}, {role: worker, address: 10.0.0.1, ssh: {port: 23}", &[]),
            ("address: 10.0.0.1}, {role: worker, address: 10.0.0.1, ssh: {jump: gate}", &[]),
            ("address: a, name: n}, {role: worker, address: b, name: N", &["is the same name as `hosts[0].name`"]),
            ("address: 10.0.0.1}, {role: worker, address: b, nodeAddresses: [10.0.0.1]", &["is already used"]),
            (
                "address: a, nodeAddresses: [10.0.0.1]}, {role: worker, address: b, nodeAddresses: [10.0.0.1]",
                &["hosts[1].nodeAddresses[0]: `10.0.0.1` is already used at `hosts[0].nodeAddresses[0]`"],
            ),
            ("address: '-'}, {role: worker, address: '-'", &["cannot be passed", "cannot be passed"]),
        ],
    );
}

#[test]
fn networks() {
    table(
        "network: {%}",
        &[
            ("pods: 10.1.0.0/24, services: 10.2.0.0/28", &[]),
            ("pods: 11.0.0.0/8, services: 10.96.0.0/12", &[]),
            ("pods: 'fd00:244::/48', services: 'fd00:96::/108'", &[]),
            ("pods: 10.244.1.0/16", &["has host bits set; write `10.244.0.0/16`"]),
            ("pods: 10.244.0.0", &["is not a CIDR"]),
            ("pods: 010.244.0.0/16", &["is not a CIDR"]),
            ("pods: 10.244.0.0/25", &["is too small"]),
            ("pods: 12.0.0.0/7", &["is too large"]),
            ("pods: 224.1.0.0/16", &["includes multicast addresses"]),
            ("pods: 10.96.0.0/12", &["network.pods[0]: `10.96.0.0/12` overlaps the default `network.services`"]),
            (
                "pods: 10.1.0.0/16, services: 10.1.8.0/24",
                &["network.services[0]: `10.1.8.0/24` overlaps `network.pods`"],
            ),
            ("pods: [10.1.0.0/16, 10.2.0.0/16]", &["several CIDRs of one family"]),
            ("pods: 'fd00:244::/56'", &["is IPv6, but `network.services` is IPv4 by default"]),
            ("services: 10.96.0.0/29", &["is too small"]),
            ("services: 10.96.0.0/11", &["use a CIDR from /12 to /28"]),
            ("pods: 'fd00:244::/47', services: 'fd00:96::/64'", &["from /48 to /64", "from /108 to /124"]),
            (
                "pods: [10.1.0.0/16, 'fd00:1::/56'], services: ['fd00:2::/112', 10.2.0.0/16]",
                &["is IPv6 then IPv4, but"],
            ),
        ],
    );
    table(
        "network: {pods: %}\nhosts: [{address: a, role: control-plane}, {address: b, role: worker}]",
        &[("10.1.0.0/23", &[]), ("10.1.0.0/24", &["has room for 1 of 2"])],
    );
}

#[test]
fn api() {
    table(
        "api: {%}",
        &[
            ("port: 443", &["api.address: is required"]),
            ("address: '10.77.0.10:6443'", &["the port goes in `api.port`"]),
            ("address: 10.77.0.11", &["is a host's address"]),
            ("address: 10.77.0.11, provider: external", &[]),
            ("address: 10.96.0.5", &["lies in the default `network.services`"]),
            ("address: 0.0.0.0", &["unspecified"]),
            ("address: 'fd00::10'", &["has no IPv6 CIDR"]),
            ("address: api.example.com", &["is a DNS name"]),
            ("address: api.example.com, provider: extrenal", &["did you mean `external`?"]),
            ("address: 10.77.0.10, port: 6440", &["is taken"]),
            ("address: 10.77.0.10, port: 10250", &["is taken"]),
            ("address: 10.77.0.10, port: 10250, provider: external", &[]),
            ("address: 10.77.0.10, keepalived: {routerId: 256, image: a b}", &["from 1 to 255", "image reference"]),
            ("address: 10.77.0.10, provider: external, keepalived: {routerId: 1}", &["has no effect"]),
            ("address: 10.77.0.10, announce: bgp", &["`keepalived` does not speak BGP"]),
        ],
    );
}

#[test]
fn balancers() {
    table(
        "loadBalancer: {%, pools: [{name: a, addresses: [10.77.0.80]}]}",
        &[
            ("provider: none", &["loadBalancer.pools: has no effect"]),
            ("provider: servicelb", &["needs `kubernetes.distribution: k3s`", "loadBalancer.pools"]),
            ("provider: cilium", &["needs `network.cni: cilium`"]),
            ("provider: calico", &["only by BGP", "needs `network.cni: calico`"]),
        ],
    );
    table(
        "api: {address: 10.77.0.10}\nloadBalancer: {provider: metallb, pools: [%]}",
        &[
            ("", &["needs addresses"]),
            ("{name: a, addresses: [10.77.0.80 - 10.77.0.90, 10.77.1.0/24, 10.77.0.91]}", &[]),
            ("{name: a, addresses: [10.77.0.5-10.77.0.10]}", &["api.address: `10.77.0.10` lies in"]),
            ("{name: a, addresses: [10.77.0.11]}", &["hosts[0].address: `10.77.0.11` lies in"]),
            ("{name: a, addresses: [10.77.1.0/24, 10.77.1.255-10.77.2.9]}", &["overlaps"]),
            ("{name: a, addresses: [10.244.9.0/24]}", &["overlaps the default `network.pods`"]),
            ("{name: a, addresses: [10.77.0.90-10.77.0.80, 10.77.0.80-90]}", &["backwards", "in full"]),
            ("{name: a, addresses: ['10.77.0.80-fd00::1', 'fd00::/120']}", &["mixes", "no IPv6 CIDR"]),
            ("{name: a, addresses: [10.77.0.80]}, {name: a, addresses: [10.77.0.81]}", &["same name"]),
        ],
    );
}
