//! These functions rewrite stored JSON by a plan, and append the result to a body.
//!
//! Values pass through as raw text, so no number is rounded and no nesting is too deep. A value
//! that does not look like its column's type passes unchanged, which happens when the type was
//! altered while the event waited.
//!
//! This code runs for every event, so it avoids allocating.

use std::borrow::Cow;

use base64::Engine;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Result;
use serde_json::value::RawValue;

use crate::plan::{Conversion, Plan, Treatment};

/// Arrays nest deeper than this only in JSON that was stored before a column's type was altered.
const MAX_DIMENSIONS: u8 = 64;

/// A JSON string, which is borrowed unless it holds an escape.
#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Writes text as a JSON string.
pub(crate) fn write_string(text: &str, out: &mut String) {
    out.push_str(&serde_json::Value::from(text).to_string());
}

/// Writes text that is JSON as it is, and any other text as a string.
pub(crate) fn write_json_or_string(text: &str, out: &mut String) {
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => out.push_str(text),
        Err(_) => write_string(text, out),
    }
}

/// Returns a text that is JSON as it is, and any other as a JSON string.
pub fn json_or_string(text: &str) -> String {
    let mut out = String::new();
    write_json_or_string(text, &mut out);
    out
}

pub fn compact(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    write_compact(json, &mut out);
    out
}

/// Writes JSON without the spaces that `jsonb` prints between its tokens.
pub(crate) fn write_compact(json: &str, out: &mut String) {
    let mut in_string = false;
    let mut is_escaped = false;
    let mut unwritten = 0;
    for (index, byte) in json.bytes().enumerate() {
        match byte {
            b'"' if !is_escaped => in_string = !in_string,
            b' ' if !in_string => {
                out.push_str(&json[unwritten..index]);
                unwritten = index + 1;
            }
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    out.push_str(&json[unwritten..]);
}

/// Writes a stored row, and leaves out the columns that `without` names.
pub(crate) fn write_row(
    plan: &Plan,
    row: &str,
    without: &[String],
    out: &mut String,
) -> Result<()> {
    serde_json::Deserializer::from_str(row).deserialize_map(RowWriter { plan, without, out })
}

/// Writes each column as the parser reaches it, so the row is never built in memory.
struct RowWriter<'a> {
    plan: &'a Plan,
    without: &'a [String],
    out: &'a mut String,
}

impl<'de> Visitor<'de> for RowWriter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut row: A) -> std::result::Result<(), A::Error> {
        let Self { plan, without, out } = self;
        out.push('{');
        let mut next = 0;
        while let Some((Text(column), value)) = row.next_entry::<Text, &RawValue>()? {
            if without.iter().any(|name| *name == column) {
                continue;
            }
            // Columns nearly always come in table order, which saves the hashing.
            let treatment = match plan.fields.get(next) {
                Some(field) if field.column == column => Some(Treatment::Send(next)),
                _ => plan.by_column.get(&*column).copied(),
            };
            match treatment {
                Some(Treatment::Send(index)) => {
                    next = index + 1;
                    let field = &plan.fields[index];
                    out.push_str(&field.key);
                    write_value(&field.conversion, value.get(), out).map_err(A::Error::custom)?;
                }
                None if plan.passes_unknown => {
                    write_string(&plan.naming.field(&column), out);
                    out.extend([":", value.get()]);
                }
                Some(Treatment::Withhold) | None => continue,
            }
            out.push(',');
        }
        close('}', out);
        Ok(())
    }
}

/// Writes one value. Its first byte tells whether it has the JSON type that the conversion expects.
fn write_value(conversion: &Conversion, value: &str, out: &mut String) -> Result<()> {
    match (conversion, value.as_bytes().first()) {
        (Conversion::Digits, Some(b'-' | b'0'..=b'9')) => out.extend(["\"", value, "\""]),
        (Conversion::Timestamp, _) if let Some(time) = value.strip_suffix("+00:00\"") => {
            out.extend([time, "Z\""])
        }
        (Conversion::Base64, _) if let Some(bytes) = decode_bytea(value) => {
            out.push('"');
            base64::engine::general_purpose::STANDARD.encode_string(bytes, out);
            out.push('"');
        }
        (Conversion::Label { renamed, naming, .. }, Some(b'"')) => {
            let Text(label) = serde_json::from_str(value)?;
            match renamed.get(&*label) {
                Some(renamed) => write_string(renamed, out),
                None => write_string(&naming.label(&label), out),
            }
        }
        (Conversion::Each(element), Some(b'[')) if !matches!(**element, Conversion::Keep(_)) => {
            write_array(element, value, 1, out)?
        }
        (Conversion::Record(plan), Some(b'{')) => write_row(plan, value, &[], out)?,
        // A composite stored as text cannot be stripped of what it should withhold.
        (Conversion::Record(plan), Some(b'"')) if !plan.passes_unknown => out.push_str("null"),
        _ => out.push_str(value),
    }
    Ok(())
}

fn write_array(element: &Conversion, array: &str, dimension: u8, out: &mut String) -> Result<()> {
    out.push('[');
    for item in serde_json::from_str::<Vec<&RawValue>>(array)? {
        if item.get().starts_with('[') && dimension < MAX_DIMENSIONS {
            write_array(element, item.get(), dimension + 1, out)?;
        } else {
            write_value(element, item.get(), out)?;
        }
        out.push(',');
    }
    close(']', out);
    Ok(())
}

/// Ends an object or an array, and drops the comma after its last item.
fn close(bracket: char, out: &mut String) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}

/// Reads a `bytea` as PostgreSQL writes it in JSON, such as `"\\x00ff"`.
fn decode_bytea(value: &str) -> Option<Vec<u8>> {
    let digits = value.strip_prefix(r#""\\x"#)?.strip_suffix('"')?;
    hex::decode(digits).ok()
}
