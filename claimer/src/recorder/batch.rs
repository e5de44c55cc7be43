//! This module writes one batch of outcomes to the store.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use graphpg_events_outbox::{Destination, Ending, EventId, Outcome, Verdict};
use graphpg_events_pg::DatabaseError;

use super::health::Health;
use crate::store::{LeasedEvent, Store};

/// An outcome, and the destination of its event.
pub(super) struct Entry {
    pub destination: Destination,
    pub outcome: Outcome,
    /// Whether it was in a write that failed, which the database may still have carried out.
    pub is_repeat: bool,
}

impl Entry {
    pub(super) fn retry_at(&self) -> Option<Instant> {
        let Verdict::RetryAt(at) = self.outcome.verdict else { return None };
        Some(at)
    }

    /// If the receiver answered 429, returns when the destination's rest ends.
    pub(super) fn rests_until(&self) -> Option<Instant> {
        let attempt = self.outcome.attempt.as_ref()?;
        let Ending::TooManyRequests { rest } = attempt.ending else { return None };
        Some(attempt.ended_at() + rest)
    }
}

/// What became of each outcome of a batch.
#[derive(Default)]
pub(super) struct Written {
    pub recorded: Vec<Entry>,
    /// These came too late, as their leases were void. They count for nothing.
    pub rejected: Vec<Entry>,
    /// Another transaction has locked these events' rows.
    pub locked: Vec<Entry>,
    /// These are to be written again after the error.
    pub unwritten: Vec<Entry>,
    pub error: Option<DatabaseError>,
}

/// The outcomes that the store did not take. An event can have two outcomes in one batch, if its
/// lease lapsed, so the rejected ones go by their index in the batch.
#[derive(Default)]
struct Left {
    locked: HashSet<EventId>,
    rejected: HashSet<usize>,
}

/// Writes the outcomes, and then what they say about endpoints' health.
pub(super) async fn write(
    mut batch: Vec<Entry>,
    health: &mut Health,
    store: &dyn Store,
) -> Written {
    let left = match write_outcomes(&batch, store).await {
        Ok(left) => left,
        Err(error) => {
            for entry in &mut batch {
                entry.is_repeat = true;
                if !error.is_outage() {
                    keep_only_ascii(&mut entry.outcome);
                }
            }
            return Written { unwritten: batch, error: Some(error), ..Written::default() };
        }
    };
    let mut written = Written { recorded: Vec::with_capacity(batch.len()), ..Written::default() };
    for (index, entry) in batch.into_iter().enumerate() {
        if left.locked.contains(&entry.outcome.receipt.id) {
            written.locked.push(entry);
        } else if left.rejected.contains(&index) {
            written.rejected.push(entry);
        } else {
            health.add(&entry);
            written.recorded.push(entry);
        }
    }
    written.error = health.write(store).await.err();
    written
}

async fn write_outcomes(batch: &[Entry], store: &dyn Store) -> Result<Left, DatabaseError> {
    let mut rests = BTreeMap::new();
    let mut handed_back = Vec::new();
    let (mut indexes, mut outcomes) = (Vec::new(), Vec::new());
    for (index, entry) in batch.iter().enumerate() {
        if let Some(until) = entry.rests_until() {
            let latest = rests.entry(entry.destination.clone()).or_insert(until);
            *latest = until.max(*latest);
        }
        if entry.outcome.verdict == Verdict::HandedBack {
            handed_back.push(LeasedEvent::of(&entry.outcome.receipt));
        } else {
            indexes.push(index);
            outcomes.push(&entry.outcome);
        }
    }
    // A rest comes first, so that no instance claims the events that are handed back for it.
    if !rests.is_empty() {
        store.rest(rests).await?;
    }
    let mut left = Left::default();
    if !handed_back.is_empty() {
        left.locked.extend(store.hand_back(handed_back).await?);
    }
    if !outcomes.is_empty() {
        let reply = store.record(&outcomes, batch.iter().any(|entry| entry.is_repeat)).await?;
        left.locked.extend(reply.locked);
        left.rejected.extend(reply.rejected.into_iter().filter_map(|index| indexes.get(index)));
    }
    Ok(left)
}

/// The database may have refused the batch because a receiver's reply holds characters that the
/// database's encoding lacks. This takes them out for the next try.
fn keep_only_ascii(Outcome { error, attempt, .. }: &mut Outcome) {
    let response = attempt.as_mut().and_then(|attempt| attempt.response.as_mut());
    for text in [error.as_mut(), response].into_iter().flatten() {
        *text = text.replace(|character: char| !character.is_ascii(), "?");
    }
}
