//! Content with a known digest, streamed from wherever it lies.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use crate::{Digest, Error};

/// How much is read at a time, and so what one reader holds in memory.
pub(crate) const CHUNK: usize = 256 * 1024;

pub(crate) type Chunks = BoxStream<'static, io::Result<Cursor<Vec<u8>>>>;

/// A handle on some content. Cloning it copies nothing.
#[derive(Clone, Debug)]
pub struct Blob {
    digest: Digest,
    size: u64,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    File { path: Arc<Path>, offset: u64 },
    Memory(Arc<[u8]>),
}

impl Blob {
    /// The content of a file, which is hashed now and must stay in place while the blob is used.
    pub fn from_file(path: &Path) -> Result<Self, Error> {
        let (digest, size) = File::open(path).and_then(Digest::of_reader).map_err(Error::file("read", path))?;
        Ok(Self::within(path, 0, size, digest))
    }

    /// Small content that is already in memory.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self { digest: Digest::of(bytes), size: bytes.len() as u64, place: Place::Memory(bytes.into()) }
    }

    /// A stretch of a file that is said to have `digest`; [`Blob::is_intact`] finds out.
    pub(crate) fn within(path: &Path, offset: u64, size: u64, digest: Digest) -> Self {
        Self { digest, size, place: Place::File { path: path.into(), offset } }
    }

    /// The content's digest.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The content's length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Streams the content. Reading fails if the file behind it has become shorter.
    pub async fn reader(&self) -> Result<impl AsyncRead + Send + Unpin + use<>, Error> {
        Ok(StreamReader::new(self.clone().chunks().await?))
    }

    /// The whole content, for small documents.
    pub async fn bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.reader().await?.read_to_end(&mut bytes).await.map_err(Error::file("read", self.path()))?;
        Ok(bytes)
    }

    pub(crate) async fn chunks(self) -> Result<Chunks, Error> {
        let size = self.size;
        let reader = blocking(move || self.open()).await?;
        let chunks = stream::try_unfold((reader, size), |(mut reader, left)| {
            blocking(move || {
                let mut chunk = vec![0; left.min(CHUNK as u64) as usize];
                reader.read_exact(&mut chunk)?;
                let left = left - chunk.len() as u64;
                Ok((!chunk.is_empty()).then(|| (Cursor::new(chunk), (reader, left))))
            })
        });
        Ok(chunks.fuse().boxed())
    }

    /// Opens the content for blocking reads.
    pub(crate) fn open(&self) -> Result<Box<dyn Read + Send>, Error> {
        match &self.place {
            Place::Memory(bytes) => Ok(Box::new(Cursor::new(bytes.clone()))),
            Place::File { path, offset } => {
                let mut file = File::open(path).map_err(Error::file("open", path))?;
                file.seek(SeekFrom::Start(*offset)).map_err(Error::file("read", path))?;
                Ok(Box::new(file.take(self.size)))
            }
        }
    }

    /// Whether the content really has the blob's digest and size.
    pub(crate) async fn is_intact(&self) -> Result<bool, Error> {
        let blob = self.clone();
        blocking(move || {
            let found = Digest::of_reader(blob.open()?).map_err(Error::file("read", blob.path()))?;
            Ok(found == (blob.digest, blob.size))
        })
        .await
    }

    /// Where the content lies, for messages.
    pub(crate) fn path(&self) -> &Path {
        match &self.place {
            Place::File { path, .. } => path,
            Place::Memory(_) => Path::new("(memory)"),
        }
    }
}

/// Runs disk or hashing work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels blocking work, and it drops the caller next.
        Err(Err(_)) => std::future::pending().await,
    }
}
