//! This reads one event or one message, with its body and its attempts.

use chrono::{DateTime, Utc};
use graphpg_events_capture::describe;
use graphpg_events_outbox::{EventId, KindColumns, MessageId, WEBHOOKS};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::StoredEvent;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::Error;
use crate::handle::Admin;
use crate::input::Id;
use crate::scope::Scope;
use crate::summary::{EventSummary, MessageSummary, SELECT_EVENTS, SELECT_MESSAGES};

const MOST_ATTEMPTS: usize = 1000;

#[derive(Debug, Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub subject: Subject,
    /// The body as it would be sent now.
    pub body: Option<Box<RawValue>>,
    /// Why there is no body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_error: Option<String>,
}

/// What an id turned out to name.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Event(EventDetail),
    Message {
        #[serde(flatten)]
        message: MessageSummary,
        events: Vec<EventDetail>,
    },
}

#[derive(Debug, Serialize)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: EventSummary,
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
    pub response: Option<String>,
}

/// What is stored of a body.
#[derive(Deserialize)]
struct Content {
    created_at: DateTime<Utc>,
    #[serde(flatten)]
    kind: KindColumns,
    trigger: Option<String>,
    content: Option<String>,
}

/// A body, or the reason that there is none.
type Body = Result<Box<RawValue>, String>;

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

impl<S: Scope> Admin<S> {
    pub async fn detail(&self, id: &Id) -> Result<Detail, Error> {
        let unknown = || Error::UnknownId(id.clone());
        // The scope is applied here. The statements that follow read only what these found.
        let subject = match id {
            Id::Event(id) => self.find_event(*id).await?,
            Id::Message(id) => self.find_message(id).await?,
        };
        let subject = subject.ok_or_else(unknown)?;
        let content = self.content(&subject).await?.ok_or_else(unknown)?;
        Ok(match self.body(subject.event_id(), content).await? {
            Ok(body) => Detail { subject, body: Some(body), body_error: None },
            Err(reason) => Detail { subject, body: None, body_error: Some(reason) },
        })
    }

    async fn find_event(&self, id: EventId) -> Result<Option<Subject>, DatabaseError> {
        let sql = format!("{SELECT_EVENTS} WHERE e.id = $1 AND {}", self.event_in_scope());
        let found = self.rows(&sql, &[&id]).await?;
        Ok(self.with_history(found).await?.pop().map(Subject::Event))
    }

    async fn find_message(&self, id: &MessageId) -> Result<Option<Subject>, DatabaseError> {
        let sql = format!("{SELECT_MESSAGES} WHERE id = $1 AND {}", self.row_in_scope());
        let Some(message) = self.rows(&sql, &[id]).await?.pop() else { return Ok(None) };
        let sql = format!("{SELECT_EVENTS} WHERE e.message_id = $1 ORDER BY e.id");
        let events = self.with_history(self.rows(&sql, &[id]).await?).await?;
        Ok(Some(Subject::Message { message, events }))
    }

    async fn with_history(
        &self,
        events: Vec<EventSummary>,
    ) -> Result<Vec<EventDetail>, DatabaseError> {
        let ids: Vec<_> = events.iter().map(|event| event.id).collect();
        let sql = format!(
            "SELECT * FROM @schema@.attempt WHERE event_id = ANY ($1) ORDER BY attempted_at DESC LIMIT {MOST_ATTEMPTS}"
        );
        let mut attempts: Vec<Attempt> = self.rows(&sql, &[&ids]).await?;
        attempts.reverse();

        let mut details = Vec::new();
        for event in events {
            let history = attempts.extract_if(.., |attempt| attempt.event_id == event.id).collect();
            details.push(EventDetail { event, history });
        }
        Ok(details)
    }

    async fn content(&self, subject: &Subject) -> Result<Option<Content>, DatabaseError> {
        let sql = include_str!("sql/content.sql");
        let largest = self.config.claimer.largest_content as i64;
        Ok(self.rows(sql, &[&subject.event_id(), &subject.message_id(), &largest]).await?.pop())
    }

    async fn body(&self, id: EventId, content: Content) -> Result<Body, DatabaseError> {
        let config = &self.config;
        let name = content.trigger.as_deref().unwrap_or(WEBHOOKS);
        let mut table = None;
        if let Some(source) = &content.kind.source {
            // Without the file's rules, an omitted column would show.
            let Some(trigger) = config.trigger(name) else {
                let reason = format!("the configuration file has no trigger {name} to shape it by");
                return Ok(Err(reason));
            };
            table = describe(&self.database, &config.capture.rules, trigger, Some(source)).await?;
        }
        let stored = StoredEvent {
            id,
            created_at: content.created_at,
            trigger_name: name,
            kind: &content.kind.into(),
            configured_payload: config.payloads.get(name).map(String::as_str),
            content: content.content.as_deref(),
            table: table.as_ref(),
        };
        Ok(match stored.body() {
            Ok(body) => RawValue::from_string(body).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        })
    }
}
