//! A refusal gives the file, the line and the cause.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use kubewright_ansible::translate;

use crate::{folder_with, repository, request, translated};

const HOSTS: &str = "[master]\n192.0.2.11\n";

#[track_caller]
fn assert_refused(hosts: &str, variables: &str, wanted: &str) {
    let said = translated(hosts, variables).err().expect("it was accepted").to_string();
    assert!(said.contains(wanted) && said.contains("hint: ") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_no_break_space_is_named() {
    assert_refused(HOSTS, "a: 1\nb:\u{a0}2\nc: 3\n", "no-break space (U+00A0) on line 2");
    assert_refused("[master]\n[node\u{a0}]\n", "", "no-break space (U+00A0) on line 2");
}

#[test]
fn a_malformed_line() {
    for (line, wanted) in [
        ("a ansible_password=my hunter2", "hosts:3: word 3 is not `key=value`"),
        ("a password='hunter2", "hosts:3: a quote is not closed"),
        ("[my group]", "hosts:3: this is not a section's header"),
        ("[master:kids]", "hosts:3: `:kids` is no kind of section"),
        ("[master:vars]\nhunter2", "hosts:4: the line has no `=`"),
        ("[cluster:children]\nmaster\nnodes", "hosts:5: the group `nodes` is not defined"),
        ("[nodes:vars]\na=1", "hosts:3: the group `nodes` is not defined"),
        ("n[01:100]", "hosts:3: the ends of the zero-padded host range"),
        ("n[1-3]", "hosts:3: the host range `[1-3]` is not"),
        ("n[1:3:0]", "hosts:3: the host range"),
    ] {
        assert_refused(&format!("{HOSTS}{line}\n"), "", wanted);
    }
    assert_refused(HOSTS, "a: 1\nb: 'hunter2\n", "not valid YAML");
    assert_refused(HOSTS, "a: 1\nb: {{ a }}\n", "all.yml:2: a key is a map or a list");
    assert_refused(HOSTS, "- a\n", "all.yml:1: this is not a map of variables");
    assert_refused("master:\n  hosts: [a, b]\n", "", "hosts:2: `hosts` is not a map");
    assert_refused("[web]\na\n", "", "hosts: no group of control-plane hosts was found");
}

#[test]
fn an_undefined_variable_that_matters() {
    assert_refused(HOSTS, "a: 1\napiserver_endpoint: '{{ vip }}'", "all.yml:2: apiserver_endpoint: `vip` is undefined");
    let through = "apiserver_endpoint: '{{ a }}'\nb: {}\na: '{{ b.vip }}'";
    assert_refused(HOSTS, through, "all.yml:3: apiserver_endpoint: in `a`: `b.vip` is undefined");
    assert_refused("[master]\na ansible_host='{{ there }}'", "", "hosts:2: ansible_host: `there` is undefined");
}

#[test]
fn a_loop() {
    assert_refused(HOSTS, "k3s_version: '{{ a }}'\na: 'v{{ k3s_version }}'", "loop: k3s_version -> a -> k3s_version");
    assert_refused(HOSTS, "k3s_version: '{{ a }}'\na: ['{{ a }}']", "all.yml:2: k3s_version: in `a`: refers to itself");
    assert_refused(
        "[master]\nh\n[a:children]\nb\n[b:children]\na\n",
        "",
        "hosts:6: `a` as a child of `b` makes a loop",
    );
}

#[test]
fn a_wrong_vault_password() {
    let inventory = repository("crates/ansible/tests/ansible/fixtures/k3s-calico");
    let said = translate(&request(&inventory, Some("wrong"))).err().unwrap().to_string();
    assert!(said.contains("all.yml:15: k3s_token: cannot decrypt this: wrong vault password"), "{said}");
    assert_refused(HOSTS, "$ANSIBLE_VAULT;1.1;AES256\n3031\n", "all.yml:1: the vault is damaged");
}

#[test]
fn what_expands_past_a_limit() {
    for range in ["n[1:999999999999]", "n[0:99999999999999999999999]", "n[1:999][1:999][1:999]"] {
        assert_refused(&format!("{HOSTS}{range}\n"), "", "names more than 20000 hosts");
    }
    assert_refused(&format!("{HOSTS}a[1:15000]\nb[1:15000]\n"), "", "hosts:4: the inventory has more than 20000 hosts");
    let levels = |level: fn(usize, usize) -> String| (1..30).map(|n| level(n, n - 1)).collect::<String>();
    let aliases = levels(|n, m| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n"));
    assert_refused(HOSTS, &format!("a0: &a0 x\n{aliases}"), "more than 2000000 values");
    for doubling in [
        levels(|n, m| format!("a{n}: '{{{{ a{m} }}}}{{{{ a{m} }}}}'\n")),
        levels(|n, m| format!("a{n}: '{{{{ [a{m}, a{m}] }}}}'\n")),
    ] {
        assert_refused(HOSTS, &format!("k3s_version: '{{{{ a29 }}}}'\na0: x\n{doubling}"), "more than 1 MiB");
    }
    let chain: String = (0..100).map(|n| format!("a{n}: '{{{{ a{} }}}}'\n", n + 1)).collect();
    assert_refused(HOSTS, &format!("k3s_version: '{{{{ a0 }}}}'\n{chain}"), "a chain of more than 32 variables");
    let endless = "k3s_version: '{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}'";
    assert_refused(HOSTS, endless, "steps to evaluate");
}

#[test]
fn nothing_is_run_or_written() {
    let folder = folder_with(&[("script", "#!/bin/sh\ntouch \"$0.ran\"\n"), ("cloud.yml", "plugin: a.b.c\n")]);
    let (script, mark) = (folder.path().join("script"), folder.path().join("script.ran"));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    for inventory in [script.clone(), folder.path().join("cloud.yml")] {
        assert!(translate(&request(&inventory, None)).err().unwrap().to_string().contains("ansible-inventory"));
    }
    assert!(request(&script, None).vault.add_file(&script).is_err());
    for (lookup, term) in [("pipe", &script), ("password", &mark)] {
        assert_refused(
            HOSTS,
            &format!("k3s_version: \"{{{{ lookup('{lookup}', '{}') }}}}\"", term.display()),
            "is not run",
        );
    }
    assert!(!mark.exists());
}
