//! Values as plans show them. Nothing marks a value as secret, so its name and its shape decide.

use serde_json::Value;

const SECRET_WORDS: [&str; 13] = [
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
    "cert",
    "private",
    "salt",
    "dsn",
    "webhook",
    "licen",
];

/// The values as YAML, without those that look secret; empty if there are none.
pub(super) fn shown(values: &Value) -> String {
    match values.as_object() {
        Some(map) if !map.is_empty() => crate::yaml(&masked(values, false)),
        _ => String::new(),
    }
}

fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

fn masked(value: &Value, is_secret: bool) -> Value {
    match value {
        Value::Object(fields) => {
            // As in a list of environment variables.
            let names_secret = value["name"].as_str().is_some_and(sounds_secret);
            let is_secret = |key: &str| is_secret || sounds_secret(key) || (names_secret && key != "name");
            fields.iter().map(|(key, field)| (key.clone(), masked(field, is_secret(key)))).collect()
        }
        Value::Array(items) => items.iter().map(|item| masked(item, is_secret)).collect(),
        // A whole file, a URL with a password, or an argument such as `--token=...`.
        Value::String(text) if text.contains('\n') || (text.contains("://") && text.contains('@')) => "(hidden)".into(),
        Value::String(text) if text.contains(['=', ':']) && sounds_secret(text) => "(hidden)".into(),
        Value::String(_) | Value::Number(_) if is_secret => "(hidden)".into(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_looks_secret_is_hidden_and_the_rest_is_shown() {
        let text = shown(&json!({
            "replicas": 3,
            "auth": {"enabled": true, "users": ["hunter2"], "pin": 2468},
            "env": [{"name": "DB_PASSWORD", "value": "hunter2"}, {"name": "MODE", "value": "fast"}],
            "url": "postgres://me:hunter2@db",
            "args": ["--token=hunter2"],
            "file": "a\nhunter2",
        }));
        assert!(!text.contains("hunter2") && !text.contains("2468"), "{text}");
        assert!(["replicas: 3", "enabled: true", "DB_PASSWORD", "fast"].iter().all(|it| text.contains(it)), "{text}");
    }
}
