//! SSH and local execution behind one narrow trait.
//!
//! A [`Remote`] does two things: it runs a [`Script`] as root, and it opens TCP connections from the host.

mod askpass;
mod connection;
mod error;
mod gateway;
mod local;
mod master;
mod privilege;
mod process;
mod script;
mod shelf;
mod ssh;
mod ssh_options;

use async_trait::async_trait;
use tokio::io::AsyncRead;
use tokio::net::UnixStream;

pub use error::Error;
pub use gateway::Gateways;
pub use local::Local;
pub use process::Process;
pub use script::Script;
pub use ssh::Ssh;
pub use ssh_options::Destination;

/// A host.
#[async_trait]
pub trait Remote: Send + Sync {
    /// Starts `script` under `sh`, as root.
    async fn start(&self, script: &Script) -> Result<Process, Error>;

    /// Connects from the host to `address`. A refusal may show only as a stream that ends at once.
    async fn dial(&self, address: &str, port: u16) -> std::io::Result<UnixStream>;

    /// Whether the host lets [`dial`](Self::dial) through at all.
    async fn may_dial(&self) -> bool;

    /// Logs in anew, as after a reboot. What ran over the old connection ends. Without one, there is nothing to do.
    async fn reconnect(&self) -> Result<(), Error> {
        Ok(())
    }
}

impl dyn Remote + '_ {
    /// Runs `script` to its end and returns what it printed.
    pub async fn run(&self, script: &Script) -> Result<String, Error> {
        self.feed(script, tokio::io::empty()).await
    }

    /// Like [`run`](Self::run), with `input` streamed to the script's standard input.
    pub async fn feed(&self, script: &Script, input: impl AsyncRead + Unpin) -> Result<String, Error> {
        let work = async { self.start(script).await?.finish(input).await };
        tokio::time::timeout(script.deadline, work).await.map_err(|_| Error::Deadline(script.deadline))?
    }
}
