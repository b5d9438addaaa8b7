//! Drives the real binary against real lab hosts. Tests take turns, as there is one lab.
#![allow(dead_code, reason = "each test file uses some of these")]

mod ran;
pub mod stock;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use ran::Ran;

pub const KUBEWRIGHT: &str = env!("CARGO_BIN_EXE_kubewright");
pub const CONTROL_PLANE: [&str; 3] = ["cp1", "cp2", "cp3"];
pub const HOSTS: [&str; 4] = ["cp1", "cp2", "cp3", "w1"];
pub const VIP: &str = "10.77.0.10";

/// Holds whether the lab has the default cluster, whole.
static TURN: Mutex<bool> = Mutex::new(false);

pub struct Lab {
    has_default_cluster: MutexGuard<'static, bool>,
    /// The test found the default cluster, and leaves it as it found it.
    shares: bool,
    folder: PathBuf,
}

impl Lab {
    fn take(shares: bool) -> Self {
        let folder = std::env::var_os("KUBEWRIGHT_LAB").map_or("/var/lib/kubewright-lab".into(), PathBuf::from);
        Self { has_default_cluster: TURN.lock().unwrap_or_else(PoisonError::into_inner), shares, folder }
    }

    /// The four default hosts, bare.
    pub fn bare() -> Self {
        let lab = Self::take(false);
        lab.lab(&["down"]);
        lab.lab(&["up", "--bare"]);
        lab
    }

    /// Bare hosts for a cluster file of the test's own, which follows the usual opening lines.
    pub fn bare_for(blocks: &str) -> Self {
        Self::bare_on("{distribution: kubeadm}", blocks)
    }

    /// Like [`bare_for`](Self::bare_for), with a `kubernetes` block of the test's own.
    pub fn bare_on(kubernetes: &str, blocks: &str) -> Self {
        let lab = Self::take(false);
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("apiVersion: kubewright/v1\nname: lab\nkubernetes: {kubernetes}\n{blocks}\n"))
            .unwrap();
        lab.lab(&["down"]);
        lab.lab(&["up", "--bare", "-f", file.path().to_str().unwrap()]);
        lab
    }

    /// The default cluster, built and verified once for all the tests of a file.
    pub fn running() -> Self {
        let lab = Self::take(true);
        if !*lab.has_default_cluster {
            lab.lab(&["down"]);
            lab.lab(&["up"]);
        }
        lab
    }

    /// Runs `kubewright lab`, which must succeed.
    pub fn lab(&self, arguments: &[&str]) -> Ran {
        Ran::of(Command::new(KUBEWRIGHT).arg("lab").args(arguments)).ok()
    }

    /// A command on the lab's network.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(KUBEWRIGHT);
        command.args(["lab", "run", "--"]).args(words).stdin(Stdio::null());
        command
    }

    /// Runs `kubewright` with these arguments, which are divided by spaces.
    pub fn kubewright(&self, arguments: &str) -> Ran {
        Ran::of(self.command(&["kubewright"]).args(arguments.split(' ')))
    }

    /// Starts `apply`, with its progress to be read.
    pub fn start_apply(&self) -> Child {
        self.command(&["kubewright", "apply", "--yes"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs `apply`, which must succeed, and returns its changes.
    pub fn apply(&self) -> Vec<String> {
        self.kubewright("apply --yes --output json").ok().changes()
    }

    /// Runs `kubectl`, which must succeed, and returns its output.
    pub fn kubectl(&self, arguments: &str) -> String {
        Ran::of(self.command(&["kubectl"]).args(arguments.split(' '))).ok().stdout.trim().into()
    }

    /// Runs a line of shell as root on a host. It must succeed; returns its output.
    pub fn on(&self, host: &str, line: &str) -> String {
        self.lab(&["ssh", host, "--", line]).stdout.trim().into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn file(&self) -> String {
        fs::read_to_string(self.path("cluster.yaml")).unwrap()
    }

    pub fn write_file(&self, text: &str) {
        fs::write(self.path("cluster.yaml"), text).unwrap();
    }

    /// Replaces text that the cluster file must hold.
    pub fn edit(&self, old: &str, new: &str) {
        let text = self.file();
        assert!(text.contains(old), "no `{old}` in:\n{text}");
        self.write_file(&text.replace(old, new));
    }

    /// The control-plane hosts that have the shared address.
    pub fn holders(&self) -> Vec<&'static str> {
        CONTROL_PLANE
            .into_iter()
            .filter(|host| !self.on(host, &format!("ip -o address show to {VIP}")).is_empty())
            .collect()
    }

    /// Each process of Kubernetes' on a host, with the time at which it started.
    pub fn processes(&self, host: &str) -> String {
        let names =
            "containerd,kubelet,etcd,kube-apiserver,kube-scheduler,kube-controller-manager,kube-proxy,coredns,haproxy";
        self.on(host, &format!("ps -C {names} -o comm=,pid=,lstart= | sort"))
    }

    /// A host's files, links, addresses, routes, firewall rules, mounts and settings.
    pub fn picture(&self, host: &str) -> String {
        self.on(host, include_str!("picture.sh"))
    }

    /// Fails with the lines in which a host now differs from an earlier picture.
    pub fn assert_unchanged(&self, host: &str, before: &str) {
        let after = self.picture(host);
        let [before, after] = [before, &after].map(|text| text.lines().collect::<std::collections::BTreeSet<_>>());
        let (gone, new): (Vec<_>, Vec<_>) = (before.difference(&after).collect(), after.difference(&before).collect());
        assert!(gone.is_empty() && new.is_empty(), "{host} has lost {gone:#?} and gained {new:#?}");
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        *self.has_default_cluster = self.shares && !std::thread::panicking();
    }
}

/// Waits for something that the product does not wait for.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = look() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(180), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Prints a measurement where the test runner does not hide it.
pub fn report(text: &str) {
    use std::io::Write;
    writeln!(std::io::stderr(), "\nmeasured: {text}").unwrap();
}

impl Lab {
    /// The longest time for which a read through the shared address failed, during and after a command.
    pub fn api_gap(&self, words: &[&str]) -> Duration {
        let url = format!("https://{VIP}:6443/api/v1/namespaces/kube-public/configmaps/cluster-info");
        let measured = Ran::of(self.command(&["sh", "-c", include_str!("gap.sh"), "gap", &url]).args(words)).ok();
        Duration::from_millis(measured.stdout.trim().parse().unwrap())
    }
}
