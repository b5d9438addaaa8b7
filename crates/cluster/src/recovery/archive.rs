//! A backup: a tar file of `backup.json`, `member.json`, the keys below `files/`, a snapshot and `SHA256SUMS`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use kubewright_components::Member;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::bolt::{Database, Stretch};
use crate::Problem;

const FORMAT: u32 = 1;
const SUMS: &str = "SHA256SUMS";
const ETCD: &str = "snapshot.db";
const SQLITE: [&str; 2] = ["snapshot.sqlite", "snapshot.sqlite-wal"];
const MOST_ENTRIES: usize = 256;
const LARGEST_TEXT: u64 = 1 << 20;
const CHUNK: u64 = 1 << 20;
const HASH: u64 = 32;

#[derive(Deserialize)]
struct Label {
    format: u32,
    #[serde(default)]
    taken: i64,
}

/// A backup that has been read and found whole.
pub struct Backup {
    /// Seconds since 1970.
    pub(super) taken: i64,
    /// The record of the host that it was taken on.
    pub(super) member: Member,
    /// The keys, by their paths on a host.
    files: BTreeMap<String, SecretString>,
    pub(super) snapshot: Snapshot,
}

/// What a datastore held.
pub(super) enum Snapshot {
    /// etcd's database, and its revision.
    Etcd(Stretch, u64),
    /// SQLite's database, and its log.
    Sqlite([Stretch; 2]),
}

impl Backup {
    /// Reads a backup, and checks all of it.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let read = match path.metadata() {
            Ok(found) if !found.is_file() => Err("it is not a file".to_owned()),
            _ => File::open(path).map_err(|error| error.to_string()).and_then(Self::read),
        };
        read.map_err(|cause| {
            Problem::new(format!("cannot use {} as a backup: {cause}", path.display()))
                .hint("name a file that `kubewright backup` wrote, or a copy of one in /var/lib/kubewright/backups")
        })
    }

    pub(super) fn read(file: File) -> Result<Self, String> {
        let mut entries = entries(&file)?;
        let text = |name: &str| {
            let entry = entries.get(name).ok_or_else(|| format!("it has no {name}"))?;
            let bytes = (entry.size <= LARGEST_TEXT).then(|| entry.read(0, entry.size).ok()).flatten();
            bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| format!("its {name:?} is damaged"))
        };
        let label: Label = serde_json::from_str(&text("backup.json")?).map_err(|_| "its backup.json is damaged")?;
        if label.format != FORMAT {
            return Err(format!(
                "it has format {}, which this Kubewright does not know\nhint: upgrade it",
                label.format
            ));
        }
        check_sums(&entries, &text(SUMS)?)?;

        let member = Member::parse(&text("member.json")?).map_err(|cause| format!("its member.json: {cause}"))?;
        let keys = entries.keys().filter_map(|name| Some((name, name.strip_prefix("files")?)));
        let files = keys.map(|(name, path)| Ok((path.into(), text(name)?.into()))).collect::<Result<_, String>>()?;
        let snapshot = match (entries.remove(ETCD), SQLITE.map(|name| entries.remove(name))) {
            (Some(bytes), [None, None]) => {
                let end = bytes.size.saturating_sub(HASH);
                if bytes.read(end, HASH).ok() != Some(digest(&bytes, end)?) {
                    return Err("its snapshot does not match the hash that etcd gave it".into());
                }
                let revision = Database::open(&bytes).and_then(|database| database.revision());
                Snapshot::Etcd(bytes, revision.map_err(|cause| format!("its snapshot: {cause}"))?)
            }
            (None, [Some(database), Some(log)]) => Snapshot::Sqlite([database, log]),
            _ => return Err("it has no snapshot".into()),
        };
        Ok(Self { taken: label.taken, member, files, snapshot })
    }

    /// The text of a key; empty if the backup lacks it.
    pub(super) fn file(&self, path: &str) -> &str {
        self.files.get(path).map_or("", |text| text.expose_secret().trim())
    }
}

/// Where each plain file lies. Nothing is ever unpacked by its name.
fn entries(file: &File) -> Result<BTreeMap<String, Stretch>, String> {
    let foreign = |_| "it is cut short, or is no tar file".to_owned();
    std::io::Seek::rewind(&mut &*file).map_err(foreign)?;
    let length = file.metadata().map_err(foreign)?.len();
    let mut found = BTreeMap::new();
    for (index, entry) in tar::Archive::new(file).entries_with_seek().map_err(foreign)?.enumerate() {
        let entry = entry.map_err(foreign)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        let (start, size) = (entry.raw_file_position(), entry.size());
        if index >= MOST_ENTRIES {
            return Err(format!("it has more than {MOST_ENTRIES} files"));
        } else if start.saturating_add(size) > length {
            return Err("it is cut short".into());
        } else if entry.header().entry_type().is_file() {
            found.insert(name, Stretch { file: file.try_clone().map_err(foreign)?, start, size });
        }
    }
    Ok(found)
}

fn digest(bytes: &Stretch, end: u64) -> Result<Vec<u8>, String> {
    let mut hasher = Sha256::new();
    for at in (0..end).step_by(CHUNK as usize) {
        hasher.update(bytes.read(at, CHUNK.min(end - at)).map_err(|error| error.to_string())?);
    }
    Ok(hasher.finalize().to_vec())
}

/// Every file is listed, and every one that is listed is there and unchanged.
fn check_sums(entries: &BTreeMap<String, Stretch>, sums: &str) -> Result<(), String> {
    let listed: BTreeMap<_, _> = sums.lines().filter_map(|line| line.split_once("  ")).map(|(a, b)| (b, a)).collect();
    if let Some(name) = listed.keys().find(|name| !entries.contains_key(**name)) {
        return Err(format!("it is cut short or damaged: {name:?} is missing"));
    }
    for (name, entry) in entries.iter().filter(|(name, _)| *name != SUMS) {
        if listed.get(name.as_str()).copied() != Some(&*hex::encode(digest(entry, entry.size)?)) {
            return Err(format!("its {name:?} is damaged"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
