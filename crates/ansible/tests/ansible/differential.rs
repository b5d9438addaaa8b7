//! The real Ansible and this crate, on the same generated inventories and the same expressions.

use std::path::Path;
use std::process::{Command, Stdio};

use kubewright_ansible::{Inventory, translate};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::{PASSWORD, folder_with, request, skip};

const SEEDS: u8 = 12;

const GROUPS: [&str; 8] = ["zeta", "web", "db", "kube-node", "alpha", "m_1", "Edge", "last"];
const HOSTS: [&str; 12] = [
    "a",
    "b.example.com",
    "n1",
    "n[1:3]",
    "n[01:10:3]",
    "r[a:c]-[:1]",
    "192.0.2.[8:11]",
    "p:2222",
    "n[2:4]:23",
    "2001:db8::1",
    "[2001:db8::2]:22",
    "n[9:11]x",
];
const NAMES: [&str; 6] = ["v1", "v2", "v3", "v4", "v5", "ansible_port"];
const INI_VALUES: [&str; 34] = [
    "1",
    "-7",
    "007",
    "0",
    "0x1F",
    "1_000",
    "1.10",
    "1e3",
    ".5",
    "1.2.3",
    "True",
    "true",
    "FALSE",
    "yes",
    "None",
    "",
    "x",
    "'1'",
    "\"a b\"",
    "\"'1'\"",
    "1,2",
    "a,b",
    "\"[1, 'a', (2,)]\"",
    "\"{'a': {'b': None}}\"",
    "[a]",
    "a=b",
    "a#b",
    "5 # five",
    "'a#b'",
    r"a\ b",
    r#""a\"b""#,
    r"'a\tb'",
    "'{{ v1 }}'",
    "10.0.0.0/8",
];
const YAML_VALUES: [&str; 36] = [
    "yes",
    "No",
    "ON",
    "off",
    "y",
    "tRue",
    "~",
    "",
    "null",
    "0644",
    "089",
    "0o7",
    "0x1f",
    "0b11",
    "1_000",
    "1:30",
    "1:99",
    "+1",
    "1.10",
    "1.",
    "1e3",
    "1.5e+3",
    "1.5e3",
    "-.5",
    "1.2.3",
    "'yes'",
    "!!str 1",
    "[a, 1, no]",
    "{a: 1, a: 2, 3: x}",
    "{<<: [{a: 1}, {a: 2, b: 2}], c: 3}",
    "[&x {k: v}, *x]",
    "'{{ v1 }}'",
    "a #b",
    "fd00::1",
    "'é'#b",
    "[a]#b",
];

struct Generator(TestRng);

impl Generator {
    fn pick<'a>(&mut self, from: &[&'a str]) -> &'a str {
        from[self.0.next_u32() as usize % from.len()]
    }

    fn some(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> String) -> String {
        (0..self.0.random_range(0..=most)).map(|_| make(self)).collect()
    }

    /// Groups that come later than the one at `index`, so that there is no loop.
    fn children(&mut self, index: usize) -> Vec<&'static str> {
        GROUPS[index + 1..].iter().copied().filter(|_| self.0.random_ratio(1, 4)).collect()
    }

    fn ini_hosts(&mut self) -> String {
        let pair = |this: &mut Self| format!(" {}={}", this.pick(&NAMES), this.pick(&INI_VALUES));
        self.some(3, |this| format!("{}{}\n", this.pick(&HOSTS), this.some(4, pair)))
    }

    fn ini(&mut self) -> String {
        let mut sections = Vec::new();
        for (index, group) in GROUPS.into_iter().chain(["all"]).enumerate() {
            sections.push(format!("[{group}] # hosts\n; comment\n{}", self.ini_hosts()));
            let pair = |this: &mut Self| format!("{} = {}\n", this.pick(&NAMES), this.pick(&INI_VALUES));
            let priority = self.some(1, |this| format!("ansible_group_priority={}\n", this.pick(&["0", "2", "10"])));
            sections.push(format!("[{group}:vars]\n{}{priority}", self.some(4, pair)));
            if group != "all" {
                sections.push(format!("[{group}:children]\n{}\n", self.children(index).join("\n")));
            }
        }
        // Ansible forgets the parents of a group whose `:vars` comes before its hosts.
        sections.sort_by_cached_key(|section| (section.contains(":vars]"), self.0.next_u32()));
        self.ini_hosts() + &sections.concat()
    }

    fn variables(&mut self, indent: &str) -> String {
        let anchor = |this: &mut Self| format!("x{}", this.0.next_u32());
        let value = |this: &mut Self| {
            this.pick(&YAML_VALUES).replace("x {k: v}, *x", &"@ {k: v}, *@".replace('@', &anchor(this)))
        };
        self.some(5, |this| format!("{indent}{}: {}\n", this.pick(&NAMES), value(this)))
    }

    fn yaml(&mut self) -> String {
        let mut text = String::new();
        for (index, group) in GROUPS.into_iter().enumerate() {
            let hosts = self.some(3, |this| format!("    '{}':\n{}", this.pick(&HOSTS), this.variables("      ")));
            let children: String = self.children(index).iter().map(|child| format!("    {child}:\n")).collect();
            text += &format!("{group}:\n  hosts:\n{hosts}  children:\n{children}  vars:\n{}", self.variables("    "));
        }
        text
    }

    fn files(&mut self) -> Vec<(String, String)> {
        let mut files = vec![("one/hosts".into(), self.ini()), ("two/10.yml".into(), self.yaml())];
        files.extend([("two/20/more".into(), self.ini()), ("two/notes.md".into(), "[not an inventory".into())]);
        for folder in ["one", "two"] {
            let groups =
                GROUPS.into_iter().chain(["all", "ungrouped"]).map(|name| format!("{folder}/group_vars/{name}"));
            for path in groups.chain(["a", "n2", "192.0.2.9"].map(|name| format!("{folder}/host_vars/{name}"))) {
                let endings =
                    self.pick(&["", ".yml", ".yaml .yml", "/b.yml /a /c/d.yaml /e.txt .yml", ".bak", ".bak", ".bak"]);
                files.extend(endings.split(' ').map(|ending| (format!("{path}{ending}"), self.variables(""))));
            }
        }
        files
    }
}

