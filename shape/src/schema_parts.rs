//! These are the JSON Schemas of rows and values, from which every format builds that of its bodies.

use serde_json::{Map, Value, json};

use crate::body::Table;
use crate::plan::{Conversion, Plan};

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
