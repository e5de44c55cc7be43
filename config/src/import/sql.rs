//! This file writes a template of Kriti as a SQL expression.

use super::kriti::{Piece, Untranslatable, Value};

/// A function of PostgreSQL takes no more than this.
const MAX_ARGUMENTS: usize = 100;

type Result<T> = std::result::Result<T, Untranslatable>;

pub(super) struct SqlWriter {
    /// SQL for what Kriti calls `$body`.
    pub event: &'static str,
}

impl SqlWriter {
    /// SQL of the type `jsonb`. A field that is missing is SQL's NULL.
    pub(super) fn json(&self, value: &Value) -> Result<String> {
        Ok(match value {
            Value::Literal(json) => format!("'{json}'::jsonb"),
            Value::Text(pieces) => format!("to_jsonb({}::text)", self.joined(pieces)?),
            Value::Array(items) => call(
                "jsonb_build_array",
                &items.iter().map(|it| self.argument(it)).collect::<Result<Vec<_>>>()?,
            ),
            Value::Object(members) => {
                let members =
                    members.iter().map(|(name, value)| Ok((name.clone(), self.argument(value)?)));
                object(members.collect::<Result<_>>()?)
            }
            Value::Field(path) => format!("{} #> {}", self.event, path_literal(path)),
            Value::Either(first, second) => {
                format!("coalesce(nullif({}, 'null'), {})", self.json(first)?, self.json(second)?)
            }
            Value::BaseUrl => {
                return Err("`$base_url` elsewhere than at the start of its URL".into());
            }
            Value::Escaped(_) => return Err("`escapeUri` outside its URL".into()),
        })
    }

    /// SQL for a text. It is NULL if the template is one field, and that is null.
    pub(super) fn text(&self, pieces: &[Piece]) -> Result<String> {
        match pieces {
            [Piece::Filled(Value::Field(path))] => {
                Ok(format!("{} #>> {}", self.event, path_literal(path)))
            }
            [Piece::Filled(value)] => Ok(format!("({}) #>> '{{}}'", self.json(value)?)),
            _ => self.joined(pieces),
        }
    }

    /// The same, but a null is written as Kriti writes it.
    fn joined(&self, pieces: &[Piece]) -> Result<String> {
        let mut parts = Vec::new();
        for piece in pieces {
            parts.push(match piece {
                Piece::Fixed(text) => literal(text),
                filled => format!("coalesce({}, 'null')", self.text(std::slice::from_ref(filled))?),
            });
        }
        Ok(match &parts[..] {
            [] => "''".into(),
            [only] => only.clone(),
            _ => format!("({})", parts.join(" || ")),
        })
    }

    /// `jsonb_build_object` and its like convert their arguments by themselves.
    fn argument(&self, value: &Value) -> Result<String> {
        match value {
            Value::Literal(json) => Ok(json.clone()),
            Value::Text(pieces) => self.joined(pieces),
            _ => self.json(value),
        }
    }
}

/// SQL for an object, from each member's name and the SQL for its value.
pub(super) fn object(members: Vec<(String, String)>) -> String {
    let members =
        members.into_iter().flat_map(|(name, value)| [format!("\n{}", literal(&name)), value]);
    call("jsonb_build_object", &Vec::from_iter(members))
}

/// SQL for a form. PostgreSQL has no function for percent-encoding, so each byte of a value is encoded.
pub(super) fn form(fields: Vec<(String, String)>) -> String {
    if fields.is_empty() {
        return "''::text".into();
    }
    let encoded =
        |name: &str| String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes()));
    let rows = Vec::from_iter(
        fields.iter().map(|(name, value)| format!("\n  ({}, {value})", literal(&encoded(name)))),
    );
    format!(
        "(SELECT coalesce(string_agg(name || '=' || regexp_replace(encode(convert_to(value, 'UTF8'), 'hex'), '(..)', E'%\\\\1', 'g'), '&'), '')\n\
        FROM (VALUES{}) form (name, value))",
        rows.join(",")
    )
}

fn call(function: &str, arguments: &[String]) -> String {
    let listed =
        |arguments: &[String]| arguments.join(", ").replace(", \n", ",\n").replace('\n', "\n  ");
    if arguments.len() <= MAX_ARGUMENTS {
        return format!("{function}({})", listed(arguments));
    }
    let calls =
        arguments.chunks(MAX_ARGUMENTS).map(|chunk| format!("{function}({})", listed(chunk)));
    format!("({})", Vec::from_iter(calls).join(" || "))
}

fn path_literal(path: &[String]) -> String {
    let is_plain = |key: &String| {
        !key.is_empty()
            && !key.eq_ignore_ascii_case("null")
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    if path.iter().all(is_plain) {
        return format!("'{{{}}}'", path.join(","));
    }
    format!("ARRAY[{}]", Vec::from_iter(path.iter().map(|key| literal(key))).join(", "))
}

/// All but plain characters are escaped, so that it stays on one line of YAML and a terminal obeys none of it.
pub(super) fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '\'' => escaped += "''",
            '\\' => escaped += r"\\",
            '\n' => escaped += r"\n",
            ' '..='~' | '\u{10000}'.. => escaped.push(character),
            _ if character.is_alphanumeric() => escaped.push(character),
            _ => escaped += &format!(r"\u{:04x}", u32::from(character)),
        }
    }
    if escaped.contains('\\') { format!("E'{escaped}'") } else { format!("'{escaped}'") }
}
