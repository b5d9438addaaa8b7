//! `support`: logs, configuration and network state from every host, without secrets.

use std::io::{self, Write};
use std::time::Duration;

use futures::{StreamExt, stream};
use kube::api::{Api, ListParams};
use kubewright_components::distribution::layout;
use kubewright_remote::Script;
use kubewright_resources::Sections;
use kubewright_spec::{Host, Secret};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::redact::Redactor;
use super::transfer::Destination;
use crate::clock::now;
use crate::{Error, Problem, Session, tunnel};

const DEADLINE: Duration = Duration::from_secs(600);
/// Each host's report is held in memory until it is packed.
const HOSTS_AT_ONCE: usize = 8;

struct Pack<W: Write> {
    archive: tar::Builder<W>,
    redactor: Redactor,
}

impl<W: Write> Pack<W> {
    fn add(&mut self, path: &str, text: &str) -> io::Result<()> {
        let text = self.redactor.clean(text);
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(now().unsigned_abs());
        let parts: Vec<_> = path.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
        self.archive.append_data(&mut header, format!("support/{}", parts.join("/")), text.as_bytes())
    }
}

impl Session<'_> {
    /// Packs what helps to find a fault. Needs only SSH. Returns the hosts that are missing from it.
    pub async fn support(&self, destination: Destination) -> Result<Vec<Problem>, Error> {
        let unwritten = |error: io::Error| Error::Failed(vec![Problem::new(format!("cannot write the file: {error}"))]);
        let (survey, server) = match self.survey(false).await {
            Ok((survey, server)) => (Some(survey), server),
            Err(_) => (self.survey_hosts(false).await.ok(), None),
        };
        survey.iter().try_for_each(|survey| self.check_limit(survey))?;
        let seen = || survey.iter().flat_map(|survey| &survey.seen);
        let keys = seen().filter_map(|seen| seen.facts.authority.as_ref()).flat_map(|authority| authority.files());
        let keys = keys.filter(|(path, _)| !path.ends_with(".crt")).map(|(_, text)| text.to_owned());
        let mut secrets: Vec<_> = keys.collect();
        secrets_in(&json!(self.spec), &mut secrets);
        secrets.extend(self.spec.held.iter().flat_map(Secret::reveal).map(|text| text.expose_secret().to_owned()));
        let packed = flate2::write::GzEncoder::new(destination.file()?, flate2::Compression::fast());
        let mut pack = Pack { archive: tar::Builder::new(packed), redactor: Redactor::new(secrets) };

        self.progress.phase("collect logs");
        // Helm values and patches are the user's own text, in which anything may be a secret.
        let mut spec = json!(self.spec);
        drop_free_text(&mut spec);
        pack.add("cluster.yaml", &kubewright_resources::yaml(&spec)).map_err(unwritten)?;
        let status = self.status().await.map_or_else(|error| json!(error.problems()), |status| json!(status));
        pack.add("status.json", &format!("{status:#}\n")).map_err(unwritten)?;
        if let Some(server) = &server {
            pack.add("api.txt", &listings(server.api.kube()).await).map_err(unwritten)?;
        }

        let name = |host: &Host| seen().find(|seen| seen.host.address == host.address).map(|seen| seen.name());
        let collect = async |host: &Host| {
            let units = layout(self.spec.kubernetes.distribution).units(host.role);
            let script = Script::new(include_str!("../sections.sh")).with(include_str!("support.sh"));
            let script = script.call("support", units).within(DEADLINE);
            let report =
                self.remote(host)?.run(&script).await.map_err(|error| Problem::new(error).on(&host.address))?;
            Ok::<_, Problem>((host.address.clone(), report))
        };
        let chosen = self.spec.hosts.iter().filter(|host| self.selects(&host.address, name(host).unwrap_or_default()));
        let mut reports = stream::iter(chosen).map(collect).buffered(HOSTS_AT_ONCE.min(self.parallel.get()));
        let mut missing = Vec::new();
        while let Some(report) = reports.next().await {
            let Ok((host, report)) = report.map_err(|problem| missing.push(problem)) else { continue };
            for (path, text) in Sections::parse(&report).iter() {
                let lines = text.lines().flat_map(|line| [line.strip_prefix('|').unwrap_or(line), "\n"]);
                pack.add(&format!("hosts/{host}/{path}"), &lines.collect::<String>()).map_err(unwritten)?;
            }
        }
        pack.archive.into_inner().and_then(flate2::write::GzEncoder::finish).map_err(unwritten)?;
        destination.land().map(|()| missing).map_err(|problem| Error::Failed(vec![problem]))
    }
}

/// The values of those of the cluster file's secrets that this machine has.
fn secrets_in(value: &Value, found: &mut Vec<String>) {
    match (Secret::deserialize(value), value) {
        (Ok(secret), _) => found.extend(secret.reveal().map(|text| text.expose_secret().to_owned())),
        (_, Value::Object(map)) => map.values().for_each(|value| secrets_in(value, found)),
        (_, Value::Array(list)) => list.iter().for_each(|value| secrets_in(value, found)),
        _ => {}
    }
}

fn drop_free_text(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|key, value| !value.is_null() && !["values", "patches", "text", "env"].contains(&key.as_str()));
            map.values_mut().for_each(drop_free_text);
        }
        Value::Array(list) => list.iter_mut().for_each(drop_free_text),
        _ => {}
    }
}

/// The Nodes' conditions, the pods that do not run, and the warnings. No object's spec is taken.
async fn listings(client: kube::Client) -> String {
    use k8s_openapi::api::core::v1::{Event, Node, Pod};
    let some = |fields| ListParams::default().fields(fields).limit(500);
    let (all, stuck) = (ListParams::default(), some("status.phase!=Running,status.phase!=Succeeded"));
    let warnings = some("type=Warning");
    let (nodes, pods) = (Api::<Node>::all(client.clone()), Api::<Pod>::all(client.clone()));
    let events = Api::<Event>::all(client);
    let lists = tunnel::read(async { tokio::try_join!(nodes.list(&all), pods.list(&stuck), events.list(&warnings)) });
    let (nodes, pods, events) = match lists.await {
        Ok(lists) => lists,
        Err(problem) => return problem.message,
    };
    let nodes = nodes.iter().map(
        |node| json!({"node": node.metadata.name, "conditions": node.status.as_ref().map(|status| &status.conditions)}),
    );
    let pods = pods.iter().map(|pod| {
        let conditions = pod.status.as_ref().map(|status| &status.conditions);
        json!({"pod": pod.metadata.name, "namespace": pod.metadata.namespace, "conditions": conditions})
    });
    let events = events.iter().map(
        |event| json!({"warning": event.message, "about": event.involved_object.name, "at": event.last_timestamp}),
    );
    nodes.chain(pods).chain(events).map(|line| format!("{line}\n")).collect()
}
