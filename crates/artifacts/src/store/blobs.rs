//! Finds content by its digest, and documents, which are no more than that.

use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;

use super::{Document, Store};
use crate::blob::blocking;
use crate::download::shown;
use crate::{Blob, Digest, Error, search};

impl Store {
    pub(super) async fn find_document(&self, Document { url, digest }: &Document) -> Result<Blob, Error> {
        let download = async { self.online(shown(url))?.file(url, *digest).await };
        if let Some(digest) = digest {
            return self.held_or(*digest, download).await;
        }
        let known = self.bundle.as_ref().and_then(|bundle| bundle.document(url)).or_else(|| self.cache.recall(url));
        if let Some(blob) = self.held(known).await? {
            return Ok(blob);
        }
        let blob = download.await?;
        self.cache.remember(url, &blob.digest())?;
        Ok(blob)
    }

    /// The verified content with `digest`, if that is known and the content is on this machine.
    pub(super) async fn held(&self, digest: Option<Digest>) -> Result<Option<Blob>, Error> {
        let Some(digest) = digest else { return Ok(None) };
        Ok(self.slot(digest).await?.clone())
    }

    /// The verified content with `digest`, which `download` fetches if it is not on this machine.
    pub(super) async fn held_or(
        &self,
        digest: Digest,
        download: impl Future<Output = Result<Blob, Error>>,
    ) -> Result<Blob, Error> {
        let mut slot = self.slot(digest).await?;
        match &*slot {
            Some(blob) => Ok(blob.clone()),
            None => Ok(slot.insert(download.await?).clone()),
        }
    }

    /// Locks the slot for `digest`, filled if the content is on this machine.
    async fn slot(&self, digest: Digest) -> Result<OwnedMutexGuard<Option<Blob>>, Error> {
        let mut slot = self.blobs.get(digest).lock_owned().await;
        if slot.is_none() {
            *slot = self.look_for(digest).await?;
        }
        Ok(slot)
    }

    /// The search folder comes last because looking there means hashing all of it.
    async fn look_for(&self, digest: Digest) -> Result<Option<Blob>, Error> {
        if let Some(bundle) = &self.bundle
            && let Some(blob) = bundle.verified(digest).await?
        {
            return Ok(Some(blob));
        }
        let cache = self.cache.clone();
        if let Some(blob) = blocking(move || cache.verified(digest)).await {
            return Ok(Some(blob));
        }
        let Some(folder) = self.search.clone() else { return Ok(None) };
        let found = self.searched.once((), blocking(move || search::scan(&folder).map(Arc::new))).await?;
        Ok(found.get(&digest).cloned())
    }
}
