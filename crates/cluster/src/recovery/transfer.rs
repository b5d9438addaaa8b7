//! Large files, to and from hosts and onto this machine.

use std::fs::File;
use std::io::{Cursor, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kubewright_remote::{Remote, Script};
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeekExt};

use super::bolt::{Splice, Stretch};
use crate::Problem;

/// Long enough for the largest database that etcd allows to cross a slow link.
pub(super) const DEADLINE: Duration = Duration::from_secs(2 * 60 * 60);

/// Runs a script that ends in `send`, and writes what it sends to `file`.
pub(super) async fn download(remote: &dyn Remote, script: &Script, file: File) -> Result<Stretch, Problem> {
    let mut sink = tokio::fs::File::from_std(file);
    let receive = async {
        let mut process = remote.start(script).await.map_err(Problem::new)?;
        let size = process.receive("size ").await.map_err(Problem::new)?;
        let size = size.parse().map_err(|_| Problem::new("the file to fetch is gone"))?;
        match tokio::io::copy(&mut process.output().take(size), &mut sink).await.map_err(Problem::new)? {
            copied if copied == size => Ok(size),
            _ => Err(Problem::new("the file did not arrive whole")),
        }
    };
    let size = tokio::time::timeout(DEADLINE, receive).await.map_err(Problem::new)??;
    Ok(Stretch { file: sink.into_std().await, start: 0, size })
}

/// Files for `put_data`: its arguments, and its input.
pub(super) struct Upload {
    pub(super) arguments: Vec<String>,
    pub(super) input: Box<dyn AsyncRead + Unpin>,
}

impl Upload {
    pub(super) fn new() -> Self {
        Self { arguments: Vec::new(), input: Box::new(tokio::io::empty()) }
    }

    /// Adds a file that is made from `old`.
    pub(super) async fn with(mut self, name: &str, splice: Splice, old: &Stretch) -> std::io::Result<Self> {
        let Splice { head, kept, tail } = splice;
        let size = kept.end - kept.start;
        self.arguments.extend([name.into(), ((head.len() + tail.len()) as u64 + size).to_string()]);
        // Clones of a file share one position, so each stretch is sought only when its turn has come.
        let (mut file, start) = (tokio::fs::File::from_std(old.file.try_clone()?), old.start + kept.start);
        let sought = async move {
            file.seek(SeekFrom::Start(start)).await?;
            Ok::<_, std::io::Error>(tokio_util::io::ReaderStream::with_capacity(file.take(size), 1 << 18))
        };
        let kept = tokio_util::io::StreamReader::new(Box::pin(futures::TryFutureExt::try_flatten_stream(sought)));
        self.input = Box::new(self.input.chain(Cursor::new(head)).chain(kept).chain(Cursor::new(tail)));
        Ok(self)
    }
}

/// A file on this machine that only its owner can read, and that appears only once it is whole.
pub struct Destination {
    path: PathBuf,
    staged: NamedTempFile,
    replace: bool,
}

impl Destination {
    /// Refuses a path that can't be written, and one that exists unless it may be replaced.
    pub fn new(path: &Path, replace: bool) -> Result<Self, Problem> {
        let shown = path.display();
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => {
                return Err(Problem::new(format!("{shown} is not a plain file")).hint("name the file to write"));
            }
            Ok(_) if !replace => {
                return Err(Problem::new(format!("{shown} exists")).hint("name another, or replace it with `--yes`"));
            }
            _ => {}
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let staged = tempfile::Builder::new().prefix(".kubewright-").tempfile_in(folder);
        let staged = staged.map_err(|error| Problem::new(format!("cannot write {shown}: {}", error.kind())))?;
        Ok(Self { path: path.into(), staged, replace })
    }

    /// The file, empty.
    pub(super) fn file(&self) -> Result<File, Problem> {
        self.staged.as_file().set_len(0).and_then(|()| self.staged.reopen()).map_err(Problem::new)
    }

    pub(super) fn land(self) -> Result<(), Problem> {
        let Self { path, staged, replace } = self;
        let landed = staged.as_file().sync_all().and_then(|()| {
            if replace { staged.persist(&path) } else { staged.persist_noclobber(&path) }.map_err(|error| error.error)
        });
        landed.map(drop).map_err(|error| Problem::new(format!("cannot write {}: {error}", path.display())))
    }
}
