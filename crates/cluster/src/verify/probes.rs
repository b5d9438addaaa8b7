//! Small web servers, one on each node, that can also be told to fetch a page.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, AttachParams};
use kubewright_artifacts::ImageRef;
use kubewright_resources::api::{ApiError, Client, Object, ObjectRef, PodWatch};
use kubewright_resources::wait::{Unmet, until};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::multus;
use crate::clock::now;

pub(super) const NAMESPACE: &str = "kube-system";
pub(super) const PORT: u16 = 8080;

const LABEL: &str = "kubewright/verify";
const START_DEADLINE: Duration = Duration::from_secs(90);
const DEADLINE: Duration = Duration::from_secs(30);
/// Probes end by themselves after this, and the next run deletes those of a run that was killed.
const LIFETIME_SECONDS: i64 = 600;

/// A probe that runs.
pub(super) struct Probe {
    pub(super) pod: String,
    /// Its node's name, which is also the page that it serves.
    pub(super) node: String,
    pub(super) addresses: Vec<std::net::IpAddr>,
}

/// One run's probes.
pub(super) struct Probes<'a> {
    client: &'a Client,
    /// Tells this run's objects from another's: the time in seconds, and this process.
    run: String,
}

impl<'a> Probes<'a> {
    pub(super) fn new(client: &'a Client) -> Self {
        Self { client, run: format!("{}-{}", now(), std::process::id()) }
    }

    /// The metadata of one of this run's objects.
    pub(super) fn metadata(&self, suffix: &str) -> Value {
        json!({"namespace": NAMESPACE, "name": format!("verify-{}-{suffix}", self.run), "labels": {LABEL: self.run}})
    }

    /// A Service in front of this run's pods.
    pub(super) fn service(&self, suffix: &str) -> Object {
        let spec =
            json!({"selector": {LABEL: self.run}, "ipFamilyPolicy": "PreferDualStack", "ports": [{"port": PORT}]});
        Object(json!({"apiVersion": "v1", "kind": "Service", "metadata": self.metadata(suffix), "spec": spec}))
    }

    /// A probe on `node`.
    pub(super) fn pod(&self, suffix: &str, node: &str, image: &ImageRef) -> Object {
        let serve = format!("echo \"$0\" >/page/index.html && exec httpd -f -p {PORT} -h /page");
        let container = json!({
            "name": "probe",
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", serve, node],
            "volumeMounts": [{"name": "page", "mountPath": "/page"}],
            "securityContext": {"runAsUser": 65534, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        });
        let spec = json!({
            "nodeName": node,
            "tolerations": [{"operator": "Exists"}],
            "automountServiceAccountToken": false,
            "activeDeadlineSeconds": LIFETIME_SECONDS,
            "terminationGracePeriodSeconds": 0,
            "containers": [container],
            "volumes": [{"name": "page", "emptyDir": {}}],
        });
        Object(json!({"apiVersion": "v1", "kind": "Pod", "metadata": self.metadata(suffix), "spec": spec}))
    }

    pub(super) async fn create(&self, object: &Object) -> Result<(), String> {
        // A new cluster refuses pods until the namespace has its service account.
        let create = async || self.client.apply(object).await.map(drop).map_err(Unmet::yet);
        until(format!("{} to be accepted", object.reference()), DEADLINE, create)
            .await
            .map_err(|error| error.to_string())
    }

    /// Creates a pod and waits until it runs.
    pub(super) async fn start(&self, pod: &Object) -> Result<Probe, String> {
        self.create(pod).await?;
        let (reference, node) = (pod.reference(), pod.0["spec"]["nodeName"].as_str().unwrap_or_default());
        let mut watch = PodWatch::default();
        let runs = async || {
            let live = self.client.get(&reference).await?.unwrap_or_default();
            if live["status"]["phase"] == "Failed" {
                return Err(Unmet::Ever(live["status"]["message"].as_str().unwrap_or("it has failed").into()));
            }
            if live["status"]["containerStatuses"][0]["ready"] != true {
                return Err(watch.explain(self.client, &[live], "it does not run".into()).await);
            }
            let addresses = live["status"]["podIPs"].as_array().into_iter().flatten();
            let addresses = addresses.filter_map(|address| address["ip"].as_str()?.parse().ok()).collect();
            Ok(Probe { pod: reference.name.clone(), node: node.into(), addresses })
        };
        until(format!("a pod on {node}"), START_DEADLINE, runs).await.map_err(|error| error.to_string())
    }

    /// Runs a command in a probe, and returns all that it printed.
    pub(super) async fn run(&self, probe: &Probe, command: &[&str]) -> Result<String, Unmet> {
        let pods = Api::<Pod>::namespaced(self.client.kube(), NAMESPACE);
        let command = ["sh", "-c", "exec \"$@\" 2>&1", "sh"].iter().chain(command).copied();
        let process = pods.exec(&probe.pod, command.collect::<Vec<_>>(), &AttachParams::default().stderr(false)).await;
        let (mut process, mut printed) = (process.map_err(ApiError::from)?, String::new());
        if let Some(mut output) = process.stdout() {
            output.read_to_string(&mut printed).await.map_err(Unmet::yet)?;
        }
        Ok(printed.trim().into())
    }

    /// Has a probe fetch `host` until it gets the page of one of `servers`.
    pub(super) async fn fetch(&self, from: &Probe, host: &str, servers: &[Probe]) -> Result<(), String> {
        let url = format!("http://{host}/");
        let fetch = async || {
            let page = self.run(from, &["timeout", "3", "wget", "-q", "-O", "-", &url]).await?;
            let finding = if page.is_empty() { "no answer" } else { &page };
            if servers.iter().any(|server| server.node == page) { Ok(()) } else { Err(Unmet::yet(finding)) }
        };
        until(&url, DEADLINE, fetch).await.map_err(|error| format!("from the pod on {}: {error}", from.node))
    }

    /// Deletes this run's objects, and those that a killed run left.
    pub(super) async fn clean_up(&self) -> Result<(), ApiError> {
        let is_over = |run: &str| {
            let started = run.split('-').next().and_then(|seconds| seconds.parse::<i64>().ok());
            run == self.run || started.is_none_or(|started| started.saturating_add(LIFETIME_SECONDS) < now())
        };
        for (version, kind) in [("v1", "Service"), ("v1", "Pod"), (multus::API_VERSION, multus::KIND)] {
            let objects = self.client.list(&ObjectRef::new(version, kind, NAMESPACE, ""), LABEL).await?;
            let over =
                objects.iter().filter(|object| object["metadata"]["labels"][LABEL].as_str().is_some_and(is_over));
            let over = over.filter_map(|object| {
                Some(ObjectRef::new(version, kind, NAMESPACE, object["metadata"]["name"].as_str()?))
            });
            join_all(over.map(async |object| self.client.delete(&object).await))
                .await
                .into_iter()
                .collect::<Result<(), _>>()?;
        }
        Ok(())
    }
}
