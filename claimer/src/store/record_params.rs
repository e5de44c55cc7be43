//! This module turns outcomes into the parameters of the SQL function `record_outcomes`.

use std::time::Instant;

use graphpg_events_outbox::{EventId, LeaseToken, Outcome, Status, Verdict};
use graphpg_events_pg::Param;

/// Each field is named as its parameter is. Each array has an element for each outcome.
pub(super) struct RecordParams<'a> {
    ids: Vec<EventId>,
    tokens: Vec<LeaseToken>,
    claimed_attempts: Vec<i32>,
    were_attempted: Vec<bool>,
    statuses: Vec<&'static str>,
    started_ago: Vec<Option<f64>>,
    durations_ms: Vec<Option<i32>>,
    status_codes: Vec<Option<i32>>,
    // These three end at the last failure. Most batches have none, and `unnest()` fills a short
    // array with NULLs.
    errors: Vec<Option<&'a str>>,
    responses: Vec<Option<&'a str>>,
    retry_in: Vec<Option<f64>>,
    is_repeat: bool,
}

impl<'a> RecordParams<'a> {
    /// Times become seconds from `now`, so that the database stores only its own clock's times.
    pub(super) fn new(outcomes: &[&'a Outcome], is_repeat: bool, now: Instant) -> Self {
        let up_to_last_failure = match outcomes.iter().rposition(|one| one.error.is_some()) {
            Some(last) => &outcomes[..=last],
            None => &[],
        };
        Self {
            ids: array(outcomes, |one| one.receipt.id),
            tokens: array(outcomes, |one| one.receipt.lease.token),
            claimed_attempts: array(outcomes, |one| one.receipt.attempts),
            were_attempted: array(outcomes, |one| one.receipt.was_attempted),
            statuses: array(outcomes, |one| status(one.verdict).as_str()),
            started_ago: array(outcomes, |one| {
                Some((now - one.attempt.as_ref()?.started).as_secs_f64())
            }),
            durations_ms: array(outcomes, |one| {
                i32::try_from(one.attempt.as_ref()?.duration.as_millis()).ok()
            }),
            status_codes: array(outcomes, |one| one.attempt.as_ref()?.status_code.map(i32::from)),
            errors: array(up_to_last_failure, |one| one.error.as_deref()),
            responses: array(up_to_last_failure, |one| one.attempt.as_ref()?.response.as_deref()),
            retry_in: array(up_to_last_failure, |one| match one.verdict {
                Verdict::RetryAt(at) => Some((at - now).as_secs_f64()),
                _ => None,
            }),
            is_repeat,
        }
    }

    /// Lists the parameters as `sql/record.sql` numbers them.
    pub(super) fn in_order(&self) -> [&dyn Param; 12] {
        [
            &self.ids,
            &self.tokens,
            &self.claimed_attempts,
            &self.were_attempted,
            &self.statuses,
            &self.started_ago,
            &self.durations_ms,
            &self.status_codes,
            &self.errors,
            &self.responses,
            &self.retry_in,
            &self.is_repeat,
        ]
    }
}

fn array<'a, T>(outcomes: &[&'a Outcome], element: impl Fn(&'a Outcome) -> T) -> Vec<T> {
    outcomes.iter().map(|&outcome| element(outcome)).collect()
}

fn status(verdict: Verdict) -> Status {
    match verdict {
        Verdict::Delivered | Verdict::Skipped => Status::Delivered,
        Verdict::Dead => Status::Dead,
        Verdict::RetryAt(_) | Verdict::HandedBack => Status::Pending,
    }
}
