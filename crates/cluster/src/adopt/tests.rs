//! The layouts are given as the files that their makers leave on a host.

use kubewright_artifacts::{Sources, Store};
use kubewright_components::distribution::{K3S_AGENT_TOKEN, K3S_SERVER_TOKEN, layout};
use kubewright_components::{Cluster, Job, host_parts};
use kubewright_resources::host::{Key, Kind};
use kubewright_spec::{Architecture, Distribution, Spec};

use super::addons::{self, Addons};
use super::evidence::Evidence;
use super::{k3s, kubeadm, takeover};
use crate::Problem;
use crate::offline::imagined;
use crate::pki::{Authority, Tokens};

const TOKEN: &str = "K100000000000000000000000000000000000000000000000000000000000000000::server:ab%cd";

/// Everything is in the unit, and the agent's has a name of its own.
const FLAGS_SERVER: &str = "
@@ unit k3s
# /etc/systemd/system/k3s.service
[Service]
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStart=/usr/local/bin/k3s server --flannel-iface=eth0 --node-ip=192.0.2.11 --tls-san 192.0.2.10 \
--node-taint node-role.kubernetes.io/master=true:NoSchedule --disable servicelb --disable traefik
";
const FLAGS_AGENT: &str = "
@@ unit k3s-node
# /etc/systemd/system/k3s-node.service
[Service]
ExecStart=/usr/local/bin/k3s agent \\
  --server https://192.0.2.10:6443 \\
  --token ab%%cd \\
  --flannel-iface=eth0 --node-ip=192.0.2.21
";
/// The install script quotes each word, and the playbook around it adds a configuration file.
const SCRIPT_SERVER: &str = "
@@ /etc/rancher/k3s/config.yaml
cluster-init: true
tls-san: 192.0.2.11
kube-apiserver-arg: [audit-log-maxage=30]
@@ /etc/rancher/k3s/config.yaml.d/10-own.yaml
kube-apiserver-arg+: [--event-ttl=2h]
etcd-s3-secret-key: hunter2
@@ marks
/usr/local/bin/k3s-install.sh
/usr/local/bin/k3s-uninstall.sh
@@ unit k3s
# /etc/systemd/system/k3s.service
[Service]
EnvironmentFile=-/etc/systemd/system/k3s.service.env
ExecStart=/usr/local/bin/k3s \\
    server \\
\t'--cluster-cidr' \\
\t'10.52.0.0/16' \\

@@ /etc/systemd/system/k3s.service.env
K3S_TOKEN='changeme!'
K3S_KUBECONFIG_MODE='644'
HTTPS_PROXY='http://proxy.example:3128'
";

fn spec(kubernetes: &str, blocks: &str) -> Spec {
    let hosts = "[{address: 192.0.2.11, role: control-plane, interface: eth0}, {address: 192.0.2.21, role: worker, interface: eth0}]";
    let text = format!("apiVersion: kubewright/v1\nname: a\nkubernetes: {{{kubernetes}}}\nhosts: {hosts}\n{blocks}");
    Spec::parse(&text, "cluster.yaml".as_ref()).unwrap()
}

fn cluster(spec: &Spec) -> Cluster<'_> {
    let store = Store::open(Sources { cache: "unused".into(), bundle: None, search: None }).unwrap();
    imagined::cluster(spec, &store, Architecture::Amd64).unwrap()
}

fn said(problems: &[Problem]) -> Vec<String> {
    let key = |problem: &Problem| problem.remedy.as_ref().and_then(|remedy| remedy.split('`').nth(1).map(String::from));
    let line = |problem: &Problem| {
        format!(
            "{} -> {}",
            problem.message.split('`').nth(1).unwrap_or(&problem.message),
            key(problem).unwrap_or_default()
        )
    };
    problems.iter().map(line).collect()
}

fn k3s_losses(spec: &Spec, index: usize, evidence: &str) -> Vec<String> {
    let cluster = cluster(spec);
    let parts = host_parts(&cluster, &cluster.nodes[index]).unwrap();
    said(&k3s::losses(spec, index == 0, &Evidence::parse(evidence), &parts))
}

const NETWORK: &str = "network: {pods: 10.42.0.0/16, services: 10.43.0.0/16}";
const WITH_KUBE_VIP: &str = "api: {address: 192.0.2.10, provider: kube-vip}
loadBalancer: {provider: metallb, pools: [{name: first-pool, addresses: [192.0.2.80-192.0.2.90]}]}";

fn with_kube_vip() -> Addons {
    [(Job::Address, "kube-vip"), (Job::Balancer, "metallb")].into()
}

