//! What a new user meets, where that needs no host.
#![cfg(test)]

mod support;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use support::{KUBEWRIGHT, Ran};

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(KUBEWRIGHT);
    command.current_dir(folder).env_remove("KUBEWRIGHT_FILE").args(arguments);
    command
}

fn run(folder: &Path, arguments: &[&str]) -> Ran {
    Ran::of(&mut command(folder, arguments))
}

#[test]
fn init_writes_a_valid_file_and_never_overwrites() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join("cluster.yaml"));
    run(folder, &["init"]).ok().says(&["Wrote cluster.yaml", "kubewright plan"]);
    assert_eq!(run(folder, &["validate"]).ok().stderr, "");

    let text = fs::read_to_string(&file).unwrap();
    let is_setting = |line: &&str| line.starts_with("#   ") || line.ends_with(':');
    let lines =
        text.lines().map(|line| Some(line).filter(is_setting).and_then(|line| line.strip_prefix("# ")).unwrap_or(line));
    let uncommented = lines.collect::<Vec<_>>().join("\n");
    assert!(uncommented.contains("\nloadBalancer:\n  provider"));
    fs::write(&file, &uncommented).unwrap();
    run(folder, &["validate"]).ok();

    run(folder, &["init"]).exits(2).says(&["cluster.yaml exists already"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), uncommented);
}

#[test]
fn inits_arguments_stay_text_or_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cluster.yaml");
    run(folder.path(), &["init", "--name", "a\nhosts: []"]).exits(2).says(&["name:", "not a DNS label"]);
    run(folder.path(), &["init", "--port", "1", "127.0.0.1"]).exits(2).says(&["127.0.0.1: cannot connect"]);
    assert!(!file.exists());
    run(folder.path(), &["init", "--user", "a'#{b}", "--key", "my: key"]).ok();
    let ssh = kubewright_spec::Spec::load(&file).unwrap().ssh;
    assert_eq!((ssh.user.unwrap().as_str(), ssh.key.unwrap().ends_with("my: key")), ("a'#{b}", true));
}

#[test]
fn help_has_examples_and_fits_80_columns() {
    let help = |arguments: &[&str]| run(Path::new("."), arguments).ok().stdout;
    let listing = help(&["--help"]);
    let rows = listing.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = rows.filter_map(|row| row[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    let pages: Vec<_> = names.flat_map(|name| [help(&[name, "--help"]), help(&[name, "-h"])]).collect();
    assert!(pages.len() > 20 && pages.iter().all(|page| page.contains("Examples:\n")));
    for line in pages.iter().chain([&listing]).flat_map(|page| page.lines()) {
        // Examples are for pasting, so they are never broken.
        assert!(line.chars().count() <= 80 || line.contains("kubewright "), "{line}");
    }
}

#[test]
fn bash_completes_commands_and_there_is_a_page_for_each() {
    let folder = tempfile::tempdir().unwrap();
    let script = run(folder.path(), &["completions", "bash"]).ok().stdout;
    let ask =
        "COMP_WORDS=(kubewright kubeconfig --me) COMP_CWORD=2; _kubewright kubewright --me kubeconfig; echo $COMPREPLY";
    fs::write(folder.path().join("ask"), script + ask).unwrap();
    assert_eq!(Ran::of(Command::new("bash").arg(folder.path().join("ask"))).ok().stdout, "--merge\n");

    run(folder.path(), &["man", "."]).ok();
    assert!(fs::read_to_string(folder.path().join("kubewright-lab-up.1")).unwrap().contains(".SH EXAMPLES"));
    assert_eq!(run(folder.path(), &["schema"]).ok().json()["required"][0], "apiVersion");
}

#[test]
fn a_terminal_gets_colour_unless_told_otherwise_and_lines_that_fit() {
    let folder = tempfile::tempdir().unwrap();
    let file = "apiVersion: kubewright/v1\nname: home\nkubernetes: {distribution: kubeadm}
hosts: [{address: 192.0.2.1, role: control-plane}, {address: 192.0.2.2, role: control-plane}]";
    fs::write(folder.path().join("cluster.yaml"), file).unwrap();
    let screen = |setting: &str| {
        let line = format!("stty cols 80 rows 24; {setting} \"$PROGRAM\" validate -f cluster.yaml");
        let mut script = Command::new("script");
        script.args(["-qec", &line, "/dev/null"]).current_dir(&folder).env_clear();
        script.envs([("PROGRAM", KUBEWRIGHT), ("TERM", "xterm"), ("PATH", "/usr/bin:/bin")]);
        Ran::of(&mut script).ok().says(&["warning:"]).stdout
    };
    assert!(screen("").contains('\x1b'));
    let plain = screen("NO_COLOR=1");
    assert!(!plain.contains('\x1b') && plain.lines().all(|line| line.len() <= 80), "{plain}");
}

#[test]
fn ctrl_c_says_how_to_go_on() {
    let (folder, silent) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let file = format!(
        "apiVersion: kubewright/v1\nname: home\nkubernetes: {{distribution: kubeadm}}
hosts: [{{address: 127.0.0.1, role: control-plane, ssh: {{port: {}}}}}]",
        silent.local_addr().unwrap().port()
    );
    fs::write(folder.path().join("cluster.yaml"), file).unwrap();
    let mut apply = command(folder.path(), &["apply", "--yes", "-v", "--output", "json"]);
    let apply = apply.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _connection = silent.accept().unwrap();
    kill_process(Pid::from_child(&apply), Signal::INT).unwrap();
    let ended = apply.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    assert_eq!(ended.status.code(), Some(130), "{said}");
    assert!(said.contains("] connect\n") && said.contains("run the same command again"), "{said}");
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&ended.stdout).unwrap()["error"], "interrupted");
}
