//! This makes the body of one event or message, as it would be sent now.

use chrono::{DateTime, Utc};
use graphpg_events_capture::describe;
use graphpg_events_outbox::{EventId, KindColumns, MessageId, Transformed, WEBHOOKS};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::{BodySettings, StoredEvent};
use graphpg_events_transform::Transform;
use serde::{Deserialize, Serialize};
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
struct Content {
    created_at: DateTime<Utc>,
    attempts: i32,
    #[serde(flatten)]
    kind: KindColumns,
    trigger: Option<String>,
    content: Option<String>,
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
        let found =
            self.rows(include_str!("sql/content.sql"), &[&id, &message, &largest]).await?.pop();
        let Some(Content { created_at, attempts, kind, trigger, content }) = found else {
            return Ok(None);
        };

        let name = trigger.as_deref().unwrap_or(WEBHOOKS);
        let mut table = None;
        if let Some(source) = &kind.source {
            // Without the file's rules, an omitted column would show.
            let Some(trigger) = config.trigger(name) else {
                let reason = format!("the configuration file has no trigger {name} to shape it by");
                return Ok(Some(Body::new(Err(reason), &[])));
            };
            table = describe(&self.database, &config.capture.rules, trigger, Some(source)).await?;
        }
        let default_settings = BodySettings::default();
        let settings = config
            .bodies
            .get(if message.is_some() { WEBHOOKS } else { name })
            .unwrap_or(&default_settings);
        let stored = StoredEvent {
            id,
            created_at,
            attempts,
            trigger_name: name,
            kind: &kind.into(),
            content: content.as_deref(),
            table: table.as_ref(),
            settings,
        };

        let mut notes = Vec::new();
        let made = match config.transforms.get(name) {
            Some(transform) => {
                notes.push(TRANSFORM_NOTE);
                self.transformed(&stored, transform, message).await?
            }
            None => stored.body().map_err(|error| error.to_string()),
        };
        let made = match made {
            Ok(text) if serde_json::from_str::<&RawValue>(&text).is_err() => {
                notes.push(TEXT_NOTE);
                Ok(serde_json::Value::from(text).to_string())
            }
            made => made,
        };
        if settings.is_batched {
            notes.push(BATCH_NOTE);
        }
        Ok(Some(Body::new(made, &notes)))
    }

    /// Returns the body that a transform makes now, or why it makes none.
    async fn transformed(
        &self,
        stored: &StoredEvent<'_>,
        transform: &Transform,
        message: Option<&MessageId>,
    ) -> Result<Result<String, String>, DatabaseError> {
        let input = match stored.transform_input() {
            Ok(input) => input,
            Err(error) => return Ok(Err(error.to_string())),
        };
        Ok(match self.run_transform(transform, message.as_slice(), &[input]).await?.pop() {
            Some(Transformed::Result(result)) => Ok(stored.body_from_transform(&result)),
            Some(Transformed::Failed { error, .. }) => Err(error.to_string()),
            _ => Err("the transform returns nothing for it, so it is skipped".into()),
        })
    }
}
