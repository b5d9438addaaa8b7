//! `render` and `kubeconfig`: what a cluster consists of, and the way into it.

use std::path::PathBuf;

use kubewright_components::distribution::kubeadm::node_fields;
use kubewright_components::distribution::layout;
use kubewright_components::{Member, Settled, host_parts};
use kubewright_remote::Script;
use kubewright_resources::api::Object;
use kubewright_resources::host::Resource;
use kubewright_spec::Distribution;
use secrecy::SecretString;

use crate::{Error, Problem, Session};

/// One file of a rendered cluster. Holds no secret.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// Relative to the folder.
    pub path: PathBuf,
    /// Its text.
    pub text: String,
}

impl Session<'_> {
    /// Every file that Kubewright writes on the hosts, every object that it applies, and each release's values.
    pub async fn render(&self) -> Result<Vec<Rendered>, Error> {
        let (survey, _) = self.survey(false).await?;
        Error::refuse(survey.unreachable_problems())?;
        let mut cluster = self.resolve(&survey).await?.cluster;
        cluster.peers.get_or_insert_with(|| cluster.nodes.iter().map(|node| node.peer.clone()).collect());
        let parts = self.complete(&mut cluster).await?;

        let mut files = vec![Rendered { path: "cluster.mmd".into(), text: crate::Picture::of(&cluster).mermaid() }];
        let mut nodes = Vec::new();
        for node in &cluster.nodes {
            for resource in
                host_parts(&cluster, node).map_err(Problem::new)?.into_iter().flat_map(|part| part.resources)
            {
                if let Resource::File(file) = resource {
                    let text = if file.secret { "# Not shown, as it holds a secret.\n".into() } else { file.text };
                    files.push(Rendered { path: format!("hosts/{}{}", node.peer.name, file.path).into(), text });
                }
            }
            nodes.push(Object(serde_json::json!(node_fields(&cluster, node).node())));
        }
        for release in parts.iter().flat_map(|part| part.releases()) {
            let path = format!("values/{}/{}.yaml", release.namespace, release.name).into();
            files.push(Rendered { path, text: release.shown_values() });
        }
        let parts = parts.iter().map(|part| (part.name.clone(), part.objects().cloned().collect::<Vec<_>>()));
        for (name, objects) in parts.chain([("nodes".into(), nodes)]).filter(|(_, objects)| !objects.is_empty()) {
            let text = objects.iter().map(Object::shown).collect::<Vec<_>>().join("---\n");
            files.push(Rendered { path: format!("objects/{name}.yaml").into(), text });
        }
        Ok(files)
    }

    /// The distribution's kubeconfig for an administrator, from the first control-plane host that has it.
    pub async fn kubeconfig(&self) -> Result<SecretString, Error> {
        let survey = self.survey_hosts(false).await?;
        for seen in survey.seen.iter().filter(|seen| seen.facts.authority.is_some()) {
            let Some(Member { cluster, .. }) = &seen.facts.standing.member else { continue };
            let is_k3s = self.spec.is_k3s();
            let path = if is_k3s { layout(Distribution::K3s).admin_kubeconfig } else { "/etc/kubernetes/admin.conf" };
            if let Ok(kubeconfig) = self.remote(seen.host)?.run(&Script::new("").call("cat", [path])).await {
                return Ok(if is_k3s { from_afar(&kubeconfig, cluster) } else { kubeconfig }.into());
            }
        }
        let none =
            Problem::new("no control-plane host that answers has a cluster").hint("build it with `kubewright apply`");
        Err(Error::Failed([survey.unreachable_problems(), vec![none]].concat()))
    }
}

/// k3s's own kubeconfig leads to loopback, and calls everything `default`.
fn from_afar(kubeconfig: &str, cluster: &Settled) -> String {
    let field = |key| kubeconfig.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(": "));
    let (name, user) = (&cluster.name, format!("{}-admin", cluster.name));
    let [authority, certificate, key] = ["certificate-authority-data", "client-certificate-data", "client-key-data"];
    let server = format!("https://{}", cluster.endpoint());
    kubewright_resources::yaml(&serde_json::json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {"server": server, authority: field(authority)}}],
        "users": [{"name": user, "user": {certificate: field(certificate), key: field(key)}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
        "current-context": name,
    }))
}
