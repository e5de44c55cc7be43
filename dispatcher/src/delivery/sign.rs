//! The second stage of a delivery puts the headers and the signature in front of the body.

use std::sync::Arc;

use chrono::Utc;
use graphpg_events_outbox::{ClaimedEvent, EventKind};
use sha2::{Digest, Sha256};

use super::shape::Body;
use crate::oauth::Token;
use crate::route::{Route, Subject};

/// A whole HTTP request, and where it goes. Its headers may hold secrets, so it has no `Debug`.
pub(super) struct SignedRequest {
    pub route: Arc<Route>,
    pub token: Option<Arc<Token>>,
    pub bytes: Vec<u8>,
}

pub(super) fn subject(event: &ClaimedEvent) -> Subject<'_> {
    let event_type = match &event.kind {
        EventKind::Message { event_type, .. }
        | EventKind::RawMessage { event_type, .. }
        | EventKind::RowMessage { event_type, .. } => event_type,
        _ => "",
    };
    Subject { id: webhook_id(event), event_type, attempt: event.receipt.attempts.saturating_add(1) }
}

/// Only endpoints' headers tell of the type and the attempt, and endpoints get no batches.
pub(super) fn batch_subject(members: &[ClaimedEvent]) -> Subject<'static> {
    Subject { id: batch_id(members), event_type: "", attempt: 1 }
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

pub(super) fn sign(
    subject: &Subject<'_>,
    body: &Body,
    route: Arc<Route>,
    token: Option<Arc<Token>>,
) -> SignedRequest {
    let timestamp = Utc::now().timestamp().unsigned_abs();
    let bytes = route.request(subject, timestamp, token.as_deref().map(Token::expose), &body.0);
    SignedRequest { route, token, bytes }
}
