//! This module writes one batch of outcomes to the store.

use std::collections::{BTreeMap, HashSet};

use graphpg_events_outbox::{EndpointId, Outcome};
use graphpg_events_pg::DatabaseError;

use super::entry::Entry;
use super::health::Health;
use crate::store::{NotRecorded, Store};

/// What became of each outcome of a batch.
#[derive(Default)]
pub(super) struct Written {
    pub recorded: Vec<Entry>,
    /// These came too late, as their leases had run out or their events had been changed. They count for nothing.
    pub rejected: Vec<Entry>,
    /// Another transaction has locked these events' rows.
    pub locked: Vec<Entry>,
    /// These are to be written again after the error.
    pub unwritten: Vec<Entry>,
    pub disabled: Vec<EndpointId>,
    pub error: Option<DatabaseError>,
}

/// Writes the outcomes, and then what they say about endpoints' health if that is due.
pub(super) async fn write(
    mut batch: Vec<Entry>,
    health: &mut Health,
    is_health_due: bool,
    store: &dyn Store,
) -> Written {
    let NotRecorded { locked, rejected } = match write_outcomes(&batch, store).await {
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
    let (locked, rejected): (HashSet<_>, HashSet<_>) =
        (locked.into_iter().collect(), rejected.into_iter().collect());
    let mut written = Written { recorded: Vec::with_capacity(batch.len()), ..Written::default() };
    for (index, entry) in batch.into_iter().enumerate() {
        if locked.contains(&entry.outcome.receipt.id) {
            written.locked.push(entry);
        } else if rejected.contains(&index) {
            written.rejected.push(entry);
        } else {
            health.add(&entry);
            written.recorded.push(entry);
        }
    }
    if is_health_due || health.has_failures() {
        match health.write(store).await {
            Ok(disabled) => written.disabled = disabled,
            Err(error) => written.error = Some(error),
        }
    }
    written
}

async fn write_outcomes(batch: &[Entry], store: &dyn Store) -> Result<NotRecorded, DatabaseError> {
    let mut backoffs = BTreeMap::new();
    for entry in batch {
        if let Some(until) = entry.backs_off_until() {
            let latest = backoffs.entry(entry.destination().clone()).or_insert(until);
            *latest = until.max(*latest);
        }
    }
    // A backoff comes first, so that no instance claims the events that are handed back for it.
    if !backoffs.is_empty() {
        store.back_off(backoffs).await?;
    }
    if batch.is_empty() {
        return Ok(NotRecorded::default());
    }
    let outcomes = Vec::from_iter(batch.iter().map(|entry| &entry.outcome));
    store.record(&outcomes, batch.iter().any(|entry| entry.is_repeat)).await
}

/// The database may have refused the batch because a receiver's reply holds characters that the
/// database's encoding lacks. This takes them out for the next try.
fn keep_only_ascii(Outcome { error, attempt, .. }: &mut Outcome) {
    let response = attempt.as_mut().and_then(|attempt| attempt.response.as_mut());
    for text in [error.as_mut(), response].into_iter().flatten() {
        *text = text.replace(|character: char| !character.is_ascii(), "?");
    }
}
