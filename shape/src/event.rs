//! This is an event as the outbox has it, together with what shapes it.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EventId, EventKind, Traceparent};

use crate::body::Table;
use crate::format::BodySettings;

/// Everything that one event's body is made from.
pub struct StoredEvent<'a> {
    pub id: EventId,
    pub created_at: DateTime<Utc>,
    /// How many attempts it has had.
    pub attempts: i32,
    pub traceparent: Option<Traceparent>,
    pub trigger_name: &'a str,
    pub kind: &'a EventKind,
    /// A row change or a payload, as JSON. It is missing when it was too large to fetch, and for a
    /// scheduled event that has no payload of its own.
    pub content: Option<&'a str>,
    /// The captured table, for the kinds that hold a row, or why its columns cannot be read for now.
    pub table: Option<Result<&'a Table, &'a String>>,
    pub settings: &'a BodySettings,
}
