//! The tables that say what becomes of a project's variables. The first row that names a variable counts.

use super::values::Kind;

/// Rows that count only while a condition holds. While it does not, their variables do nothing.
pub struct Section {
    /// A Jinja expression, or nothing for "always".
    pub when: &'static str,
    pub rows: &'static [Row],
}

#[derive(Clone, Copy)]
pub struct Row {
    /// Names with spaces between them. One may start or end with `*`.
    pub variables: &'static str,
    pub fate: Fate,
    /// The project's default, as YAML.
    pub default: Option<&'static str>,
    /// The value that Kubewright has anyway, which so need not be written.
    pub usual: Option<&'static str>,
    /// Whether the inventory is refused if the variable can't be evaluated.
    pub vital: bool,
}

#[derive(Clone, Copy)]
pub enum Fate {
    /// Becomes this setting. One in `hosts[]` is evaluated for each host.
    Copied(&'static str, Kind),
    /// The project's own function makes these settings of it.
    Read(&'static str),
    /// Changes nothing about the cluster, or says only how the playbooks go about their work.
    Harmless,
    /// Kubewright does this in another way, as said.
    Noted(&'static str),
    /// Can't be carried over, unless it has the default or, where the row has none, is off or empty.
    Lost,
}

const fn row(variables: &'static str, fate: Fate) -> Row {
    Row { variables, fate, default: None, usual: None, vital: false }
}

pub const fn copy(variable: &'static str, setting: &'static str, kind: Kind) -> Row {
    row(variable, Fate::Copied(setting, kind))
}

pub const fn read(variables: &'static str, settings: &'static str) -> Row {
    row(variables, Fate::Read(settings))
}

pub const fn harmless(variables: &'static str) -> Row {
    row(variables, Fate::Harmless)
}

pub const fn noted(variables: &'static str, note: &'static str) -> Row {
    row(variables, Fate::Noted(note))
}

pub const fn lost(variables: &'static str) -> Row {
    row(variables, Fate::Lost)
}

/// Variables that are lost with any other value.
pub const fn only(variables: &'static str, default: &'static str) -> Row {
    lost(variables).or(default)
}

pub const fn always(rows: &'static [Row]) -> Section {
    Section { when: "", rows }
}

pub const fn when(when: &'static str, rows: &'static [Row]) -> Section {
    Section { when, rows }
}

impl Row {
    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn unless(self, usual: &'static str) -> Self {
        Self { usual: Some(usual), ..self }
    }

    pub const fn vital(self) -> Self {
        Self { vital: true, ..self }
    }
}

/// Whether one of `patterns` names `variable`.
pub fn names(patterns: &str, variable: &str) -> bool {
    patterns.split(' ').any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => variable.ends_with(end),
        (_, Some(start)) => variable.starts_with(start),
        _ => pattern == variable,
    })
}
