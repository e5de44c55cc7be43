//! Each function here gives the JSON Schema of one body that [`crate::body`] writes.

use serde_json::{Map, Value, json};

use crate::body::Table;
use crate::plan::{Conversion, Plan};

/// The schema of [`Table::change`], for these operations.
pub fn change(table: &Table, operations: &[&str]) -> Value {
    let mut fields = opening_fields();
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

/// The schema of a schedule's events.
pub fn scheduled(name: &str) -> Value {
    let mut fields = opening_fields();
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

/// The fields that a row change and a scheduled event both start with.
fn opening_fields() -> Vec<(&'static str, Value)> {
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
        ("old", or_null(row(&table.plan))),
        ("new", or_null(row(&table.plan))),
    ]
}

/// The schema of an object in which all of these fields are required.
fn object(fields: Vec<(&str, Value)>) -> Value {
    let required: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
    let properties: Map<_, _> =
        fields.iter().map(|(name, schema)| (name.to_string(), schema.clone())).collect();
    json!({ "type": "object", "required": required, "properties": properties })
}

/// Widens a schema to allow null.
fn or_null(mut schema: Value) -> Value {
    if let Some(types) = schema.get_mut("type") {
        match types {
            Value::Array(several) => several.push(json!("null")),
            one => *one = json!([one, "null"]),
        }
    }
    if let Some(Value::Array(labels)) = schema.get_mut("enum") {
        labels.push(Value::Null);
    }
    schema
}

/// The schema of a row or a composite value, with the columns that it has now.
fn row(plan: &Plan) -> Value {
    let mut fields = Vec::new();
    for field in plan.fields.iter().filter(|field| field.is_present) {
        let mut schema = value(&field.conversion);
        if field.nullable {
            schema = or_null(schema);
        }
        fields.push((field.name.as_str(), schema));
    }
    object(fields)
}

/// The schema of a value after its conversion.
fn value(conversion: &Conversion) -> Value {
    match conversion {
        Conversion::Keep([]) => json!({}),
        Conversion::Keep([only]) => json!({ "type": only }),
        Conversion::Keep(types) => json!({ "type": types }),
        Conversion::Digits => {
            json!({ "type": "string", "pattern": r"^(-?([0-9]+(\.[0-9]+)?|Infinity)|NaN)$" })
        }
        Conversion::Timestamp => time(),
        Conversion::Base64 => json!({ "type": "string", "contentEncoding": "base64" }),
        Conversion::Label { labels, .. } => json!({ "type": "string", "enum": labels }),
        Conversion::Record(plan) => row(plan),
        // PostgreSQL does not fix the dimensions of an array.
        Conversion::Each(element) => {
            let item = json!({ "anyOf": [or_null(value(element)), { "type": "array" }] });
            json!({ "type": "array", "items": item })
        }
    }
}
