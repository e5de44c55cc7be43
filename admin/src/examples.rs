//! This makes an example of a type that a trigger sends, and tells tests from other messages.

use std::collections::HashSet;

use graphpg_events_outbox::MessageId;
use serde_json::{Value, json};

use crate::catalogue::EventType;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Scope;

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
        let [EventType { schema: Some(schema), .. }] = types else { return Ok(None) };
        let mut change = example(&schema);
        match change["op"].as_str() {
            Some("update") => {}
            Some("delete") => change["new"] = Value::Null,
            _ => change["old"] = Value::Null,
        }
        Ok(Some(change))
    }

    /// Those of these messages that were sent as tests.
    pub async fn tests_among(&self, ids: Vec<&MessageId>) -> Result<HashSet<MessageId>, Error> {
        let sql = "SELECT message_id FROM @schema@.test_message WHERE message_id = ANY ($1)";
        let rows = self.query(sql, &[&ids]).await?;
        rows.iter().map(|row| Ok(row.try_get("message_id")?)).collect()
    }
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
