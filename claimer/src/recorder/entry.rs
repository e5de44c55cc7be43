//! An outcome on its way to the database.

use std::time::Instant;

use graphpg_events_outbox::{Destination, Ending, Outcome};

pub(super) struct Entry {
    pub outcome: Outcome,
    /// Whether it was in a write that failed, which the database may still have carried out.
    pub is_repeat: bool,
}

impl Entry {
    pub(super) fn destination(&self) -> &Destination {
        &self.outcome.receipt.lease.queue.destination
    }

    /// If the receiver answered 429, returns until when its destination backs off.
    pub(super) fn backs_off_until(&self) -> Option<Instant> {
        let attempt = self.outcome.attempt.as_ref()?;
        let Ending::TooManyRequests { rest } = attempt.ending else { return None };
        Some(attempt.ended_at() + rest)
    }

    /// Whether an endpoint answered 410 Gone, which disables it.
    pub(super) fn is_gone(&self) -> bool {
        let status_code = self.outcome.attempt.as_ref().and_then(|attempt| attempt.status_code);
        self.destination().is_endpoint() && status_code == Some(410)
    }
}
