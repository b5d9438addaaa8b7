//! One download's way into the cache, which carries on where an earlier attempt or run broke off.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{Stream, StreamExt};
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::blob::{CHUNK, blocking};
use crate::cache::{Cache, Unfinished};
use crate::download::{CHECK_CONTENT, Failure};
use crate::{Blob, Digest};

/// How a download is getting on.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// What it is.
    pub what: String,
    /// The bytes that are here.
    pub done: u64,
    /// Those that there are, if the server says.
    pub total: Option<u64>,
    /// Whether it succeeded, once it is over.
    pub ended: Option<bool>,
}

/// The downloads that someone may want to show.
#[derive(Debug, Default)]
pub(crate) struct Transfers(Mutex<Vec<Arc<Mutex<Transfer>>>>);

impl Transfers {
    /// Those under way, and those that have ended since the last call.
    pub(crate) fn report(&self) -> Vec<Transfer> {
        let mut report = Vec::new();
        locked(&self.0).retain(|transfer| {
            let transfer = locked(transfer);
            report.push(transfer.clone());
            transfer.ended.is_none()
        });
        report
    }

    pub(crate) fn begin(&self, what: String) -> Meter {
        let transfer = Arc::new(Mutex::new(Transfer { what, done: 0, total: None, ended: None }));
        locked(&self.0).push(transfer.clone());
        Meter(transfer)
    }
}

/// Keeps a [`Transfer`] up to date, and ends it when it is dropped.
pub(crate) struct Meter(Arc<Mutex<Transfer>>);

impl Drop for Meter {
    fn drop(&mut self) {
        locked(&self.0).ended.get_or_insert(false);
    }
}

fn locked<T>(value: &Mutex<T>) -> MutexGuard<'_, T> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A server's answer to a request for a file from some byte on.
pub(crate) struct Body<S> {
    /// It starts at that byte, and not at the first.
    pub is_rest: bool,
    pub length: Option<u64>,
    pub stream: S,
}

/// Downloads into the cache what `request` gives from an offset on, unless its digest is not the `expected` one.
///
/// Only content with a known digest is resumed, since nothing else shows that two pieces belong together.
pub(crate) async fn receive<F, S, B>(
    cache: &Cache,
    meter: Meter,
    expected: Option<Digest>,
    request: impl Fn(u64) -> F,
) -> Result<Blob, Failure>
where
    F: Future<Output = Result<Body<S>, Failure>>,
    S: Stream<Item = io::Result<B>> + Unpin,
    B: AsRef<[u8]>,
{
    let partial = cache.unfinished(expected)?;
    loop {
        let held = partial.size().map_err(cache.unwritable())?;
        let body = match request(held).await {
            Err(Failure::PastTheEnd) if held > 0 => {
                partial.clear().map_err(cache.unwritable())?;
                continue;
            }
            body => body?,
        };
        let start = if body.is_rest { held } else { 0 };
        if start == 0 {
            partial.clear().map_err(cache.unwritable())?;
        }
        match append(cache, &partial, &meter, start, body).await {
            Ok(()) => break,
            // A connection that breaks after it has brought something new costs no attempt.
            Err(Failure::Remote { .. }) if expected.is_some() && partial.size().is_ok_and(|size| size > held) => {}
            Err(failure) => return Err(failure),
        }
    }
    let path = partial.path().to_owned();
    let blob = blocking(move || Blob::from_file(&path)).await?;
    if let Some(expected) = expected.filter(|expected| *expected != blob.digest()) {
        partial.clear().map_err(cache.unwritable())?;
        // A body that ends when the connection closes can be cut short without any other sign.
        let finding = format!("expected {expected}, but received {} bytes with {}", blob.size(), blob.digest());
        return Err(Failure::Remote { finding, remedy: CHECK_CONTENT, worth_retrying: true });
    }
    let blob = cache.finish(partial, &blob)?;
    locked(&meter.0).ended = Some(true);
    Ok(blob)
}

async fn append<B: AsRef<[u8]>>(
    cache: &Cache,
    partial: &Unfinished,
    meter: &Meter,
    start: u64,
    mut body: Body<impl Stream<Item = io::Result<B>> + Unpin>,
) -> Result<(), Failure> {
    let file = partial.appender().map_err(cache.unwritable())?;
    let mut file = BufWriter::with_capacity(CHUNK, tokio::fs::File::from_std(file));
    let (mut done, mut outcome) = (start, Ok(()));
    locked(&meter.0).total = body.length.map(|length| start.saturating_add(length));
    while let Some(chunk) = body.stream.next().await {
        match chunk {
            Ok(chunk) => {
                file.write_all(chunk.as_ref()).await.map_err(cache.unwritable())?;
                done += chunk.as_ref().len() as u64;
                locked(&meter.0).done = done;
            }
            Err(error) => {
                outcome = Err(Failure::network(&error));
                break;
            }
        }
    }
    file.flush().await.map_err(cache.unwritable())?;
    outcome
}
