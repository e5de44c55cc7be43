//! These are the bodies that Hasura's event triggers and scheduled triggers send.

use std::fmt::Write;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use crate::body::{Change, MalformedChange, Table};
use crate::event::StoredEvent;
use crate::schema_parts::{object, optional_row, table_name, time, uuid};
use crate::value::{write_compact, write_json_or_string, write_string};

fn operation(ours: &str) -> String {
    if ours == "backfill" { "MANUAL".into() } else { ours.to_uppercase() }
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

pub(crate) fn change(
    event: &StoredEvent<'_>,
    table: &Table,
    content: &str,
) -> Result<String, MalformedChange> {
    let change: Change = serde_json::from_str(content)?;
    let mut out = String::with_capacity(content.len() + 384);
    let (id, created_at) = (event.id, timestamp(event.created_at));
    write!(out, r#"{{"id":"{id}","created_at":"{created_at}","trigger":{{"name":"#).ok();
    write_string(event.settings.name_in_body(event.trigger_name), &mut out);
    out.extend([r#"},"table":"#, &table.name_as_json, r#","event":{"op":"#]);
    write_string(&operation(change.op), &mut out);
    out.push_str(r#","data":{"#);
    table.write_rows(&change, "old", "new", &mut out)?;
    out.push_str(r#"},"session_variables":"#);
    match change.context.or(change.hasura_user) {
        Some(variables) => write_json_or_string(&variables, &mut out),
        None => out.push_str("null"),
    }
    let trace_context = event.traceparent.map(|parent| {
        json!({
            "trace_id": hex::encode(parent.trace_id),
            "span_id": hex::encode(parent.span_id),
            "sampling_state": if parent.is_sampled() { "1" } else { "0" },
        })
    });
    let trace_context = trace_context.unwrap_or_default();
    write!(
        out,
        r#","trace_context":{trace_context}}},"delivery_info":{{"current_retry":{},"max_retries":{}}}}}"#,
        event.attempts, event.settings.max_retries
    )
    .ok();
    Ok(out)
}

pub(crate) fn change_schema(name: &str, table: &Table, operations: &[&str]) -> Value {
    let operations: Vec<_> = operations.iter().map(|ours| operation(ours)).collect();
    let event = object(vec![
        ("op", json!({ "type": "string", "enum": operations })),
        ("data", object(vec![("old", optional_row(table)), ("new", optional_row(table))])),
        ("session_variables", json!({})),
        ("trace_context", json!({ "type": ["object", "null"] })),
    ]);
    let count = json!({ "type": "integer", "minimum": 0 });
    object(vec![
        ("id", uuid()),
        ("created_at", time()),
        ("trigger", object(vec![("name", json!({ "const": name }))])),
        ("table", table_name(table)),
        ("event", event),
        ("delivery_info", object(vec![("current_retry", count.clone()), ("max_retries", count)])),
    ])
}

pub(crate) fn scheduled(
    event: &StoredEvent<'_>,
    at: DateTime<Utc>,
    is_from_cron: bool,
    payload: &str,
) -> String {
    let mut out = format!(r#"{{"id":"{}","scheduled_time":"{}","#, event.id, timestamp(at));
    if is_from_cron {
        out.push_str(r#""name":"#);
        write_string(event.settings.name_in_body(event.trigger_name), &mut out);
    } else {
        out.extend([r#""created_at":""#, &timestamp(event.created_at), "\""]);
    }
    out.push_str(r#","payload":"#);
    write_compact(payload, &mut out);
    out.push('}');
    out
}

pub(crate) fn scheduled_schema(name: &str) -> Value {
    let mut schema =
        object(vec![("id", uuid()), ("scheduled_time", time()), ("payload", json!({}))]);
    schema["properties"]["name"] = json!({ "const": name, "description": "Only from cron." });
    schema["properties"]["created_at"] = time();
    schema["properties"]["created_at"]["description"] = json!("Only in a one-off event.");
    schema
}
