//! The settings of one LXC container on Proxmox VE, as text. Pure.

use kubewright_resources::Sections;

/// Together they take away what keeps a container from its machine.
const NEEDED: [(&str, &str); 4] = [
    ("lxc.apparmor.profile", "unconfined"),
    ("lxc.cgroup2.devices.allow", "a"),
    ("lxc.cap.drop", ""),
    ("lxc.mount.auto", "proc:rw sys:rw"),
];

/// A container, as its hypervisor reports it.
#[derive(Clone, Debug, Default)]
pub(super) struct Container {
    pub(super) id: String,
    /// Its file in `/etc/pve/lxc`.
    pub(super) config: String,
    /// What LXC was given when the container last started.
    started: String,
    /// The lines that Kubewright has added.
    pub(super) added: String,
    /// The modules that the hypervisor loads for it.
    pub(super) modules: String,
}

/// A line's key and value. Proxmox divides them by `:`, and LXC by `=`.
fn setting(line: &str) -> Option<(&str, &str)> {
    line.split_once([':', '=']).map(|(key, value)| (key.trim(), value.trim().trim_matches('"')))
}

/// The needed settings that `text` lacks, as lines. Of several lines with one key, LXC follows the last.
fn lacking(text: &str) -> Vec<String> {
    let last = |key| text.lines().rev().filter_map(setting).find(|(other, _)| *other == key);
    let lacking = NEEDED.into_iter().filter(|&needed| last(needed.0) != Some(needed));
    lacking.map(|(key, value)| format!("{key}: {value}").trim_end().to_owned()).collect()
}

impl Container {
    pub(super) fn all(report: &str) -> Vec<Self> {
        let sections = Sections::parse(report);
        let container = |(title, config): (&str, &str)| {
            let id = title.strip_prefix("config ")?;
            let [started, added, modules] =
                ["started", "added", "modules"].map(|name| sections.get(&format!("{name} {id}")).to_owned());
            Some(Self { id: id.into(), config: config.into(), started, added, modules })
        };
        sections.iter().filter_map(container).collect()
    }

    /// Its present settings, and the sections of its snapshots that follow them.
    fn halves(&self) -> (&str, &str) {
        let (own, rest) = self.config.split_at(self.config.find("\n[").unwrap_or(self.config.len()));
        (own.trim_end_matches('\n'), rest)
    }

    fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.halves().0.lines().filter_map(setting)
    }

    pub(super) fn has_mac(&self, mac: &str) -> bool {
        let options = self.settings().filter(|(key, _)| key.starts_with("net")).flat_map(|(_, value)| value.split(','));
        options.filter_map(|option| option.strip_prefix("hwaddr=")).any(|own| own.eq_ignore_ascii_case(mac))
    }

    pub(super) fn is_unprivileged(&self) -> bool {
        self.settings().any(|setting| setting == ("unprivileged", "1"))
    }

    /// The lines that its settings must gain.
    pub(super) fn additions(&self) -> Vec<String> {
        lacking(self.halves().0)
    }

    /// Whether it runs with all that it needs.
    pub(super) fn runs_unconfined(&self) -> bool {
        lacking(&self.started).is_empty()
    }

    /// Its file with the [`additions`](Self::additions). The owner's lines stay.
    pub(super) fn unconfined(&self) -> String {
        self.with(self.halves().0.lines().map(Into::into).chain(self.additions()).collect())
    }

    /// Its file without the lines that Kubewright has added.
    pub(super) fn released(&self) -> String {
        let mut lines: Vec<String> = self.halves().0.lines().map(Into::into).collect();
        for added in self.added.lines().map(setting) {
            if let Some(index) = lines.iter().rposition(|line| setting(line) == added) {
                lines.remove(index);
            }
        }
        self.with(lines)
    }

    fn with(&self, lines: Vec<String>) -> String {
        format!("{}\n{}", lines.join("\n"), self.halves().1).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "arch: amd64\nnet0: name=eth0,bridge=vmbr0,hwaddr=BC:24:11:0A:0B:0C,type=veth\n\
        lxc.apparmor.profile: generated\nlxc.cap.drop: \n\n[before]\n\
        net0: name=eth0,hwaddr=BC:24:11:00:00:01\nunprivileged: 1\nlxc.mount.auto: \"proc:rw sys:rw\"";

    fn container(report: &str) -> Container {
        Container::all(&format!("\n@@ config 200\n{report}\n")).remove(0)
    }

    #[test]
    fn a_container_is_known_by_its_present_settings_and_not_by_a_snapshots() {
        let container = container(CONFIG);
        assert!(container.has_mac("bc:24:11:0a:0b:0c") && !container.has_mac("bc:24:11:00:00:01"));
        assert!(!container.is_unprivileged());
    }

    #[test]
    fn what_is_added_goes_before_the_snapshots_and_comes_out_again() {
        let before = container(CONFIG);
        let added = "lxc.apparmor.profile: unconfined\nlxc.cgroup2.devices.allow: a\nlxc.mount.auto: proc:rw sys:rw";
        assert_eq!(before.unconfined(), CONFIG.replace("\n\n[before]", &format!("\n{added}\n\n[before]")));
        let after = container(&format!("{}\n\n@@ added 200\n{added}", before.unconfined()));
        assert_eq!((after.additions(), after.unconfined()), (vec![], after.config.clone()));
        assert_eq!(after.released(), CONFIG);
    }

    #[test]
    fn a_restart_is_judged_by_what_the_container_was_started_with() {
        let started = "lxc.cap.drop = mac_admin\nlxc.apparmor.profile = unconfined\nlxc.cgroup2.devices.allow = a\n\
            lxc.mount.auto = sys:mixed\nlxc.mount.auto = proc:rw sys:rw";
        assert!(!container(&format!("{CONFIG}\n@@ started 200\n{started}")).runs_unconfined());
        assert!(container(&format!("{CONFIG}\n@@ started 200\n{started}\nlxc.cap.drop = ")).runs_unconfined());
    }
}
