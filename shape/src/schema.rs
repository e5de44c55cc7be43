//! The JSON Schema of each body in [`crate::body`].

use serde_json::{Map, Value, json};

use crate::body::Table;
use crate::plan::{Conversion, Plan};

/// The schema of [`Table::change`], for these operations.
pub fn change(table: &Table, operations: &[&str]) -> Value {
    let mut fields = identity();
    fields.extend(change_fields(table, operations));
    let mut schema = object(fields);
    schema["properties"]["context"] =
        json!({ "description": "The writer's graphpg_events.context, if it set one." });
    schema
}

/// The schema of [`Table::data`].
pub fn data(table: &Table, operations: &[&str]) -> Value {
    object(change_fields(table, operations))
}

pub fn scheduled(name: &str) -> Value {
    let mut fields = identity();
    fields.extend([
        ("schedule", json!({ "const": name })),
        ("scheduledFor", time()),
        ("payload", json!({})),
    ]);
    object(fields)
}

/// The schema of a message with one of these types, or with any if there are none.
pub fn message(event_types: &[String], data: Value) -> Value {
    let mut r#type = json!({ "type": "string" });
    if !event_types.is_empty() {
        r#type["enum"] = json!(event_types);
    }
    object(vec![("type", r#type), ("timestamp", time()), ("data", data)])
}

fn identity() -> Vec<(&'static str, Value)> {
    vec![("id", json!({ "type": "string", "format": "uuid" })), ("createdAt", time())]
}

fn time() -> Value {
    json!({ "type": "string", "format": "date-time" })
}

fn change_fields(table: &Table, operations: &[&str]) -> Vec<(&'static str, Value)> {
    let name = [
        ("schema", json!({ "const": table.name.schema })),
        ("name", json!({ "const": table.name.name })),
    ];
    vec![
        ("table", object(name.into())),
        ("op", json!({ "type": "string", "enum": operations })),
        ("old", or_null(table.plan.schema())),
        ("new", or_null(table.plan.schema())),
    ]
}

fn object(fields: Vec<(&str, Value)>) -> Value {
    let required: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
    let properties: Map<_, _> =
        fields.iter().map(|(name, schema)| (name.to_string(), schema.clone())).collect();
    json!({ "type": "object", "required": required, "properties": properties })
}

fn or_null(mut schema: Value) -> Value {
    if let Some(types) = schema.get_mut("type") {
        let mut all = types.as_array().cloned().unwrap_or_else(|| vec![types.clone()]);
        all.push("null".into());
        *types = all.into();
    }
    if let Some(Value::Array(labels)) = schema.get_mut("enum") {
        labels.push(Value::Null);
    }
    schema
}

impl Plan {
    fn schema(&self) -> Value {
        let present = self.fields.iter().filter(|field| field.is_present);
        let fields = present.map(|field| {
            let schema = field.conversion.schema();
            (field.name.as_str(), if field.nullable { or_null(schema) } else { schema })
        });
        object(fields.collect())
    }
}

impl Conversion {
    fn schema(&self) -> Value {
        match self {
            Self::Keep([]) => json!({}),
            Self::Keep([only]) => json!({ "type": only }),
            Self::Keep(types) => json!({ "type": types }),
            Self::Digits => {
                json!({ "type": "string", "pattern": r"^(-?([0-9]+(\.[0-9]+)?|Infinity)|NaN)$" })
            }
            Self::Timestamp => time(),
            Self::Base64 => json!({ "type": "string", "contentEncoding": "base64" }),
            Self::Label { labels, .. } => json!({ "type": "string", "enum": labels }),
            Self::Record(plan) => plan.schema(),
            // PostgreSQL does not fix the dimensions of an array.
            Self::Each(element) => {
                json!({ "type": "array", "items": { "anyOf": [or_null(element.schema()), { "type": "array" }] } })
            }
        }
    }
}
