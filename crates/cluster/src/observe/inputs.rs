//! Fetching what the components need from outside.

use futures::future::join_all;
use kubewright_artifacts::{Blob, Store};
use kubewright_components::{Cluster, Content, Input, Inputs};

use crate::{Error, Problem};

/// The largest published manifests are a tenth of this.
const MOST_BYTES: u64 = 64 << 20;

/// Fills in the cluster's inputs, or refuses with every one that can't be had.
pub(crate) async fn fetch_inputs(cluster: &mut Cluster<'_>, store: &Store) -> Result<(), Error> {
    fill(cluster, async |input| read(input, store).await).await
}

/// Like [`fetch_inputs`], for a cluster that is only looked at: a secret that is not at hand gets a stand-in.
pub(crate) async fn fetch_public_inputs(cluster: &mut Cluster<'_>, store: &Store) -> Result<(), Error> {
    fill(cluster, async |input| match (input, read(input, store).await) {
        (Input::Secret(_), Err(_)) => Ok("stand-in".to_owned().into()),
        (_, content) => content,
    })
    .await
}

async fn fill(cluster: &mut Cluster<'_>, read: impl AsyncFn(&Input) -> Result<Content, Problem>) -> Result<(), Error> {
    let wanted = kubewright_components::inputs(cluster).map_err(Problem::new)?;
    let texts = join_all(wanted.iter().map(|input| read(input))).await;
    let problems = texts.iter().filter_map(|text| text.as_ref().err().cloned()).collect();
    cluster.inputs =
        Inputs(wanted.into_iter().zip(texts).filter_map(|(input, text)| Some((input, text.ok()?))).collect());
    Error::refuse(problems)
}

async fn read(input: &Input, store: &Store) -> Result<Content, Problem> {
    let unreadable = |cause: &dyn std::fmt::Display| Problem::new(format!("cannot read {input}: {cause}"));
    let within_limit = |size| match size > MOST_BYTES {
        true => Err(unreadable(&format!("it is larger than {} MiB", MOST_BYTES >> 20))),
        false => Ok(()),
    };
    let bytes = match input {
        Input::Secret(secret) => return secret.reveal().map(Content::Text).map_err(Problem::new),
        Input::Chart(document) => return store.document(document).await.map(Content::Chart).map_err(Problem::new),
        Input::ChartFile(path) => return Blob::from_file(path).map(Content::Chart).map_err(Problem::new),
        Input::Document(document) => {
            let blob = store.document(document).await.map_err(Problem::new)?;
            within_limit(blob.size())?;
            blob.bytes().await.map_err(Problem::new)?
        }
        Input::File(path) => {
            within_limit(tokio::fs::metadata(path).await.map_err(|error| unreadable(&error))?.len())?;
            tokio::fs::read(path).await.map_err(|error| unreadable(&error))?
        }
    };
    Ok(String::from_utf8(bytes).map_err(|error| unreadable(&error))?.into())
}
