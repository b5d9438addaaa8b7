//! From files to an [`Inventory`]. Nothing here runs a command or writes a file.

pub mod ini;
mod layout;
pub mod literal;
pub mod pattern;
mod variables;
pub mod vault;
pub mod words;
pub mod yaml;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::data::{Data, Source};
use crate::{Inventory, Origin, Problem, Vault, limits};

/// What Ansible passes over in a folder of inventories, and what Kubespray keeps in one.
const SKIPPED_NAMES: [&str; 6] = ["group_vars", "host_vars", "vars_plugins", "artifacts", "credentials", "patches"];
const SKIPPED_ENDINGS: [&str; 14] =
    ["~", ".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry", ".creds", ".gpg"];
const YAML_EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];
const DYNAMIC: &str =
    "Kubewright runs no inventory: save what `ansible-inventory -i INVENTORY --list` prints, and name that";

/// What to read, as Ansible's command line would name it.
#[derive(Default)]
pub struct Request {
    /// Inventory files and folders. Later ones win.
    pub inventories: Vec<PathBuf>,
    /// What follows each `-e`: `key=value` pairs, YAML or JSON, or `@FILE`.
    pub extra: Vec<String>,
    /// The passwords for Ansible Vault.
    pub vault: Vault,
}

impl Request {
    /// The inventory as a whole.
    pub(crate) fn origin(&self) -> Origin {
        self.inventories.first().map_or_else(|| Origin::named("-i"), |path| Origin::of(path))
    }
}

impl Inventory {
    /// Reads the inventories, with the `group_vars` and `host_vars` beside them.
    pub fn read(request: &Request) -> Result<Self, Problem> {
        let mut inventory = Self::new(&request.origin())?;
        for path in &request.inventories {
            inventory.read_path(path, &request.vault, 0)?;
            inventory.folders.push(if path.is_dir() { path.clone() } else { path.parent().unwrap_or(path).to_owned() });
        }
        inventory.settle(&request.origin())?;
        inventory.read_group_files(&request.vault)?;
        inventory.read_host_files(&request.vault)?;
        inventory.extra = variables::extra(&request.extra, &request.vault)?;
        Ok(inventory)
    }

    fn read_path(&mut self, path: &Path, vault: &Vault, depth: usize) -> Result<(), Problem> {
        if path.is_dir() {
            let is_skipped = |name: &str| {
                SKIPPED_NAMES.contains(&name) || SKIPPED_ENDINGS.iter().any(|ending| name.ends_with(ending))
            };
            let mut names = list(path, depth)?.into_iter().filter(|name| !is_skipped(name));
            return names.try_for_each(|name| self.read_path(&path.join(name), vault, depth + 1));
        }
        let (text, source) = open(path, vault)?;
        self.read_file(path, &text, &source).map_err(|problem| problem.found_in(&text))
    }

    fn read_file(&mut self, path: &Path, text: &str, source: &Source) -> Result<(), Problem> {
        if is_program(path, text.as_bytes()) {
            return Err(source.origin.at(1).problem("this is an inventory script", DYNAMIC));
        }
        if path.extension().is_some_and(|extension| extension == "toml") {
            return Err(source.origin.problem("TOML inventories are not read", DYNAMIC));
        }
        if has_yaml_name(Path::new(&path.as_os_str().to_ascii_lowercase())) {
            match yaml::parse(text, &source.origin) {
                Ok(root) if matches!(root.get("plugin"), Some(Data::Text(_))) => {
                    return Err(source.origin.problem("this configures an inventory plugin", DYNAMIC));
                }
                Ok(root @ Data::Map(_)) => return layout::read(self, &root, source),
                _ if ini::is_likely(text, path.extension().is_none()) => {}
                Ok(Data::Null) => return Ok(()),
                Ok(_) => return Err(source.origin.at(1).problem("this is not a map of groups", "name an inventory")),
                Err(problem) => return Err(problem),
            }
        }
        ini::read(self, text, source)
    }
}

fn has_yaml_name(path: &Path) -> bool {
    path.extension().is_none_or(|found| YAML_EXTENSIONS.iter().any(|extension| found == *extension))
}

fn is_program(path: &Path, content: &[u8]) -> bool {
    use std::os::unix::fs::PermissionsExt;
    content.starts_with(b"#!") && fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o111 != 0)
}

fn unreadable(path: &Path, error: &std::io::Error) -> Problem {
    Origin::of(path).problem(format!("cannot be read: {error}"), "check the path and its permissions")
}

/// The names in a folder, sorted, without hidden ones.
fn list(folder: &Path, depth: usize) -> Result<Vec<String>, Problem> {
    if depth > limits::DEPTH {
        let message = format!("folders are nested more than {} deep", limits::DEPTH);
        return Err(Origin::of(folder).problem(message, "look for a link to a folder above it"));
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| unreadable(folder, &error))?;
    let mut names: Vec<_> = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

pub fn bytes(path: &Path) -> Result<Vec<u8>, Problem> {
    let (mut bytes, limit) = (Vec::new(), limits::FILE_MIB << 20);
    let read = File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(path, &error))? > limit {
        return Err(Origin::of(path).problem(format!("is larger than {} MiB", limits::FILE_MIB), "check the path"));
    }
    Ok(bytes)
}

/// A file's text, decrypted if need be.
pub fn open(path: &Path, vault: &Vault) -> Result<(String, Source), Problem> {
    let origin = Origin::of(path);
    let mut text = decode(&bytes(path)?, &origin)?;
    let sealed = text.starts_with(vault::HEADER);
    if sealed {
        text = decode(&vault.decrypt(&text, &origin.at(1))?, &origin)?;
    }
    Ok((text, Source { origin, sealed }))
}

/// As in Ansible, a comment may be in any encoding.
fn decode(bytes: &[u8], origin: &Origin) -> Result<String, Problem> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let is_comment = |line: &[u8]| matches!(line.trim_ascii_start().first(), Some(b'#' | b';'));
    let is_foreign = |line: &[u8]| line.contains(&0) || (str::from_utf8(line).is_err() && !is_comment(line));
    match bytes.split(|byte| *byte == b'\n').position(is_foreign) {
        Some(index) => Err(origin.at(index + 1).problem("the file is not UTF-8", "save it as UTF-8")),
        None => Ok(String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n")),
    }
}
