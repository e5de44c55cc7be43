//! A filter says which events a list, a replay or a discard is about.

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use graphpg_events_outbox::{EndpointId, MessageId, Status, TenantId};
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::sql::literal;
use postgres_types::Json;
use uuid::Uuid;

use crate::handle::{Admin, event_of_tenant};
use crate::input::{Id, parse_time};
use crate::message_options::has_tag;
use crate::scope::Scope;
use crate::spellings::Spellings;
use crate::text_search::{Key, Needle, unquoted};

/// SQL for what a message says.
const MESSAGE_JSON: &str = "CASE WHEN m.source IS NULL THEN m.payload::text ELSE m.content END";

/// An event matches if it passes every field that is set. A filter narrows a scope, and never
/// widens it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub status: Option<Status>,
    /// Without a status, a replay or a discard reaches delivered events only if this is set.
    pub any_status: bool,
    /// The name of a trigger or a schedule, or `_webhooks` for all tenants' events.
    pub trigger: Option<String>,
    pub tenant: Option<TenantId>,
    pub endpoint: Option<EndpointId>,
    pub message: Option<MessageId>,
    /// The earliest time of creation.
    pub since: Option<DateTime<Utc>>,
    /// The time before which it was created.
    pub until: Option<DateTime<Utc>>,
    /// The type of its message.
    pub event_type: Option<String>,
    /// A tag of its message.
    pub tag: Option<String>,
    /// The id of its trace.
    pub trace: Option<String>,
    pub keys: Vec<Key>,
    /// Text in its row, its payload or its idempotency key, or else its id or the time of its creation.
    pub contains: Option<String>,
    /// Only rows that their trigger could not judge.
    pub unchecked: bool,
}

impl Filter {
    /// Whether each event's content has to be read to tell if it matches.
    pub(crate) fn reads_content(&self) -> bool {
        self.contains.is_some() || !self.keys.is_empty()
    }

    /// SQL for the ids that the times allow. Ids start with their time, which lets an index do the work.
    pub(crate) fn id_range(&self) -> String {
        self.since.map_or("true".into(), |since| format!("id >= '{}'", id_before(since)))
    }

    /// SQL that holds if the message `m` has the type, the tag and the content.
    pub(crate) fn message_condition(&self, spellings: &Spellings) -> String {
        let in_key = self.contains.as_deref().map_or("false".into(), |text| {
            Needle::new(text, &Spellings::default()).found_in("to_json(m.idempotency_key)::text")
        });
        let otherwise = format!("{in_key} OR {}", self.names_itself("m"));
        let mut terms = vec![self.content_condition(
            MESSAGE_JSON,
            "m.source IS NOT NULL",
            &otherwise,
            spellings,
        )];
        terms.extend(
            self.event_type.as_deref().map(|name| format!("m.event_type = {}", literal(name))),
        );
        terms.extend(self.tag.as_deref().map(has_tag));
        terms.join(" AND ")
    }

    /// `otherwise` is SQL that holds if the text of `contains` is found outside the content.
    fn content_condition(
        &self,
        json: &str,
        is_row: &str,
        otherwise: &str,
        spellings: &Spellings,
    ) -> String {
        let mut terms = vec!["true".to_owned()];
        if let Some(text) = &self.contains {
            let in_content = Needle::new(text, spellings).found_in_content(json, is_row);
            terms.push(format!("({otherwise} OR {in_content})"));
        }
        terms.extend(self.keys.iter().map(|key| key.found_in(json, is_row, spellings)));
        terms.join(" AND ")
    }

    /// SQL that holds if the text of `contains` is the id of `row`, or the time of its creation. A body shows
    /// both, but neither is in the stored content.
    fn names_itself(&self, row: &str) -> String {
        let typed = self.contains.as_deref().unwrap_or_default();
        let text = unquoted(typed).unwrap_or_else(|| typed.into());
        if let Ok(id) = text.parse::<Id>() {
            return format!("{row}.id::text = {}", literal(&id.to_string()));
        }
        match parse_time(&text) {
            Ok(time) if text.matches(':').count() >= 2 => {
                let precision = if time.nanosecond() == 0 { 1000 } else { 1 };
                let [start, end] =
                    [time, time + TimeDelta::milliseconds(precision)].map(|time| time.to_rfc3339());
                format!("{row}.created_at >= '{start}' AND {row}.created_at < '{end}'")
            }
            _ => "false".into(),
        }
    }
}

impl<S: Scope> Admin<S> {
    /// SQL that holds if the event `e` is in the scope and matches the filter.
    pub(crate) async fn event_condition(&self, filter: &Filter) -> Result<String, DatabaseError> {
        let mut terms = vec![self.event_in_scope()];
        if let Some(status) = filter.status {
            terms.push(format!("e.status = {}", literal(status.as_str())));
        }
        if let Some(id) = &filter.endpoint {
            terms.push(format!("e.endpoint_id = {}", literal(id.as_str())));
        }
        if let Some(id) = &filter.message {
            terms.push(format!("e.message_id = {}", literal(id.as_str())));
        }
        if let Some(name) = &filter.trigger {
            terms.push(format!("{} IN (e.trigger_name, e.shaped_by)", literal(name)));
        }
        if let Some(tenant) = &filter.tenant {
            terms.push(event_of_tenant(tenant));
        }
        if let Some(id) = &filter.trace {
            terms.push(format!("substr(e.traceparent, 4, 32) = {}", literal(id)));
        }
        if filter.unchecked {
            terms.push("e.id IN (SELECT event_id FROM @schema@.unchecked)".into());
        }
        if let Some(since) = filter.since {
            terms.push(format!("e.created_at >= '{}'", since.to_rfc3339()));
        }
        if let Some(until) = filter.until {
            terms.push(format!("e.created_at < '{}'", until.to_rfc3339()));
        }
        let condition = terms.join(" AND ");
        let needs_message = filter.event_type.is_some() || filter.tag.is_some();
        if !needs_message && !filter.reads_content() {
            return Ok(condition);
        }
        let spellings = self.spellings(filter).await?;
        let own = if needs_message {
            "false".into()
        } else {
            filter.content_condition(
                "e.content",
                "e.source IS NOT NULL",
                &filter.names_itself("e"),
                &spellings,
            )
        };
        // CASE keeps the expensive tests for the events that have passed the cheap ones.
        Ok(format!(
            "CASE WHEN ({condition}) IS NOT TRUE THEN false WHEN e.message_id IS NULL THEN {own}
                ELSE (SELECT {} FROM @schema@.message m WHERE m.id = e.message_id) END",
            filter.message_condition(&spellings)
        ))
    }

    /// What this filter needs to know of the columns.
    pub(crate) async fn spellings(&self, filter: &Filter) -> Result<Spellings, DatabaseError> {
        let mut spellings = Spellings::default();
        if filter.reads_content() {
            for row in self.query("SELECT columns FROM @schema@.layout", &[]).await? {
                let Json(record) = row.try_get("columns")?;
                spellings.add(&record, &self.config.capture.rules);
            }
        }
        Ok(spellings)
    }
}

/// An id that sorts before that of every event made since a time. The first 48 of an id's 128 bits
/// are its milliseconds.
pub(crate) fn id_before(time: DateTime<Utc>) -> Uuid {
    let milliseconds = (time.timestamp_millis() - 1).max(0).unsigned_abs();
    Uuid::from_u128(u128::from(milliseconds) << 80)
}
