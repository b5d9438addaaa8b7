//! On a host that has a containerd of its own: kubeadm's settings and `registries` take effect, change and are undone.
#![cfg(test)]

#[path = "offline/sites.rs"]
#[allow(dead_code, reason = "only the registry is used here")]
mod sites;
mod support;

use std::fs;
use std::process::{Child, Command, Stdio};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use sites::{PASSWORD, REGISTRY, Sites};
use support::{Lab, Ran, eventually};

const NONE: [&str; 0] = [];
const POLICY: &str = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [deletecollection]}]";
const SETTINGS: &str = r#"
controlPlane:
  encryptSecrets: true
  authorities: {kubernetes: {certificate: own.crt, key: {file: own.key}}}
  sans: [first.example.com]
  apiServer:
    args: {audit-policy-file: /etc/audit.yaml, audit-log-path: /var/log/audit/api.log}
    files: [{path: /etc/audit.yaml, source: audit.yaml}]
    volumes: [{path: /var/log/audit, writable: true}]
  scheduler: {args: {profiling: false}}
  etcd: {args: {quota-backend-bytes: 3000000000}}
  oidc: {issuerUrl: "https://10.77.0.1:8443", clientId: lab, usernamePrefix: "sso:", ca: sites/ca.pem}
kubelet: {config: {maxPods: 40}, args: {provider-id: 'lab://a "b" 1% $C'}}
network: {nodePorts: 20000-20100}
registries:
  10.77.0.1:5000: {username: puller, password: {file: password}, ca: sites/ca.pem}
  registry.invalid: {mirrors: ["https://10.77.0.1:5000/copies"]}
"#;

fn serves_name(lab: &Lab, name: &str) -> bool {
    Ran::of(&mut lab.command(&["kubectl", "--tls-server-name", name, "get", "--raw", "/readyz"])).status == Some(0)
}

fn restarts(changes: &[String]) -> Vec<&str> {
    let mut processes: Vec<_> = changes.iter().filter_map(|change| Some(change.split_once(": restart ")?.1)).collect();
    processes.sort_unstable();
    processes
}

/// Installs Debian's containerd as its package does, and starts a container in it.
fn bring_containerd(lab: &Lab, sites: &Sites) {
    let programs = sites.stock["programs"].as_array().unwrap();
    for name in ["containerd", "containerd-shim-runc-v2", "ctr", "runc"] {
        let program = programs.iter().find(|program| program["name"] == name).unwrap();
        let mut copy = lab.command(&["ssh", "root@cp1", &format!("install /dev/stdin /usr/bin/{name}")]);
        Ran::of(copy.stdin(fs::File::open(sites.blob(&program["digest"])).unwrap())).ok();
    }
    lab.on(
        "cp1",
        &format!(
            "set -e; mkdir /etc/containerd
printf 'version = 2\\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\"]\\n' >/etc/containerd/config.toml
printf '[Service]\\nType=notify\\nExecStart=/usr/bin/containerd\\nKillMode=process\\n' >/lib/systemd/system/containerd.service
systemctl start containerd
ctr images pull --skip-verify --user puller:{PASSWORD} {REGISTRY}/copies/shop:1
ctr run --detach --null-io {REGISTRY}/copies/shop:1 theirs sleep 9999"
        ),
    );
}

/// Writes what [`SETTINGS`] refers to, and returns the authority's certificate.
fn write_files(lab: &Lab) -> String {
    let (mut authority, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "our own");
    let certificate = authority.self_signed(&key).unwrap().pem();
    let files =
        [("audit.yaml", POLICY), ("password", PASSWORD), ("own.crt", &certificate), ("own.key", &key.serialize_pem())];
    for (name, text) in files {
        fs::write(lab.path(name), text).unwrap();
    }
    certificate
}

/// An OpenID Connect provider with the registry's certificate, and a token of its.
struct Issuer(Child, String);

