//! The images that the operator starts, which no manifest names.

use kubewright_artifacts::ImageRef;
use kubewright_resources::api::{Object, Part};
use semver::Version;

use super::{NETWORK, OPERATOR_API};

/// The first release whose operator looks on quay.io.
const ON_QUAY: Version = Version::new(3, 30, 4);

/// The images that the operators among `parts` will start, as their objects direct them to.
pub fn operated_images(parts: &[Part]) -> Vec<ImageRef> {
    parts.iter().filter(|part| part.name == NETWORK).filter_map(images).flatten().collect()
}

fn images(part: &Part) -> Option<Vec<ImageRef>> {
    let is = |object: &Object, kind: &str| object.0["apiVersion"] == OPERATOR_API && object.0["kind"] == kind;
    let settings = &part.objects().find(|object| is(object, "Installation"))?.0["spec"];
    let version: Version = part.version.as_ref()?.parse().ok()?;
    let setting = |key: &str| settings[key].as_str().filter(|value| !["", "UseDefault"].contains(value));

    let mut names = vec!["node", "cni", "typha", "kube-controllers"];
    if setting("flexVolumePath") != Some("None") {
        names.push("pod2daemon-flexvol");
    }
    if setting("kubeletVolumePluginPath") != Some("None") {
        names.extend(["csi", "node-driver-registrar"]);
    }
    if part.objects().any(|object| is(object, "APIServer")) {
        names.push("apiserver");
    }
    let registry = setting("registry").unwrap_or(if version >= ON_QUAY { "quay.io" } else { "docker.io" });
    let [registry, path] = [registry, setting("imagePath").unwrap_or("calico")].map(|text| text.trim_matches('/'));
    let prefix = setting("imagePrefix").unwrap_or_default();
    Some(names.iter().filter_map(|name| format!("{registry}/{path}/{prefix}{name}:v{version}").parse().ok()).collect())
}
