//! What is timed, and against what.

use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::stock::{Shape, Stock};
use crate::support::{Lab, Ran};

const VERSION: &str = "1.34.3";
const EARLIER: &str = "1.33.4";
/// By then, no connection is left from the last command.
const KEPT: Duration = Duration::from_secs(32);

/// Upstream's largest manifests, below the folder that `KUBEWRIGHT_ARTIFACTS` names.
const MANIFESTS: [&str; 4] = [
    "calico/v3.32.1/operator-crds.yaml",
    "calico/v3.32.1/tigera-operator.yaml",
    "metallb/v0.16.1/metallb-frr-k8s.yaml",
    "multus/v4.3.0/multus-daemonset.yml",
];

/// Runs `apply`, and shows its critical path.
fn apply(lab: &Lab) {
    let ran = lab.kubewright(&format!("apply --yes --timings={}", lab.path("trace.json").display())).ok();
    eprintln!("{}", ran.stderr.find("Critical path").map_or("", |start| &ran.stderr[start..]));
}

/// Times `work`, up to the finish line.
fn until_ready(shape: Shape, lab: &Lab, work: impl FnOnce()) -> Duration {
    time(|| {
        work();
        shape.await_finish(lab);
    })
}

fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// One round's times: a row's name, Kubewright's time and the baseline's.
pub type Round = Vec<(String, Duration, Duration)>;

/// Logs in to every host at once and does nothing: the floor of any command.
fn ssh_true(lab: &Lab, shape: Shape, at_once: usize, options: &str) -> Duration {
    let ssh = format!("ssh -n -oStrictHostKeyChecking=accept-new -lroot {options} {{}} true");
    let line = format!("printf '%s\\n' {} | xargs -P{at_once} -I{{}} {ssh}", shape.hosts().join(" "));
    time(|| drop(Ran::of(&mut lab.command(&["sh", "-c", &line])).ok()))
}

pub fn build(shape: Shape) -> Round {
    let lab = shape.boot();
    let own = until_ready(shape, &lab, || apply(&lab));
    drop(lab);
    let lab = shape.boot();
    let stock = Stock::unpack(&lab, shape, VERSION);
    vec![(
        format!("{}+{} from bare hosts", shape.0, shape.1),
        own,
        until_ready(shape, &lab, || stock.run(&lab, &["build"])),
    )]
}

pub fn build_and_grow() -> Round {
    let (shape, grown) = (Shape(3, 1), Shape(3, 2));
    let added = &grown.workers()[1];
    let lab = grown.boot();
    let whole = lab.file();
    lab.edit(&format!("  - {{address: {added}, role: worker}}\n"), "");
    let built = until_ready(shape, &lab, || apply(&lab));
    lab.write_file(&whole);
    let grew = until_ready(grown, &lab, || apply(&lab));
    drop(lab);

    let lab = grown.boot();
    let stock = Stock::unpack(&lab, shape, VERSION);
    let built = ("3+1 from bare hosts".into(), built, until_ready(shape, &lab, || stock.run(&lab, &["build"])));
    let joined = until_ready(grown, &lab, || stock.run(&lab, &["add_worker", added]));
    vec![built, ("add one worker".into(), grew, joined)]
}

pub fn plan_a_hundred() -> Round {
    let shape = Shape(3, 97);
    let lab = shape.boot();
    // Both sides find every host's key known.
    ssh_true(&lab, shape, 100, "");
    let plan = || time(|| drop(lab.kubewright("plan").ok()));
    let (first, again, floor) = (plan(), plan(), ssh_true(&lab, shape, 100, ""));
    let direct = ("`plan` on 100 bare hosts".into(), first, floor);
    let kept = ("again, over kept connections".into(), again, floor);
    lab.edit("user: root", "user: root, jump: ops@10.77.0.11");
    // By default sshd drops logins once ten are under way.
    vec![direct, kept, ("through a jump host".into(), plan(), ssh_true(&lab, shape, 9, "-J ops@10.77.0.11"))]
}

pub fn upgrade() -> Round {
    let shape = Shape(3, 1);
    // Booting again brings the bundle of the file's version.
    let move_on = |lab: &Lab| {
        lab.edit(EARLIER, VERSION);
        lab.lab(&["up", "--bare"]);
    };
    let lab = shape.boot_at(EARLIER);
    until_ready(shape, &lab, || drop(lab.apply()));
    move_on(&lab);
    let own = until_ready(shape, &lab, || apply(&lab));
    drop(lab);

    let lab = shape.boot_at(EARLIER);
    until_ready(shape, &lab, || Stock::unpack(&lab, shape, EARLIER).run(&lab, &["build"]));
    move_on(&lab);
    let stock = Stock::unpack(&lab, shape, VERSION);
    vec![("upgrade 3+1 by one minor".into(), own, until_ready(shape, &lab, || stock.run(&lab, &["upgrade"])))]
}

/// Adds the objects of [`MANIFESTS`] to the cluster file, but for those that need the components' images.
fn add_objects(lab: &Lab) {
    let upstream = PathBuf::from(std::env::var_os("KUBEWRIGHT_ARTIFACTS").expect("KUBEWRIGHT_ARTIFACTS is set"));
    let text = MANIFESTS.map(|path| fs::read_to_string(upstream.join(path)).unwrap()).join("\n---\n");
    let runs = |line: &str| ["Deployment", "DaemonSet", "ValidatingWebhookConfiguration"].contains(&line);
    let objects = text.split("\n---").filter(|it| !it.lines().filter_map(|line| line.strip_prefix("kind: ")).any(runs));
    let path = lab.path("objects.yaml");
    fs::write(&path, objects.collect::<Vec<_>>().join("\n---")).unwrap();
    lab.write_file(&format!("{}\naddons: [{{name: objects, manifest: {}}}]\n", lab.file(), path.display()));
}

pub fn commands() -> Round {
    let (shape, started) = (Shape(3, 1), Instant::now());
    let lab = shape.boot();
    let booted = started.elapsed();
    until_ready(shape, &lab, || drop(lab.apply()));
    let floor = ssh_true(&lab, shape, 4, "");
    let mut rows = vec![("`lab up --bare`".into(), booted, floor)];
    let mut run = |title: &str, line: &str| {
        let line = line.replace("FOLDER", &lab.path("").display().to_string());
        rows.push((title.into(), time(|| drop(lab.kubewright(&line).ok())), floor));
    };
    run("nothing to do", "apply --yes");
    thread::sleep(KEPT);
    run("the same, with new logins", "apply --yes");
    run("`status`", "status");
    run("`verify`", "verify");
    run("`render`", "render FOLDER/rendered");
    run("`bundle`", "bundle FOLDER/packed.tar");
    run("`backup`", "backup FOLDER/backup.tar");
    run("`restore`", "restore --yes FOLDER/backup.tar");
    add_objects(&lab);
    lab.apply();
    run("nothing to do, with add-ons' objects", "apply --yes");
    thread::sleep(KEPT);
    run("the same, with new logins", "apply --yes");
    run("`reset`", "reset --yes");
    rows
}
