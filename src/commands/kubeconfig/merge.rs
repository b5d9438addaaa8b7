//! Adds a cluster to the user's kubeconfig, and leaves everything else in it as it is.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use kubewright_cluster::Problem;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempPath};

const AUTHORITY: &str = "certificate-authority-data";

/// What a merge did.
#[derive(Debug)]
pub struct Merged {
    pub file: PathBuf,
    pub changed: bool,
    pub backup: Option<PathBuf>,
    /// kubectl uses the context without being told to.
    pub is_current: bool,
}

/// Puts the cluster and the user of `admin` under the context `name`. Of several `files`, it changes the one that has
/// that context already, or else the first that exists.
pub fn merge(files: &[PathBuf], name: &str, admin: &Value) -> Result<Merged, Problem> {
    let user = format!("{name}-admin");
    let configs = files.iter().map(|file| read(file)).collect::<Result<Vec<_>, _>>()?;
    let place = configs.iter().position(|config| entry(config, "context", name).is_some());
    let place = place.or_else(|| files.iter().position(|file| file.exists())).unwrap_or(0);
    let (file, cluster) = (&files[place], &admin["clusters"][0]["cluster"]);

    let _lock = lock(file)?;
    let before = read(file)?;
    for (index, config) in configs.iter().enumerate() {
        let config = if index == place { &before } else { config };
        let is_ours =
            index == place && entry(config, "cluster", name).is_some_and(|had| had[AUTHORITY] == cluster[AUTHORITY]);
        let context = entry(config, "context", name);
        let has_ours = is_ours && context.is_some_and(|context| context["cluster"] == name && context["user"] == user);
        let taken = [("context", name, has_ours), ("cluster", name, is_ours), ("user", user.as_str(), has_ours)];
        if let Some((kind, name, _)) =
            taken.iter().find(|(kind, name, ours)| !ours && entry(config, kind, name).is_some())
        {
            let message = format!("{} has another {kind} called `{name}`", files[index].display());
            let remedy =
                format!("choose a name with `--context`, or drop it with `kubectl config delete-{kind} {name}`");
            return Err(Problem::new(message).hint(remedy));
        }
    }

    let mut after = before.clone();
    put(&mut after, "cluster", name, cluster);
    put(&mut after, "user", &user, &admin["users"][0]["user"]);
    put(&mut after, "context", name, &json!({"cluster": name, "user": user}));
    let current = configs.iter().find_map(|config| config["current-context"].as_str().filter(|name| !name.is_empty()));
    if current.is_none() {
        after["current-context"] = name.into();
    }
    let changed = after != before;
    let backup = if changed { write(file, &after)? } else { None };
    Ok(Merged { file: file.clone(), changed, backup, is_current: current.is_none_or(|current| current == name) })
}

/// A kubeconfig whose three lists are lists or missing. A file that is missing or blank is an empty one.
fn read(file: &Path) -> Result<Value, Problem> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(|error| Problem::new(format!("cannot read {}: {error}", file.display())))?,
    };
    let is_config = |config: &Value| {
        let has_lists =
            ["clusters", "users", "contexts"].iter().all(|key| config[key].is_array() || config[key].is_null());
        config.is_object() && has_lists && (config["kind"] == "Config" || config["kind"].is_null())
    };
    // The parser's message would quote secrets.
    match serde_saphyr::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
        Ok(Value::Null) => Ok(json!({"apiVersion": "v1", "kind": "Config"})),
        Ok(config) if is_config(&config) => Ok(config),
        _ => {
            Err(Problem::new(format!("{} is not a kubeconfig", file.display())).hint("`kubectl config view` says why"))
        }
    }
}

/// The settings of the cluster, user or context of that name.
fn entry<'a>(config: &'a Value, kind: &str, name: &str) -> Option<&'a Value> {
    config[format!("{kind}s")].as_array()?.iter().find(|entry| entry["name"] == name).map(|entry| &entry[kind])
}

/// Sets an entry's `settings`, and keeps those that the user has added, such as a namespace.
fn put(config: &mut Value, kind: &str, name: &str, settings: &Value) {
    let mut all = entry(config, kind, name).and_then(Value::as_object).cloned().unwrap_or_default();
    all.extend(settings.as_object().cloned().unwrap_or_default());
    let (list, new) = (&mut config[format!("{kind}s")], json!({"name": name, kind: all}));
    let mut entries = list.as_array().cloned().unwrap_or_default();
    match entries.iter_mut().find(|entry| entry["name"] == name) {
        Some(entry) => *entry = new,
        None => entries.push(new),
    }
    *list = entries.into();
}

/// Takes the lock that kubectl takes.
fn lock(file: &Path) -> Result<TempPath, Problem> {
    let path = file.with_added_extension("lock");
    let taken = std::path::absolute(&path).and_then(|path| {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::File::create_new(&path)?;
        TempPath::try_from_path(path)
    });
    taken.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => Problem::new(format!("another program is changing {}", file.display()))
            .hint(format!("if none is, delete {}", path.display())),
        _ => Problem::new(format!("cannot write {}: {error}", file.display())),
    })
}

