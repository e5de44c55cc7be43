//! These write the SQL that looks for text, or for a field's value, in stored JSON.

use std::str::FromStr;

use graphpg_events_pg::sql::literal;
use heck::ToSnakeCase;

use crate::input::BadInput;

/// A column of a row or a field of a payload, with the value that it must have.
#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    pub name: String,
    pub value: String,
}

impl FromStr for Key {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        match text.split_once('=') {
            Some((name, value)) if !name.trim().is_empty() => {
                Ok(Self { name: name.trim().into(), value: value.trim().into() })
            }
            _ => Err(BadInput::Key(text.into())),
        }
    }
}

impl Key {
    /// Bodies show a column as `customerId` that the stored row has as `customer_id`.
    pub(crate) fn column(&self) -> String {
        self.name.to_snake_case()
    }

    /// SQL that holds if `json` has the value. It is a row change where `is_row` holds, and otherwise a payload.
    pub(crate) fn found_in(&self, json: &str, is_row: &str) -> String {
        let written = as_written_in_json(&self.value);
        let disguised_value = format!(
            "({}::json #>> '{{}}')",
            literal(&format!("\"{}\"", written.replace(r"\u", r"\/u")))
        );
        let (name, column) = (literal(&self.name), literal(&self.column()));
        // The first test is far quicker than parsing, and few rows pass it.
        format!(
            "CASE WHEN strpos({json} COLLATE \"C\", {}) > 0 THEN (
                SELECT CASE WHEN {is_row}
                    THEN {disguised_value} IN (
                        coalesce(j -> 'new' ->> {name}, j -> 'new' ->> {column}), coalesce(j -> 'old' ->> {name}, j -> 'old' ->> {column}))
                    ELSE {disguised_value} = j ->> {name} END
                FROM (SELECT {} OFFSET 0) parsed (j)) END",
            literal(&written),
            readable_json(json)
        )
    }
}

/// SQL for a text as `json` whose fields can be read. PostgreSQL refuses that where there is a `\u0000`
/// anywhere, so each `\u` is disguised.
pub(crate) fn readable_json(text: &str) -> String {
    format!(r"replace({text}, E'\\u', E'\\/u')::json")
}

/// Text to look for in JSON, in either case of A to Z.
pub(crate) struct Needle {
    /// The text as a JSON string has it.
    in_string: String,
    /// A piece of JSON such as `"status": "paid"` is found too, however it is spaced.
    as_json: Option<String>,
}

impl Needle {
    pub(crate) fn new(typed: &str) -> Self {
        let typed = typed.to_ascii_lowercase();
        Self {
            in_string: as_written_in_json(&typed),
            as_json: typed.contains("\":").then(|| typed.replace(' ', "")),
        }
    }

    pub(crate) fn is_in(&self, json: &str) -> bool {
        let json = json.to_ascii_lowercase();
        json.contains(&self.in_string)
            || self.as_json.as_ref().is_some_and(|piece| json.replace(' ', "").contains(piece))
    }

    /// The same as SQL.
    pub(crate) fn found_in(&self, json: &str) -> String {
        let json = format!("lower({json} COLLATE \"C\")");
        let as_json = self.as_json.as_deref().map_or("false".into(), |piece| {
            format!("strpos(replace({json}, ' ', ''), {}) > 0", literal(piece))
        });
        format!("(strpos({json}, {}) > 0 OR {as_json})", literal(&self.in_string))
    }

    /// The same, but where `is_row` holds, only the rows of the change count, and not the words around them.
    pub(crate) fn found_in_content(&self, json: &str, is_row: &str) -> String {
        let rows = format!(
            r"(SELECT replace(concat(j -> 'old', j -> 'new'), E'\\/u', E'\\u') FROM (SELECT {} OFFSET 0) parsed (j))",
            readable_json(json)
        );
        format!(
            "CASE WHEN {} IS NOT TRUE THEN false WHEN {is_row} THEN {} ELSE true END",
            self.found_in(json),
            self.found_in(&rows)
        )
    }
}

fn as_written_in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}
