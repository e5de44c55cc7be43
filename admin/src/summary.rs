//! These are an event and a message as a list shows them, without their bodies.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, EventId, MessageId, Status, TenantId};
use serde::{Deserialize, Serialize};

/// Selects an [`EventSummary`] from the event `e`. The caller adds the `WHERE`.
pub(crate) const SELECT_EVENTS: &str = include_str!("sql/summary.sql");

/// Selects a [`MessageSummary`]. The caller adds the `WHERE`.
pub(crate) const SELECT_MESSAGES: &str =
    "SELECT id, tenant_id, event_type, idempotency_key, created_at FROM @schema@.message";

#[derive(Debug, Serialize, Deserialize)]
pub struct EventSummary {
    pub id: EventId,
    pub trigger_name: String,
    pub status: Status,
    pub attempts: i32,
    pub created_at: DateTime<Utc>,
    /// When it is next due, while it is pending.
    pub deliver_at: Option<DateTime<Utc>>,
    pub last_error: Option<String>,
    pub endpoint_id: Option<EndpointId>,
    pub message_id: Option<MessageId>,
    pub tenant_id: Option<TenantId>,
    pub event_type: Option<String>,
}

impl EventSummary {
    /// The id of its endpoint, or else the name of its trigger or schedule.
    pub fn destination(&self) -> &str {
        match &self.endpoint_id {
            Some(id) => id.as_str(),
            None => &self.trigger_name,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MessageSummary {
    pub id: MessageId,
    pub tenant_id: TenantId,
    pub event_type: String,
    pub idempotency_key: Option<String>,
    pub created_at: DateTime<Utc>,
}
