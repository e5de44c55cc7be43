//! This module writes one batch of outcomes to the store.

use std::collections::{BTreeMap, HashSet};

use graphpg_events_outbox::{Destination, EndpointId, EventId, Outcome, Verdict, WEBHOOKS, metric};
use graphpg_events_pg::DatabaseError;

use crate::store::{EndpointHealth, LeasedEvent, Store};

/// An outcome, and the destination of its event.
pub(super) struct Entry {
    pub destination: Destination,
    pub outcome: Outcome,
}

/// Writes the outcomes, and returns the ids of those whose rows another transaction has locked.
/// After an error it is safe to write the same batch again.
pub(super) async fn write(
    batch: &mut [Entry],
    store: &dyn Store,
) -> Result<HashSet<EventId>, DatabaseError> {
    let mut handed_back = Vec::new();
    let mut to_record = Vec::with_capacity(batch.len());
    for Entry { outcome, .. } in &*batch {
        match outcome.verdict {
            Verdict::HandedBack => handed_back.push(LeasedEvent::of(&outcome.receipt)),
            _ => to_record.push(outcome),
        }
    }
    if !handed_back.is_empty() {
        store.hand_back(handed_back).await?;
    }
    if to_record.is_empty() {
        return Ok(HashSet::new());
    }
    let result = store.record(&to_record).await;
    if result.as_ref().is_err_and(|error| !error.is_outage()) {
        keep_only_ascii(batch);
    }
    let locked = result?;
    let health = endpoint_health(batch);
    if !health.is_empty() {
        let abandoned = store.record_health(health).await?;
        metric::deliveries(WEBHOOKS, "dead").increment(abandoned);
    }
    Ok(locked.into_iter().collect())
}

/// The database may have refused the batch because a receiver's reply holds characters that the
/// database's encoding lacks. This takes them out for the next try.
fn keep_only_ascii(batch: &mut [Entry]) {
    for entry in batch {
        let Outcome { error, attempt, .. } = &mut entry.outcome;
        let response = attempt.as_mut().and_then(|attempt| attempt.response.as_mut());
        for text in [error.as_mut(), response].into_iter().flatten() {
            *text = text.replace(|character: char| !character.is_ascii(), "?");
        }
    }
}

/// A success cancels the failures before it, unless one of them was 410 Gone.
fn endpoint_health(batch: &[Entry]) -> BTreeMap<EndpointId, EndpointHealth> {
    let mut all: BTreeMap<EndpointId, EndpointHealth> = BTreeMap::new();
    for Entry { destination, outcome } in batch {
        let Destination::Endpoint(id) = destination else { continue };
        let Some(attempt) = &outcome.attempt else { continue };
        let health = all.entry(id.clone()).or_default();
        health.gone |= attempt.status_code == Some(410);
        if outcome.verdict != Verdict::Delivered {
            health.failed_at = Some(attempt.started);
        } else if !health.gone {
            *health = EndpointHealth { answered: true, ..EndpointHealth::default() };
        }
    }
    all
}
