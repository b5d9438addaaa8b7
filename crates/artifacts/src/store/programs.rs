//! Finds a program, fetching and unpacking upstream's file if it must.

use std::collections::BTreeMap;

use super::Store;
use crate::blob::blocking;
use crate::catalog::{self, Upstream};
use crate::{Blob, Error, Program};

impl Program {
    /// Where upstream publishes it, or the archive that holds it.
    pub fn url(&self) -> Option<String> {
        Upstream::of(self).ok().map(|upstream| upstream.url)
    }
}

impl Store {
    /// Whether there is a bundle, and it holds this program.
    pub fn bundles_program(&self, program: &Program) -> bool {
        self.bundle.as_ref().is_some_and(|bundle| bundle.program(program).is_some())
    }

    pub(super) async fn find_program(&self, program: &Program) -> Result<Blob, Error> {
        let bundled = self.bundle.as_ref().and_then(|bundle| bundle.program(program));
        if let Some(blob) = self.held(bundled.or_else(|| self.cache.recall(&program.to_string()))).await? {
            return Ok(blob);
        }
        let upstream = Upstream::of(program)?;
        if !upstream.is_tarball {
            return self.upstream_file(program, &upstream).await;
        }
        match self.tarballs.once(upstream.url.clone(), self.unpack(program, &upstream)).await {
            Ok(mut members) => members.remove(program).ok_or_else(|| Error::UnknownProgram {
                program: program.to_string(),
                finding: format!("it is not among the programs taken from `{}`", upstream.url),
            }),
            // The shared outcome names whichever of the tarball's programs was asked for first.
            Err(Error::NotInBundle { bundle, .. }) => Err(Error::NotInBundle { what: program.to_string(), bundle }),
            Err(error) => Err(error),
        }
    }

    /// Takes `program` and its siblings from their tarball in one pass.
    async fn unpack(&self, program: &Program, upstream: &Upstream) -> Result<BTreeMap<Program, Blob>, Error> {
        let tarball = self.upstream_file(program, upstream).await?;
        let (cache, wanted) = (self.cache.clone(), catalog::programs(program.product, &program.version, program.arch));
        blocking(move || cache.unpack(&tarball, &wanted)).await
    }

    /// Upstream's checksum is remembered only once a file has matched it, so that a wrong one does not stick.
    async fn upstream_file(&self, program: &Program, upstream: &Upstream) -> Result<Blob, Error> {
        let known = upstream.pin().or_else(|| self.cache.recall(&upstream.checksum_name()));
        let digest = match known {
            Some(digest) => digest,
            None => self.online(program)?.checksum(&upstream.checksum_url, upstream.file_name()).await?,
        };
        let blob =
            self.held_or(digest, async { self.online(program)?.file(&upstream.url, Some(digest)).await }).await?;
        if known.is_none() {
            self.cache.remember(&upstream.checksum_name(), &digest)?;
        }
        Ok(blob)
    }
}
