//! One event or message, with its body and attempts.

use chrono::{DateTime, Utc};
use graphpg_events_capture::describe;
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_pg::Database;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::filter::Id;
use super::list::SUMMARY;
use super::{EventSummary, MessageSummary, rows};
use crate::error::Error;
use graphpg_events_config::Config;
use graphpg_events_outbox::KindColumns;
use graphpg_events_shape::StoredEvent;

const MOST_ATTEMPTS: usize = 1000;

#[derive(Serialize)]
pub(crate) struct Detail {
    #[serde(flatten)]
    pub subject: Subject,
    /// As it would be sent now.
    pub body: Option<Box<RawValue>>,
    /// Why there is no body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_error: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Subject {
    Event(EventDetail),
    Message {
        #[serde(flatten)]
        message: MessageSummary,
        events: Vec<EventDetail>,
    },
}

#[derive(Serialize)]
pub(crate) struct EventDetail {
    #[serde(flatten)]
    pub event: EventSummary,
    /// Oldest first.
    pub history: Vec<Attempt>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    #[serde(skip_serializing)]
    event_id: Uuid,
    pub attempted_at: DateTime<Utc>,
    pub status_code: Option<i32>,
    pub duration_ms: Option<i32>,
    pub error: Option<String>,
    pub response: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    created_at: DateTime<Utc>,
    #[serde(flatten)]
    kind: KindColumns,
    trigger: Option<String>,
    content: Option<String>,
}

pub(crate) async fn detail(
    database: &Database,
    config: &Config,
    id: &str,
) -> Result<Detail, Error> {
    let id = Id::parse(id)?;
    let (event_id, message_id, subject) = match &id {
        Id::Event(event_id) => {
            let found = rows(database, &format!("{SUMMARY} WHERE e.id = $1"), &[event_id]).await?;
            let found = with_history(database, found).await?.pop().ok_or_else(|| id.unknown())?;
            (*event_id, found.event.message_id.clone(), Subject::Event(found))
        }
        Id::Message(message_id) => {
            let sql = "SELECT id, tenant_id, event_type, idempotency_key, created_at FROM @schema@.message WHERE id = $1";
            let message =
                rows(database, sql, &[message_id]).await?.pop().ok_or_else(|| id.unknown())?;
            let events = rows(
                database,
                &format!("{SUMMARY} WHERE e.message_id = $1 ORDER BY e.id"),
                &[message_id],
            )
            .await?;
            (
                Uuid::nil(),
                Some(message_id.clone()),
                Subject::Message { message, events: with_history(database, events).await? },
            )
        }
    };
    let largest = config.claimer.largest_content as i64;
    let content: Content =
        rows(database, include_str!("sql/content.sql"), &[&event_id, &message_id, &largest])
            .await?
            .pop()
            .ok_or_else(|| id.unknown())?;
    let body = body(database, config, event_id, content).await?;
    Ok(Detail { subject, body_error: body.as_ref().err().cloned(), body: body.ok() })
}

async fn with_history(
    database: &Database,
    events: Vec<EventSummary>,
) -> Result<Vec<EventDetail>, Error> {
    let ids: Vec<_> = events.iter().map(|event| event.id).collect();
    let sql = format!(
        "SELECT * FROM @schema@.attempt WHERE event_id = ANY ($1) ORDER BY attempted_at DESC LIMIT {MOST_ATTEMPTS}"
    );
    let mut attempts: Vec<Attempt> = rows(database, &sql, &[&ids]).await?;
    attempts.reverse();
    let detail = |event: EventSummary| EventDetail {
        history: attempts.extract_if(.., |attempt| attempt.event_id == event.id).collect(),
        event,
    };
    Ok(events.into_iter().map(detail).collect())
}

/// The body, or the reason that there is none.
async fn body(
    database: &Database,
    config: &Config,
    id: Uuid,
    content: Content,
) -> Result<Result<Box<RawValue>, String>, Error> {
    let name = content.trigger.as_deref().unwrap_or(WEBHOOKS);
    let table = match (&content.kind.source, config.trigger(name)) {
        (None, _) => None,
        (Some(source), Some(trigger)) => {
            describe(database, &config.capture.rules, trigger, Some(source)).await?
        }
        // Without the file's rules, an omitted column would show.
        (Some(_), None) => {
            return Ok(Err(format!("the configuration file has no trigger {name} to shape it by")));
        }
    };
    let stored = StoredEvent {
        id: id.into(),
        created_at: content.created_at,
        trigger_name: name,
        kind: &content.kind.into(),
        configured_payload: config.payloads.get(name).map(String::as_str),
        content: content.content.as_deref(),
        table: table.as_ref(),
    };
    Ok(stored
        .body()
        .map_err(|error| error.to_string())
        .and_then(|body| RawValue::from_string(body).map_err(|error| error.to_string())))
}
