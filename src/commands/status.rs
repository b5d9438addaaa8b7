//! `status`

use std::process::ExitCode;

use console::{Alignment, measure_text_width, pad_str, style};
use kubewright_cluster::{HostStatus, Status};
use kubewright_spec::Role;

use crate::arguments::Common;
use crate::ui::{Failure, Output, count};

/// Beyond so many hosts, the workers that are well share a line.
const MOST_ROWS: usize = 15;
const WELL: [&str; 3] = ["ready", "leader", "follower"];

pub async fn run(common: &Common, output: &Output) -> Result<ExitCode, Failure> {
    let spec = common.spec()?;
    common.refuse_limit()?;
    let status = common.connect(&spec, output).await?.status().await?;
    output.result(&status, &screen(&spec.name, &status));
    output.warn(&status.warnings);
    output.problems(&status.problems);
    Ok(if status.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn screen(name: &str, status: &Status) -> String {
    let verdict = match status.problems.len() {
        0 => style("is healthy".to_owned()).green(),
        problems => style(format!("has {}", count(problems, "problem"))).red(),
    };
    let is_plain = |host: &&HostStatus| host.role == Role::Worker && host.reachable && host.node == Some("ready");
    let (folded, shown): (Vec<_>, Vec<_>) =
        status.hosts.iter().partition(|host| status.hosts.len() > MOST_ROWS && is_plain(host));
    let heading =
        ["HOST", "ROLE", "NODE", "VERSION", "ETCD", "API", "CERTS"].map(|title| style(title).dim().to_string());
    let mut hosts = table([heading].into_iter().chain(shown.into_iter().map(row)).collect());
    if !folded.is_empty() {
        hosts += &format!("and {}, all ready\n", count(folded.len(), "worker"));
    }

    let holders: Vec<_> = status.hosts.iter().filter(|host| host.holds_address).map(|host| &*host.name).collect();
    let held = if holders.is_empty() { String::new() } else { format!(", held by {}", holders.join(", ")) };
    let mut facts =
        Vec::from_iter(status.address.iter().map(|address| ["API address".into(), format!("{address}{held}")]));
    facts.push(["Last backup".into(), status.last_backup.clone().unwrap_or_else(|| "none".into())]);
    facts.extend(status.addons.iter().enumerate().map(|(index, addon)| {
        let pods = style(format!("{}/{}", addon.ready, addon.wanted));
        let pods = if addon.ready < addon.wanted { pods.red() } else { pods.green() };
        let version = addon.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        [if index == 0 { "Add-ons" } else { "" }.into(), format!("{pods} {}{version}", addon.name)]
    }));
    format!("Cluster {name} {verdict}.\n\n{hosts}\n{}", table(facts))
}

fn row(host: &HostStatus) -> [String; 7] {
    let state = |state: Option<&str>| match state {
        Some(state) if WELL.contains(&state) => style(state).green().to_string(),
        Some(state) => style(state).red().to_string(),
        None => "-".into(),
    };
    let certificates = match host.certificate_days {
        Some(..0) => state(Some("expired")),
        Some(days) => format!("{days} d"),
        None => "-".into(),
    };
    let node = state(if host.reachable { host.node } else { Some("no SSH") });
    let version = host.version.clone().unwrap_or_else(|| "-".into());
    [host.name.clone(), host.role.to_string(), node, version, state(host.etcd), state(host.api), certificates]
}

fn table<const N: usize>(rows: Vec<[String; N]>) -> String {
    let widths: [_; N] =
        std::array::from_fn(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
