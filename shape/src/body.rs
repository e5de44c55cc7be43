//! The bodies of our own format are written here: a row change, a scheduled event, a tenant's message
//! and a notice. Each is appended piece by piece to one string, since this runs for every event.

use std::fmt::Write;

use chrono::{DateTime, SecondsFormat, Utc};
use graphpg_events_outbox::EventId;
use serde_json::value::RawValue;

use crate::key::KeyColumns;
use crate::name::QualifiedName;
use crate::plan::Plan;
use crate::value::{write_compact, write_json_or_string, write_row, write_string};

/// A captured table, ready to shape its changes.
#[derive(Debug)]
pub struct Table {
    pub(crate) name: QualifiedName,
    pub(crate) name_as_json: String,
    pub plan: Plan,
    pub key_columns: KeyColumns,
}

/// A row change as its trigger stored it.
#[derive(serde::Deserialize)]
pub(crate) struct Change<'a> {
    pub op: &'a str,
    #[serde(borrow)]
    old: Option<&'a RawValue>,
    new: Option<&'a RawValue>,
    pub context: Option<String>,
    /// The writer's `hasura.user`, which only a trigger with that format stores.
    pub hasura_user: Option<String>,
    /// The trigger blanked these columns, so they are left out of the body.
    #[serde(default)]
    without: Vec<String>,
}

/// A notice as it was stored.
#[derive(serde::Deserialize)]
pub(crate) struct Notice<'a> {
    pub notice: &'a str,
    summary: &'a RawValue,
    pub data: &'a RawValue,
}

/// The text of a `serde_json` error can quote the row, so only its position is kept.
#[derive(Debug, thiserror::Error)]
#[error("its stored content is not a row change (at byte {0})")]
pub struct MalformedChange(usize);

impl From<serde_json::Error> for MalformedChange {
    fn from(error: serde_json::Error) -> Self {
        Self(error.column())
    }
}

impl Table {
    pub fn new(name: QualifiedName, plan: Plan) -> Self {
        Self {
            name_as_json: serde_json::json!(name).to_string(),
            name,
            plan,
            key_columns: KeyColumns::default(),
        }
    }

    /// The `ordered_by` values of a change, if bodies have them.
    pub fn key(&self, content: &str) -> Option<String> {
        let change: Change = serde_json::from_str(content).ok()?;
        self.key_columns.key_of(change.new.or(change.old)?)
    }

