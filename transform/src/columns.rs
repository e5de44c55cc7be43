//! A transform returns one JSON value, or named columns that are the parts of a request. This file finds out which,
//! and reads those parts.

use graphpg_events_outbox::{BodyError, BodyKind, Parts, SkipReason, Transformed};
use graphpg_events_pg::{Database, DatabaseError};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio_postgres::Column;
use tokio_postgres::error::DbError;
use tokio_postgres::types::{Kind, Type};

use crate::query::{Output, Policies, Transform};

const OF_REQUEST: &[&str] = &["body", "method", "content_type", "path", "query", "headers"];
const OF_MESSAGE: &[&str] = &["body", "content_type", "headers", "key"];

pub(crate) enum Columns {
    /// One JSON value.
    Body,
    Named {
        /// Without a column `body`, the event is sent as it is.
        body: Option<BodyKind>,
        others: Vec<&'static str>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum ColumnsError {
    #[error("the query does not plan: {}. Write one SELECT", .0.message())]
    DoesNotPlan(Box<DbError>),
    #[error("the query's column is of type {0}: make it json or jsonb, as to_jsonb() does")]
    NotJson(String),
    #[error(
        "what goes to tenants is only a body: write a query that has one column, of type json or jsonb"
    )]
    NotOne,
    #[error("the query has the column `{name}`: name each with AS, and use each of {} at most once", known.join(", "))]
    Unknown { name: String, known: &'static [&'static str] },
    #[error("the query's column `{name}` is of type {found}: make it {wanted}")]
    WrongType { name: &'static str, found: String, wanted: &'static str },
}

impl Transform {
    /// Asks PostgreSQL for the query's columns, without running it.
    pub(crate) async fn columns(
        &self,
        database: &Database,
    ) -> Result<Result<Columns, ColumnsError>, DatabaseError> {
        // Only a row tells of its columns, so the outer join makes one.
        let sql = format!(
            "SELECT none.* FROM (SELECT) one LEFT JOIN (SELECT query.* FROM {} LIMIT 0) none ON true",
            self.for_each_event()
        );
        Ok(match self.execute(database, Policies::Apply, &sql, &[&Vec::<String>::new()]).await? {
            Ok(rows) => {
                Columns::new(rows.first().ok_or(DatabaseError::NoRow)?.columns(), &self.output)
            }
            Err(error) => Err(ColumnsError::DoesNotPlan(error.into())),
        })
    }
}

impl Columns {
    fn new(columns: &[Column], output: &Output) -> Result<Self, ColumnsError> {
        let known = match output {
            Output::Json => &[],
            Output::Request { .. } => OF_REQUEST,
            Output::Message => OF_MESSAGE,
        };
        let is_json = |column: &Column| [Type::JSON, Type::JSONB].contains(column.type_());
        // A query for a POST may call its one column anything, even `query`.
        let names_of_one: &[&str] = match output {
            Output::Json => &[],
            Output::Request { method } if method != "POST" => &["body", "query", "headers"],
            _ => &["body"],
        };
        match columns {
            [only] if is_json(only) && !names_of_one.contains(&only.name()) => {
                return Ok(Self::Body);
            }
            [only] if !known.contains(&only.name()) => {
                return Err(ColumnsError::NotJson(only.type_().name().into()));
            }
            _ if known.is_empty() || columns.is_empty() => return Err(ColumnsError::NotOne),
            _ => {}
        }
        let (mut body, mut names) = (None, Vec::new());
        for column in columns {
            let Some(&name) = known.iter().find(|it| **it == column.name() && !names.contains(*it))
            else {
                return Err(ColumnsError::Unknown { name: column.name().into(), known });
            };
            names.push(name);
            let is_text = [Type::TEXT, Type::VARCHAR].contains(column.type_());
            let wanted = match name {
                "body" if !is_json(column) && !is_text => "json, jsonb or text",
                "path" if !matches!(column.type_().kind(), Kind::Array(_)) => {
                    "an array, as in ARRAY[a, b]"
                }
                "query" | "headers" if !is_json(column) => "jsonb, as jsonb_build_object() does",
                "body" => {
                    body = Some(if is_text { BodyKind::Text } else { BodyKind::Json });
                    continue;
                }
                _ => continue,
            };
            return Err(ColumnsError::WrongType {
                name,
                found: column.type_().name().into(),
                wanted,
            });
        }
        names.retain(|name| *name != "body");
        Ok(Self::Named { body, others: names })
    }

