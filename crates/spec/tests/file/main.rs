//! The cluster file, as its author meets it.

mod k3s;
mod limits;
mod networking;
mod reading;
mod rules;
mod secrets;
mod settings;
mod system;
mod text;

use std::path::Path;

use kubewright_spec::{Invalid, Spec};

const FULL: &str = include_str!("fixtures/full.yaml");

const MINIMAL: [&str; 4] = [
    "apiVersion: kubewright/v1",
    "name: home",
    "kubernetes: {distribution: kubeadm}",
    "hosts: [{address: 10.77.0.11, role: control-plane}]",
];

fn parse(text: &str) -> Result<Spec, Invalid> {
    Spec::parse(text, Path::new("/clusters/cluster.yaml"))
}

/// `blocks`, followed by whatever else a valid file needs.
fn file_with(blocks: &str) -> String {
    let is_given = |line: &str| blocks.lines().any(|given| given.split(':').next() == line.split(':').next());
    let rest: Vec<_> = MINIMAL.into_iter().filter(|line| !is_given(line)).collect();
    format!("{blocks}\n{}\n", rest.join("\n"))
}

/// Asserts that `text` has exactly these problems, each given as a part of its `key: message; remedy`.
#[track_caller]
fn assert_problems(text: &str, expected: &[&str]) {
    let problems = parse(text).err().map(|invalid| invalid.problems).unwrap_or_default();
    let found: Vec<_> = problems.iter().map(|p| format!("{}: {}; {}", p.key, p.message, p.remedy)).collect();
    let is_match =
        found.len() == expected.len() && found.iter().zip(expected).all(|(found, part)| found.contains(part));
    assert!(is_match, "{text:.600}\nexpected {expected:#?}\nfound {found:#?}");
}
