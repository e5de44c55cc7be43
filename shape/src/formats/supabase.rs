//! This is the body that Supabase's database webhooks send.

use serde_json::{Value, json};

use crate::body::{Change, MalformedChange, Table};
use crate::schema_parts::{object, optional_row};

fn operation(ours: &str) -> String {
    if ours == "backfill" { "INSERT".into() } else { ours.to_uppercase() }
}

pub(crate) fn change(table: &Table, content: &str) -> Result<String, MalformedChange> {
    let change: Change = serde_json::from_str(content)?;
    let mut out = format!(
        r#"{{"type":{},"table":{},"schema":{},"#,
        json!(operation(change.op)),
        json!(table.name.name),
        json!(table.name.schema)
    );
    table.write_rows(&change, "old_record", "record", &mut out)?;
    out.push('}');
    Ok(out)
}

pub(crate) fn change_schema(table: &Table, operations: &[&str]) -> Value {
    let mut types: Vec<_> = operations.iter().map(|ours| operation(ours)).collect();
    types.sort();
    types.dedup();
    object(vec![
        ("type", json!({ "type": "string", "enum": types })),
        ("table", json!({ "const": table.name.name })),
        ("schema", json!({ "const": table.name.schema })),
        ("old_record", optional_row(table)),
        ("record", optional_row(table)),
    ])
}