impl Issuer {
    fn start(sites: &Sites) -> Self {
        let script = ["-c", include_str!("support/issuer.sh"), "issuer", "https://10.77.0.1:8443"];
        let token = Ran::of(Command::new("sh").args(script).current_dir(&sites.folder)).ok().stdout;
        let serve = "s_server -quiet -WWW -accept 10.77.0.1:8443 -cert registry.pem -key registry.key".split(' ');
        Self(
            Command::new("openssl").args(serve).current_dir(&sites.folder).stderr(Stdio::null()).spawn().unwrap(),
            token,
        )
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn settings_take_effect_and_follow_the_file() {
    let lab = Lab::bare_for("hosts: [{address: 10.77.0.11, role: control-plane, labels: {tier: dns}}]");
    lab.edit("cluster.local", "lab.internal");
    lab.edit("dns:", "dns:\n  domain: lab.internal\n  replicas: 1\n  nodeSelector: {tier: dns}");
    lab.write_file(&(lab.file() + SETTINGS));
    let (authority, sites) = (write_files(&lab), Sites::start(&lab));
    let images = sites.stock["images"].as_array().unwrap();
    let busybox = images.iter().find(|image| image["reference"].as_str().unwrap().contains("busybox")).unwrap();
    sites.push(busybox, &format!("{REGISTRY}/copies/shop:1").parse().unwrap());
    bring_containerd(&lab, &sites);
    let issuer = Issuer::start(&sites);
    let theirs =
        || lab.on("cp1", "ctr tasks ls; ctr namespaces ls; systemctl show -p MainPID containerd; command -v runc");
    let (before, container) = (lab.picture("cp1"), theirs());
    assert!(container.contains("RUNNING"), "{container}");

    let applied = lab.kubewright("apply --yes").ok();
    let login = lab.on("cp1", "sed -n 's/^auth = //p' /etc/kubewright-containerd/config.toml");
    let shown = applied.stdout + &applied.stderr;
    assert!(![PASSWORD, &login, "PRIVATE KEY", "secretbox"].iter().any(|secret| shown.contains(secret)), "{shown}");
    for (pod, image) in
        [("direct", format!("{REGISTRY}/copies/shop:1")), ("mirrored", "registry.invalid/shop:1".into())]
    {
        lab.kubectl(&format!("run {pod} --image {image} --image-pull-policy Always -- sleep 9999"));
    }
    assert_eq!(lab.apply(), NONE);
    lab.kubewright("verify").ok();
    let node = "get node cp1 -o jsonpath={.status.capacity.pods},{.spec.providerID}";
    let dns =
        "-n kube-system get deployment coredns -o jsonpath={.spec.replicas},{.spec.template.spec.nodeSelector.tier}";
    assert_eq!(lab.kubectl(node), r#"40,lab://a "b" 1% $C"#);
    assert_eq!(lab.kubectl(dns), "1,dns");
    lab.kubectl("wait --for condition=Ready --timeout 30s pod/direct pod/mirrored");
    assert_eq!(lab.on("cp1", "cat /etc/kubernetes/pki/ca.crt"), authority.trim());
    lab.kubectl("-n kube-public create secret generic sealed --from-literal a=plain-as-day");
    lab.on("cp1", "grep -rq k8s:enc:secretbox /var/lib/etcd && ! grep -rq plain-as-day /var/lib/etcd");
    assert!(serves_name(&lab, "first.example.com") && !serves_name(&lab, "second.example.com"));
    lab.kubectl("create service nodeport low --tcp 80 --node-port 20050");
    lab.kubectl("delete --raw /api/v1/namespaces/default/secrets");
    lab.on("cp1", "grep -q deletecollection /var/log/audit/api.log && pgrep -f 'etc[d] .*quota-backend-bytes=3'");

    lab.edit("first.example.com", "second.example.com");
    lab.edit("maxPods: 40", "maxPods: 50");
    lab.edit("  scheduler: {args: {profiling: false}}\n", "");
    lab.edit("\n  replicas: 1\n  nodeSelector: {tier: dns}", "");
    lab.edit("username: puller, password: {file: password}, ", "");
    assert_eq!(restarts(&lab.apply()), ["static pod kube-scheduler", "unit kubelet", "unit kubewright-containerd"]);
    assert!(serves_name(&lab, "second.example.com") && !serves_name(&lab, "first.example.com"));
    assert_eq!(lab.kubectl(dns), "2,");
    eventually("the kubelet's new setting", || lab.kubectl(node).starts_with("50,").then_some(()));
    lab.on("cp1", "! grep profiling /etc/kubernetes/manifests/kube-scheduler.yaml");

    fs::write(lab.path("audit.yaml"), POLICY.replace("deletecollection", "patch")).unwrap();
    assert_eq!(restarts(&lab.apply()), ["static pod kube-apiserver"]);
    lab.kubectl("annotate service low audited=yes");
    lab.on("cp1", "grep -q 'services/low.*\"verb\":\"patch\"' /var/log/audit/api.log");
    assert_eq!(lab.apply(), NONE);
    assert_eq!(lab.kubectl("-n kube-public get secret sealed -o jsonpath={.data.a}"), "cGxhaW4tYXMtZGF5");

    let login =
        "kubectl --kubeconfig /dev/null --server https://10.77.0.11:6443 --insecure-skip-tls-verify auth whoami";
    let whoami = Ran::of(lab.command(&login.split(' ').collect::<Vec<_>>()).args(["--token", &issuer.1]));

    let file = lab.file();
    lab.edit("encryptSecrets: true", "encryptSecrets: false");
    lab.edit("domain: lab.internal", "domain: other.internal");
    lab.edit("role: control-plane", "role: control-plane, runtime: crio");
    lab.edit("certificate: own.crt", "certificate: sites/ca.pem");
    let settled =
        ["`controlPlane.encryptSecrets`", "`dns.domain`", "`runtime`", "`controlPlane.authorities.kubernetes`"];
    lab.kubewright("plan").exits(2).says(&settled);
    lab.write_file(&file);

    lab.kubewright("reset --yes").ok();
    assert_eq!(theirs(), container);
    whoami.says(&["sso:ada"]);
    lab.on("cp1", "rm -r /var/log/audit");
    lab.assert_unchanged("cp1", &before);
}
