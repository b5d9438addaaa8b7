//! What a host's report leads to.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::Sections;
use crate::host::Leftover;

fn service(text: &str) -> Part {
    Part::new("service", [Resource::file("/etc/a", text), Resource::Unit(Process::new("a", ["/etc/a"]))])
}

/// A host on which the unit runs and the file holds `text`, with these lines in its receipt.
fn host(text: &str, receipt: &[[&str; 3]]) -> State {
    let lines: String =
        receipt.iter().map(|[kind, name, status]| format!("{kind}\t{name}\tservice\t{status}\t.\n")).collect();
    let report = format!(
        "\n@@ receipt\nkubewright-receipt 1\n{lines}\n@@ probe file /etc/a\n644 0\n@@ texts\n{}\
         \n@@ probe unit a\nActiveState=active\nUnitFileState=enabled",
        BASE64_STANDARD.encode(format!("/etc/a\0{text}\0")),
    );
    State::parse(&Sections::parse(&report)).unwrap()
}

/// The status of the unit once it has started with `text` in its file.
fn started_with(text: &str) -> String {
    fingerprint([fingerprint([text])])
}

fn changes(parts: &[Part], state: &State) -> Vec<String> {
    let changes = diff(parts, state).into_iter().flat_map(|work| work.changes);
    changes.map(|change| format!("{:?} {}", change.action, change.resource)).collect()
}

#[test]
fn a_unit_restarts_only_if_it_may_have_started_with_something_else() {
    let planned = |found, status: &str| changes(&[service("new")], &host(found, &[["unit", "a", status]]));
    assert_eq!(planned("new", &started_with("new")), [""; 0]);
    assert_eq!(planned("edited", &started_with("new")), ["Update file /etc/a", "Restart unit a"]);
    assert_eq!(planned("new", &started_with("old")), ["Restart unit a"]);
    assert_eq!(planned("new", PENDING), ["Restart unit a"]);
}

#[test]
fn a_restart_is_recorded_by_the_part_that_changes_the_input() {
    let [file, unit] = <[_; 2]>::try_from(service("new").resources).unwrap();
    let state = host("old", &[["unit", "a", &started_with("old")]]);
    let works = diff(&[Part::new("first", [file]), Part::new("second", [unit])], &state);
    assert_eq!(works[0].outdated, [(Key::new(Kind::Unit, "a"), "second")]);
    assert!(!works[0].interrupts() && works[1].interrupts());
}

#[test]
fn pruning_spares_data_and_waits_for_the_whole_picture() {
    let state =
        host("", &[["file", "/etc/a", "x"], ["tree", "/var/lib/a", "x"], ["unit", "a", "x"], ["link", "a0", "x"]]);
    let kept = Part::new("other", [Resource::Leftover(Leftover::Link("a0"))]);
    assert_eq!(changes(&[kept], &state), ["Remove unit a", "Remove file /etc/a"]);
    assert_eq!(changes(&[Part::deferred("other")], &state), [""; 0]);
}

#[test]
fn text_that_may_be_secret_is_not_shown() {
    let shown = |resource, state: &State| diff(&[Part::new("service", [resource])], state)[0].changes[0].diff.clone();
    assert_eq!(shown(Resource::secret_file("/etc/a", "new secret"), &host("old", &[])), None);
    let plain = |receipt: &[_]| shown(Resource::file("/etc/a", "plain"), &host("old", receipt)).unwrap();
    assert!(!plain(&[["file", "/etc/a", SECRET]]).contains("old") && !plain(&[]).contains("old"));
    assert!(plain(&[["file", "/etc/a", "x"]]).contains("-old"));
}
