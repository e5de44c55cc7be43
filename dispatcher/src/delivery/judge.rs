//! The last stage of a delivery decides the outcome: the event is delivered, will be tried again, or
//! is dead.

use std::cell::Cell;
use std::time::{Duration, Instant};

use chrono::Utc;
use graphpg_events_outbox::{
    Attempt, ClaimedEvent, Destination, EventId, EventKind, Outcome, Receipt, Verdict, metric,
};
use metrics::Histogram;

use super::error::DeliveryError;
use crate::exchange::Reply;
use crate::retry::RetryPolicy;

/// A destination logs at most one failure in this time. The database has every attempt.
const LOG_INTERVAL: Duration = Duration::from_secs(1);
/// How much of an error or of a reply's body is stored.
const STORED_BYTES: usize = 1024;

pub(crate) struct Judge {
    destination: Destination,
    retry: RetryPolicy,
    delivery_lag: Histogram,
    logged_at: Cell<Option<Instant>>,
}

impl Judge {
    pub(crate) fn new(destination: &Destination, retry: RetryPolicy) -> Self {
        let label = [(metric::TRIGGER, destination.trigger_name().to_owned())];
        Self {
            destination: destination.clone(),
            retry,
            delivery_lag: metrics::histogram!(metric::DELIVERY_LAG, &label),
            logged_at: Cell::new(None),
        }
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
            timed_out: reply.as_ref().is_err_and(DeliveryError::is_timeout),
            response: None,
        };
        match reply {
            Ok(reply) if reply.status.is_success() => self.delivered(event, attempt),
            Ok(reply) => {
                attempt.response = Some(storable(&reply.body));
                self.failed(event.receipt, attempt, &describe_refusal(&reply), reply.retry_after)
            }
            Err(error) if error.is_permanent() => {
                self.dead_unsent(event.receipt, error.to_string())
            }
            Err(error) => self.failed(event.receipt, attempt, &error.to_string(), None),
        }
    }

    fn delivered(&self, event: ClaimedEvent, attempt: Attempt) -> Outcome {
        let first_due = match event.kind {
            EventKind::Scheduled { scheduled_for } => scheduled_for.max(event.created_at),
            _ => event.created_at,
        };
        self.delivery_lag.record((Utc::now() - first_due).as_seconds_f64().max(0.0));
        let receipt = event.receipt;
        Outcome { receipt, verdict: Verdict::Delivered, attempt: Some(attempt), error: None }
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
        let retry_in = self.retry.wait(failures, retry_after, rand::random_range(-1.0..=1.0));
        self.log(receipt.id, error, retry_in);
        let verdict = match retry_in {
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

    fn dead_unsent(&self, receipt: Receipt, error: String) -> Outcome {
        self.log(receipt.id, &error, None);
        Outcome { receipt, verdict: Verdict::Dead, attempt: None, error: Some(error) }
    }

    fn log(&self, event: EventId, error: &str, retry_in: Option<Duration>) {
        if self.logged_at.get().is_some_and(|at| at.elapsed() < LOG_INTERVAL) {
            return;
        }
        self.logged_at.set(Some(Instant::now()));
        let destination = self.destination.key();
        match retry_in {
            Some(wait) => {
                tracing::warn!(destination, %event, "delivery failed, next try in {wait:.1?}: {error}")
            }
            None => tracing::error!(destination, %event, "the event is dead: {error}"),
        }
    }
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
