//! This module turns outcomes into a call of the SQL function `record_outcomes`.

use std::collections::BTreeMap;
use std::time::Instant;

use graphpg_events_outbox::{Outcome, Status, Verdict};
use graphpg_events_pg::{DatabaseError, Param, Session};

use crate::interface::NotRecorded;

const RECORD: &str = "SELECT * FROM @schema@.record_outcomes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)";

/// Times become seconds from now, so that the database stores only its own clock's times.
pub async fn record(
    session: &mut Session,
    outcomes: &[Outcome],
    is_repeat: bool,
) -> Result<NotRecorded, DatabaseError> {
    let now = Instant::now();
    let leases = BTreeMap::from_iter(
        outcomes.iter().map(|one| (one.receipt.lease.token, &one.receipt.lease.queue)),
    );
    // Most batches have no failure and no skip, and `unnest()` fills a short array with NULLs.
    let up_to_last = |is_wanted: fn(&Outcome) -> bool| {
        &outcomes[..outcomes.iter().rposition(is_wanted).map_or(0, |last| last + 1)]
    };
    let failures = up_to_last(|one| one.error.is_some());
    let skips = up_to_last(|one| one.skip_reason().is_some());
    let params: [&dyn Param; 17] = [
        &Vec::from_iter(leases.values().map(|queue| queue.name())),
        &Vec::from_iter(leases.keys()),
        &array(outcomes, |one| one.receipt.id),
        &array(outcomes, |one| one.receipt.lease.token),
        &array(outcomes, |one| one.receipt.version),
        &array(outcomes, |one| status(one.verdict).map(Status::as_str)),
        &array(outcomes, |one| Some((now - one.attempt.as_ref()?.started).as_secs_f64())),
        &array(outcomes, |one| i32::try_from(one.attempt.as_ref()?.duration.as_millis()).ok()),
        &array(outcomes, |one| one.attempt.as_ref()?.status_code.map(i32::from)),
        &array(failures, Outcome::error_text),
        &array(failures, |one| Some(one.error.as_ref()?.code.as_str())),
        &array(failures, |one| one.attempt.as_ref()?.response.as_deref()),
        &array(failures, |one| Some((one.retry_at()? - now).as_secs_f64())),
        &array(failures, |one| Some((one.backs_off_until()? - now).as_secs_f64())),
        &array(skips, |one| Some(one.skip_reason()?.as_str())),
        &outcomes.iter().any(|one| one.receipt.was_attempted),
        &is_repeat,
    ];
    let row = session.query_one(RECORD, &params).await?;
    let positions: Vec<i32> = row.try_get("rejected")?;
    let rejected = positions.into_iter().map(|position| position as usize - 1).collect();
    Ok(NotRecorded { locked: row.try_get("locked")?, rejected })
}

fn array<'a, T>(outcomes: &'a [Outcome], element: impl Fn(&'a Outcome) -> T) -> Vec<T> {
    outcomes.iter().map(element).collect()
}

fn status(verdict: Verdict) -> Option<Status> {
    match verdict {
        Verdict::Delivered | Verdict::Skipped(_) => Some(Status::Delivered),
        Verdict::Dead => Some(Status::Dead),
        Verdict::RetryAt(_) => Some(Status::Pending),
        Verdict::HandedBack => None,
    }
}