    /// Writes the body that goes to a trigger's own URL.
    pub fn change(
        &self,
        id: EventId,
        created_at: DateTime<Utc>,
        content: &str,
    ) -> Result<String, MalformedChange> {
        let change: Change = serde_json::from_str(content)?;
        let mut out = opening(id, created_at, content.len());
        self.write(&change, &mut out)?;
        if let Some(context) = &change.context {
            out.push_str(r#","context":"#);
            write_json_or_string(context, &mut out);
        }
        out.push('}');
        Ok(out)
    }

    /// Writes the `data` of a message to a tenant, who does not get the writer's context.
    pub fn data(&self, content: &str) -> Result<String, MalformedChange> {
        let mut out = String::from("{");
        self.write(&serde_json::from_str(content)?, &mut out)?;
        out.push('}');
        Ok(out)
    }

    /// Writes the fields `table`, `op`, `old` and `new`.
    fn write(&self, change: &Change, out: &mut String) -> serde_json::Result<()> {
        out.extend([r#""table":"#, &self.name_as_json, r#","op":""#, change.op, r#"","#]);
        self.write_rows(change, "old", "new", out)
    }

    /// Writes the old and the new row as two fields with these names.
    pub(crate) fn write_rows(
        &self,
        change: &Change,
        old_name: &str,
        new_name: &str,
        out: &mut String,
    ) -> serde_json::Result<()> {
        for (start, name, row) in [("\"", old_name, change.old), (",\"", new_name, change.new)] {
            out.extend([start, name, "\":"]);
            match row {
                Some(row) => write_row(&self.plan, row.get(), &change.without, out)?,
                None => out.push_str("null"),
            }
        }
        Ok(())
    }
}

/// Writes the body of a scheduled event. `payload` must be JSON.
pub fn scheduled(
    id: EventId,
    created_at: DateTime<Utc>,
    name: &str,
    at: DateTime<Utc>,
    payload: &str,
) -> String {
    let mut out = opening(id, created_at, payload.len());
    out.push_str(r#""schedule":"#);
    write_string(name, &mut out);
    let at = at.to_rfc3339_opts(SecondsFormat::AutoSi, true);
    out.extend([r#","scheduledFor":""#, &at, r#"","payload":"#]);
    write_compact(payload, &mut out);
    out.push('}');
    out
}

/// Writes the body of a tenant's message. `data` must be JSON.
pub fn message(event_type: &str, created_at: DateTime<Utc>, data: &str) -> String {
    let mut out = String::with_capacity(data.len() + event_type.len() + 64);
    out.push_str(r#"{"type":"#);
    write_string(event_type, &mut out);
    out.extend([r#","timestamp":""#, &milliseconds(created_at), r#"","data":"#]);
    write_compact(data, &mut out);
    out.push('}');
    out
}

pub(crate) fn notice(id: EventId, created_at: DateTime<Utc>, notice: &Notice<'_>) -> String {
    let mut out = opening(id, created_at, 0);
    out.extend([r#""notice":""#, notice.notice, r#"","summary":"#, notice.summary.get()]);
    out.push_str(r#","data":"#);
    write_compact(notice.data.get(), &mut out);
    out.push('}');
    out
}

/// Starts a body with the fields `id` and `createdAt`, and reserves room for the rest.
fn opening(id: EventId, created_at: DateTime<Utc>, content_size: usize) -> String {
    let mut out = String::with_capacity(content_size + 256);
    write!(out, r#"{{"id":"{id}","createdAt":"{}","#, milliseconds(created_at)).ok();
    out
}

pub(crate) fn milliseconds(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{ColumnRule, Projection, Rules, TypeRule};
    use crate::types::{Column, Record, Type};

    fn orders() -> Table {
        let name: QualifiedName = "shop.orders".parse().unwrap();
        let status =
            Type::Enum { name: "shop.status".parse().unwrap(), labels: vec!["in-progress".into()] };
        let columns = [
            (&["big_ids"][..], Type::Array(Box::new(Type::Digits))),
            (&["status"], status),
            (&["paid_at"], Type::Timestamptz),
            (&["scan"], Type::Bytea),
            (&["doc"], Type::Json),
            (&["token", "card_token"], Type::Text),
        ];
        let columns = columns.into_iter().zip(1..).map(|((names, r#type), number)| Column {
            names: names.iter().map(|name| name.to_string()).collect(),
            number: Some(number),
            is_guess: false,
            nullable: true,
            r#type,
        });
        let record =
            Record { names: vec![name.clone()], columns: columns.collect(), ..Record::default() };
        let omit = [("card_token".into(), ColumnRule { omit: true, field_name: None })].into();
        let by_type =
            vec![("orders".parse().unwrap(), TypeRule { columns: omit, ..TypeRule::default() })];
        Table::new(
            name,
            Plan::new(&record, &Rules { by_type, ..Rules::default() }, &Projection::All),
        )
    }

    #[test]
    fn a_change_is_shaped() {
        let content = r#"{"op":"insert","new":{"big_ids":[[9007199254740993,null]],"status":"in-progress",
            "paid_at":"2026-12-01T08:30:00.125+00:00","scan":"\\x00ff","doc":{"a_b":1e999,"c":"\u0000"}},"context":"me"}"#;
        let body = orders().change(EventId::default(), DateTime::UNIX_EPOCH, content).unwrap();
        insta::assert_snapshot!(body, @r#"{"id":"00000000-0000-0000-0000-000000000000","createdAt":"1970-01-01T00:00:00.000Z","table":{"schema":"shop","name":"orders"},"op":"insert","old":null,"new":{"bigIds":[["9007199254740993",null]],"status":"IN_PROGRESS","paidAt":"2026-12-01T08:30:00.125Z","scan":"AP8=","doc":{"a_b":1e999,"c":"\u0000"}},"context":"me"}"#);
    }

    #[test]
    fn a_message_is_compact_outside_its_strings() {
        let body = message("a.b", DateTime::UNIX_EPOCH, r#"{"a \" b": ["\\", " "]}"#);
        assert_eq!(
            body,
            r#"{"type":"a.b","timestamp":"1970-01-01T00:00:00.000Z","data":{"a \" b":["\\"," "]}}"#
        );
    }

    #[test]
    fn an_omitted_column_stays_out_under_any_name() {
        let data = orders()
            .data(r#"{"op":"delete","old":{"card_token":1,"token":2,"never_seen":3}}"#)
            .unwrap();
        assert!(data.ends_with(r#""old":{},"new":null}"#), "{data}");
    }

    #[test]
    fn a_value_from_before_a_retype_passes_unchanged() {
        let data = orders()
            .data(r#"{"op":"delete","old":{"big_ids":"x","scan":7,"status":[1]}}"#)
            .unwrap();
        assert!(data.contains(r#"{"bigIds":"x","scan":7,"status":[1]}"#), "{data}");
    }
}
