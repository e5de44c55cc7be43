//! An event's kind decides which body it gets, and this file makes that choice.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{BodyError, EventId, EventKind};

use crate::body::{self, MalformedChange, Table};

/// Everything that one event's body is made from.
pub struct StoredEvent<'a> {
    pub id: EventId,
    pub created_at: DateTime<Utc>,
    pub trigger_name: &'a str,
    pub kind: &'a EventKind,
    /// A row change or a payload, as JSON. It is missing when it was too large to fetch, and for a
    /// scheduled event that has no payload of its own.
    pub content: Option<&'a str>,
    /// The captured table, for the kinds that hold a row.
    pub table: Option<&'a Table>,
    /// The payload that the file gives the event's schedule, as JSON.
    pub configured_payload: Option<&'a str>,
}

impl StoredEvent<'_> {
    pub fn body(&self) -> Result<String, BodyError> {
        let Self { id, created_at, trigger_name, .. } = *self;
        match self.kind {
            EventKind::RowChange { .. } => {
                Ok(self.table()?.change(id, created_at, self.content()?)?)
            }
            EventKind::Scheduled { scheduled_for } => {
                let payload = self.content.or(self.configured_payload).unwrap_or("null");
                Ok(body::scheduled(id, created_at, trigger_name, *scheduled_for, payload))
            }
            EventKind::Message { event_type, .. } => {
                Ok(body::message(event_type, created_at, self.content()?))
            }
            EventKind::RowMessage { event_type, .. } => {
                let data = self.table()?.data(self.content()?)?;
                Ok(body::message(event_type, created_at, &data))
            }
            EventKind::Orphan => Err(BodyError::Unshapable("its message no longer exists".into())),
        }
    }

    fn content(&self) -> Result<&str, BodyError> {
        self.content.ok_or(BodyError::TooLarge)
    }

    fn table(&self) -> Result<&Table, BodyError> {
        self.table.ok_or_else(|| BodyError::Unshapable("its table is not known".into()))
    }
}

impl From<MalformedChange> for BodyError {
    fn from(error: MalformedChange) -> Self {
        Self::Unshapable(error.to_string())
    }
}
