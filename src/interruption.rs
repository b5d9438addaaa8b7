//! Ctrl-C, and a supervisor's SIGTERM.

use std::cell::Cell;
use std::process::{self, ExitCode};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::ui::Failure;

/// How long a command may take to end by itself. A second signal ends it at once.
const GRACE: Duration = Duration::from_secs(30);

/// Knows whether the program has been told to stop, and with what exit status.
pub struct Interruption {
    status: watch::Receiver<Option<i32>>,
    is_handled: Cell<bool>,
}

impl Interruption {
    /// Starts to listen for the signals, or else leaves them to end the process.
    pub fn new(listens: bool) -> Self {
        let (sender, status) = watch::channel(None);
        let signals = listens.then(|| signal(SignalKind::interrupt()).ok().zip(signal(SignalKind::terminate()).ok()));
        if let Some((mut interrupt, mut terminate)) = signals.flatten() {
            tokio::spawn(async move {
                // As a shell reports them.
                let status = tokio::select! { _ = interrupt.recv() => 130, _ = terminate.recv() => 143 };
                sender.send_replace(Some(status));
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, () = tokio::time::sleep(GRACE) => {} }
                process::exit(status)
            });
        }
        Self { status, is_handled: Cell::new(false) }
    }

    async fn comes(&self) {
        if self.status.clone().wait_for(Option::is_some).await.is_err() {
            std::future::pending().await
        }
    }

    /// Drops `command` when a signal comes, which closes its connections and so frees the cluster's lock.
    pub async fn unless<T>(&self, command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let stop = async {
            self.comes().await;
            if self.is_handled.get() {
                std::future::pending().await
            }
        };
        let result = tokio::select! { biased; () = stop => Err(Failure::Interrupted), result = command => result };
        // The terminal's signal also ends the programs that the command was waiting for.
        result.map_err(|failure| if self.status.borrow().is_some() { Failure::Interrupted } else { failure })
    }

    /// For a command that has something to clear away: it is no longer dropped, and ends by itself when this does.
    pub fn handle(&self) -> impl Future<Output = ()> {
        self.is_handled.set(true);
        self.comes()
    }

    /// The program's exit status. After a signal, it does not wait for work in other threads.
    pub fn conclude(&self, status: ExitCode) -> ExitCode {
        let signalled = *self.status.borrow();
        signalled.map_or(status, |status| process::exit(status))
    }
}
