//! This is a message as answers show it.

use chrono::{DateTime, Utc};
use graphpg_events_admin::TenantMessage;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::api::input::is_object;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct MessageOut {
    id: String,
    event_type: String,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    /// A payload that is no object is under `value`.
    #[schema(value_type = Object)]
    payload: Payload,
    timestamp: DateTime<Utc>,
    tags: Option<Vec<String>>,
    deliver_at: Option<DateTime<Utc>>,
    ordering_key: Option<String>,
    debounce_seconds: Option<f64>,
    cancelled: bool,
}

/// The SDKs refuse a whole list for one payload that is no object.
#[derive(Serialize)]
#[serde(untagged)]
enum Payload {
    Object(Box<RawValue>),
    Other { value: Box<RawValue> },
    LeftOut {},
}

impl From<TenantMessage> for MessageOut {
    fn from(message: TenantMessage) -> Self {
        let options = message.options;
        Self {
            id: message.id.to_string(),
            event_type: message.event_type,
            event_id: message.idempotency_key,
            channels: message.channels,
            payload: match message.payload {
                Some(value) if is_object(&value) => Payload::Object(value),
                Some(value) => Payload::Other { value },
                None => Payload::LeftOut {},
            },
            timestamp: message.created_at,
            tags: (!options.tags.is_empty()).then_some(options.tags),
            deliver_at: options.deliver_at,
            ordering_key: options.ordering_key,
            debounce_seconds: options.debounce_seconds,
            cancelled: options.is_cancelled,
        }
    }
}
