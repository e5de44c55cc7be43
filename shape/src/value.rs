//! Rewriting stored JSON. Values pass as raw text, so no number is rounded and no depth is too
//! deep. One that does not look like its column's type, as after a retype, passes unchanged.

use std::borrow::Cow;

use base64::Engine;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::Result;
use serde_json::value::RawValue;

use crate::plan::{Conversion, Plan};

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub(crate) fn write_string(text: &str, out: &mut String) {
    out.push_str(&serde_json::Value::from(text).to_string());
}

/// Writes JSON without the spaces that `jsonb` prints between its tokens.
pub(crate) fn write_compact(json: &str, out: &mut String) {
    let (mut in_string, mut is_escaped) = (false, false);
    out.extend(json.split(|character| {
        in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == ' ' && !in_string
    }));
}

impl Plan {
    /// Writes a stored row, leaving out the columns `without`.
    pub(crate) fn write(&self, row: &str, without: &[String], out: &mut String) -> Result<()> {
        serde_json::Deserializer::from_str(row).deserialize_map(RowWriter {
            plan: self,
            without,
            out,
        })
    }
}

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
            let in_order = plan.fields.get(next).is_some_and(|field| field.column == column);
            match if in_order { Some(Some(next)) } else { plan.by_column.get(&*column).copied() } {
                Some(Some(index)) => {
                    next = index + 1;
                    out.push_str(&plan.fields[index].key);
                    plan.fields[index]
                        .conversion
                        .write(value.get(), out)
                        .map_err(A::Error::custom)?;
                }
                None if plan.passes_unknown => {
                    write_string(&plan.naming.field(&column), out);
                    out.extend([":", value.get()]);
                }
                _ => continue,
            }
            out.push(',');
        }
        close('}', out);
        Ok(())
    }
}

fn close(bracket: char, out: &mut String) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}

impl Conversion {
    fn write(&self, value: &str, out: &mut String) -> Result<()> {
        match (self, value.as_bytes().first()) {
            (Self::Digits, Some(b'-' | b'0'..=b'9')) => out.extend(["\"", value, "\""]),
            (Self::Timestamp, _) if let Some(time) = value.strip_suffix("+00:00\"") => {
                out.extend([time, "Z\""])
            }
            (Self::Base64, _) if let Some(bytes) = bytea(value) => {
                out.push('"');
                base64::engine::general_purpose::STANDARD.encode_string(bytes, out);
                out.push('"');
            }
            (Self::Label { renamed, naming, .. }, Some(b'"')) => {
                let Text(label) = serde_json::from_str(value)?;
                match renamed.get(&*label) {
                    Some(renamed) => write_string(renamed, out),
                    None => write_string(&naming.label(&label), out),
                }
            }
            (Self::Each(element), Some(b'[')) if !matches!(**element, Self::Keep(_)) => {
                element.write_array(value, 1, out)?
            }
            (Self::Record(plan), Some(b'{')) => plan.write(value, &[], out)?,
            // A composite stored as text cannot be stripped of what it should withhold.
            (Self::Record(plan), Some(b'"')) if !plan.passes_unknown => out.push_str("null"),
            _ => out.push_str(value),
        }
        Ok(())
    }

    fn write_array(&self, array: &str, dimension: u8, out: &mut String) -> Result<()> {
        // Only JSON from before a retype goes deeper.
        const MOST_DIMENSIONS: u8 = 64;
        out.push('[');
        for item in serde_json::from_str::<Vec<&RawValue>>(array)? {
            if item.get().starts_with('[') && dimension < MOST_DIMENSIONS {
                self.write_array(item.get(), dimension + 1, out)?;
            } else {
                self.write(item.get(), out)?;
            }
            out.push(',');
        }
        close(']', out);
        Ok(())
    }
}

fn bytea(value: &str) -> Option<Vec<u8>> {
    hex::decode(value.strip_prefix(r#""\\x"#)?.strip_suffix('"')?).ok()
}
