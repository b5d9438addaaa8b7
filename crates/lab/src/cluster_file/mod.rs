//! The lab's cluster file: the default one, or a copy of the user's that works on the lab's hosts.

use std::fs;
use std::iter;
use std::path::Path;

use kubewright_spec::Spec;
use serde_json::{Value, json};

use crate::error::{At, Error, Result};
use crate::supplies::Origin;

pub(crate) const DEFAULT: &str = include_str!("default.yaml");
/// kubeadm's Corefile without the `cache { disable … }` lines, which conda-forge's CoreDNS 1.8.4 rejects.
const COREFILE: &str = include_str!("Corefile");

/// A valid cluster file.
pub(crate) struct ClusterFile {
    pub(crate) spec: Spec,
    pub(crate) text: String,
}

impl ClusterFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let spec = Spec::load(&std::path::absolute(path).at("find", path)?)?;
        Ok(Self { spec, text: fs::read_to_string(path).at("read", path)? })
    }

    pub(crate) fn parse(text: &str, path: &Path) -> Result<Self> {
        Ok(Self { spec: Spec::parse(text, path)?, text: text.to_owned() })
    }

    /// The copy to keep at `path`, for a lab whose artifacts come from `origin`.
    ///
    /// It has no SSH keys or jump hosts, since the lab's `ssh_config` leads straight to every host. It keeps the
    /// original's text, comments included, unless a setting must be changed.
    pub(crate) fn for_lab(self, origin: Origin, path: &Path) -> Result<Self> {
        let mut spec = self.spec;
        for ssh in iter::once(&mut spec.ssh).chain(spec.hosts.iter_mut().map(|host| &mut host.ssh)) {
            (ssh.key, ssh.jump) = (None, None);
        }
        if origin == Origin::Packages && !spec.is_k3s() {
            let corefile = COREFILE.replace("cluster.local", spec.dns.domain());
            spec.dns.corefile.get_or_insert(corefile);
        }

        let indented: String = COREFILE.lines().map(|line| format!("    {line}\n")).collect();
        let appended = format!("{}\ndns:\n  corefile: |\n{indented}", self.text.trim_end());
        let says_the_same = |text: &String| Spec::parse(text, path).is_ok_and(|parsed| parsed == spec);
        if let Some(text) = [self.text, appended].into_iter().find(says_the_same) {
            return Ok(Self { spec, text });
        }
        let text = serde_saphyr::to_string(&without_blanks(json!(spec))).map_err(|error| {
            Error::failed("copy the cluster file", error, "remove its `ssh.key` and `ssh.jump` settings yourself")
        })?;
        Self::parse(&text, path)
    }
}

/// `value` without the settings that say nothing.
fn without_blanks(value: Value) -> Value {
    let is_blank = |value: &Value| [json!(null), json!([]), json!({})].contains(value);
    match value {
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        Value::Object(settings) => {
            let settings = settings.into_iter().map(|(key, value)| (key, without_blanks(value)));
            settings.filter(|(_, value)| !is_blank(value)).collect()
        }
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy(text: &str, origin: Origin) -> ClusterFile {
        let original = ClusterFile::parse(text, Path::new("/home/cluster.yaml")).unwrap();
        original.for_lab(origin, Path::new("/lab/cluster.yaml")).unwrap()
    }

    #[test]
    fn upstream_artifacts_need_no_change() {
        assert_eq!(copy(DEFAULT, Origin::Upstream).text, DEFAULT);
    }

    #[test]
    fn the_corefile_is_appended_once() {
        let text = copy(DEFAULT, Origin::Packages).text;
        assert!(text.starts_with(&format!("{DEFAULT}dns:\n  corefile: |\n    .:53 {{\n")));
        assert_eq!(copy(&text, Origin::Packages).text, text);
    }

    #[test]
    fn the_users_corefile_is_kept() {
        let text = format!("{DEFAULT}dns: {{corefile: '.:53 {{}}'}}\n");
        assert_eq!(copy(&text, Origin::Packages).text, text);
    }

    #[test]
    fn keys_and_jump_hosts_are_dropped_and_nothing_else() {
        let labelled = DEFAULT.replace("role: worker", "role: worker, labels: {gpu: 'yes', rev: '1.10', bare: ''}");
        let remote = labelled.replace("user: ops", "user: ops\n  key: /keys/home");
        let remote = remote.replace("role: worker", "role: worker, ssh: {jump: bastion}");
        assert_eq!(copy(&remote, Origin::Packages).spec, copy(&labelled, Origin::Packages).spec);
    }
}
