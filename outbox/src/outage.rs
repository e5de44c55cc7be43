//! How an actor treats database errors that last.

use std::error::Error;
use std::time::Duration;

use crate::metric;

/// Counts an actor's database errors, and logs each cause once however long it lasts.
#[derive(Debug, Default)]
pub struct Outage {
    cause: Option<String>,
    failures: u32,
}

impl Outage {
    /// Notes a failure, and returns how long to wait before the next try.
    pub fn failed(&mut self, task: &str, error: &dyn Error) -> Duration {
        metrics::counter!(metric::DATABASE_ERRORS).increment(1);
        let cause = error.to_string();
        if self.cause.as_ref() != Some(&cause) {
            tracing::warn!("cannot {task}, and will keep trying: {cause}");
        }
        self.cause = Some(cause);
        self.failures = (self.failures + 1).min(5);
        Duration::from_millis(30 << self.failures)
    }

    /// The cause, once several tries in a row have failed.
    pub fn lasting(&self) -> Option<&str> {
        self.cause.as_deref().filter(|_| self.failures >= 4)
    }

    pub fn ended(&mut self, task: &str) {
        if std::mem::take(self).cause.is_some() {
            tracing::info!("can {task} again");
        }
    }
}
