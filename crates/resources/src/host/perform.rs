//! Doing the work on a host.

use std::time::Duration;

use futures::future::try_join_all;
use kubewright_artifacts::{Store, image_archive};
use kubewright_remote::{Remote, Script};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::diff::Put;
use super::fetched::Fetched;
use super::receipt::PENDING;
use super::{Error, Key, Receipt, Resource, Work, health};

const UNDO: &str = concat!(include_str!("undo.sh"), include_str!("datapath.sh"));
/// Long enough for images to cross a slow link. A dead link is noticed by SSH itself.
pub(super) const DEADLINE: Duration = Duration::from_secs(30 * 60);

/// Starts a script that changes a host. If this run dies, the next waits for the script to end.
pub fn changing() -> Script {
    Script::new(concat!(include_str!("put.sh"), include_str!("runtime.sh"), include_str!("k3s.sh")))
        .with(super::SYSTEM)
        .then("begin")
        .within(DEADLINE)
}

/// Removes everything in `receipt` from the host, and then the receipt.
pub async fn undo_all(remote: &dyn Remote, receipt: &Receipt) -> Result<(), Error> {
    remote.run(&receipt.keys().fold(changing().with(UNDO), undo).then("forget_everything")).await?;
    Ok(())
}

fn undo(script: Script, key: &Key) -> Script {
    script.call("undo", [key.kind.word(), &key.name])
}

pub(super) fn note(script: Script, key: &Key, part: &str, status: &str) -> Script {
    script.call("note", [key.kind.word(), &key.name, part, status])
}

impl Work {
    /// Does the work in one round trip, with the binaries and then the images as one stream.
    pub async fn perform(&self, remote: &dyn Remote, store: &Store) -> Result<(), Error> {
        let fetched = Fetched::on(remote, self, store).await?;
        let mut script = self.retire_pods(self.intents());
        let mut input: Box<dyn AsyncRead + Unpin> = Box::new(tokio::io::empty());
        let mut previous = None;
        for put in &self.puts {
            match &put.resource {
                Resource::Binary { path, program } => {
                    let blob = store.program(program).await?;
                    let (size, digest) = (blob.size().to_string(), blob.digest().hex());
                    if fetched.has(blob.digest()) {
                        script = Fetched::feed(script, blob.digest(), &["put_binary", path, &size, &digest]);
                    } else {
                        script = script.call("put_binary", [path, &size, &digest]);
                        input = Box::new(input.chain(blob.reader().await?));
                    }
                    script = note(script, &put.resource.key(), &self.part, &format!("{} {digest}", put.status));
                }
                Resource::Generated(generated) => {
                    if previous.replace(&generated.by) != Some(&generated.by) {
                        script = generated.by.append_to(script);
                    }
                    script = script.call("note_generated", [&generated.path, &self.part, &put.status]);
                }
                Resource::Image(..) => {}
                _ => script = note(put.append_to(script), &put.resource.key(), &self.part, &put.status),
            }
        }

        let mut images = Vec::new();
        for (reference, arch) in self.images() {
            images.push(store.image(reference, arch).await?);
        }
        if !images.is_empty() {
            script = fetched.put_images(script, &mut images);
            input = Box::new(input.chain(image_archive(&images)));
        }
        for put in self.puts.iter().filter(|put| matches!(put.resource, Resource::Image(..))) {
            script = note(script, &put.resource.key(), &self.part, &put.status);
        }
        if !self.undos.is_empty() {
            script = self.undos.iter().fold(script.with(UNDO), undo);
        }
        remote.feed(&script, input).await?;

        let is_up = async |put: &Put| match &put.resource {
            Resource::Unit(process) => health::await_start(remote, process).await,
            Resource::StaticPod(pod) if pod.must_settle && self.interrupts() => {
                health::await_settling(remote, pod).await
            }
            _ => Ok(()),
        };
        try_join_all(self.puts.iter().map(is_up)).await?;
        Ok(())
    }

    /// Adds the ending of the static pods that it restarts.
    pub(super) fn retire_pods(&self, script: Script) -> Script {
        let pods: Vec<_> = self.restarted().filter(|(_, is_unit)| !is_unit).collect();
        if pods.is_empty() {
            return script;
        }
        // One whose manifest stays is back sooner if it is merely ended.
        let is_written = |manifest: &String| self.resources().any(|resource| resource.path() == Some(manifest));
        let rewritten = pods.iter().filter(|(pod, _)| pod.retires.first().is_some_and(is_written));
        script.with(include_str!("pods.sh")).call("retire_pods", rewritten.flat_map(|(pod, _)| &pod.retires))
    }

    /// Saves what will be replaced and records what is about to change, so that a rerun or a reset knows.
    fn intents(&self) -> Script {
        let mut script = changing();
        for put in &self.puts {
            let key = put.resource.key();
            if put.is_new {
                script = script.call("save", [key.kind.word(), &key.name]);
            }
            script = note(script, &key, &self.part, PENDING);
        }
        let script = self.outdated.iter().fold(script, |script, (key, part)| note(script, key, part, PENDING));
        // A program may take a half-written file of its own for a whole one.
        let halves = self.puts.iter().filter_map(|put| match &put.resource {
            Resource::Generated(generated) if generated.from.is_none() => Some(&generated.path),
            _ => None,
        });
        script.then("commit_notes").call("discard", halves)
    }
}

impl Put {
    /// Appends the call for a resource that needs nothing streamed.
    fn append_to(&self, script: Script) -> Script {
        match &self.resource {
            Resource::File(file) => script.call("put_file", [&file.path, &format!("{:o}", file.mode), &file.text]),
            Resource::Unit(unit) => {
                script.call("put_unit", [unit.name.as_str(), if self.restart { "restart" } else { "start" }])
            }
            Resource::StaticPod(pod) if self.restart => script.call("restart_pod", [&pod.name]),
            Resource::Sysctl { key, value } => script.call("put_sysctl", [key, value]),
            Resource::Module(name) => script.call("modprobe", [name]),
            Resource::Package(name) => script.call("put_package", [name]),
            Resource::Setting(setting) => script.call("put_setting", [&self.resource.key().name, setting.value()]),
            Resource::CgroupFlags(file) => script.call("edit", [file, "with_flags"]),
            Resource::UfwRule(rule) => script.call("put_rule", [rule]),
            Resource::Reload(process) => script.call("reload", [&process.name]),
            Resource::Route { to, via } => script.call("put_route", [to.to_string(), via.to_string()]),
            _ => script,
        }
    }
}
