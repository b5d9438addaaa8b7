//! The manual agrees with the program.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use kubewright_spec::Spec;
use serde_json::{Value, json};

use super::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What a YAML example that shows only some blocks is completed with.
const REST: &str = "apiVersion: kubewright/v1
name: home
kubernetes: {distribution: kubeadm}
hosts: [{address: 192.0.2.11, role: control-plane}]";

fn documents() -> Vec<PathBuf> {
    let (mut pending, mut found) = (vec![Path::new(ROOT).join("docs")], Vec::new());
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    found.extend(entries(Path::new(ROOT)));
    while let Some(folder) = pending.pop() {
        entries(&folder).for_each(|path| if path.is_dir() { pending.push(path) } else { found.push(path) });
    }
    found.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    found
}

/// The blocks of code that are marked with exactly this language.
fn blocks(language: &str) -> Vec<(PathBuf, String)> {
    let mut blocks = Vec::new();
    for path in documents() {
        let text = fs::read_to_string(&path).unwrap();
        let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        blocks.extend(fenced.filter(|(mark, _)| *mark == language).map(|(_, code)| (path.clone(), code.to_owned())));
    }
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn the_reference_is_up_to_date() {
    for Page { name, text } in reference() {
        let stored = fs::read_to_string(Path::new(ROOT).join("docs/reference").join(&name)).unwrap_or_default();
        assert!(stored == text, "docs/reference/{name} is out of date: run scripts/regenerate");
    }
}

#[test]
fn every_command_has_an_example_of_itself() {
    for command in &commands()[1..] {
        let (name, examples) = (command.get_bin_name().unwrap(), examples(command));
        assert!(examples.iter().any(|line| line.contains(name)), "`{name}` needs `#[command(example = \"…\")]`");
    }
}

#[test]
fn every_command_line_in_the_docs_is_understood() {
    for (path, code) in blocks("sh") {
        for line in code.replace("\\\n", " ").lines().filter(|line| line.contains("kubewright ")) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{}: {line}", path.display()));
            let ends = |word: &String| word.starts_with(['>', '<', '|', '&', ';']);
            let words = words.into_iter().skip_while(|word| word != "kubewright").take_while(|word| !ends(word));
            let words: Vec<_> = words.collect();
            if let (false, Err(error)) = (words.len() < 2, Arguments::try_parse_from(&words)) {
                assert!(!error.use_stderr(), "{}: {line}\n{error}", path.display());
            }
        }
    }
}

/// YAML of another kind, such as an inventory, is marked with a word after `yaml`.
#[test]
fn every_cluster_file_in_the_docs_is_valid() {
    for (path, code) in blocks("yaml") {
        let lacks = |line: &&str| !code.lines().any(|own| own.split(':').next() == line.split(':').next());
        let whole = REST.lines().filter(lacks).fold(code.clone(), |text, line| text + line + "\n");
        Spec::parse(&whole, &path).unwrap_or_else(|invalid| panic!("{invalid}"));
    }
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for path in documents() {
        let text = fs::read_to_string(&path).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let has_part = part.is_empty() || text.lines().any(|line| line.starts_with('#') && anchor(line) == part);
            assert!(target.exists() && has_part, "{}: {link}", path.display());
        }
    }
}

#[test]
fn the_schema_explains_every_key_in_the_users_terms() {
    let schema = kubewright_spec::manual::json_schema();
    assert_eq!(schema["properties"]["network"]["properties"]["cni"]["default"], json!("bridge"));
    let sysctl = &schema["properties"]["system"]["properties"]["sysctls"]["additionalProperties"];
    assert!(sysctl["type"].as_array().unwrap().contains(&json!("number")), "an editor would mark `vm.swappiness: 1`");
    let mut pending = vec![&schema];
    while let Some(schema) = pending.pop() {
        for (name, key) in schema["properties"].as_object().into_iter().flatten() {
            let text = key["description"].as_str().unwrap_or_default();
            let names_code = text.split('`').any(|part| part.starts_with(char::is_uppercase) && part.contains("::"));
            assert!(!text.is_empty() && !names_code, "`{name}`: notes for programmers go in a second paragraph");
            pending.push(key);
        }
        pending.extend(["items", "additionalProperties"].iter().filter_map(|name| schema.get(name)));
        pending.extend(schema.get("anyOf").and_then(Value::as_array).into_iter().flatten());
    }
}
