//! The last stage of a delivery decides the outcome: the event is delivered, will be tried again, or
//! is dead.

use std::ops::Range;
use std::time::{Duration, Instant};

use chrono::Utc;
use graphpg_events_outbox::{Attempt, ClaimedEvent, Ending, EventError, Outcome, Receipt, Verdict};

use super::error::{DeliveryError, Unsent};
use crate::retry::{RetryPolicy, wait_for_own_trouble};
use crate::transport::KEPT_BYTES;

/// What has become of a message. A delivered one has a status if it went to a URL.
type Delivery = Result<Option<u16>, DeliveryError>;

pub(crate) struct Judge {
    retry: RetryPolicy,
}

impl Judge {
    pub(crate) fn new(retry: RetryPolicy) -> Self {
        Self { retry }
    }

    /// The members of a message have had equally many attempts, and get one verdict so that they fall due together.
    pub(super) fn judge(
        &self,
        members: &[ClaimedEvent],
        started: Instant,
        result: &Delivery,
    ) -> impl Iterator<Item = Outcome> {
        let ended = Instant::now();
        let verdict = self.verdict(&members[0].receipt, members.len() == 1, result, ended);
        members
            .iter()
            .map(move |member| self.outcome(&member.receipt, verdict, started..ended, result))
    }

    pub(super) fn judge_alone(
        &self,
        receipt: &Receipt,
        started: Instant,
        result: &Delivery,
    ) -> Outcome {
        let ended = Instant::now();
        self.outcome(receipt, self.verdict(receipt, true, result, ended), started..ended, result)
    }

    pub(super) fn judge_unsent(&self, event: ClaimedEvent, reason: Unsent) -> Outcome {
        match reason {
            Unsent::Skipped(reason) => Outcome {
                receipt: event.receipt,
                verdict: Verdict::Skipped(reason),
                attempt: None,
                error: None,
            },
            Unsent::Postponed => Outcome::handed_back(event.receipt),
            Unsent::Failed { error, took } => {
                self.judge_alone(&event.receipt, Instant::now() - took, &Err(error))
            }
        }
    }

    /// After a failure the event is tried again later, unless this was its last attempt. It is not known which of
    /// several members is at fault, so only one that was alone can die.
    fn verdict(
        &self,
        receipt: &Receipt,
        is_alone: bool,
        result: &Delivery,
        ended: Instant,
    ) -> Verdict {
        let retry_after = match result {
            Ok(_) => return Verdict::Delivered,
            Err(error) if error.is_permanent() && is_alone => return Verdict::Dead,
            Err(error) if error.is_passing() => {
                return Verdict::RetryAt(
                    ended + wait_for_own_trouble(lag(receipt).unwrap_or_default()),
                );
            }
            Err(error) => error.retry_after(),
        };
        let retry = if is_alone {
            self.retry
        } else {
            RetryPolicy { max_attempts: u32::MAX, ..self.retry }
        };
        let failures = receipt.attempts.max(0).unsigned_abs() + 1;
        match retry.wait(failures, retry_after, rand::random_range(-1.0..=1.0)) {
            Some(wait) => Verdict::RetryAt(ended + wait),
            None => Verdict::Dead,
        }
    }

    fn outcome(
        &self,
        receipt: &Receipt,
        verdict: Verdict,
        time: Range<Instant>,
        result: &Delivery,
    ) -> Outcome {
        let error = result.as_ref().err();
        let refusal = error.and_then(DeliveryError::refusal);
        let attempt = Attempt {
            started: time.start,
            duration: time.end - time.start,
            status_code: result.as_ref().map_or(refusal.map(|it| it.status), |status| *status),
            ending: self.ending(receipt, error),
            response: refusal.map(|refusal| storable(&refusal.body)),
        };
        // An event that can never be sent dies without an attempt, and our own trouble costs none.
        let is_free = error.is_some_and(|error| {
            error.is_passing() || (error.is_permanent() && verdict == Verdict::Dead)
        });
        Outcome {
            receipt: receipt.clone(),
            verdict,
            attempt: (!is_free).then_some(attempt),
            error: error.map(|it| EventError {
                code: it.code(),
                text: storable(it.to_string().as_bytes()),
            }),
        }
    }

    fn ending(&self, receipt: &Receipt, error: Option<&DeliveryError>) -> Ending {
        let Some(error) = error else { return Ending::Accepted { lag: lag(receipt) } };
        match error.refusal() {
            Some(refusal) if refusal.status == 429 => Ending::TooManyRequests {
                backoff: self.retry.backoff_after_429(refusal.retry_after),
            },
            _ => error.ending(),
        }
    }
}

/// The time since the event first fell due.
fn lag(receipt: &Receipt) -> Option<Duration> {
    Some((Utc::now() - receipt.first_due?).to_std().unwrap_or_default())
}

/// Makes the start of these bytes into text that PostgreSQL will take.
fn storable(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(KEPT_BYTES));
    text
}