/// Replaces the file that `file` is or links to, and returns where the old one is kept, with its comments.
fn write(file: &Path, config: &Value) -> Result<Option<PathBuf>, Problem> {
    let failed = |cause: &dyn std::fmt::Display| Problem::new(format!("cannot write {}: {cause}", file.display()));
    let text = serde_saphyr::to_string(config).ok();
    let text = text.filter(|text| serde_saphyr::from_str::<Value>(text).is_ok_and(|again| again == *config));
    let text = text.ok_or_else(|| failed(&"it would not read back the same"))?;
    let written = || {
        let backup = file.exists().then(|| file.with_added_extension("before-kubewright"));
        let real = if file.is_symlink() { file.canonicalize()? } else { file.to_owned() };
        if let Some(backup) = &backup {
            replace(backup, &fs::read(&real)?, &real)?;
        }
        replace(&real, text.as_bytes(), &real).map(|()| backup)
    };
    written().map_err(|error: io::Error| failed(&error))
}

/// Writes `path` in one step, for the eyes of the owner of `like` alone.
fn replace(path: &Path, bytes: &[u8], like: &Path) -> io::Result<()> {
    let mut new = NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    if let Ok(old) = like.metadata() {
        fchown(&new, Some(old.uid()), None)?;
    }
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORK: &str = "\u{feff}# Mine.\r
apiVersion: v1\r
kind: Config\r
current-context: work\r
clusters: [{name: work, cluster: {server: 'https://192.0.2.1', certificate-authority: ca.crt}}]\r
contexts: [{name: work, context: {cluster: work, user: 'no', namespace: '010'}}]\r
users: [{name: 'no', user: {exec: {command: login, args: ['1.10', 'yes', ''], env: null}}}]\r
";

    fn admin(authority: &str, key: &str) -> Value {
        let cluster = json!({"server": "https://192.0.2.10:6443", AUTHORITY: authority});
        json!({"clusters": [{"cluster": cluster}], "users": [{"user": {"client-key-data": key}}]})
    }

    fn folder_with(text: &str) -> (tempfile::TempDir, [PathBuf; 1]) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config");
        fs::write(&file, text).unwrap();
        (folder, [file])
    }

    #[test]
    fn a_new_file_is_private_and_current() {
        let folder = tempfile::tempdir().unwrap();
        let files = [folder.path().join(".kube/config")];
        let merged = merge(&files, "home", &admin("a", "k")).unwrap();
        assert!(merged.is_current && merged.backup.is_none());
        assert_eq!(files[0].metadata().unwrap().mode() & 0o777, 0o600);
        assert_eq!(read(&files[0]).unwrap()["current-context"], "home");
        assert_eq!(fs::read_dir(folder.path().join(".kube")).unwrap().count(), 1);
        for blank in ["", "# Nothing yet.\n", "clusters: null\ncurrent-context: \"\"\n"] {
            let (_folder, files) = folder_with(blank);
            assert!(merge(&files, "home", &admin("a", "k")).unwrap().is_current);
        }
    }

    #[test]
    fn everything_else_is_kept_and_a_link_stays_one() {
        let (folder, [real]) = folder_with(WORK);
        let (before, files) = (read(&real).unwrap(), [folder.path().join("missing"), folder.path().join("link")]);
        std::os::unix::fs::symlink(&real, &files[1]).unwrap();
        let merged = merge(&files, "home", &admin("a", "k")).unwrap();
        assert!(!merged.is_current && files[1].is_symlink() && !files[0].exists());
        assert_eq!(fs::read_to_string(merged.backup.unwrap()).unwrap(), WORK);
        let mut after = read(&real).unwrap();
        let added = ["clusters", "contexts", "users"].map(|list| after[list].as_array_mut().unwrap().pop().unwrap());
        assert_eq!(added.map(|entry| entry["name"].clone()), ["home", "home", "home-admin"]);
        assert_eq!(after, before);
    }

    #[test]
    fn merging_again_renews_the_credentials_and_keeps_the_namespace() {
        let (_folder, files) = folder_with(WORK);
        merge(&files, "home", &admin("a", "old")).unwrap();
        assert!(!merge(&files, "home", &admin("a", "old")).unwrap().changed);
        let mut config = read(&files[0]).unwrap();
        config["contexts"][1]["context"]["namespace"] = "apps".into();
        fs::write(&files[0], config.to_string()).unwrap();
        merge(&files, "home", &admin("a", "new")).unwrap();
        config["users"][1]["user"]["client-key-data"] = "new".into();
        assert_eq!(read(&files[0]).unwrap(), config);
    }

    #[test]
    fn what_would_be_damaged_is_refused() {
        let refused = |text: &str, name: &str| {
            let (_folder, files) = folder_with(text);
            let problem = merge(&files, name, &admin("a", "k")).unwrap_err();
            assert_eq!(fs::read_to_string(&files[0]).unwrap(), text);
            problem.message
        };
        assert!(refused(WORK, "work").contains("has another context called `work`"));
        assert!(refused("users: [{name: home-admin, user: {token: t}}]", "home").contains("another user"));
        assert!(refused("users: {token: [hunter2", "home").ends_with("is not a kubeconfig"));
        assert!(refused("kind: Pod", "home").ends_with("is not a kubeconfig"));

        let (folder, files) = folder_with(WORK);
        merge(&files, "home", &admin("a", "k")).unwrap();
        assert!(merge(&files, "home", &admin("rebuilt", "k")).is_err());
        fs::write(folder.path().join("config.lock"), "").unwrap();
        assert!(merge(&files, "other", &admin("a", "k")).unwrap_err().message.starts_with("another program"));
        assert!(folder.path().join("config.lock").exists());
    }
}
