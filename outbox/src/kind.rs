//! What kind of thing an event is, and how far it has got.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::ids::MessageId;

/// What raised an event. The kind decides what its content holds and what its body looks like.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EventKind {
    /// A trigger with a `url` captured a change to the table `source`.
    RowChange { source: Arc<str> },
    /// A cron expression fired, or the application called `schedule()`.
    Scheduled { scheduled_for: DateTime<Utc>, is_from_cron: bool },
    /// The application called `send()`.
    Message { id: MessageId, event_type: String },
    /// The application gave the API a text to send as it is, which need not be JSON.
    RawMessage { id: MessageId, event_type: String, content_type: Option<String> },
    /// A trigger with `send` made a message from a change to the table `source`.
    RowMessage { id: MessageId, event_type: String, trigger: String, source: Arc<str> },
    /// The engine has something to tell its operator.
    Notice,
    /// The event's message has been deleted, so there is nothing to send.
    Orphan,
}

/// The columns of `event` and `message` that tell the kinds apart.
#[derive(Debug, Default, Deserialize)]
pub struct KindColumns {
    pub scheduled_for: Option<DateTime<Utc>>,
    pub from_cron: bool,
    pub message_id: Option<MessageId>,
    pub event_type: Option<String>,
    pub shaped_by: Option<String>,
    pub source: Option<Arc<str>>,
    pub is_raw: bool,
    pub content_type: Option<String>,
}

impl From<KindColumns> for EventKind {
    fn from(columns: KindColumns) -> Self {
        let KindColumns {
            scheduled_for,
            from_cron,
            message_id,
            event_type,
            shaped_by,
            source,
            is_raw,
            content_type,
        } = columns;
        if let Some(id) = message_id {
            let Some(event_type) = event_type else { return Self::Orphan };
            match (shaped_by, source) {
                (Some(trigger), Some(source)) => {
                    Self::RowMessage { id, event_type, trigger, source }
                }
                _ if is_raw => Self::RawMessage { id, event_type, content_type },
                _ => Self::Message { id, event_type },
            }
        } else if let Some(source) = source {
            Self::RowChange { source }
        } else if let Some(scheduled_for) = scheduled_for {
            Self::Scheduled { scheduled_for, is_from_cron: from_cron }
        } else {
            Self::Notice
        }
    }
}

impl EventKind {
    pub fn message_id(&self) -> Option<&MessageId> {
        match self {
            Self::Message { id, .. }
            | Self::RawMessage { id, .. }
            | Self::RowMessage { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The trigger with `send` that made the message, if one did.
    pub fn send_trigger(&self) -> Option<&str> {
        match self {
            Self::RowMessage { trigger, .. } => Some(trigger),
            _ => None,
        }
    }
}

/// The column `event.status`. An event in flight is still pending.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Delivered,
    Dead,
}

impl Status {
    pub const ALL: [Self; 3] = [Self::Pending, Self::Delivered, Self::Dead];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Dead => "dead",
        }
    }
}
