//! An event's kind and its destination's format decide which body it gets, and this file makes that
//! choice. The configuration has already refused the formats that do not suit a kind.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use graphpg_events_filter::{disguise_reserved_keys, restore_reserved_keys};
use graphpg_events_outbox::{BodyError, EventKind, MessageId};

use crate::body::{self, MalformedChange, Table};
use crate::event::StoredEvent;
use crate::format::Format;
use crate::formats::cloudevents::{self, Attributes};
use crate::formats::{hasura, supabase};
use crate::value::{compact, json_or_string};

impl StoredEvent<'_> {
    /// The body that is sent when there is no transform.
    pub fn body(&self) -> Result<String, BodyError> {
        match self.kind {
            EventKind::RowChange { .. } => self.change(),
            EventKind::Scheduled { scheduled_for, is_from_cron } => {
                Ok(self.scheduled(*scheduled_for, *is_from_cron))
            }
            EventKind::Message { id, event_type } => {
                Ok(self.message(id, event_type, self.content()?))
            }
            EventKind::RawMessage { id, event_type, .. } => {
                Ok(self.raw_message(id, event_type, self.content()?))
            }
            EventKind::RowMessage { id, event_type, .. } => {
                Ok(self.message(id, event_type, &self.transform_input()?))
            }
            EventKind::Notice => self.notice(),
            EventKind::Orphan => Err(BodyError::Unshapable("its message no longer exists".into())),
        }
    }

    /// What a trigger's transform or a filter gets: a message's `data`, or else the whole body.
    pub fn transform_input(&self) -> Result<String, BodyError> {
        match self.kind {
            EventKind::RowMessage { .. } => self.shaped(Table::data),
            EventKind::Message { .. } => Ok(self.content()?.into()),
            EventKind::RawMessage { .. } => Ok(json_or_string(self.content()?)),
            _ => self.body(),
        }
    }

    /// The body in which a transform's result stands in the place of its input.
    pub fn body_from_transform(&self, result: &str) -> String {
        match self.kind {
            EventKind::RowMessage { id, event_type, .. }
            | EventKind::Message { id, event_type } => self.message(id, event_type, result),
            EventKind::RawMessage { id, event_type, .. } => {
                self.raw_message(id, event_type, self.content.unwrap_or(result))
            }
            _ => compact(result),
        }
    }

    fn change(&self) -> Result<String, BodyError> {
        self.shaped(|table, content| match self.settings.format {
            Format::Hasura => hasura::change(self, table, content),
            Format::Supabase => supabase::change(table, content),
            Format::CloudEvents => cloudevents::change(self, table, content),
            _ => table.change(self.id, self.created_at, content),
        })
    }

    /// What `write` makes of a stored row change.
    fn shaped(
        &self,
        write: impl FnOnce(&Table, &str) -> Result<String, MalformedChange>,
    ) -> Result<String, BodyError> {
        let table = self.table()?;
        Ok(match disguise_reserved_keys(self.content()?) {
            Cow::Borrowed(content) => write(table, content)?,
            Cow::Owned(content) => restore_reserved_keys(&write(table, &content)?),
        })
    }

    fn scheduled(&self, at: DateTime<Utc>, is_from_cron: bool) -> String {
        let name = self.trigger_name;
        let payload = self.content.or(self.settings.payload.as_deref()).unwrap_or("null");
        match self.settings.format {
            Format::Hasura => hasura::scheduled(self, at, is_from_cron, payload),
            Format::Bare => compact(payload),
            Format::CloudEvents => {
                let source = &format!("/schedules/{name}");
                cloudevents::event(
                    Attributes {
                        id: &self.id,
                        source,
                        r#type: name,
                        time: at,
                        traceparent: self.traceparent,
                    },
                    payload,
                )
            }
            _ => body::scheduled(self.id, self.created_at, name, at, payload),
        }
    }

    fn message(&self, id: &MessageId, r#type: &str, data: &str) -> String {
        let time = self.created_at;
        match self.settings.format {
            Format::Bare => compact(data),
            Format::CloudEvents => {
                // A tenant is not to learn of our traces.
                cloudevents::event(
                    Attributes { id, source: "/webhooks", r#type, time, traceparent: None },
                    data,
                )
            }
            _ => body::message(r#type, time, data),
        }
    }

    /// The other formats put it inside JSON, where a text that is no JSON has to be a string.
    fn raw_message(&self, id: &MessageId, r#type: &str, text: &str) -> String {
        if self.settings.format == Format::Bare {
            return text.into();
        }
        self.message(id, r#type, &json_or_string(text))
    }

    fn notice(&self) -> Result<String, BodyError> {
        let notice: body::Notice = serde_json::from_str(self.content()?)
            .map_err(|_| BodyError::Unshapable("its stored content is not a notice".into()))?;
        let (id, time) = (self.id, self.created_at);
        Ok(match self.settings.format {
            Format::CloudEvents => {
                let attributes = Attributes {
                    id: &id,
                    source: "/notices",
                    r#type: notice.notice,
                    time,
                    traceparent: None,
                };
                cloudevents::event(attributes, notice.data.get())
            }
            _ => body::notice(id, time, &notice),
        })
    }

    fn content(&self) -> Result<&str, BodyError> {
        self.content.ok_or(BodyError::TooLarge)
    }

    fn table(&self) -> Result<&Table, BodyError> {
        match self.table {
            Some(table) => table.map_err(|cause| BodyError::Unavailable(cause.clone())),
            None => Err(BodyError::Unshapable("its table is not known".into())),
        }
    }
}

impl From<MalformedChange> for BodyError {
    fn from(error: MalformedChange) -> Self {
        Self::Unshapable(error.to_string())
    }
}
