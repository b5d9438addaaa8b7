//! Waiting: always for a named condition, and never past a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

const PAUSE: Duration = Duration::from_millis(150);
const ONE_LOOK: Duration = Duration::from_secs(20);

/// Why a condition does not hold.
#[derive(Debug)]
pub enum Unmet {
    /// It may yet come to hold.
    Yet(String),
    /// It will not, so waiting is pointless.
    Ever(String),
}

impl Unmet {
    /// A finding that may pass.
    pub fn yet(finding: impl ToString) -> Self {
        Self::Yet(finding.to_string())
    }
}

/// A condition that did not come to hold.
#[derive(Debug, thiserror::Error)]
#[error("gave up waiting for {what} after {} s: {finding}", waited.as_secs())]
pub struct GaveUp {
    what: String,
    waited: Duration,
    finding: String,
}

impl GaveUp {
    /// Adds what else is known, such as log lines.
    #[must_use]
    pub fn explained_by(self, evidence: &str) -> Self {
        Self { finding: format!("{}\n{evidence}", self.finding).trim_end().to_owned(), ..self }
    }
}

/// Looks until `look` gives a value. The error carries the last finding.
pub async fn until<T>(
    what: impl ToString,
    deadline: Duration,
    mut look: impl AsyncFnMut() -> Result<T, Unmet>,
) -> Result<T, GaveUp> {
    let started = Instant::now();
    loop {
        let finding = match timeout(ONE_LOOK.min(deadline), look()).await.unwrap_or(Err(Unmet::yet("no answer"))) {
            Ok(value) => return Ok(value),
            // Slow things are looked at less often.
            Err(Unmet::Yet(_)) if started.elapsed() < deadline => {
                sleep(PAUSE.max(started.elapsed() / 50)).await;
                continue;
            }
            Err(Unmet::Yet(finding) | Unmet::Ever(finding)) => finding,
        };
        return Err(GaveUp { what: what.to_string(), waited: started.elapsed(), finding });
    }
}
