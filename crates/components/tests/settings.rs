//! The settings of Kubernetes's own programs, and the images' repository.
#![cfg(test)]

mod common;

use std::collections::BTreeMap;
use std::path::Path;

use common::{cluster, cluster_with_inputs, files, spec};
use kubewright_components::{api_parts, host_parts, manifest};
use kubewright_resources::api::Part;
use kubewright_resources::host::Resource;
use kubewright_spec::Spec;

/// What each process of the first host is started from.
fn sources(blocks: &str) -> BTreeMap<String, Vec<String>> {
    let spec = spec(blocks);
    let cluster = cluster(&spec);
    let parts = host_parts(&cluster, &cluster.nodes[0]).unwrap();
    let resources = || parts.iter().flat_map(|part| &part.resources);
    let source = |path: &String| match resources().find(|resource| resource.path() == Some(path))? {
        Resource::File(file) => Some(file.text.clone()),
        Resource::Generated(generated) => generated.from.clone(),
        _ => None,
    };
    let processes = resources().filter_map(|resource| match resource {
        Resource::Unit(process) | Resource::StaticPod(process) => Some(process),
        _ => None,
    });
    processes.map(|process| (process.name.clone(), process.inputs.iter().filter_map(source).collect())).collect()
}

#[test]
fn a_setting_restarts_only_what_reads_it() {
    let policy = |text| format!("controlPlane: {{apiServer: {{files: [{{path: /etc/policy, text: {text}}}]}}}}");
    for (before, after, restarted) in [
        ("", "controlPlane: {apiServer: {args: {v: 2}}}", "kube-apiserver"),
        ("", "controlPlane: {controllerManager: {args: {v: 2}}}", "kube-controller-manager"),
        ("", "controlPlane: {scheduler: {volumes: [{path: /srv}]}}", "kube-scheduler"),
        ("", "controlPlane: {etcd: {args: {snapshot-count: 9}}}", "etcd"),
        ("", "controlPlane: {oidc: {issuerUrl: 'https://a.example', clientId: b}}", "kube-apiserver"),
        ("", "controlPlane: {sans: [a.example]}", ""),
        ("", "network: {nodePorts: 20000-20100}", "kube-apiserver"),
        ("", "kubelet: {config: {maxPods: 9}}", "kubelet"),
        ("", "kubelet: {args: {v: 2}}", "kubelet"),
        ("", "dns: {replicas: 1}", ""),
        (&policy("a"), &policy("b"), "kube-apiserver"),
    ] {
        let (was, now) = (sources(before), sources(after));
        let changed: Vec<_> = now.keys().filter(|name| was[*name] != now[*name]).map(String::as_str).collect();
        assert_eq!(changed.join(" "), restarted, "{after}");
    }
}

#[test]
fn the_example_reaches_kubeadm_and_the_kubelet() {
    let spec = Spec::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/kubeadm-settings.yaml")).unwrap();
    let cluster = cluster(&spec);
    let (plane, worker) =
        (files(&cluster, 0, &["kubeadm.yaml", "audit"]), files(&cluster, 1, &["kubelet/config.yaml"]));
    insta::assert_snapshot!(plane + &worker);
}

#[test]
fn a_kubelet_argument_stays_one_word_of_text() {
    let spec = spec(r#"kubelet: {args: {provider-id: 'a "b" 100% $HOME \n'}}"#);
    let unit = files(&cluster(&spec), 0, &["kubelet.service"]);
    assert!(unit.contains(r#"$KUBELET_EXTRA_ARGS "--provider-id=a \"b\" 100%% $$HOME \\n""#), "{unit}");
}

#[test]
fn the_repository_is_in_every_image_name() {
    for blocks in [
        "api: {address: 10.77.0.10, provider: keepalived}\nnetwork: {cni: calico}",
        "api: {address: 10.77.0.10, provider: kube-vip}\nnetwork: {cni: flannel, multus: {enabled: true}}
loadBalancer: {provider: metallb, pools: [{name: a, addresses: [10.77.0.80/30]}]}",
        "network: {cni: cilium}\nloadBalancer: {provider: kube-vip, pools: [{name: a, addresses: [10.77.0.80/30]}]}",
    ] {
        let spec = spec(&format!("{blocks}\nartifacts: {{imageRepository: ghcr.io/own}}"));
        let Some(cluster) = cluster_with_inputs(&spec) else { return };
        let parts = api_parts(&cluster).unwrap();
        let mut images: Vec<_> = parts.iter().flat_map(Part::objects).flat_map(manifest::images).collect();
        let resources = host_parts(&cluster, &cluster.nodes[0]).unwrap().into_iter().flat_map(|part| part.resources);
        images.extend(resources.filter_map(|resource| match resource {
            Resource::Image(image, _) => Some(image),
            _ => None,
        }));
        assert!(images.len() > 8, "{images:?}");
        for image in images.iter().map(ToString::to_string) {
            assert!(image.starts_with("ghcr.io/own/") && image.matches("own/").count() == 1, "{image}");
        }
        let written = files(&cluster, 0, &["/etc/"]);
        assert!(["registry.k8s.io", "docker.io/", "quay.io"].iter().all(|name| !written.contains(name)), "{written}");
        for release in parts.iter().flat_map(Part::releases) {
            assert_eq!(release.values["operator"]["image"]["repository"], "ghcr.io/own/cilium/operator");
        }
        for installation in parts.iter().flat_map(Part::objects).filter(|object| object.0["kind"] == "Installation") {
            assert_eq!(installation.0["spec"]["registry"], "ghcr.io/own/");
        }
    }
}