#[test]
fn k3s_that_is_told_everything_by_flags_is_taken_over_with_its_add_ons() {
    let spec = spec("distribution: k3s, k3s: {disable: [traefik]}", &format!("{WITH_KUBE_VIP}\n{NETWORK}"));
    let mut cluster = cluster(&spec);
    cluster.settled.kept = addons::kept(&spec, &with_kube_vip());
    assert_eq!(cluster.settled.kept.keys().copied().collect::<Vec<_>>(), [Job::Address, Job::Balancer]);
    assert_eq!(addons::rivals(&spec, &with_kube_vip()), []);
    assert_eq!(kubewright_components::inputs(&cluster).unwrap(), [], "nothing is fetched for what is kept");

    let authority = Authority::generate(Distribution::K3s, &Tokens::default()).unwrap();
    let [server, agent] = [(0, FLAGS_SERVER), (1, FLAGS_AGENT)].map(|(index, text)| {
        let (node, evidence) = (&cluster.nodes[index], Evidence::parse(text));
        let parts = host_parts(&cluster, node).unwrap();
        assert_eq!(k3s::losses(&spec, index == 0, &evidence, &parts), []);
        let claims = takeover::takeover(&cluster, node, (&evidence, &parts), &authority).unwrap().claims;
        claims.0.into_iter().map(|(key, _)| key).collect::<Vec<_>>()
    });
    assert!(server.contains(&Key::new(Kind::Unit, "k3s")) && server.iter().all(|key| key.kind != Kind::Pod));
    assert!(["k3s-agent", "k3s-node"].iter().all(|unit| agent.contains(&Key::new(Kind::Unit, unit))));
    assert!(agent.contains(&Key::new(Kind::File, "/etc/systemd/system/k3s-node.service")));
}

#[test]
fn each_setting_of_k3s_that_the_file_lacks_is_named_and_no_secret_is() {
    assert_eq!(Evidence::parse(SCRIPT_SERVER).maker(), "k3s-io/k3s-ansible");
    let expected = [
        "cluster-cidr: 10.52.0.0/16 -> network.pods",
        "etcd-s3-secret-key: … -> kubernetes.k3s.serverArgs",
        "kube-apiserver-arg: audit-log-maxage=30 -> kubernetes.k3s.serverArgs",
        "kube-apiserver-arg: event-ttl=2h -> kubernetes.k3s.serverArgs",
        "write-kubeconfig-mode: 644 -> kubernetes.k3s.serverArgs",
        "HTTPS_PROXY: … -> proxy",
    ];
    assert_eq!(k3s_losses(&spec("distribution: k3s", NETWORK), 0, SCRIPT_SERVER), expected);

    let blocks = "network: {pods: 10.52.0.0/16, services: 10.43.0.0/16}\ncontrolPlane: {apiServer: {args: {audit-log-maxage: 30, event-ttl: 2h}}}";
    let fuller = spec("distribution: k3s, k3s: {serverArgs: {write-kubeconfig-mode: '0644'}}", blocks);
    assert_eq!(k3s_losses(&fuller, 0, SCRIPT_SERVER), [expected[1], expected[5]]);
    // k3s would uninstall an add-on that it is told to leave out.
    let fewer = spec("distribution: k3s, k3s: {disable: [traefik]}", blocks);
    assert!(k3s_losses(&fewer, 0, SCRIPT_SERVER).contains(&"disable: [] -> kubernetes.k3s.disable".into()));
}

#[test]
fn the_tokens_of_k3s_are_kept() {
    let files = layout(Distribution::K3s).authority.iter().skip(2).map(|path| format!("\n@@ {path}\nkey"));
    let text = format!("{}\n@@ /var/lib/rancher/k3s/server/token\n{TOKEN}\n", files.collect::<String>());
    let authority = k3s::authority(&Evidence::parse(&text)).unwrap();
    assert_eq!(authority.file(K3S_SERVER_TOKEN).unwrap().trim(), TOKEN);
    assert_eq!(authority.file(K3S_AGENT_TOKEN).unwrap().trim(), TOKEN.replace("server", "node"));
}

fn server_manifest(flags: &str, volume: &str) -> String {
    format!(
        "\n@@ /etc/kubernetes/manifests/kube-apiserver.yaml
spec:
  containers: [{{image: 'registry.k8s.io/kube-apiserver:v1.34.3', command: [kube-apiserver, {flags}]}}]
  volumes: [{{hostPath: {{path: /etc/kubernetes/pki}}}}, {{hostPath: {{path: {volume}}}}}]"
    )
}

