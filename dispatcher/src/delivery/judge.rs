//! The last stage of a delivery decides the outcome: the event is delivered, will be tried again, or
//! is dead.

use std::time::{Duration, Instant};

use chrono::Utc;
use graphpg_events_outbox::{Attempt, ClaimedEvent, Ending, EventKind, Outcome, Receipt, Verdict};

use super::error::DeliveryError;
use crate::exchange::Reply;
use crate::retry::RetryPolicy;

/// How much of an error or of a reply's body is stored.
const STORED_BYTES: usize = 1024;

pub(crate) struct Judge {
    retry: RetryPolicy,
}

impl Judge {
    pub(crate) fn new(retry: RetryPolicy) -> Self {
        Self { retry }
    }

    pub(super) fn judge(
        &self,
        event: ClaimedEvent,
        started: Instant,
        reply: Result<Reply, DeliveryError>,
    ) -> Outcome {
        let mut attempt = Attempt {
            started,
            duration: started.elapsed(),
            status_code: reply.as_ref().ok().map(|reply| reply.status.as_u16()),
            ending: self.ending(&event, &reply),
            response: None,
        };
        let receipt = event.receipt;
        match reply {
            Ok(reply) if reply.status.is_success() => Outcome {
                receipt,
                verdict: Verdict::Delivered,
                attempt: Some(attempt),
                error: None,
            },
            Ok(reply) => {
                attempt.response = Some(storable(&reply.body));
                self.failed(receipt, attempt, &describe_refusal(&reply), reply.retry_after)
            }
            Err(error) if error.is_permanent() => {
                let error = Some(error.to_string());
                Outcome { receipt, verdict: Verdict::Dead, attempt: None, error }
            }
            Err(error) => self.failed(receipt, attempt, &error.to_string(), None),
        }
    }

    fn ending(&self, event: &ClaimedEvent, reply: &Result<Reply, DeliveryError>) -> Ending {
        match reply {
            Ok(reply) if reply.status.is_success() => Ending::Accepted { lag: lag(event) },
            Ok(reply) if reply.status.as_u16() == 429 => {
                Ending::TooManyRequests { rest: self.retry.rest(reply.retry_after) }
            }
            Ok(_) => Ending::Failed,
            Err(error) => error.ending(),
        }
    }

    /// The event is tried again later, unless this was its last attempt.
    fn failed(
        &self,
        receipt: Receipt,
        attempt: Attempt,
        error: &str,
        retry_after: Option<Duration>,
    ) -> Outcome {
        let failures = receipt.attempts.max(0).unsigned_abs() + 1;
        let verdict = match self.retry.wait(failures, retry_after, rand::random_range(-1.0..=1.0)) {
            Some(wait) => Verdict::RetryAt(Instant::now() + wait),
            None => Verdict::Dead,
        };
        Outcome {
            receipt,
            verdict,
            attempt: Some(attempt),
            error: Some(storable(error.as_bytes())),
        }
    }
}

/// The time since the event first fell due.
fn lag(event: &ClaimedEvent) -> Duration {
    let first_due = match event.kind {
        EventKind::Scheduled { scheduled_for } => scheduled_for.max(event.created_at),
        _ => event.created_at,
    };
    (Utc::now() - first_due).to_std().unwrap_or_default()
}

fn describe_refusal(reply: &Reply) -> String {
    let advice = if reply.status.is_redirection() {
        ", and redirects are not followed: use the final URL"
    } else {
        ""
    };
    format!("the receiver answered HTTP {}{advice}", reply.status.as_u16())
}

/// Makes the start of these bytes into text that PostgreSQL will take.
fn storable(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(STORED_BYTES));
    text
}
