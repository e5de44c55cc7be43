//! These write the SQL that looks for text, or for a field's value, in stored JSON.

use std::collections::BTreeSet;
use std::str::FromStr;

use graphpg_events_pg::sql::{literal, text_array};

use crate::input::{BadInput, trimmed};
use crate::spellings::{Spellings, distinct};

/// A column of a row or a field of a payload, with the value that it must have.
#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    pub name: String,
    pub value: String,
    /// The case of a value counts only if it was given in quotes.
    is_quoted: bool,
}

impl FromStr for Key {
    type Err = BadInput;

    /// Reads `id=123`, or a line of a body such as `"id": "123",`.
    fn from_str(text: &str) -> Result<Self, BadInput> {
        let Some((name, value)) = field_of_json(text).or_else(|| text.split_once('=')) else {
            return Err(BadInput::Key(text.into()));
        };
        let (name, value) = (trimmed(name), trimmed(value));
        if name.is_empty() {
            return Err(BadInput::Key(text.into()));
        }
        let quoted = unquoted(value);
        Ok(Self {
            name: unquoted(name).unwrap_or_else(|| name.into()),
            is_quoted: quoted.is_some(),
            value: quoted.unwrap_or_else(|| value.into()),
        })
    }
}

impl Key {
    /// SQL that holds if `json` has the value. It is a row change where `is_row` holds, and otherwise a payload.
    pub(crate) fn found_in(&self, json: &str, is_row: &str, spellings: &Spellings) -> String {
        let names = lower_case(spellings.names(&self.name));
        let mut values = spellings.values(Some(&self.name), &self.value);
        if !self.is_quoted {
            values = lower_case(values);
        }
        let compared = |sql: &str| if self.is_quoted { sql.into() } else { folded(sql, &values) };
        let written = Vec::from_iter(values.iter().map(|value| as_written_in_json(value)));
        let disguised = written.iter().map(|value| {
            let quoted = format!("\"{}\"", value.replace(r"\u", r"\/u"));
            format!("{}::json #>> '{{}}'", literal(&quoted))
        });
        // The first test is far quicker than parsing, and few rows pass it.
        format!(
            "CASE WHEN {} THEN EXISTS (
                SELECT FROM (SELECT {} OFFSET 0) parsed (j),
                    unnest(CASE WHEN {is_row} THEN ARRAY[j -> 'new', j -> 'old'] ELSE ARRAY[j] END) object,
                    json_each_text(CASE json_typeof(object) WHEN 'object' THEN object END) field
                WHERE {} = ANY ({}) AND {} IN ({})) END",
            holds_any(&compared(&format!("{json} COLLATE \"C\"")), &written),
            readable_json(json),
            folded("field.key", &names),
            text_array(&names),
            compared("coalesce(field.value, 'null')"),
            Vec::from_iter(disguised).join(", ")
        )
    }
}

/// SQL for a text as `json` whose fields can be read. PostgreSQL refuses that where there is a `\u0000`
/// anywhere, so each `\u` is disguised.
pub(crate) fn readable_json(text: &str) -> String {
    format!(r"replace({text}, E'\\u', E'\\/u')::json")
}

/// Text to look for in JSON, in either case.
pub(crate) struct Needle {
    /// The ways in which a JSON string may have the text.
    in_string: Vec<String>,
    /// A piece of JSON such as `"status": "paid"` is found too, however it is spaced.
    as_json: Vec<String>,
}

impl Needle {
    pub(crate) fn new(typed: &str, spellings: &Spellings) -> Self {
        let plain = unquoted(typed.trim().trim_end_matches(',')).filter(|text| !text.is_empty());
        let plain = plain.as_deref().unwrap_or(typed);
        let texts = [vec![typed.into()], spellings.names(plain), spellings.values(None, plain)];

        let mut pieces = Vec::from_iter(typed.contains("\":").then(|| typed.to_owned()));
        if let Some((name, value)) = field_of_json(typed) {
            let name = unquoted(name).unwrap_or_default();
            let mut values = vec![value.to_owned()];
            for text in unquoted(value).iter().flat_map(|text| spellings.values(Some(&name), text))
            {
                values.push(format!("\"{}\"", as_written_in_json(&text)));
                // A body has a large number in quotes, and the stored row has not.
                if text.parse::<f64>().is_ok() {
                    values.extend([format!("{text},"), format!("{text}}}")]);
                }
            }
            for name in spellings.names(&name) {
                let name = as_written_in_json(&name);
                pieces.extend(values.iter().map(|value| format!("\"{name}\":{value}")));
            }
        }
        Self {
            in_string: lower_case(texts.concat().iter().map(|text| as_written_in_json(text))),
            as_json: lower_case(pieces.iter().map(|piece| piece.replace(' ', ""))),
        }
    }

    pub(crate) fn is_in(&self, json: &str) -> bool {
        let json = lower(json);
        self.in_string.iter().any(|text| json.contains(text))
            || self.as_json.iter().any(|piece| json.replace(' ', "").contains(piece))
    }

    /// The same as SQL.
    pub(crate) fn found_in(&self, json: &str) -> String {
        let without_spaces = format!("replace({}, ' ', '')", folded(json, &self.as_json));
        format!(
            "({} OR {})",
            holds_any(&folded(json, &self.in_string), &self.in_string),
            holds_any(&without_spaces, &self.as_json)
        )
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

fn holds_any(sql: &str, texts: &[String]) -> String {
    let tests = texts.iter().map(|text| format!(" OR strpos({sql}, {}) > 0", literal(text)));
    format!("(false{})", String::from_iter(tests))
}

/// SQL for a text in lower case, as far as it takes to compare it with `wanted`. What `lower()` does beyond
/// A to Z depends on the database's locale and is slow, so the other letters are replaced one by one.
fn folded(sql: &str, wanted: &[String]) -> String {
    let mut folded = format!("lower({sql} COLLATE \"C\")");
    let letters = wanted.iter().flat_map(|text| text.chars()).filter(|letter| !letter.is_ascii());
    for letter in BTreeSet::from_iter(letters) {
        let (small, capital) = (letter.to_string(), letter.to_uppercase().to_string());
        if capital != small && lower(&capital) == small {
            folded = format!("replace({folded}, {}, {})", literal(&capital), literal(&small));
        }
    }
    folded
}

/// Each letter is changed by itself, as in `folded`, and only if the change can be undone.
fn lower(text: &str) -> String {
    let small = |letter: char| {
        letter.to_lowercase().next().filter(|small| small.to_uppercase().eq([letter]))
    };
    text.chars().map(|letter| small(letter).unwrap_or(letter)).collect()
}

fn lower_case(texts: impl IntoIterator<Item = String>) -> Vec<String> {
    distinct(texts.into_iter().map(|text| lower(&text)).collect())
}

/// The quoted name and the value of a line such as `"id": 7,`.
fn field_of_json(text: &str) -> Option<(&str, &str)> {
    let text = text.trim();
    let (name, value) = text.split_at(text.find("\":")? + 1);
    unquoted(name).map(|_| (name, value[1..].trim().trim_end_matches(',')))
}

/// The text of a JSON string. PostgreSQL would refuse a NUL.
pub(crate) fn unquoted(text: &str) -> Option<String> {
    serde_json::from_str::<String>(text).ok().filter(|text| !text.contains('\0'))
}

fn as_written_in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}
