//! The container runtimes that a host has.

use kubewright_remote::Script;
use kubewright_resources::Sections;
use serde_json::Value;

/// What is installed, by Kubewright or by anyone else.
#[derive(Clone, Debug, Default)]
pub(crate) struct Runtimes {
    /// Those of `containerd`, `crio`, `dockerd` and `podman` that are on the `PATH`.
    pub(crate) commands: Vec<String>,
    /// Some container is networked by CNI plugins.
    pub(crate) uses_cni: bool,
    /// The minor version of the `crio` on the `PATH`.
    pub(crate) crio_minor: Option<u64>,
    /// What `docker info` says of registries. Null unless Docker runs and answers.
    pub(crate) docker_registries: Value,
    /// The names of Docker's containers that belong to no pod.
    pub(crate) docker_containers: Vec<String>,
}

impl Runtimes {
    /// Adds the questions to the script of the facts.
    pub(super) fn ask(script: Script) -> Script {
        script.with(include_str!("runtime.sh")).then("runtime_facts")
    }

    pub(super) fn parse(sections: &Sections<'_>) -> Self {
        let lines = |title| sections.get(title).lines().map(String::from).collect();
        Self {
            commands: lines("runtimes"),
            uses_cni: !sections.get("cni-containers").is_empty(),
            crio_minor: sections.get("crio").split('.').nth(1).and_then(|minor| minor.parse().ok()),
            docker_registries: serde_json::from_str(sections.get("docker-registries")).unwrap_or_default(),
            docker_containers: lines("docker-containers"),
        }
    }

    pub(crate) fn has(&self, command: &str) -> bool {
        self.commands.iter().any(|known| known == command)
    }
}
