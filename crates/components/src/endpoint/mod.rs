//! The address that the control-plane hosts share.

mod keepalived;
mod kube_vip;

use kubewright_resources::host::{Part, Process, Resource};
use kubewright_resources::{api, yaml};
use kubewright_spec::{Api, ApiProvider};
use serde_json::{Value, json};

use crate::host::{NOTICE, paths};
use crate::{Cluster, Error, Job, Node};

/// One name for every provider, so that a host moves from one to another in one step.
pub const PART: &str = "API address";
const IMAGES: &str = "API address images";

/// The shared address, unless an add-on that was kept holds it.
fn api<'a>(cluster: &Cluster<'a>) -> Option<&'a Api> {
    cluster.spec.api.as_ref().filter(|_| !cluster.keeps(Job::Address))
}

pub(crate) fn host_parts(cluster: &Cluster<'_>, node: &Node<'_>) -> Result<Vec<Part>, Error> {
    let Some(api) = api(cluster).filter(|_| node.is_control_plane()) else { return Ok(Vec::new()) };
    match (api.provider, api.address.ip()) {
        (ApiProvider::Keepalived, Some(address)) => keepalived::parts(cluster, node, api, address),
        (ApiProvider::KubeVip, Some(address)) => kube_vip::parts(cluster, node, api, address),
        _ => Ok(Vec::new()),
    }
}

pub(crate) fn api_part(cluster: &Cluster<'_>) -> Result<Option<api::Part>, Error> {
    let api = api(cluster).filter(|api| api.provider == ApiProvider::KubeVip);
    api.map(|api| kube_vip::api_part(cluster, api)).transpose()
}

/// The TCP ports that the provider listens on at a host.
pub(crate) fn ports(cluster: &Cluster<'_>, node: &Node<'_>) -> Vec<u16> {
    let Some(api) = api(cluster).filter(|_| node.is_control_plane()) else { return Vec::new() };
    match api.provider {
        ApiProvider::Keepalived => vec![api.port, keepalived::MONITOR_PORT],
        ApiProvider::KubeVip if !api.kube_vip.env.contains_key("prometheus_server") => vec![kube_vip::METRICS_PORT],
        _ => Vec::new(),
    }
}

/// A [`pod`] that is [`run`].
fn static_pod(cluster: &Cluster<'_>, name: &str, container: Value, files: Vec<Resource>) -> Vec<Resource> {
    run(cluster, name, &pod(name, container, &files), files)
}

/// A pod on the host's network whose one container, named like it, reads `files`.
fn pod(name: &str, mut container: Value, files: &[Resource]) -> Value {
    let mounted = paths(files).into_iter().enumerate().map(|(index, path)| (format!("file-{index}"), path));
    let (volumes, mounts): (Vec<_>, Vec<_>) = mounted
        .map(|(name, path)| {
            let volume = json!({"name": name, "hostPath": {"path": path, "type": "File"}});
            (volume, json!({"name": name, "mountPath": path, "readOnly": true}))
        })
        .unzip();
    container["name"] = name.into();
    container["imagePullPolicy"] = "IfNotPresent".into();
    container["volumeMounts"] = mounts.into();
    let texts = files.iter().filter_map(|file| match file {
        Resource::File(file) if !file.secret => Some(&file.text),
        _ => None,
    });
    // A changed manifest starts at once, where a container that merely died is held back.
    let annotations = json!({"kubewright/files": kubewright_resources::fingerprint(texts)});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "kube-system", "name": name, "annotations": annotations},
        "spec": {
            "hostNetwork": true,
            "priorityClassName": "system-node-critical",
            "priority": 2_000_001_000,
            "containers": [container],
            "volumes": volumes,
        },
    })
}

/// `files`, and the static pod that reads them.
fn run(cluster: &Cluster<'_>, name: &str, pod: &Value, mut files: Vec<Resource>) -> Vec<Resource> {
    let manifest = format!("{}/{name}.yaml", cluster.layout().manifests);
    files.push(Resource::private_file(&manifest, NOTICE.to_owned() + &yaml(pod)));
    let process = Process { must_settle: true, retires: vec![manifest], ..Process::new(name, paths(&files)) };
    files.push(Resource::StaticPod(process));
    files
}
