//! The check that the add-ons are those of the file, and that nothing competes with them.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use kubewright_artifacts::ImageRef;
use kubewright_components::manifest::{Manifest, images};
use kubewright_components::{Job, Node, host_parts};
use kubewright_resources::api::{ApiError, Object, ObjectRef, Part};
use kubewright_resources::host::Resource;
use kubewright_resources::wait::{Unmet, until};
use kubewright_spec::Spec;
use serde_json::json;

use super::{Check, Subject};
use crate::observe::addon_of;

const PATIENCE: Duration = Duration::from_secs(20);

impl Subject<'_> {
    /// `parts` is what belongs in the API, or why that is not known.
    pub(super) async fn addons(&self, parts: Result<Vec<Part>, String>) -> Check {
        let name = "add-ons run the expected images, and no rival CNI or balancer is present";
        let parts = match parts {
            Ok(parts) => parts,
            Err(finding) => return Check::new(name, Err(finding)),
        };
        let (mut released, mut findings) = (Vec::new(), Vec::new());
        for release in parts.iter().flat_map(Part::releases) {
            match release.manifest(&self.server.api).await {
                Ok(Some(objects)) => released.extend(objects),
                Ok(None) => findings.push(format!("{} is not installed as the file has it", release.reference())),
                Err(error) => findings.push(format!("cannot read {}: {error}", release.reference())),
            }
        }
        let objects = parts.iter().flat_map(Part::objects).chain(&released);
        let workloads = objects.filter(|object| object.reference().rolls_out());
        let static_pods = self.cluster.nodes.iter().flat_map(|node| self.static_pods(node));
        let wanted: Vec<_> = workloads.cloned().chain(static_pods).collect();
        let (compared, live) = tokio::join!(
            join_all(wanted.iter().map(|object| self.settled(object))),
            crate::observe::workloads(&self.server.api)
        );

        findings.extend(compared.into_iter().filter_map(Result::err));
        match live {
            Ok(live) => findings.extend(live.iter().filter_map(|workload| rivalry(self.cluster.spec, workload))),
            Err(error) => findings.push(format!("cannot list the workloads: {error}")),
        }
        let all: BTreeSet<_> = wanted.iter().flat_map(images).collect();
        let detail = if all.is_empty() { "the file names no add-on's image".into() } else { short_names(&all) };
        Check::unless(name, findings, detail)
    }

    /// The static pods that Kubewright writes on a host, named as the API shows them.
    fn static_pods(&self, node: &Node<'_>) -> Vec<Object> {
        let resources = host_parts(self.cluster, node).into_iter().flatten().flat_map(|part| part.resources);
        let manifests = resources.filter_map(|resource| match resource {
            Resource::File(file) if file.path.contains("/manifests/") => Manifest::parse(&file.text).ok(),
            _ => None,
        });
        let mirror = |pod: Object| {
            let ObjectRef { namespace, name, .. } = pod.reference();
            let metadata = json!({"namespace": namespace, "name": format!("{name}-{}", node.peer.name)});
            Object(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod.0["spec"]}))
        };
        manifests.flat_map(|manifest| manifest.0).map(mirror).collect()
    }

    /// The API learns of a pod's state a little late.
    async fn settled(&self, wanted: &Object) -> Result<(), String> {
        let agrees = async || self.compare(wanted).await?.map_or(Ok(()), |finding| Err(Unmet::Yet(finding)));
        until(wanted.reference(), PATIENCE, agrees).await.map_err(|error| error.to_string())
    }

    /// What is wrong with a workload or with its pods. Containers that were added to them are passed over.
    async fn compare(&self, wanted: &Object) -> Result<Option<String>, ApiError> {
        let (api, reference) = (&self.server.api, wanted.reference());
        let Some(live) = api.get(&reference).await? else {
            // The kubelet may take minutes to show a static pod in the API. Other checks prove that it works.
            return Ok((reference.kind != "Pod").then(|| format!("{reference} does not exist")));
        };
        let mut objects = vec![live];
        if let Some(labels) = wanted.0["spec"]["selector"]["matchLabels"].as_object() {
            let labels = labels.iter().map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
            let like = ObjectRef::new("v1", "Pod", &reference.namespace, "");
            objects.extend(api.list(&like, &labels.collect::<Vec<_>>().join(",")).await?);
        }
        let is_over = |object: &Object| {
            !object.0["metadata"]["deletionTimestamp"].is_null()
                || ["Failed", "Succeeded"].iter().any(|phase| object.0["status"]["phase"] == *phase)
        };
        let expected: BTreeSet<_> = images(wanted).collect();
        Ok(objects.into_iter().map(Object).filter(|object| !is_over(object)).find_map(|object| {
            let name = object.0["metadata"]["name"].as_str().unwrap_or_default();
            let name =
                if name == reference.name { reference.to_string() } else { format!("pod {name} of {reference}") };
            let found: BTreeSet<_> = images(&object).collect();
            let listed =
                |images: &BTreeSet<ImageRef>| images.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            let mut conditions = object.0["status"]["conditions"].as_array().into_iter().flatten();
            match expected.is_subset(&found) {
                false => Some(format!("{name} runs {}, not {}", listed(&found), listed(&expected))),
                true => conditions
                    .any(|condition| condition["type"] == "Ready" && condition["status"] != "True")
                    .then(|| format!("{name} is not ready")),
            }
        }))
    }
}

fn short_names(images: &BTreeSet<ImageRef>) -> String {
    let short = |image: &ImageRef| image.to_string().rsplit('/').next().unwrap_or_default().to_owned();
    images.iter().map(short).collect::<Vec<_>>().join(", ")
}

/// How a workload competes with what the file chooses. Where it chooses nothing, users bring their own.
fn rivalry(spec: &Spec, workload: &Object) -> Option<String> {
    let (job, owner) = addon_of(workload).filter(|(job, _)| matches!(job, Job::Network | Job::Balancer))?;
    let chosen = job.chosen(spec).filter(|chosen| chosen != owner)?;
    Some(format!("{} belongs to {owner}, but `{}` is `{chosen}`", workload.reference(), job.key()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rival_is_known_by_its_name_or_its_image() {
        let found = |blocks: &str, name: &str, image: &str| {
            let head = "apiVersion: kubewright/v1\nname: a\nkubernetes: {distribution: kubeadm}\n";
            let text = format!("{head}hosts: [{{address: 10.0.0.1, role: control-plane}}]\n{blocks}");
            let spec = Spec::parse(&text, "cluster.yaml".as_ref()).unwrap();
            let pod = json!({"spec": {"containers": [{"image": image}]}});
            rivalry(&spec, &Object(json!({"kind": "DaemonSet", "metadata": {"name": name}, "spec": {"template": pod}})))
        };
        let finding = "DaemonSet calico-node belongs to calico, but `network.cni` is `bridge`";
        assert_eq!(found("network: {cni: bridge}", "calico-node", "a/b:1").as_deref(), Some(finding));
        assert_eq!(found("network: {cni: none}", "calico-node", "a/b:1"), None);
        let balancer =
            |provider| format!("loadBalancer: {{provider: {provider}, pools: [{{name: a, addresses: [10.0.0.9]}}]}}");
        assert!(found(&balancer("kube-vip"), "speaker", "mirror.example/metallb/speaker:1").is_some());
        assert_eq!(found(&balancer("metallb"), "speaker", "mirror.example/metallb/speaker:1"), None);
    }
}
