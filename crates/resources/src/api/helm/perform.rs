//! Installing, upgrading and uninstalling.

use kubewright_remote::Script;
use serde_json::json;

use super::history::Revision;
use super::{HELM, History, Release};
use crate::api::perform::REQUEST_DEADLINE;
use crate::api::{ApiError, Client, Error, Object, ObjectRef, Site};
use crate::host::changing;
use crate::wait::{Unmet, until};

impl Release {
    /// Installs or upgrades it. Objects that the chart no longer has are kept if they hold data or are `wanted`.
    pub(crate) async fn install(&self, site: Site<'_>, wanted: &[ObjectRef]) -> Result<(), Error> {
        let release = self.reference();
        let prepare = async || Ok(prepare(site.client, &release, wanted).await?);
        until(format!("the record of {release} to be put in order"), REQUEST_DEADLINE, prepare).await?;
        let arguments = [self.chart.digest().hex(), self.description(), self.values.to_string()];
        site.host.feed(&script(site, &release).call("install_release", arguments), self.chart.reader().await?).await?;
        Ok(())
    }
}

/// Uninstalls a release, but for its objects that hold data or are `wanted`.
pub(crate) async fn uninstall(site: Site<'_>, release: &ObjectRef, wanted: &[ObjectRef]) -> Result<(), Error> {
    // `helm uninstall` goes by its record alone, whatever the objects' annotations say.
    let forget = async || {
        let history = History::read(site.client, release).await?;
        let Some(latest) = history.latest() else { return Ok(()) };
        let record = latest.without(&spared(site.client, latest, wanted).await?).map_err(Unmet::yet)?;
        Ok(site.client.apply(&record).await.map(drop)?)
    };
    until(format!("{release} to let go of what is kept"), REQUEST_DEADLINE, forget).await?;
    site.host.run(&script(site, release).then("uninstall_release")).await?;
    Ok(())
}

fn script(site: Site<'_>, release: &ObjectRef) -> Script {
    let arguments = [HELM, site.kubeconfig, &release.namespace, &release.name];
    changing().with(include_str!("helm.sh")).call("open_release", arguments)
}

async fn prepare(client: &Client, release: &ObjectRef, wanted: &[ObjectRef]) -> Result<(), ApiError> {
    for revision in History::read(client, release).await?.0 {
        for object in spared(client, &revision, wanted).await? {
            protect(client, &object).await?;
        }
        // Helm refuses to go on from these. An earlier run's `helm` has ended before this run made its plan.
        if revision.status().starts_with("pending-") || revision.status() == "uninstalling" {
            client.delete(&revision.secret).await?;
        }
    }
    Ok(())
}

async fn spared(client: &Client, revision: &Revision, wanted: &[ObjectRef]) -> Result<Vec<ObjectRef>, ApiError> {
    let mut spared = Vec::new();
    for object in revision.objects() {
        if object.holds_data() || client.is_among(&object, wanted).await? {
            spared.push(object);
        }
    }
    Ok(spared)
}

/// Tells `helm upgrade` not to delete an object.
async fn protect(client: &Client, object: &ObjectRef) -> Result<(), ApiError> {
    let Some(live) = client.get_metadata(object).await? else { return Ok(()) };
    let annotations = json!({"helm.sh/resource-policy": "keep"});
    let metadata = json!({"namespace": live["metadata"]["namespace"], "name": object.name, "annotations": annotations});
    let marked = Object(json!({"apiVersion": object.api_version, "kind": object.kind, "metadata": metadata}));
    client.apply_as(&marked, "keep.kubewright", false).await.map(drop)
}
