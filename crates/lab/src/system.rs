//! The machine's own programs and processes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use crate::error::{Error, Result};

/// The remedy for a failure that leaves the lab half built.
pub(crate) const START_OVER: &str = "run `kubewright lab down`, then try again";

/// Refuses anyone but root.
pub(crate) fn require_root() -> Result<()> {
    if rustix::process::geteuid().is_root() {
        return Ok(());
    }
    Err(Error::refused("the lab needs root, to make namespaces, mounts and cgroups", "run the command with `sudo`"))
}

/// Refuses, naming all that are missing, unless each of `programs` is on `PATH`.
pub(crate) fn require(programs: &[&str]) -> Result<()> {
    let missing: Vec<_> = programs.iter().copied().filter(|name| on_path(name).next().is_none()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        format!("the lab needs `{}`, not found on `PATH`", missing.join("`, `")),
        "`scripts/install-deps` in Kubewright's source installs everything that the lab needs",
    ))
}

/// Every program called `name` on `PATH`, in order.
pub(crate) fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    search_path().into_iter().map(move |folder| folder.join(name)).filter(|program| program.is_file())
}

/// The folders on `PATH`.
pub(crate) fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// The words that run `script`; its arguments follow them.
pub(crate) fn shell(script: &str) -> [&str; 4] {
    ["sh", "-c", script, "lab"]
}

/// A command that runs `script` in a mount namespace of its own, so that no crash leaves a mount behind.
pub(crate) fn unshared(script: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--mount", "--"]).args(shell(script));
    command
}

/// A command that runs the words added to it in the network namespace that the file `namespace` stands for.
pub(crate) fn in_network(namespace: &Path) -> Command {
    let mut option = OsString::from("--net=");
    option.push(namespace);
    let mut command = Command::new("nsenter");
    command.arg(option).arg("--");
    command
}

/// Runs `command` to its end; a failure quotes the end of what it printed.
pub(crate) fn run(command: &mut Command, attempt: &str, remedy: &str) -> Result<()> {
    let output = command.stdin(Stdio::null()).output();
    let program = command.get_program().display();
    let output = output.map_err(|error| Error::failed(attempt, format!("`{program}`: {error}"), remedy))?;
    if output.status.success() {
        return Ok(());
    }
    let printed = [output.stdout, output.stderr].concat();
    let finding = format!("{}\n{}", output.status, last_lines(&String::from_utf8_lossy(&printed)));
    Err(Error::failed(attempt, finding.trim_end(), remedy))
}

/// The end of a log, indented for an error message.
pub(crate) fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.lines().map(|line| format!("  {line}")).collect();
    lines[lines.len().saturating_sub(15)..].join("\n")
}

/// Repeats `attempt` until it succeeds, or returns its last error once `deadline` has passed.
pub(crate) fn retry<E>(
    deadline: Duration,
    mut attempt: impl FnMut() -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < deadline => thread::sleep(Duration::from_millis(20)),
            outcome => return outcome,
        }
    }
}

/// Does `work` for all `items` at once, each on a new thread, and waits for all of them.
pub(crate) fn parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> Result<U> + Sync) -> Result<Vec<U>> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}

/// Kills the process whose id is written in `pid`, if there still is one.
pub(crate) fn kill(pid: &str) {
    if let Some(pid) = pid.parse().ok().and_then(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
    }
}
