//! Each function here gives the JSON Schema of one kind of body, in any format that suits it.

use serde_json::{Map, Value, json};

use crate::body::Table;
use crate::format::Format;
use crate::formats::{cloudevents, hasura, supabase};
use crate::plan::{Conversion, Plan};

const NOTICES: [&str; 3] = ["endpoint.disabled", "events.dead", "trigger.broken"];

/// The schema of the row changes that the trigger `name` sends to its URL, for these operations.
pub fn change(format: Format, name: &str, table: &Table, operations: &[&str]) -> Value {
    match format {
        Format::Hasura => hasura::change_schema(name, table, operations),
        Format::Supabase => supabase::change_schema(table, operations),
        Format::CloudEvents => cloudevents::change_schema(name, table, operations),
        _ => {
            let mut schema = object([opening_fields(), change_fields(table, operations)].concat());
            schema["properties"]["context"] =
                json!({ "description": "The writer's graphpg_events.context, if it set one." });
            schema
        }
    }
}

/// The schema of [`Table::data`].
pub fn data(table: &Table, operations: &[&str]) -> Value {
    object(change_fields(table, operations))
}

/// The schema of a schedule's events.
pub fn scheduled(format: Format, name: &str) -> Value {
    let own = vec![
        ("schedule", json!({ "const": name })),
        ("scheduledFor", time()),
        ("payload", json!({})),
    ];
    match format {
        Format::Hasura => hasura::scheduled_schema(name),
        Format::CloudEvents => cloudevents::schema(&[name.into()], json!({})),
        Format::Bare => json!({}),
        _ => object([opening_fields(), own].concat()),
    }
}

/// The schema of a message with one of these types, or with any if there are none.
pub fn message(format: Format, event_types: &[String], data: Value) -> Value {
    match format {
        Format::CloudEvents => cloudevents::schema(event_types, data),
        Format::Bare => data,
        _ => object(vec![("type", one_of(event_types)), ("timestamp", time()), ("data", data)]),
    }
}

pub fn notice(format: Format) -> Value {
    let (kinds, data) = (NOTICES.map(String::from), json!({ "type": "object" }));
    if format == Format::CloudEvents {
        return cloudevents::schema(&kinds, data);
    }
    let own = vec![("notice", one_of(&kinds)), ("summary", one_of(&[])), ("data", data)];
    object([opening_fields(), own].concat())
}

/// The fields that every body with an id starts with.
fn opening_fields() -> Vec<(&'static str, Value)> {
    vec![("id", uuid()), ("createdAt", time())]
}

pub(crate) fn uuid() -> Value {
    json!({ "type": "string", "format": "uuid" })
}

pub(crate) fn time() -> Value {
    json!({ "type": "string", "format": "date-time" })
}

/// The schema of one of these strings, or of any string if there are none.
pub(crate) fn one_of(strings: &[String]) -> Value {
    let mut schema = json!({ "type": "string" });
    if !strings.is_empty() {
        schema["enum"] = json!(strings);
    }
    schema
}

pub(crate) fn table_name(table: &Table) -> Value {
    object(vec![
        ("schema", json!({ "const": table.name.schema })),
        ("name", json!({ "const": table.name.name })),
    ])
}

pub(crate) fn optional_row(table: &Table) -> Value {
    or_null(row(&table.plan))
}

fn change_fields(table: &Table, operations: &[&str]) -> Vec<(&'static str, Value)> {
    vec![
        ("table", table_name(table)),
        ("op", json!({ "type": "string", "enum": operations })),
        ("old", optional_row(table)),
        ("new", optional_row(table)),
    ]
}

/// The schema of an object in which all of these fields are required.
pub(crate) fn object(fields: Vec<(&str, Value)>) -> Value {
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
