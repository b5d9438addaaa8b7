//! The settings of Kubernetes's own programs, and `registries`.

use crate::{assert_problems, file_with};

#[track_caller]
fn refused(blocks: &str, expected: &[&str]) {
    assert_problems(&file_with(blocks), expected);
}

#[test]
fn an_argument_may_have_dashes_and_several_values() {
    refused("controlPlane: {apiServer: {args: {--v: 2, profiling: false, api-audiences: [a, b]}}}", &[]);
    refused("controlPlane: {scheduler: {args: {--v: 2, v: 3}}}", &["`v` is already set"]);
    refused("controlPlane: {scheduler: {args: {profiling: }}}", &["profiling: has no value"]);
    refused("kubelet: {args: {v=2: x}}", &["is not an argument's name"]);
    refused("kubelet: {args: {v: \"1\\n2\"}}", &["is not one line"]);
}

#[test]
fn an_argument_leaves_other_settings_alone() {
    refused("controlPlane: {etcd: {args: {data-dir: /x}}}", &["etcd.args.data-dir: cannot be set here"]);
    refused("kubelet: {config: {maxpods: 5}}", &["did you mean `maxPods`?"]);
    refused("controlPlane: {apiServer: {args: {anonymous-auth: false}}}", &["fail their health checks"]);
    refused("kubelet: {config: {clusterDomain: a}}", &["use `dns.domain`"]);
    refused(
        "hosts: [{address: a, role: control-plane, kubelet: {args: {node-ip: 10.0.0.1}}}]",
        &["hosts[0].kubelet.args.node-ip: cannot be set here"],
    );
    refused(
        "kubernetes: {distribution: kubeadm, featureGates: {A: true}}\nkubelet: {args: {feature-gates: B=true}}",
        &["would hide `kubernetes.featureGates`"],
    );
    refused(
        "controlPlane: {encryptSecrets: true, apiServer: {args: {encryption-provider-config: /a}}}",
        &["cannot be used with `controlPlane.encryptSecrets`"],
    );
}

#[test]
fn a_file_has_one_source_and_a_place_of_its_own() {
    let files = |list: &str| format!("controlPlane: {{apiServer: {{files: [{list}]}}}}");
    refused(&files("{path: /etc/a, text: a}, {path: /etc/b, source: b}"), &[]);
    refused(&files("{path: /etc/a}"), &["exactly one of `source` and `text`"]);
    refused(&files("{path: /etc/kubernetes/pki/ca.key, text: a}"), &["would disturb `/etc/kubernetes/pki`"]);
    refused(&files("{path: /etc/../a, text: a}"), &["is not a plain path"]);
    refused(&files("{path: /etc/a, text: a}, {path: /etc/a/, text: b}"), &["is the same path"]);
}

#[test]
fn names_and_ports_are_checked() {
    refused("controlPlane: {sans: [API.example.com, '*.example.com', 'fd00::1']}\ndns: {domain: Home.Arpa.}", &[]);
    refused("controlPlane: {sans: ['a:6443']}", &["is not an IP address or a DNS name"]);
    refused("controlPlane: {oidc: {issuerUrl: 'http://a', clientId: b}}", &["is not an HTTPS URL"]);
    refused("network: {nodePorts: 32767-30000}", &["is not a range of ports"]);
    refused("network: {nodePorts: 80-32767}", &["holds port 2379"]);
}

#[test]
fn a_registry_is_named_as_images_name_it() {
    refused("registries: {Docker.io: {mirrors: [m.example, 'http://[fd00::1]:5000/v2/hub/']}}", &[]);
    refused("registries: {'https://a.example': {skipVerify: true}}", &["is not a registry"]);
    refused("registries: {docker.io: {plainHttp: true}, index.docker.io: {plainHttp: true}}", &["already set"]);
    refused("registries: {docker.io: {mirrors: ['https://a:b@m.example']}}", &["the value holds credentials"]);
    refused("registries: {a.example: {username: a}}", &["no `password`"]);
    refused("registries: {a.example: {plainHttp: true, ca: a.pem}}", &["reached by plain HTTP"]);
    refused("artifacts: {imageRepository: project/images}", &["cannot start an image's name"]);
}

#[test]
fn docker_has_only_plain_mirrors_of_its_hub() {
    let with =
        |block: &str| format!("hosts: [{{address: a, role: control-plane, runtime: docker}}]\nregistries: {block}");
    refused(&with("{docker.io: {mirrors: [m.example]}}"), &[]);
    refused(&with("{quay.io: {mirrors: [m.example]}}"), &["mirrors only for `docker.io`"]);
    refused(&with("{docker.io: {mirrors: [m.example/hub]}}"), &["no mirrors with a path"]);
}
