//! The second stage of a delivery puts the headers and the signature in front of the body.

use std::sync::Arc;

use chrono::Utc;
use graphpg_events_outbox::ClaimedEvent;

use super::shape::Body;
use crate::route::Route;

/// A whole HTTP request, and where it goes. Its headers may hold secrets, so it has no `Debug`.
pub(super) struct SignedRequest {
    pub route: Arc<Route>,
    pub bytes: Vec<u8>,
}

pub(super) fn sign(event: &ClaimedEvent, body: Body, route: Arc<Route>) -> SignedRequest {
    // Every endpoint that gets a message sees the same `webhook-id`, which is the message's.
    let webhook_id = match event.kind.message_id() {
        Some(id) => id.to_string(),
        None => event.receipt.id.to_string(),
    };
    let bytes = route.request(&webhook_id, Utc::now().timestamp().unsigned_abs(), &body.0);
    SignedRequest { route, bytes }
}
