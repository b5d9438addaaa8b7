//! The tables, as a part of the manual.

use super::PROJECTS;
use super::k3s_flags::{SECRETS, SETTINGS};
use crate::translate::connection;
use crate::translate::table::{Fate, Section};

/// What becomes of each variable, in Markdown.
pub fn reference() -> String {
    let mut text = format!("### Every project\n\n{}", table(&[connection::TABLE]));
    for project in PROJECTS {
        let (control_plane, workers) = (code(project.control_plane.names), code(project.workers.names));
        text += &format!("\n### {}\n\nControl plane: {control_plane}. Workers: {workers}.\n\n", project.title);
        text += &table(project.table);
    }
    text += "\n### k3s's flags\n\n| Flag | Becomes |\n|---|---|\n";
    let settings = SETTINGS.iter().map(|(flag, setting, _)| (flag, setting));
    for (flag, setting) in settings.chain(SECRETS.iter().map(|(flag, setting, _)| (flag, setting))) {
        text += &format!("| `--{flag}` | `{setting}` |\n");
    }
    text
}

fn code(names: &str) -> String {
    names.split(' ').map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn table(sections: &[Section]) -> String {
    let mut text = "| Variable | Default | Becomes |\n|---|---|---|\n".to_owned();
    let mut condition = "";
    for section in sections {
        match section.when {
            same if same == condition => {}
            "" => text += "| **Always** | | |\n",
            when => text += &format!("| **If** `{}` | | |\n", when.replace('|', r"\|")),
        }
        condition = section.when;
        for row in section.rows {
            let becomes = match row.fate {
                Fate::Read("") => "Merged into the cluster file".into(),
                Fate::Copied(settings, _) | Fate::Read(settings) => code(settings),
                Fate::Harmless => "Not needed".into(),
                Fate::Noted(note) => format!("A note: {note}"),
                Fate::Lost if row.default.is_some() => "Not carried over, unless it has the default".into(),
                Fate::Lost => "Not carried over, unless it is off or empty".into(),
            };
            let default = row.default.map(|default| format!("`{}`", default.replace('|', r"\|"))).unwrap_or_default();
            text += &format!("| {} | {default} | {becomes} |\n", code(row.variables));
        }
    }
    text
}
