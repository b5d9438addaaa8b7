//! A running script.

use std::os::fd::AsFd;
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::Error;
use crate::script::BEGIN;

const CHUNK: usize = 256 * 1024;
const REFILL: Duration = Duration::from_millis(4);
const ERROR_LINES: usize = 25;

type Output = BufReader<Box<dyn AsyncRead + Send + Unpin>>;

/// A script that has been started. Dropping it closes its input.
pub struct Process {
    input: Box<dyn AsyncWrite + Send + Unpin>,
    /// The input's pipe holds enough to last for [`REFILL`].
    is_roomy: bool,
    output: Output,
    /// What start-up files printed has been passed.
    has_begun: bool,
    errors: Output,
    /// Gives whether the script succeeded.
    exit: Pin<Box<dyn Future<Output = Result<bool, Error>> + Send>>,
}

impl Process {
    /// Wraps a command's pipes and sends it `opening`, which holds the script.
    pub(crate) async fn open(
        opening: &str,
        input: Option<impl AsyncWrite + AsFd + Send + Unpin + 'static>,
        output: Option<impl AsyncRead + Send + Unpin + 'static>,
        errors: Option<impl AsyncRead + Send + Unpin + 'static>,
        exit: impl Future<Output = Result<bool, Error>> + Send + 'static,
    ) -> Result<Self, Error> {
        let (Some(input), Some(output), Some(errors)) = (input, output, errors) else {
            return Err(Error::Lost("the command has no pipes".into()));
        };
        let mut process = Self {
            is_roomy: widen(&input),
            has_begun: false,
            input: Box::new(input),
            output: BufReader::new(Box::new(output)),
            errors: BufReader::new(Box::new(errors)),
            exit: Box::pin(exit),
        };
        process.send(opening).await?;
        Ok(process)
    }

    /// Writes to the script's input.
    pub async fn send(&mut self, text: &str) -> Result<(), Error> {
        self.input.write_all(text.as_bytes()).await.map_err(Error::lost)
    }

    /// Waits for the next line of output that starts with `prefix`, and returns the rest of it.
    pub async fn receive(&mut self, prefix: &str) -> Result<String, Error> {
        loop {
            let mut line = Vec::new();
            if self.output.read_until(b'\n', &mut line).await.map_err(Error::lost)? == 0 {
                return Err(Error::Lost(last_lines(&read_all(&mut self.errors).await)));
            }
            if !self.has_begun {
                self.has_begun = line.ends_with(BEGIN.as_bytes());
            } else if let Some(rest) = String::from_utf8_lossy(&line).strip_prefix(prefix) {
                return Ok(rest.trim().to_owned());
            }
        }
    }

    /// The rest of the output, as it comes.
    pub fn output(&mut self) -> impl AsyncRead + Unpin {
        &mut self.output
    }

    /// Once the script has printed the line `ready`, joins its input and output to `stream` until either side ends.
    pub(crate) async fn splice(mut self, ready: &str, mut stream: tokio::net::UnixStream) {
        if self.receive(ready).await.is_err() {
            return;
        }
        let Self { mut input, mut output, errors: _errors, exit: _exit, .. } = self;
        let (mut from, mut to) = stream.split();
        tokio::select! {
            _ = tokio::io::copy(&mut from, &mut input) => {}
            _ = tokio::io::copy_buf(&mut output, &mut to) => {}
        }
    }

    /// Streams `payload` to the script, waits for its end and returns its output.
    pub(crate) async fn finish(self, payload: impl AsyncRead + Unpin) -> Result<String, Error> {
        let Self { mut input, is_roomy, mut output, mut errors, exit, .. } = self;
        let feed = async move {
            let mut payload = BufReader::with_capacity(CHUNK, payload);
            loop {
                let chunk = payload.fill_buf().await.map_err(Error::Input)?;
                // A script that stops reading says why itself.
                let Ok(sent @ 1..) = input.write(chunk).await else { return Ok::<_, Error>(()) };
                let is_full = sent < chunk.len();
                payload.consume(sent);
                // Refilling a pipe after each small read from it costs more than moving the data does.
                if is_full && is_roomy {
                    tokio::time::sleep(REFILL).await;
                }
            }
        };
        let (fed, output, errors) = tokio::join!(feed, read_all(&mut output), read_all(&mut errors));
        fed?;
        // Asked for last: taking the status ends the session, and with it any output still on its way.
        let succeeded = exit.await?;
        match output.split_once(BEGIN) {
            Some((_, output)) if succeeded => Ok(output.to_owned()),
            _ => Err(Error::Failed(last_lines(&errors))),
        }
    }
}

#[cfg(target_os = "linux")]
fn widen(pipe: impl AsFd) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn widen(_: impl AsFd) -> bool {
    false
}

async fn read_all(pipe: &mut Output) -> String {
    let mut bytes = Vec::new();
    // A pipe breaks only with its connection, and the exit status reports that.
    let _ = pipe.read_to_end(&mut bytes).await;
    String::from_utf8_lossy(&bytes).into_owned()
}

fn last_lines(text: &str) -> String {
    let text = text.split_once(BEGIN).map_or(text, |(_, own)| own);
    let lines: Vec<_> = text.trim().lines().collect();
    if lines.is_empty() {
        return "the command ended without a message".into();
    }
    lines[lines.len().saturating_sub(ERROR_LINES)..].join("\n")
}