    /// A query for one row, with the `body` as text and the other `parts` as JSON. Both are NULL if the user's query
    /// has no row, and PostgreSQL refuses a second one.
    pub(crate) fn select(&self, subquery: &str) -> String {
        let Self::Named { body, others } = self else {
            return format!("SELECT {subquery}::text AS body, NULL::text AS parts OFFSET 0");
        };
        let fields = Vec::from_iter(others.iter().map(|name| match *name {
            "path" => "'path', query.path::text[]".into(),
            "query" | "headers" => format!("'{name}', query.{name}"),
            _ => format!("'{name}', query.{name}::text"),
        }));
        format!(
            "SELECT made[1] AS body, made[2] AS parts
            FROM (SELECT (SELECT ARRAY[{}::text, json_build_object({})::text] FROM {subquery} query) AS made OFFSET 0) one",
            if body.is_some() { "query.body" } else { "NULL" },
            fields.join(", ")
        )
    }

    /// What a row of [`Self::select`] makes of `event`.
    pub(crate) fn read(
        &self,
        output: &Output,
        event: &str,
        body: Option<String>,
        parts: Option<&str>,
    ) -> Result<Transformed, BodyError> {
        let skipped = Transformed::Skipped(SkipReason::Transform);
        let (Self::Named { body: kind, .. }, Some(parts)) = (self, parts) else {
            let is_get = matches!(output, Output::Request { method } if method == "GET");
            return Ok(match body {
                None => skipped,
                // A GET has a body only if its parts say so.
                Some(body) if is_get => Transformed::Request(body, Parts::default().into()),
                Some(body) => Transformed::Result(body),
            });
        };
        let written: Written = serde_json::from_str(parts).map_err(|_| {
            BodyError::Transform(
                "`query` and `headers` must be JSON objects, and `path` a flat array".into(),
            )
        })?;
        let method = match output {
            Output::Request { method } => written.method.as_ref().unwrap_or(method).to_uppercase(),
            _ => String::new(),
        };
        let (body, kind) = match (kind, body) {
            (Some(kind), Some(body)) => (body, *kind),
            (None, _) if method != "GET" => (event.into(), BodyKind::Json),
            _ if method == "GET" || method == "DELETE" => (String::new(), BodyKind::Absent),
            _ => return Ok(skipped),
        };
        let parts = Parts {
            body: kind,
            method: written.method,
            content_type: written.content_type,
            path: written.path.into_iter().flatten().map(Option::unwrap_or_default).collect(),
            query: pairs(written.query),
            headers: pairs(written.headers),
            key: written.key,
        };
        Ok(Transformed::Request(body, parts.into()))
    }
}

#[derive(Deserialize)]
struct Written {
    method: Option<String>,
    content_type: Option<String>,
    path: Option<Vec<Option<String>>>,
    query: Option<Map<String, Value>>,
    headers: Option<Map<String, Value>>,
    key: Option<String>,
}

/// A null is left out, an array repeats its name, and any other value that is no string is written as JSON.
fn pairs(object: Option<Map<String, Value>>) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (name, value) in object.into_iter().flatten() {
        let values = if let Value::Array(items) = value { items } else { vec![value] };
        for value in values {
            match value {
                Value::Null => {}
                Value::String(text) => pairs.push((name.clone(), text)),
                other => pairs.push((name.clone(), other.to_string())),
            }
        }
    }
    pairs
}
