//! These are bodies in the JSON format of CloudEvents 1.0, for its structured mode.

use std::fmt::Display;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::Traceparent;
use serde_json::{Value, json};

use crate::body::{Change, MalformedChange, Table, milliseconds};
use crate::event::StoredEvent;
use crate::schema_parts::{object, one_of, optional_row, time};
use crate::value::write_compact;

/// The attributes that differ from one event to the next.
pub(crate) struct Attributes<'a> {
    pub id: &'a dyn Display,
    /// This must be a URI reference, which the name of any trigger or schedule can be part of.
    pub source: &'a str,
    pub r#type: &'a str,
    pub time: DateTime<Utc>,
    pub traceparent: Option<Traceparent>,
}

/// Writes an event around `data`, which must be JSON.
pub(crate) fn event(attributes: Attributes<'_>, data: &str) -> String {
    let Attributes { id, source, r#type, time, traceparent } = attributes;
    let extension = traceparent.map_or(String::new(), |it| format!(r#""traceparent":"{it}","#));
    let mut out = format!(
        r#"{{"specversion":"1.0","id":"{id}","source":{},"type":{},"time":"{}",{extension}"datacontenttype":"application/json","data":"#,
        json!(source),
        json!(r#type),
        milliseconds(time)
    );
    write_compact(data, &mut out);
    out.push('}');
    out
}

/// The schema of an event with one of these types, or with any if there are none.
pub(crate) fn schema(types: &[String], data: Value) -> Value {
    let mut schema = object(vec![
        ("specversion", json!({ "const": "1.0" })),
        ("id", json!({ "type": "string" })),
        ("source", json!({ "type": "string", "format": "uri-reference" })),
        ("type", one_of(types)),
        ("time", time()),
        ("datacontenttype", json!({ "const": "application/json" })),
        ("data", data),
    ]);
    schema["properties"]["traceparent"] = json!({ "type": "string" });
    schema
}

pub(crate) fn change(
    stored: &StoredEvent<'_>,
    table: &Table,
    content: &str,
) -> Result<String, MalformedChange> {
    let change: Change = serde_json::from_str(content)?;
    let mut data = String::from("{");
    table.write_rows(&change, "old", "new", &mut data)?;
    data.push('}');
    let attributes = Attributes {
        id: &stored.id,
        source: &format!("/triggers/{}", stored.trigger_name),
        r#type: &format!("{}.{}", stored.trigger_name, change.op),
        time: stored.created_at,
        traceparent: stored.traceparent,
    };
    Ok(event(attributes, &data))
}

pub(crate) fn change_schema(name: &str, table: &Table, operations: &[&str]) -> Value {
    let types: Vec<_> = operations.iter().map(|operation| format!("{name}.{operation}")).collect();
    schema(&types, object(vec![("old", optional_row(table)), ("new", optional_row(table))]))
}