#[test]
fn each_setting_of_kubeadms_programs_that_the_file_lacks_is_named() {
    let flags =
        "'--authorization-mode=Node,RBAC', --audit-log-path=/var/log/audit/log, --encryption-provider-config=/e/k.yaml";
    let others = "
@@ /etc/kubernetes/manifests/etcd.yaml
spec: {containers: [{command: [etcd, --data-dir=/var/lib/etcd]}], volumes: [{hostPath: {path: /data/etcd}}]}
@@ kubelet arguments
/usr/bin/kubelet
--config=/var/lib/kubelet/config.yaml
--cgroups-per-qos=false
@@ kubelet configuration
{cgroupDriver: cgroupfs, rotateCertificates: true, syncFrequency: 0s, logging: {verbosity: 0}, serializeImagePulls: false}";
    let evidence = Evidence::parse(&(server_manifest(flags, "/var/log/audit") + others));
    let losses = |spec: &Spec| {
        let cluster = cluster(spec);
        said(&kubeadm::losses(
            &cluster,
            &cluster.nodes[0],
            &evidence,
            &host_parts(&cluster, &cluster.nodes[0]).unwrap(),
        ))
    };
    let expected = [
        "audit-log-path: /var/log/audit/log -> controlPlane.apiServer.args",
        "encryption-provider-config: /e/k.yaml -> controlPlane.encryptSecrets",
        "volume: /var/log/audit -> controlPlane.apiServer.volumes",
        "etcd keeps files in /data/etcd -> ",
        "cgroups-per-qos: false -> kubelet.args",
        "cgroupDriver: \"cgroupfs\" -> kubelet.config",
        "serializeImagePulls: false -> kubelet.config",
    ];
    assert_eq!(losses(&spec("distribution: kubeadm", "")), expected);
    let blocks =
        "controlPlane: {apiServer: {args: {audit-log-path: /var/log/audit/log}, volumes: [{path: /var/log/audit}]}}
kubelet: {args: {cgroups-per-qos: false}, config: {serializeImagePulls: false}}";
    assert_eq!(losses(&spec("distribution: kubeadm", blocks)), [expected[1], expected[3], expected[5]]);
}

#[test]
fn layouts_that_cannot_be_taken_over_are_named() {
    let unfit = |text: String| {
        kubeadm::unfit_layout(&Evidence::parse(&text)).into_iter().map(|it| it.message).collect::<Vec<_>>()
    };
    let kubespray = "'--etcd-servers=https://192.0.2.11:2379', --client-ca-file=/etc/kubernetes/ssl/ca.crt";
    let expected = [
        "its etcd, at https://192.0.2.11:2379, is not a static pod of kubeadm's",
        "its certificates are not where kubeadm puts them, but at /etc/kubernetes/ssl/ca.crt",
    ];
    assert_eq!(unfit(server_manifest(kubespray, "/a")), expected);
    assert_eq!(unfit(server_manifest("--secure-port=16443", "/a")), ["its API server listens on port 16443"]);
    let unit = "\n@@ unit kubelet\n# /lib/kubelet.service\nExecStart=a\n\n# /lib/d/10-kubeadm.conf\nExecStart=b\n\n# /etc/d/own.conf\nExecStart=c";
    let overriding: Vec<_> = Evidence::parse(unit).overriding_drop_ins().map(|it| it.message).collect();
    assert_eq!(overriding, ["/etc/d/own.conf replaces its unit's command"]);
}

#[test]
fn a_second_cni_or_balancer_is_never_installed() {
    let refused = |blocks, addons: &[(Job, &'static str)]| {
        addons::rivals(&spec("distribution: kubeadm", blocks), &addons.iter().copied().collect()).len()
    };
    assert_eq!(refused("network: {cni: calico}", &[(Job::Network, "calico")]), 0);
    assert_eq!(refused("network: {cni: none}", &[(Job::Network, "weave")]), 0);
    assert_eq!(refused("network: {cni: calico}", &[(Job::Network, "weave")]), 1);
    assert_eq!(refused("network: {cni: bridge}", &[(Job::Network, "flannel")]), 1);
    assert_eq!(refused("network: {cni: cilium}", &[]), 1);
    assert_eq!(refused(&format!("network: {{cni: none}}\n{WITH_KUBE_VIP}"), &[(Job::Balancer, "purelb")]), 1);
}

#[test]
fn an_edit_to_an_add_on_that_was_kept_shows() {
    let settings = |blocks: &str| Job::Balancer.settings(&spec("distribution: k3s", blocks));
    assert_eq!(settings(WITH_KUBE_VIP), settings(&format!("{WITH_KUBE_VIP}\nkubelet: {{args: {{v: 2}}}}")));
    assert_ne!(settings(WITH_KUBE_VIP), settings(&WITH_KUBE_VIP.replace(".90", ".91")));
}
