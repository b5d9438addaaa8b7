//! The lab's bundle from upstream's releases and images.

use std::env;
use std::path::PathBuf;

use kubewright_artifacts::{BundleWriter, Sources, Store, default_cache};

use super::{ON_HOSTS, Supplies};
use crate::error::Result;

/// Fetches everything through the cache that `apply` uses.
pub(super) async fn collect(supplies: &Supplies) -> Result<BundleWriter> {
    let search = env::var_os("KUBEWRIGHT_ARTIFACTS").map(PathBuf::from);
    let store = Store::open(Sources { cache: default_cache(), bundle: None, search })?;
    let mut bundle = BundleWriter::new();
    for program in ON_HOSTS.into_iter().flat_map(|product| supplies.programs(product)) {
        let blob = store.program(&program).await?;
        bundle.version(program.product, program.version.clone()).program(program, blob);
    }
    for name in supplies.image_names() {
        bundle.image(store.image(&name, supplies.arch).await?);
    }
    Ok(bundle)
}
