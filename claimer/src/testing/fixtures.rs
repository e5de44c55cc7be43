//! This module has the settings and events that tests start from, and their way of waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{
    Attempt, ClaimedEvent, Ending, EventId, EventKind, Lease, Outcome, Queue, Receipt, Verdict,
};
use graphpg_events_settings::{ClaimerSettings, Limits};
use graphpg_events_store::{Progress, QueueReply};
use uuid::Uuid;

/// How long any one wait may last.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// The one queue that [`settings`] configures.
pub(crate) fn queue() -> Queue {
    Queue::parse("orders", false)
}

/// The destination may hold four events at first. The poll is too long to hide a missing look.
pub(crate) fn settings() -> ClaimerSettings {
    ClaimerSettings {
        batch: 10,
        claimers: 1,
        poll: Duration::from_secs(3600),
        lease: Duration::from_secs(3600),
        largest_content: 1 << 20,
        due_by: None,
        environment: None,
        versions: Vec::new(),
        signatures: Vec::new(),
        key_ids: Vec::new(),
        slots: 2,
        destinations: [("orders".into(), Limits::default())].into(),
        webhooks: None,
    }
}

pub(crate) fn event_id(number: usize) -> EventId {
    Uuid::from_u128(number as u128).into()
}

pub(crate) fn claimed_event(number: usize, lease: &Arc<Lease>) -> ClaimedEvent {
    ClaimedEvent {
        receipt: Receipt {
            first_due: Default::default(),
            id: event_id(number),
            lease: lease.clone(),
            attempts: 0,
            was_attempted: false,
            order_key: None,
            size: 1,
            version: 1,
            deliver_at: Default::default(),
        },
        created_at: Default::default(),
        kind: EventKind::Orphan,
        content: None,
        is_debounced: false,
        skips_filter: false,
        table_version: None,
        body: None,
        parts: None,
        key: None,
        replayed_at: None,
        traceparent: None,
    }
}

pub(crate) fn reply(queue: &Queue, events: impl IntoIterator<Item = ClaimedEvent>) -> QueueReply {
    QueueReply {
        queue: queue.clone(),
        events: events.into_iter().collect(),
        progress: Progress::default(),
    }
}

pub(crate) fn outcome(event: ClaimedEvent, verdict: Verdict) -> Outcome {
    let (status_code, ending) = match verdict {
        Verdict::HandedBack | Verdict::Skipped(_) => return Outcome::handed_back(event.receipt),
        Verdict::Delivered => (204, Ending::Accepted { lag: None }),
        Verdict::RetryAt(_) | Verdict::Dead => (500, Ending::Failed),
    };
    let attempt = Attempt {
        started: Instant::now(),
        duration: Duration::ZERO,
        status_code: Some(status_code),
        ending,
        response: None,
    };
    Outcome { receipt: event.receipt, verdict, attempt: Some(attempt), error: None }
}

/// Waits until the condition holds, and fails the test if that takes very long.
pub(crate) async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        actix_rt::time::sleep(Duration::from_millis(1)).await;
    }
}
