//! A host's certificates, backups and restores, as part of its facts.

use base64::prelude::{BASE64_STANDARD, Engine};
use kubewright_remote::Script;
use kubewright_resources::Sections;
use serde::{Deserialize, Serialize};

use crate::Problem;

const FORMAT: u32 = 1;

/// Times are seconds since 1970.
#[derive(Clone, Debug, Default)]
pub(crate) struct Upkeep {
    pub(crate) certificates: Vec<Certificate>,
    /// Its certificates were renewed, but what uses them has not been restarted.
    pub(crate) is_renewing: bool,
    pub(crate) last_backup: Option<i64>,
    /// The last restore that it took part in.
    pub(crate) restore: Option<Restore>,
    /// That restore has set its etcd data aside.
    pub(crate) has_set_aside: bool,
    /// When its etcd member first served, by its own clock.
    pub(crate) served_since: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Certificate {
    pub(crate) path: String,
    pub(crate) expires: i64,
    pub(crate) is_authority: bool,
}

/// `/var/lib/kubewright/restore.json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Restore {
    format: u32,
    /// When it began, which also names it.
    pub(crate) began: i64,
    pub(crate) stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    /// Hosts are losing their data. Only a restore may go on from here.
    Emptying,
    /// One host has the data. From here it is the work of any `apply`.
    Starting,
    Finished,
}

impl Restore {
    pub(crate) fn new(began: i64, stage: Stage) -> Self {
        Self { format: FORMAT, began, stage }
    }
}

impl Upkeep {
    /// Adds the report to a script that has `facts.sh`.
    pub(crate) fn ask(script: Script) -> Script {
        script.with(include_str!("upkeep.sh")).then("upkeep")
    }

    pub(crate) fn parse(sections: &Sections<'_>) -> Result<Self, Problem> {
        let changed = |ending: &str| {
            let files = sections.get("upkeep").lines().filter_map(|line| line.split_once(' '));
            files.filter(|(_, path)| path.ends_with(ending)).filter_map(|(time, _)| time.parse().ok()).max()
        };
        let read = |text| {
            serde_json::from_str::<Restore>(text).ok().filter(|restore| restore.format == FORMAT).ok_or_else(|| {
                Problem::new("cannot read /var/lib/kubewright/restore.json")
                    .hint("upgrade Kubewright, or put the file back as it was")
            })
        };
        let restore = Some(sections.get("restore")).filter(|text| !text.is_empty()).map(read).transpose()?;
        let is_its_own = |folder: &str| restore.is_some_and(|restore| folder.ends_with(&format!("-{}", restore.began)));
        Ok(Self {
            certificates: certificates(sections.get("certificates")),
            is_renewing: changed("/renewing").is_some(),
            last_backup: changed(".tar"),
            restore,
            has_set_aside: sections.get("set-aside").lines().any(is_its_own),
            served_since: changed("/etcd-started"),
        })
    }
}

/// The first certificate after each path. Base64 has no full stop, and every path has one.
fn certificates(report: &str) -> Vec<Certificate> {
    let mut files: Vec<(&str, Vec<u8>)> = Vec::new();
    for line in report.lines() {
        match (files.last_mut(), line.strip_prefix("data ")) {
            _ if line.contains('.') => files.push((line, Vec::new())),
            (Some((_, pem)), Some(data)) => pem.extend(BASE64_STANDARD.decode(data).unwrap_or_default()),
            (Some((_, pem)), None) => pem.extend(line.bytes().chain([b'\n'])),
            (None, _) => {}
        }
    }
    let read = |(path, pem): (&str, Vec<u8>)| {
        let (_, pem) = x509_parser::pem::parse_x509_pem(&pem).ok()?;
        let expires = pem.parse_x509().ok()?.validity().not_after.timestamp();
        Some(Certificate { path: path.into(), expires, is_authority: path.ends_with("ca.crt") })
    };
    files.into_iter().filter_map(read).collect()
}
