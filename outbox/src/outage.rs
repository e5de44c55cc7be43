//! A database error often lasts, and an actor meets it at every try. This file keeps such an error
//! from flooding the log, and spaces the tries out.

use std::error::Error;
use std::time::Duration;

use crate::{full_disk, metric};

/// The wait after a first failure. It doubles with each further failure in a row.
const FIRST_BACKOFF: Duration = Duration::from_millis(60);
const LONGEST_BACKOFF: Duration = Duration::from_millis(960);
/// After this many failures in a row, an outage counts as lasting.
const LASTING_FAILURES: u32 = 4;

/// Counts an actor's database errors, and logs each cause once however long it lasts.
#[derive(Debug, Default)]
pub struct Outage {
    cause: Option<String>,
    failures: u32,
}

impl Outage {
    /// Notes a failure, and returns how long to wait before the next try.
    pub fn failed(&mut self, task: &str, error: &dyn Error) -> Duration {
        metrics::counter!(metric::DATABASE_ERRORS, metric::of_outbox()).increment(1);
        full_disk::note(error);
        let cause = error.to_string();
        if self.cause.as_ref() != Some(&cause) {
            tracing::warn!("cannot {task}, and will keep trying: {cause}");
        }
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.failures));
        self.cause = Some(cause);
        self.failures = self.failures.saturating_add(1);
        backoff.min(LONGEST_BACKOFF)
    }

    /// The cause, once several tries in a row have failed.
    pub fn lasting(&self) -> Option<&str> {
        if self.failures >= LASTING_FAILURES { self.cause.as_deref() } else { None }
    }

    /// Notes a success, and logs it if the previous try failed.
    pub fn ended(&mut self, task: &str) {
        if self.cause.is_some() {
            tracing::info!("can {task} again");
        }
        *self = Self::default();
    }
}
