//! Doing the work in the API.

use std::time::Duration;

use kubewright_remote::Remote;
use serde_json::json;

use super::helm::{History, uninstall};
use super::inventory::Record;
use super::state::marked;
use super::{Client, Error, Item, Object, ObjectRef, Work};
use crate::host::changing;
use crate::wait::{Unmet, until};

/// Long enough for a webhook to come up, or an API server to come back.
pub(super) const REQUEST_DEADLINE: Duration = Duration::from_secs(120);

/// Long enough for a webhook to notice what has just changed.
const DENIAL_DEADLINE: Duration = Duration::from_secs(5);

/// Where work in the API is done.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// An API server.
    pub client: &'a Client,
    /// The control-plane host that runs provisions and Helm.
    pub host: &'a dyn Remote,
    /// The path there of an administrator's kubeconfig.
    pub kubeconfig: &'a str,
    /// How many of the cluster's nodes are outside this run, and so may be down.
    pub absent_nodes: u64,
}

impl Work {
    /// Does the work, and waits until the part is ready.
    pub async fn perform(&self, site: Site<'_>) -> Result<(), Error> {
        let client = site.client;
        let mut intent = self.intent();
        if intent != self.before {
            self.store(client, &intent).await?;
        }
        let mut denied = Vec::new();
        for item in &self.items {
            if !matches!(item, Item::Object(_)) {
                insist(client, &mut denied).await?;
            }
            match item {
                Item::Object(object) => {
                    let (what, object) = (format!("{} to be accepted", object.reference()), marked(object, &self.part));
                    let apply = async || match client.apply(&object).await {
                        Err(error) if error.is_denial() => Ok(false),
                        result => Ok(result.map(|_| true)?),
                    };
                    if !until(what, REQUEST_DEADLINE, apply).await? {
                        denied.push(object);
                    }
                }
                Item::Provision(provision) => {
                    site.host.run(&provision.by.append_to(changing())).await?;
                    intent.provisions.insert(provision.name.clone(), provision.from.clone());
                    self.store(client, &intent).await?;
                }
                Item::Namespace(name) => {
                    // Under a manager of its own, it takes no field from whoever else applies the namespace.
                    let object = Object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
                    let create = async || Ok(client.apply_as(&object, "kubewright.namespaces", false).await?);
                    until(format!("Namespace {name} to be accepted"), REQUEST_DEADLINE, create).await?;
                }
                Item::Await(condition) => condition.wait(site).await?,
                Item::Release(release) => release.install(site, &self.wanted).await?,
                Item::Absent(object) => delete(client, object, &[]).await?,
                Item::Prune if self.deletions.is_empty() => {}
                Item::Prune => self.prune(site).await?,
            }
        }
        insist(client, &mut denied).await?;
        if intent != self.after {
            self.store(client, &self.after).await?;
        }
        Ok(())
    }

    /// What a chart has taken over is known only now that it is installed.
    async fn prune(&self, site: Site<'_>) -> Result<(), Error> {
        for crd in &self.orphans {
            let retire = async || Ok(super::conversion::retire(site.client, crd, &self.deletions).await?);
            until(format!("{crd} to do without its webhook"), REQUEST_DEADLINE, retire).await?;
        }
        let mut wanted = self.wanted.to_vec();
        for release in self.wanted.iter().filter(|object| object.is_release()) {
            wanted.extend(History::await_read(site.client, release).await?.objects());
        }
        for object in &self.deletions {
            match object.is_release() {
                true => uninstall(site, object, &wanted).await?,
                false => delete(site.client, object, &wanted).await?,
            }
        }
        Ok(())
    }

    /// The record while the work is under way: every object, old and new, and no provision that is about to run.
    fn intent(&self) -> Record {
        let mut intent = self.after.clone();
        intent.ready_version.clone_from(&self.before.ready_version);
        intent.first_version.clone_from(&self.before.first_version);
        intent.objects.extend(self.orphans.iter().chain(self.deletions.iter().rev()).cloned());
        for item in &self.items {
            if let Item::Provision(provision) = item {
                intent.provisions.remove(&provision.name);
            }
        }
        intent
    }

    async fn store(&self, client: &Client, record: &Record) -> Result<(), Error> {
        let store = async || Ok(record.store(client, &self.part).await?);
        Ok(until("the inventory to be stored", REQUEST_DEADLINE, store).await?)
    }
}

/// Applies again what a webhook has denied: it may have clashed with an object that has since changed or gone.
async fn insist(client: &Client, denied: &mut Vec<Object>) -> Result<(), Error> {
    let round = async || {
        let mut findings = Vec::new();
        for object in denied.clone() {
            match client.apply(&object).await {
                Ok(_) => denied.retain(|other| *other != object),
                Err(error) => findings.push(format!("{}: {error}", object.reference())),
            }
        }
        if findings.is_empty() { Ok(()) } else { Err(Unmet::Yet(findings.join("\n"))) }
    };
    Ok(until("objects to be accepted", DENIAL_DEADLINE, round).await?)
}

async fn delete(client: &Client, object: &ObjectRef, unless_among: &[ObjectRef]) -> Result<(), Error> {
    let delete = async || match client.is_among(object, unless_among).await? {
        true => Ok(()),
        false => Ok(client.delete(object).await?),
    };
    Ok(until(format!("{object} to be deleted"), REQUEST_DEADLINE, delete).await?)
}
