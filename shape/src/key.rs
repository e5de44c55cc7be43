//! A queue gets a row's `ordered_by` values as the key of its message.

use std::collections::HashMap;

use serde_json::value::RawValue;

use crate::plan::{Plan, Treatment};
use crate::types::Record;

/// For each column of a key, the names under which rows may have been stored with it, the latest first.
#[derive(Debug, Default)]
pub struct KeyColumns(Vec<Vec<String>>);

impl KeyColumns {
    /// `ordered_by` may have a column's former name. A column that bodies leave out is left out of keys too, and the
    /// table then has none.
    pub fn new(ordered_by: &[String], record: &Record, plan: &Plan) -> Self {
        let names_of = |name: &String| {
            let present = record.present_columns().find(|column| column.name() == name);
            let column =
                present.or_else(|| record.columns.iter().find(|column| column.has_had(name)))?;
            let is_sent =
                |name: &&String| matches!(plan.by_column.get(*name), Some(Treatment::Send(_)));
            Some(column.names.iter().filter(is_sent).cloned().collect())
        };
        Self(ordered_by.iter().map(names_of).collect::<Option<_>>().unwrap_or_default())
    }

    /// One column's value as text, or those of several as a JSON array.
    pub(crate) fn key_of(&self, row: &RawValue) -> Option<String> {
        let row: HashMap<String, &RawValue> = serde_json::from_str(row.get()).ok()?;
        let value_of =
            |names: &Vec<String>| Some(names.iter().find_map(|name| row.get(name))?.get());
        let values: Vec<&str> = self.0.iter().map(value_of).collect::<Option<_>>()?;
        match values[..] {
            [] => None,
            [only] => Some(serde_json::from_str(only).unwrap_or_else(|_| only.into())),
            _ => Some(format!("[{}]", values.join(","))),
        }
    }
}
