//! What a host shows of a Kubernetes that Kubewright did not set up.

use std::collections::BTreeMap;

use kubewright_components::distribution::LAYOUTS;
use kubewright_remote::{Remote, Script};
use kubewright_resources::Sections;
use kubewright_spec::{Arguments, Distribution};
use serde_json::Value;

use crate::Problem;

/// The units that run k3s: the install script's two, and one that a playbook has for agents.
const K3S_UNITS: [&str; 3] = ["k3s", "k3s-agent", "k3s-node"];
/// What gives each maker away, the most particular first.
const MARKS: [(&str, &str); 5] = [
    ("/etc/kubernetes/kubelet.env", "Kubespray"),
    ("/etc/systemd/system/noswap.service", "the VEXXHOST collection"),
    ("/usr/local/bin/k3s-install.sh", "k3s-io/k3s-ansible"),
    ("/usr/local/bin/k3s-uninstall.sh", "k3s's install script"),
    ("/usr/local/bin/k3s-agent-uninstall.sh", "k3s's install script"),
];

/// Files by their paths, and other findings by their titles in `evidence.sh`.
#[derive(Default)]
pub(super) struct Evidence(BTreeMap<String, String>);

impl Evidence {
    pub(super) async fn gather(remote: &dyn Remote) -> Result<Self, Problem> {
        let keys = LAYOUTS.iter().flat_map(|layout| layout.authority);
        let script = Script::new(include_str!("../sections.sh")).with(include_str!("evidence.sh"));
        let output = remote.run(&script.call("evidence", keys)).await;
        Ok(Self::parse(&output.map_err(|error| Problem::new(format!("cannot look at its Kubernetes: {error}")))?))
    }

    pub(super) fn parse(output: &str) -> Self {
        Self(Sections::parse(output).iter().map(|(title, text)| (title.into(), text.into())).collect())
    }

    /// Empty if there is no such file or finding.
    pub(super) fn get(&self, title: &str) -> &str {
        self.0.get(title).map_or("", String::as_str)
    }

    /// The path and text of each file in a folder, in the order of their names.
    pub(super) fn files_in<'s>(&'s self, folder: &'s str) -> impl Iterator<Item = (&'s str, &'s str)> {
        let is_inside = move |path: &str| path.rsplit_once('/').is_some_and(|(own, _)| own == folder);
        self.0.iter().filter(move |(path, _)| is_inside(path)).map(|(path, text)| (&**path, &**text))
    }

    /// The text of a unit that is active, with its drop-ins.
    pub(super) fn unit(&self, name: &str) -> Option<&str> {
        self.0.get(&format!("unit {name}")).map(String::as_str)
    }

    pub(super) fn k3s_unit(&self) -> Option<&'static str> {
        K3S_UNITS.into_iter().find(|name| self.unit(name).is_some())
    }

    /// Refuses each drop-in that would go on replacing the command in Kubewright's unit.
    pub(super) fn overriding_drop_ins(&self) -> impl Iterator<Item = Problem> {
        // `systemctl cat` heads each file with its path. kubeadm's own drop-in is masked.
        let drop_ins = self.unit(self.k3s_unit().unwrap_or("kubelet")).unwrap_or_default().split("\n# /").skip(1);
        let commands = drop_ins.filter(|file| file.lines().any(|line| line.trim_start().starts_with("ExecStart=")));
        let paths = commands.filter_map(|file| file.lines().next()).filter(|path| !path.ends_with("/10-kubeadm.conf"));
        paths.map(|path| {
            Problem::new(format!("/{path} replaces its unit's command"))
                .hint("move the arguments to /etc/default/kubelet or to k3s's config.yaml, and delete it")
        })
    }

    /// The distribution that runs now.
    pub(super) fn distribution(&self) -> Option<Distribution> {
        let k3s = self.k3s_unit().map(|_| Distribution::K3s);
        k3s.or(self.unit("kubelet").map(|_| Distribution::Kubeadm))
    }

    /// Who set it up, as far as that shows.
    pub(super) fn maker(&self) -> &'static str {
        let marked = MARKS.iter().find(|(path, _)| self.get("marks").lines().any(|line| line == *path));
        let plain = if self.k3s_unit().is_some() { "timothystewart6/k3s-ansible or by hand" } else { "kubeadm" };
        marked.map_or(plain, |(_, maker)| maker)
    }
}

/// The documents of some YAML or JSON; none if it is neither.
pub(super) fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap_or_default()
}

/// The first of the [`documents`]; null if there is none.
pub(super) fn document(text: &str) -> Value {
    documents(text).into_iter().next().unwrap_or_default()
}

/// Reads `--name=value`, `--name value` and `--name`. Words before the first flag are passed over.
pub(super) fn flags<'w>(words: impl IntoIterator<Item = &'w str>) -> Arguments {
    let (mut words, mut flags) = (words.into_iter().peekable(), Arguments::default());
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else { continue };
        // The value of a flag that passes a flag on may begin with dashes itself.
        let is_value = |next: &&str| !next.starts_with('-') || flag.ends_with("-arg");
        let (name, value) = flag.split_once('=').unwrap_or_else(|| (flag, words.next_if(is_value).unwrap_or("true")));
        flags.0.entry(name.into()).or_default().push(value.into());
    }
    flags
}
