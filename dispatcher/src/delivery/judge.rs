//! The last stage of a delivery decides the outcome: the event is delivered, will be tried again, or
//! is dead.

use std::ops::Range;
use std::time::{Duration, Instant};

use chrono::Utc;
use graphpg_events_outbox::{
    Attempt, ClaimedEvent, Ending, ErrorCode, EventError, Outcome, Verdict,
};

use super::error::{DeliveryError, Unsent};
use crate::exchange::Reply;
use crate::reply::KEPT_BYTES;
use crate::retry::{RetryPolicy, wait_for_own_trouble};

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
        reply: &Result<Reply, DeliveryError>,
    ) -> Outcome {
        let ended = Instant::now();
        let verdict = self.verdict(&event, reply, ended, &self.retry);
        self.outcome(event, verdict, started..ended, reply)
    }

    /// The members have had equally many attempts, and get one verdict so that they fall due together.
    /// It is not known which of several the receiver rejects, so none of them dies.
    pub(super) fn judge_batch(
        &self,
        members: Vec<ClaimedEvent>,
        started: Instant,
        reply: &Result<Reply, DeliveryError>,
    ) -> Vec<Outcome> {
        let ended = Instant::now();
        let verdict = match &members[..] {
            [] => return Vec::new(),
            [only] => self.verdict(only, reply, ended, &self.retry),
            [first, ..] => {
                let endless = RetryPolicy { max_attempts: u32::MAX, ..self.retry };
                self.verdict(first, reply, ended, &endless)
            }
        };
        members
            .into_iter()
            .map(|member| self.outcome(member, verdict, started..ended, reply))
            .collect()
    }

    pub(crate) fn judge_unsent(&self, event: ClaimedEvent, reason: Unsent) -> Outcome {
        match reason {
            Unsent::Skipped(reason) => Outcome {
                receipt: event.receipt,
                verdict: Verdict::Skipped(reason),
                attempt: None,
                error: None,
            },
            Unsent::Postponed => Outcome::handed_back(event.receipt),
            Unsent::Failed { error, took } => self.judge(event, Instant::now() - took, &Err(error)),
        }
    }

    /// After a failure the event is tried again later, unless this was its last attempt.
    fn verdict(
        &self,
        event: &ClaimedEvent,
        reply: &Result<Reply, DeliveryError>,
        ended: Instant,
        retry: &RetryPolicy,
    ) -> Verdict {
        let retry_after = match reply {
            Ok(reply) if reply.status.is_success() => return Verdict::Delivered,
            Ok(reply) => reply.retry_after,
            Err(error) if error.is_permanent() => return Verdict::Dead,
            Err(error) if error.is_passing() => {
                return Verdict::RetryAt(ended + wait_for_own_trouble(lag(event)));
            }
            Err(error) => error.retry_after(),
        };
        let failures = event.receipt.attempts.max(0).unsigned_abs() + 1;
        match retry.wait(failures, retry_after, rand::random_range(-1.0..=1.0)) {
            Some(wait) => Verdict::RetryAt(ended + wait),
            None => Verdict::Dead,
        }
    }

    fn outcome(
        &self,
        event: ClaimedEvent,
        verdict: Verdict,
        time: Range<Instant>,
        reply: &Result<Reply, DeliveryError>,
    ) -> Outcome {
        let (error, response) = match reply {
            Ok(reply) if reply.status.is_success() => (None, None),
            Ok(reply) => (Some(describe_refusal(reply)), Some(storable(&reply.body))),
            Err(error) => {
                let text = storable(error.to_string().as_bytes());
                (Some(EventError { code: error.code(), text }), None)
            }
        };
        let attempt = Attempt {
            started: time.start,
            duration: time.end - time.start,
            status_code: reply.as_ref().ok().map(|reply| reply.status.as_u16()),
            ending: self.ending(&event, reply),
            response,
        };
        // An event that can never be sent dies without an attempt, and our own trouble costs none.
        let is_attempt =
            !reply.as_ref().is_err_and(|error| error.is_permanent() || error.is_passing());
        Outcome { receipt: event.receipt, verdict, attempt: is_attempt.then_some(attempt), error }
    }

    fn ending(&self, event: &ClaimedEvent, reply: &Result<Reply, DeliveryError>) -> Ending {
        match reply {
            Ok(reply) if reply.status.is_success() => Ending::Accepted { lag: lag(event) },
            Ok(reply) if reply.status.as_u16() == 429 => {
                Ending::TooManyRequests { backoff: self.retry.backoff_after_429(reply.retry_after) }
            }
            Ok(_) => Ending::Failed,
            Err(error) => error.ending(),
        }
    }
}

/// The time since the event first fell due.
fn lag(event: &ClaimedEvent) -> Duration {
    (Utc::now() - event.first_due).to_std().unwrap_or_default()
}

fn describe_refusal(reply: &Reply) -> EventError {
    let advice = if reply.status.is_redirection() {
        ", and redirects are not followed: use the final URL"
    } else {
        ""
    };
    // A tenant is not to learn that there is a proxy.
    let (who, code) = if reply.is_forwarded {
        ("the receiver or the proxy", ErrorCode::Internal)
    } else {
        ("the receiver", ErrorCode::HttpStatus)
    };
    EventError { code, text: format!("{who} answered HTTP {}{advice}", reply.status.as_u16()) }
}

/// Makes the start of these bytes into text that PostgreSQL will take.
fn storable(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(KEPT_BYTES));
    text
}