/// What a program of Ansible's prints, or `None` if it is not installed.
fn ansible(program: &str, folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::null());
    command.env("HOME", folder).env("LC_ALL", "C.UTF-8").env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true");
    let output = command.output().map_err(|_| skip("ansible-core is not installed: run scripts/install-deps")).ok()?;
    let [printed, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{printed}{errors}");
    Some(printed)
}

#[test]
fn generated_inventories_are_listed_alike() {
    for seed in 0..SEEDS {
        let mut generator = Generator(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        let mut files = generator.files();
        files.push(("password".into(), PASSWORD.into()));
        let folder = folder_with(&files);
        let sources = [&["one/hosts"][..], &["two/10.yml"], &["two"], &["two", "one"]][usize::from(seed % 4)];
        let vault = ["--vault-password-file", "password"];
        if seed < 2 {
            // With a label, the format is 1.2.
            let identity = if seed == 0 { "password" } else { "label@password" };
            let sealed = files.iter().map(|(name, _)| name.as_str()).filter(|name| name.contains("_vars/"));
            let arguments: Vec<_> = ["encrypt", "--vault-id", identity].into_iter().chain(sealed).collect();
            ansible("ansible-vault", folder.path(), &arguments);
        }
        let arguments: Vec<_> =
            sources.iter().flat_map(|source| ["-i", source]).chain(vault).chain(["--list"]).collect();
        let Some(printed) = ansible("ansible-inventory", folder.path(), &arguments) else { return };
        let mut theirs: Value = serde_json::from_str(&printed).unwrap();
        theirs["_meta"].as_object_mut().unwrap().remove("profile");

        let mut request = request(folder.path(), Some(PASSWORD));
        request.inventories = sources.iter().map(|source| folder.path().join(source)).collect();
        let ours = Inventory::read(&request).unwrap().list();
        for (host, variables) in theirs["_meta"]["hostvars"].as_object().unwrap() {
            assert_eq!(ours["_meta"]["hostvars"][host], *variables, "seed {seed}, host {host}");
        }
        assert_eq!(ours, theirs, "seed {seed}");
    }
}

#[test]
fn expressions_come_to_the_same() {
    let hosts = "[master]\nm1.example.com ansible_host=192.0.2.11 n=1\nm2 ansible_host=192.0.2.12 n=2\n[node]\nw1\n";
    let folder = folder_with(&[("hosts", hosts), ("group_vars/all.yml", include_str!("expressions.yml"))]);
    // `debug` runs on this machine, and opens no connection.
    let arguments = ["-i", "hosts", "m1.example.com", "-c", "local", "-m", "debug", "-a", "var=kubewright"];
    let Some(printed) = ansible("ansible", folder.path(), &arguments) else { return };
    let theirs: Value = serde_json::from_str(printed.split_once("=>").unwrap().1).unwrap();
    let ours = translate(&request(&folder.path().join("hosts"), None)).unwrap().document;
    let results = theirs["kubewright"]["results"].as_array().unwrap();
    assert_eq!(results.len(), ours["results"].as_array().unwrap().len());
    for (index, result) in results.iter().enumerate() {
        assert_eq!(ours["results"][index], *result, "result {index}");
    }
}
