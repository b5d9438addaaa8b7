//! A tar archive of blobs, produced while it is read.

use std::io::{self, Cursor};

use futures::stream::{self, StreamExt, TryStreamExt};
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

use crate::Blob;
use crate::blob::Chunks;

/// The size of a tar header, and the unit that content is padded to.
pub(crate) const BLOCK: u64 = 512;

/// The room that a member of `size` bytes takes, with its header.
pub(crate) fn footprint(size: u64) -> u64 {
    BLOCK + size.next_multiple_of(BLOCK)
}

/// Streams the named members in order. The same members always give the same bytes.
pub(crate) fn tar(members: Vec<(String, Blob)>) -> impl AsyncBufRead + Send + Unpin + 'static {
    let members = stream::iter(members).then(|(name, blob)| member(name, blob)).try_flatten();
    StreamReader::new(members.chain(literal(vec![0; 2 * BLOCK as usize])).boxed())
}

async fn member(name: String, blob: Blob) -> io::Result<Chunks> {
    let mut header = tar::Header::new_ustar();
    header.set_path(name)?;
    header.set_size(blob.size());
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_entry_type(tar::EntryType::Regular);
    header.set_cksum();
    let padding = vec![0; (blob.size().next_multiple_of(BLOCK) - blob.size()) as usize];
    let content = blob.chunks().await.map_err(io::Error::other)?;
    Ok(literal(header.as_bytes().to_vec()).chain(content).chain(literal(padding)).boxed())
}

fn literal(bytes: Vec<u8>) -> Chunks {
    stream::iter([Ok(Cursor::new(bytes))]).boxed()
}
