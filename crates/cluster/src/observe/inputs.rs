//! Fetching what the components need from outside.

use futures::future::join_all;
use kubewright_artifacts::{Blob, Store};
use kubewright_components::{Cluster, Content, Input, Inputs};

use crate::{Error, Problem};

/// The largest published manifests are a tenth of this.
const MOST_BYTES: u64 = 64 << 20;

/// Fills in the cluster's inputs, or refuses with every one that can't be had.
pub(crate) async fn fetch_inputs(cluster: &mut Cluster<'_>, store: &Store) -> Result<(), Error> {
    let wanted = kubewright_components::inputs(cluster).map_err(Problem::new)?;
    let texts = join_all(wanted.iter().map(|input| read(input, store))).await;
    Error::refuse(texts.iter().filter_map(|text| text.as_ref().err().cloned()).collect())?;
    cluster.inputs = Inputs(wanted.into_iter().zip(texts.into_iter().flatten()).collect());
    Ok(())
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
