//! This makes examples of a type's data and of its bodies, and tells tests from other messages.

use std::collections::HashSet;

use chrono::Utc;
use graphpg_events_outbox::{EventId, EventKind, MessageId, Transformed, WEBHOOKS};
use graphpg_events_shape::StoredEvent;
use serde_json::{Value, json};

use crate::catalogue::EventType;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Scope;

const EXAMPLE_ID: &str = "msg_00000000000000000000000000000000";

impl<S: Scope> Admin<S> {
    /// Invented data in the shape of the rows that a trigger sends as this type. There is none if the
    /// catalogue has an example of its own, or if a transform decides the data.
    pub async fn example_of_trigger(&self, event_type: &str) -> Result<Option<Value>, Error> {
        let sql = "SELECT FROM @schema@.event_type WHERE name = $1 AND example IS NOT NULL";
        if self.exists(sql, &[&event_type]).await? {
            return Ok(None);
        }
        let mut types = [EventType { name: event_type.into(), ..EventType::default() }];
        self.add_schemas_of_triggers(&mut types).await?;
        Ok(types[0].schema.as_ref().map(example_change))
    }

    /// The body that a test of each type has in this payload version. A type with no example has none, and
    /// nor has one for which the version's transform returns nothing, or fails.
    pub async fn example_bodies(
        &self,
        types: &[EventType],
        version: &str,
    ) -> Result<Vec<Option<String>>, Error> {
        let mut of_triggers = Vec::from_iter(
            types.iter().map(|one| EventType { name: one.name.clone(), ..EventType::default() }),
        );
        self.add_schemas_of_triggers(&mut of_triggers).await?;
        let settings = self.config.bodies.get(WEBHOOKS).cloned().unwrap_or_default();

        let mut bodies = Vec::new();
        for (one, EventType { schema, .. }) in types.iter().zip(of_triggers) {
            let data = one.example.clone().or(schema.as_ref().map(example_change));
            let data = data.map(|data| data.to_string());
            let message = StoredEvent {
                id: EventId::default(),
                created_at: Utc::now(),
                attempts: 0,
                traceparent: None,
                trigger_name: WEBHOOKS,
                kind: &EventKind::Message { id: EXAMPLE_ID.into(), event_type: one.name.clone() },
                content: data.as_deref(),
                table: None,
                settings: &settings,
            };
            bodies.push(message.body().map_or(Transformed::Postponed, Transformed::Result));
        }
        self.body_maker().in_version(version, &mut bodies).await?;
        let bodies = bodies.into_iter().map(|body| match body {
            Transformed::Result(json) => Some(json),
            _ => None,
        });
        Ok(bodies.collect())
    }

    /// Those of these messages that were sent as tests.
    pub async fn tests_among(&self, ids: Vec<&MessageId>) -> Result<HashSet<MessageId>, Error> {
        let sql = "SELECT message_id FROM @schema@.test_message WHERE message_id = ANY ($1)";
        let rows = self.query(sql, &[&ids]).await?;
        rows.iter().map(|row| Ok(row.try_get("message_id")?)).collect()
    }
}

/// A row change that fits a trigger's schema, with only the rows that its operation has.
fn example_change(schema: &Value) -> Value {
    let mut change = example(schema);
    match change["op"].as_str() {
        Some("update") => {}
        Some("delete") => change["new"] = Value::Null,
        _ => change["old"] = Value::Null,
    }
    change
}

/// A value that fits one of the schemas that the `shape` crate writes.
fn example(schema: &Value) -> Value {
    if let Some(only) = schema.get("const").or(schema["enum"].get(0)) {
        return only.clone();
    }
    if let Some(first) = schema["anyOf"].get(0) {
        return example(first);
    }
    match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        Some("object") => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            fields.map(|(name, schema)| (name.clone(), example(schema))).collect()
        }
        Some("array") => json!([example(&schema["items"])]),
        Some("boolean") => json!(true),
        Some("integer" | "number") => json!(0),
        Some("string") if schema["format"] == "date-time" => json!("2026-01-01T09:00:00Z"),
        // Only numbers in strings have a pattern.
        Some("string") if schema["pattern"].is_string() => json!("0"),
        Some("string") if schema["contentEncoding"] == "base64" => json!("ZXhhbXBsZQ=="),
        Some("string") => json!("example"),
        _ => json!({}),
    }
}
