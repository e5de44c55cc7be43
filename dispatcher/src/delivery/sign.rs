//! The second stage of a delivery makes a message of a body: it adds the ids, the headers and the signature.

use std::sync::Arc;

use bytes::Bytes;
use chrono::Utc;
use graphpg_events_outbox::{ClaimedEvent, EventKind, Traceparent};
use sha2::{Digest, Sha256};

use crate::route::{Route, RouteError, Subject};
use crate::transport::Message;

/// There is at least one member, and all have the same parts.
pub(super) fn sign(
    members: &[ClaimedEvent],
    body: Option<Bytes>,
    route: Arc<Route>,
    traceparent: Option<Traceparent>,
    is_batch: bool,
) -> Result<Message, RouteError> {
    let first = &members[0];
    let event_type = match &first.kind {
        EventKind::Message { event_type, .. }
        | EventKind::RawMessage { event_type, .. }
        | EventKind::RowMessage { event_type, .. } => event_type,
        _ => "",
    };
    let subject = Subject {
        id: if is_batch { batch_id(members) } else { webhook_id(first) },
        event_type,
        attempt: first.receipt.attempts.saturating_add(1),
        traceparent,
    };
    let timestamp = Utc::now().timestamp().unsigned_abs();
    let headers = route.signed_headers(&subject, timestamp, body.as_deref().unwrap_or_default())?;
    let id = match members.iter().filter_map(|member| member.replayed_at).max() {
        Some(replayed_at) => format!("{}-{}", subject.id, replayed_at.timestamp_micros()),
        None => subject.id,
    };
    // A batch has events of many keys, whose order holds only if all batches have the same one.
    let of_batches = |_| first.receipt.lease.queue.destination.key().into();
    let order_key = if is_batch { first.key.as_ref().map(of_batches) } else { first.key.clone() };
    let chosen_key = first.parts.as_ref().and_then(|parts| parts.key.clone());
    Ok(Message { route, headers, body, id, chosen_key, order_key })
}

/// Every endpoint that gets a message sees the same `webhook-id`, which is the message's.
fn webhook_id(event: &ClaimedEvent) -> String {
    match event.kind.message_id() {
        Some(id) => id.to_string(),
        None => event.receipt.id.to_string(),
    }
}

/// Two batches have the same `webhook-id` only if they have the same members. A receiver that drops
/// repeats by that header therefore loses no event.
fn batch_id(members: &[ClaimedEvent]) -> String {
    let mut ids: Vec<_> = members.iter().map(|member| member.receipt.id.0.into_bytes()).collect();
    ids.sort_unstable();
    let digest = Sha256::digest(ids.as_flattened());
    uuid::Builder::from_custom_bytes(std::array::from_fn(|index| digest[index]))
        .into_uuid()
        .to_string()
}
