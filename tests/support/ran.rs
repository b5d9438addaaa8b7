//! A command that has ended.

use std::process::Command;

use serde_json::Value;

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code(), stdout, stderr, command: format!("{command:?}") }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}\n{}", self.command, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that each of `texts` was printed.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            let printed = self.stdout.contains(text) || self.stderr.contains(text);
            assert!(printed, "{} did not say `{text}`:\n{}\n{}", self.command, self.stdout, self.stderr);
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.stdout))
    }

    /// The changes of a plan in JSON, each as `host: action resource`.
    pub fn changes(&self) -> Vec<String> {
        let line = |change: &Value| {
            let [host, action, resource] =
                ["host", "action", "resource"].map(|key| change[key].as_str().unwrap_or("cluster"));
            format!("{host}: {action} {resource}")
        };
        self.json()["changes"].as_array().unwrap().iter().map(line).collect()
    }
}
