//! This reads one event or one message, with its body and its attempts.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, ErrorCode, EventId, MessageId};
use graphpg_events_pg::DatabaseError;
use serde::{Deserialize, Serialize};

use crate::body::Body;
use crate::error::Error;
use crate::handle::Admin;
use crate::input::Id;
use crate::message_options::JOIN_OPTIONS;
use crate::redaction;
use crate::scope::{Scope, SelfService, Trusted};
use crate::summary::{EventSummary, MessageSummary, message_columns};
use crate::tenants::TenantMessage;
use crate::waiting::Wait;

/// How many of an event's latest attempts are read.
const MAX_ATTEMPTS: usize = 1000;

#[derive(Debug, Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub body: Body,
}

/// What an id turned out to name.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Event(Box<EventDetail>),
    Message {
        #[serde(flatten)]
        message: Box<MessageSummary>,
        events: Vec<EventDetail>,
        #[serde(skip)]
        recipients: Vec<Recipient>,
    },
}

/// What to say of a message with no recipients. Nothing is stored that tells the two cases apart.
pub const NO_DELIVERIES: &str = "No delivery of this message is on record. Either it matched no endpoint when it was made, \
    or its deliveries have since been discarded or have expired.";

/// An endpoint that a message has an event for, or that missed it while it was disabled.
#[derive(Debug, Deserialize)]
pub struct Recipient {
    pub id: EndpointId,
    /// A deleted endpoint has none. Any password in it is hidden.
    pub url: Option<String>,
    pub is_enabled: bool,
}

impl Recipient {
    /// What to say if the message has no event for it.
    pub fn why_missed(&self) -> &'static str {
        match self.url {
            Some(_) => "The endpoint was disabled when this message was made.",
            None => {
                "The endpoint was disabled when this message was made, and has been deleted since."
            }
        }
    }
}

#[derive(Debug, Serialize)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: EventSummary,
    /// Why it has not been delivered yet, if it is pending.
    pub waits: Option<Wait>,
    /// Its attempts, oldest first.
    pub history: Vec<Attempt>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Attempt {
    #[serde(skip_serializing)]
    event_id: EventId,
    pub attempted_at: DateTime<Utc>,
    pub status_code: Option<i32>,
    pub duration_ms: Option<i32>,
    pub error: Option<String>,
    #[serde(skip_serializing)]
    error_code: Option<ErrorCode>,
    pub response: Option<String>,
}

impl Subject {
    /// A message is not one event, so it has the nil id, which matches no row.
    fn event_id(&self) -> EventId {
        match self {
            Self::Event(detail) => detail.event.id,
            Self::Message { .. } => EventId::default(),
        }
    }

    fn message_id(&self) -> Option<&MessageId> {
        match self {
            Self::Event(detail) => detail.event.message_id.as_ref(),
            Self::Message { message, .. } => Some(&message.id),
        }
    }
}

impl<S: Trusted> Admin<S> {
    pub async fn detail(&self, id: &Id) -> Result<Detail, Error> {
        self.stored_detail(id).await
    }
}

impl Admin<SelfService> {
    /// A message with its events and their attempts.
    pub async fn message_detail(&self, message: &TenantMessage) -> Result<Detail, Error> {
        let mut detail = self.stored_detail(&Id::Message(message.id.clone())).await?;
        if let Subject::Message { events, .. } = &mut detail.subject {
            self.forget_hidden(events.iter_mut().map(|one| &mut one.event.merged_into_message))
                .await?;
            for EventDetail { event, history, .. } in events {
                event.traceparent = None;
                // An event's id has the time of its message.
                event.merged_into.take_if(|_| event.merged_into_message.is_none());
                if let Some(text) = &mut event.last_error {
                    *text = redaction::error(text, event.error_code);
                }
                for attempt in history {
                    redaction::attempt(
                        &mut attempt.error,
                        attempt.error_code,
                        &mut attempt.duration_ms,
                    );
                }
            }
        }
        detail.body.redact();
        Ok(detail)
    }
}

impl<S: Scope> Admin<S> {
    async fn stored_detail(&self, id: &Id) -> Result<Detail, Error> {
        let found = self.on_each(async |outbox| outbox.detail_in_database(id).await).await?;
        found.into_iter().flatten().next().ok_or_else(|| Error::UnknownId(id.clone()))
    }

    async fn detail_in_database(&self, id: &Id) -> Result<Option<Detail>, Error> {
        // The scope is applied here. The statements that follow read only what these found.
        let subject = match id {
            Id::Event(id) => self.find_event(*id).await?,
            Id::Message(id) => self.find_message(id).await?,
        };
        let Some(subject) = subject else { return Ok(None) };
        let body = self.body(subject.event_id(), subject.message_id()).await?;
        Ok(body.map(|body| Detail { subject, body }))
    }

    async fn find_event(&self, id: EventId) -> Result<Option<Subject>, DatabaseError> {
        let found =
            self.summaries(&format!("e.id = $1 AND {}", self.event_in_scope()), &[&id]).await?;
        Ok(self.with_history(found).await?.pop().map(|event| Subject::Event(Box::new(event))))
    }

    async fn find_message(&self, id: &MessageId) -> Result<Option<Subject>, DatabaseError> {
        let sql = format!(
            "SELECT {} FROM @schema@.message m {JOIN_OPTIONS} WHERE id = $1 AND {}",
            message_columns(),
            self.row_in_scope()
        );
        let Some(message) = self.rows(&sql, &[id]).await?.pop() else { return Ok(None) };
        let of_message =
            "e.id = ANY (ARRAY(SELECT id FROM @schema@.event WHERE message_id = $1)) ORDER BY e.id";
        let events = self.with_history(self.summaries(of_message, &[id]).await?).await?;
        let sql = "SELECT id, url, enabled IS TRUE AS is_enabled
            FROM (
                SELECT endpoint_id FROM @schema@.event WHERE message_id = $1
                UNION SELECT unnest(missed_by) COLLATE \"C\" FROM @schema@.message WHERE id = $1
            ) recipients (id) LEFT JOIN @schema@.endpoint USING (id) ORDER BY id";
        Ok(Some(Subject::Message { message, events, recipients: self.rows(sql, &[id]).await? }))
    }

    async fn with_history(
        &self,
        events: Vec<EventSummary>,
    ) -> Result<Vec<EventDetail>, DatabaseError> {
        let ids: Vec<_> = events.iter().map(|event| event.id).collect();
        let sql = format!(
            "SELECT a.* FROM unnest($1) wanted, LATERAL (
                SELECT event_id, attempted_at, status_code, duration_ms, error, error_code, response
                FROM @schema@.earlier_attempt WHERE event_id = wanted
                UNION ALL
                SELECT id, attempted_at, status_code, duration_ms, last_error, error_code, response
                FROM @schema@.event WHERE id = wanted AND attempted_at IS NOT NULL
                ORDER BY attempted_at DESC LIMIT {MAX_ATTEMPTS}) a
            ORDER BY attempted_at"
        );
        let mut histories: HashMap<_, Vec<_>> = HashMap::new();
        for attempt in self.rows::<Attempt>(&sql, &[&ids]).await? {
            histories.entry(attempt.event_id).or_default().push(attempt);
        }

        let mut details = Vec::new();
        let waits = self.waits(&events).await?;
        for (event, waits) in events.into_iter().zip(waits) {
            let history = histories.remove(&event.id).unwrap_or_default();
            details.push(EventDetail { event, waits, history });
        }
        Ok(details)
    }
}
