//! This makes the body of one event or message, as it would be sent now.

use chrono::{DateTime, Utc};
use graphpg_events_bodies::BodyMaker;
use graphpg_events_capture::{Role, describe};
use graphpg_events_outbox::{EventId, EventKind, KindColumns, MessageId, Transformed, WEBHOOKS};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{BodySettings, StoredEvent};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::handle::Admin;
use crate::scope::Scope;

const TRANSFORM_NOTE: &str =
    "A transform decides this body at each attempt, so the receiver may have got another.";
const TEXT_NOTE: &str = "It is not JSON, so it is shown here as a JSON string.";
const BATCH_NOTE: &str = "It is sent as a member of a JSON array.";

#[derive(Debug, Serialize)]
pub struct Body {
    #[serde(rename = "body")]
    pub json: Option<Box<RawValue>>,
    /// Why there is no body.
    #[serde(rename = "body_error", skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How the receiver's body can differ from this one.
    #[serde(rename = "body_note", skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Body {
    fn new(made: Result<String, String>, notes: &[&str]) -> Self {
        let note = (!notes.is_empty()).then(|| notes.join(" "));
        match made.and_then(|json| RawValue::from_string(json).map_err(|error| error.to_string())) {
            Ok(json) => Self { json: Some(json), error: None, note },
            Err(reason) => Self { json: None, error: Some(reason), note },
        }
    }
}

/// What is stored of a body.
#[derive(Deserialize)]
pub(crate) struct Content {
    created_at: DateTime<Utc>,
    attempts: i32,
    #[serde(flatten, deserialize_with = "kind_from_columns")]
    pub kind: EventKind,
    /// The trigger or schedule that raised it, if one did.
    trigger: Option<String>,
    pub content: Option<String>,
}

fn kind_from_columns<'de, D: Deserializer<'de>>(row: D) -> Result<EventKind, D::Error> {
    KindColumns::deserialize(row).map(EventKind::from)
}

impl Content {
    pub(crate) fn stored<'a>(
        &'a self,
        id: EventId,
        table: Option<&'a Table>,
        settings: &'a BodySettings,
    ) -> StoredEvent<'a> {
        StoredEvent {
            id,
            created_at: self.created_at,
            attempts: self.attempts,
            trigger_name: self.trigger.as_deref().unwrap_or(WEBHOOKS),
            kind: &self.kind,
            content: self.content.as_deref(),
            table: table.map(Ok),
            settings,
        }
    }
}

impl<S: Scope> Admin<S> {
    /// The caller must have found the event or the message in its scope.
    pub(crate) async fn body(
        &self,
        id: EventId,
        message: Option<&MessageId>,
    ) -> Result<Option<Body>, DatabaseError> {
        let config = &self.config;
        let largest = config.claimer.largest_content as i64;
        let sql = include_str!("sql/content.sql");
        let found = self.rows::<Content>(sql, &[&id, &message, &largest]).await?.pop();
        let Some(content) = found else { return Ok(None) };

        let name = content.trigger.as_deref().unwrap_or(WEBHOOKS);
        let mut table = None;
        if let EventKind::RowChange { source } | EventKind::RowMessage { source, .. } =
            &content.kind
        {
            table = self.table(name, source).await?;
            if table.is_none() {
                let reason = format!("the configuration file has no trigger {name} to shape it by");
                return Ok(Some(Body::new(Err(reason), &[])));
            }
        }
        let destination = if message.is_some() { WEBHOOKS } else { name };
        let settings = config.bodies.get(destination).cloned().unwrap_or_default();
        let stored = content.stored(id, table.as_ref(), &settings);

        let mut notes = Vec::from_iter(config.transforms.get(name).map(|_| TRANSFORM_NOTE));
        let made = match self.body_maker().bodies(&[stored]).await?.pop() {
            Some(Transformed::Result(text))
                if serde_json::from_str::<&RawValue>(&text).is_err() =>
            {
                notes.push(TEXT_NOTE);
                Ok(serde_json::Value::from(text).to_string())
            }
            Some(Transformed::Result(json)) => Ok(json),
            Some(Transformed::Failed { error, .. }) => Err(error.to_string()),
            _ => Err("the transform returns nothing for it, so it is skipped".into()),
        };
        if settings.is_batched {
            notes.push(BATCH_NOTE);
        }
        Ok(Some(Body::new(made, &notes)))
    }

    /// How a trigger's changes to `source` are shaped. There is no way if the file lacks the trigger, because
    /// without its rules an omitted column would show.
    pub(crate) async fn table(
        &self,
        trigger: &str,
        source: &str,
    ) -> Result<Option<Table>, DatabaseError> {
        let Some(trigger) = self.config.trigger(trigger) else { return Ok(None) };
        describe(&self.database, &self.config.capture.rules, trigger, Some(source)).await
    }

    /// It runs transforms where the engine would.
    pub(crate) fn body_maker(&self) -> BodyMaker {
        let is_citus = self.config.capture.role == Role::Coordinator;
        let database = if is_citus { self.directory.home() } else { &self.database };
        BodyMaker::new(self.config.clone(), database.clone(), self.directory.clone())
    }
}
