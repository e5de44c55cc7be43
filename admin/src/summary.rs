//! These are an event and a message as a list shows them, without their bodies.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{
    EndpointId, ErrorCode, EventId, MessageId, SkipReason, Status, TenantId,
};
use graphpg_events_pg::{DatabaseError, Param};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::handle::Admin;
use crate::message_options::{MessageOptions, OPTION_COLUMNS};
use crate::scope::Scope;
use crate::skips::{MERGED_INTO, SKIP_REASON, merged_into_message};
use crate::text::shortened;
use crate::text_search::readable_json;

/// The columns of a [`MessageSummary`], from the message `m` and its options `o`.
pub(crate) fn message_columns() -> String {
    format!(
        "m.id, m.tenant_id, m.event_type, m.idempotency_key, m.created_at, {OPTION_COLUMNS},
        (SELECT true FROM @schema@.test_message WHERE message_id = m.id) IS TRUE AS is_test"
    )
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EventSummary {
    pub id: EventId,
    pub trigger_name: String,
    pub status: Status,
    /// Why no request was made, if it counts as delivered without one.
    pub skip_reason: Option<SkipReason>,
    /// The event that went out in its place. There is none if an insert and its delete came to nothing.
    pub merged_into: Option<EventId>,
    /// The message of that event, while it is kept.
    pub merged_into_message: Option<MessageId>,
    pub attempts: i32,
    pub created_at: DateTime<Utc>,
    /// When it is next due, while it is pending.
    pub deliver_at: Option<DateTime<Utc>>,
    /// The time that it was asked for, if it was scheduled.
    #[serde(skip_serializing)]
    pub scheduled_for: Option<DateTime<Utc>>,
    pub last_error: Option<String>,
    #[serde(skip_serializing)]
    pub(crate) error_code: Option<ErrorCode>,
    pub endpoint_id: Option<EndpointId>,
    pub message_id: Option<MessageId>,
    pub tenant_id: Option<TenantId>,
    pub event_type: Option<String>,
    /// Whether its message was sent as a test.
    pub is_test: bool,
    /// For a row change, its operation.
    pub op: Option<String>,
    /// For a row change, those columns of the primary key that its body has, each as text.
    pub key: Option<Map<String, Value>>,
    /// The trace of the transaction or the request that raised it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The shard that has it, unless the home does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    /// Unlike `attempts`, this counts those before a replay too.
    #[serde(skip_serializing)]
    pub attempts_ever: u64,
    /// Any password in it is hidden.
    #[serde(skip_serializing)]
    pub endpoint_url: Option<String>,
    #[serde(skip_serializing)]
    captured_by: String,
    #[serde(skip_serializing)]
    source: Option<String>,
}

impl<S: Scope> Admin<S> {
    /// `selection` is SQL for the events `e` to read, and perhaps their order.
    pub(crate) async fn summaries(
        &self,
        selection: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<EventSummary>, DatabaseError> {
        let select = include_str!("sql/summary.sql")
            .replace("@skip_reason@", SKIP_REASON)
            .replace("@merged_into@", MERGED_INTO)
            .replace("@merged_into_message@", &merged_into_message())
            .replace("@json@", &readable_json("change.content"));
        let mut events: Vec<EventSummary> =
            self.rows(&format!("{select} WHERE {selection}"), params).await?;

        // A column that bodies omit must not show here.
        let mut tables = HashMap::new();
        for event in &mut events {
            event.shard = self.shard.as_ref().map(|shard| shard.name.clone());
            let (Some(key), Some(source)) = (&mut event.key, &event.source) else { continue };
            let origin = (event.captured_by.clone(), source.clone());
            if !tables.contains_key(&origin) {
                tables.insert(origin.clone(), self.table(&event.captured_by, source).await?);
            }
            let table = tables.get(&origin).and_then(Option::as_ref);
            key.retain(|column, value| {
                !value.is_null() && table.is_some_and(|table| table.plan.shows(column))
            });
        }
        Ok(events)
    }
}

impl EventSummary {
    /// What tells it from its neighbours: its type, or its operation, and the row's primary key.
    pub fn about(&self) -> String {
        let mut words = Vec::from_iter(
            self.event_type.as_ref().or(self.op.as_ref()).map(|word| shortened(word, 60)),
        );
        for (column, value) in self.key.iter().flatten() {
            words.push(format!("{column}={}", shortened(value.as_str().unwrap_or_default(), 40)));
        }
        words.extend(self.is_test.then(|| "(test)".into()));
        words.join(" ")
    }

    /// The id of its endpoint, or else the name of its trigger or schedule.
    pub fn destination(&self) -> &str {
        match &self.endpoint_id {
            Some(id) => id.as_str(),
            None => &self.trigger_name,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MessageSummary {
    pub id: MessageId,
    pub tenant_id: TenantId,
    pub event_type: String,
    pub idempotency_key: Option<String>,
    pub is_test: bool,
    pub created_at: DateTime<Utc>,
    #[serde(flatten)]
    pub options: MessageOptions,
}
