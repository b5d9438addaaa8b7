//! Secrets are references, and never appear in a problem.

use kubewright_spec::Secret;
use secrecy::ExposeSecret;

use crate::{file_with, parse};

#[test]
fn a_literal_secret_is_refused_and_never_shown() {
    for block in [
        "ssh: {sudoPassword: hunter2}",
        "ssh: {sudoPassword: [hunter2]}",
        "ssh: {sudoPassword: {hunter2}}",
        "ssh: {sudoPassword: {value: hunter2}}",
        "ssh: {sudoPassword: {env: hunter2!}}",
        "ssh: {sudoPassword: {env: A, file: hunter2}}",
        "ssh: {sudoPassword: one,hunter2}",
        "ssh: {sudoPassword:hunter2}",
        "ssh: {sudoPasword: hunter2}",
        "ssh: {password: hunter2}",
        "ssh:\n  sudoPassword:hunter2",
        "ssh:\n  user: ops\n    sudoPassword:hunter2",
        "ssh:\n  sudoPassword: *hunter2",
        "ssh:\n  sudoPassword: !hunter2",
        "ssh:\n  sudoPassword: !hunter2!x",
        "ssh:\n  sudoPassword: \"hunter2",
        "ssh:\n  sudoPassword: hunter2: x",
        "hosts: [{address: 'ops:hunter2@node', role: control-plane}]",
    ] {
        let invalid = parse(&file_with(block)).unwrap_err();
        assert!(!format!("{invalid} {invalid:?}").contains("hunter2"), "{block}\n{invalid}");
    }
}

#[test]
fn a_secret_file_loses_only_its_byte_order_mark_and_final_line_break() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("secret");
    for (stored, secret) in [("a b ", "a b "), ("a\n", "a"), ("a\r\n", "a"), ("\u{feff}a\r\n", "a"), ("a\n\n", "a\n")] {
        std::fs::write(&path, stored).unwrap();
        assert_eq!(Secret::File(path.clone()).reveal().unwrap().expose_secret(), secret);
    }
}

#[test]
fn a_secret_comes_from_the_environment() {
    assert_eq!(Secret::Env("CARGO_PKG_NAME".into()).reveal().unwrap().expose_secret(), "kubewright-spec");
}

#[test]
fn a_missing_secret_is_named() {
    for secret in [Secret::Env("KUBEWRIGHT_ABSENT".into()), Secret::File("KUBEWRIGHT_ABSENT".into())] {
        assert!(secret.reveal().unwrap_err().to_string().contains("`KUBEWRIGHT_ABSENT`"));
    }
}
