//! The user's settings of Kubernetes's own programs, as far as every distribution takes them alike.

use kubewright_resources::host::Resource;
use kubewright_spec::{Component, HostFile};
use serde_json::{Value, json};

use crate::manifest::merge;
use crate::{Cluster, Error, Input, Node};

/// Where the control-plane hosts keep `controlPlane.oidc.ca`.
pub(crate) const OIDC_CA: &str = "/etc/kubewright/oidc-ca.crt";

/// A host reports no more of a file than this, so a larger one could never be seen to be in place.
const MOST_BYTES: usize = 1 << 20;

pub(crate) fn inputs(cluster: &Cluster<'_>) -> Vec<Input> {
    let plane = &cluster.spec.control_plane;
    let files = plane.components().into_iter().flat_map(|(_, component)| &component.files);
    let sources = files.filter_map(|file| file.source.clone());
    sources.chain(plane.oidc.iter().filter_map(|oidc| oidc.ca.clone())).map(Input::File).collect()
}

/// The files that the user gives one program of the control plane.
pub(crate) fn files(cluster: &Cluster<'_>, component: &Component) -> Result<Vec<Resource>, Error> {
    let resource = |file: &HostFile| {
        let copied = file.source.as_ref().map(|source| cluster.inputs.text(&Input::File(source.clone())));
        let text = copied.transpose()?.or(file.text.as_deref()).unwrap_or_default();
        if text.len() > MOST_BYTES || text.contains('\0') {
            return Err(Error(format!("the file for {} is not a text of at most 1 MiB", file.path)));
        }
        let text = text.trim_start_matches('\u{feff}');
        Ok(match file.source {
            Some(_) => Resource::secret_file(&file.path, text),
            None => Resource::private_file(&file.path, text),
        })
    };
    component.files.iter().map(resource).collect()
}

/// [`files`] for the API server, with those that other settings give it.
pub(crate) fn api_server_files(cluster: &Cluster<'_>) -> Result<Vec<Resource>, Error> {
    let plane = &cluster.spec.control_plane;
    let mut files = files(cluster, &plane.api_server)?;
    if let Some(ca) = plane.oidc.as_ref().and_then(|oidc| oidc.ca.as_ref()) {
        files.push(Resource::file(OIDC_CA, cluster.inputs.certificates(ca)?));
    }
    Ok(files)
}

/// Adds `kubernetes.featureGates` to the configuration of a kubelet or of kube-proxy.
pub(crate) fn add_gates(cluster: &Cluster<'_>, configuration: &mut Value) {
    let gates = &cluster.spec.kubernetes.feature_gates;
    if !gates.is_empty() {
        merge(configuration, &json!({"featureGates": gates}));
    }
}

/// Merges the user's settings into a KubeletConfiguration: the shared ones, then those of the `node`.
pub(crate) fn configure_kubelet(cluster: &Cluster<'_>, node: Option<&Node<'_>>, configuration: &mut Value) {
    add_gates(cluster, configuration);
    for kubelet in [&cluster.spec.kubelet].into_iter().chain(node.map(|node| &node.host.kubelet)) {
        merge(configuration, &kubelet.config.clone().into());
    }
}
