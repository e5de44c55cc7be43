//! A filter's text is read into conditions here. The schema's `check_filter` refuses the same filters.

use std::cmp::Ordering;

use serde_json::value::RawValue;

use crate::json::Value;

const MAX_BYTES: usize = 4096;
const MAX_LEVELS: usize = 8;
/// The SQL function has no limit of its own on how deep a value is nested. Past this, a value equals nothing.
const MAX_VALUE_DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    #[error("filter is not valid JSON: {0}")]
    NotJson(String),
    #[error(r#"filter is not a JSON object: write it as {{"status": "paid"}}"#)]
    NotAnObject,
    #[error("filter has more than 4 KiB, which is the limit")]
    TooLarge,
    #[error("filter has more than 8 levels, which is the limit")]
    TooDeep,
    #[error(
        "filter has the unknown operator {0:?}: use $eq, $neq, $gt, $gte, $lt, $lte, $in, $nin, \
         $startsWith, $endsWith, $exist, $and, $or or $not"
    )]
    UnknownOperator(String),
    #[error("filter gives {operator} a wrong operand: give it {needed}")]
    WrongOperand { operator: String, needed: &'static str },
}

/// A value that a filter compares with.
#[derive(Debug)]
pub(crate) struct Operand(pub Value<Operand>);

impl Operand {
    fn new(text: &str, depth: usize) -> Self {
        if depth > MAX_VALUE_DEPTH {
            return Self(Value::Unreadable);
        }
        Self(Value::parse(text, |part| Self::new(part, depth + 1)))
    }
}

#[derive(Debug)]
pub(crate) enum Condition {
    Field(String, Vec<Condition>),
    /// The value equals one of these.
    In(Vec<Operand>),
    /// The function says which results of the comparison are a match.
    Compares(fn(Ordering) -> bool, Operand),
    StartsWith(String),
    EndsWith(String),
    Exists,
    /// All the conditions of one of these lists hold.
    Or(Vec<Vec<Condition>>),
    And(Vec<Vec<Condition>>),
    /// Not all of these hold.
    Not(Vec<Condition>),
}

pub(crate) fn parse(text: &str) -> Result<Vec<Condition>, FilterError> {
    let json: &RawValue =
        serde_json::from_str(text).map_err(|error| FilterError::NotJson(error.to_string()))?;
    if !json.get().starts_with('{') {
        return Err(FilterError::NotAnObject);
    }
    if size_without_spaces(json.get()) > MAX_BYTES {
        return Err(FilterError::TooLarge);
    }
    conditions(json.get(), 1)
}

fn size_without_spaces(json: &str) -> usize {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let counted = json.bytes().filter(|&byte| {
        is_in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_in_string || !byte.is_ascii_whitespace()
    });
    counted.count()
}

/// An object has a condition for each key, and any other value means equal.
fn conditions(text: &str, level: usize) -> Result<Vec<Condition>, FilterError> {
    match Value::parse(text, |part| part) {
        Value::Object(_) if level > MAX_LEVELS => Err(FilterError::TooDeep),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, operand)| condition(key, operand, level)).collect()
        }
        Value::Unreadable => {
            Err(FilterError::NotJson("a string or a number cannot be read".into()))
        }
        _ => Ok(vec![Condition::In(vec![Operand::new(text, 0)])]),
    }
}

fn condition(key: String, text: &str, level: usize) -> Result<Condition, FilterError> {
    use Condition::{And, Compares, EndsWith, Exists, Field, In, Not, Or, StartsWith};
    let inner = |text: &str| conditions(text, level + 1);
    if !key.starts_with('$') {
        return Ok(Field(key, inner(text)?));
    }
    let operand = |text: &str| Operand::new(text, 0);
    let operands = |items: Vec<&str>| items.into_iter().map(operand).collect();
    let branches = |items: Vec<&str>| items.into_iter().map(inner).collect::<Result<_, _>>();
    let wrong = |needed| Err(FilterError::WrongOperand { operator: key.clone(), needed });
    Ok(match (key.as_str(), Value::parse(text, |part| part)) {
        ("$eq", _) => In(vec![operand(text)]),
        ("$neq", _) => Not(vec![In(vec![operand(text)])]),
        ("$not", _) => Not(inner(text)?),
        ("$in", Value::Array(items)) => In(operands(items)),
        ("$nin", Value::Array(items)) => Not(vec![In(operands(items))]),
        ("$in" | "$nin", _) => return wrong("a list of values"),
        ("$gt", Value::Number(_) | Value::Text(..)) => Compares(Ordering::is_gt, operand(text)),
        ("$gte", Value::Number(_) | Value::Text(..)) => Compares(Ordering::is_ge, operand(text)),
        ("$lt", Value::Number(_) | Value::Text(..)) => Compares(Ordering::is_lt, operand(text)),
        ("$lte", Value::Number(_) | Value::Text(..)) => Compares(Ordering::is_le, operand(text)),
        ("$gt" | "$gte" | "$lt" | "$lte", _) => return wrong("a number or a string"),
        ("$startsWith", Value::Text(start, _)) => StartsWith(start),
        ("$endsWith", Value::Text(end, _)) => EndsWith(end),
        ("$startsWith" | "$endsWith", _) => return wrong("a string"),
        ("$exist", Value::Boolean(true)) => Exists,
        ("$exist", Value::Boolean(false)) => Not(vec![Exists]),
        ("$exist", _) => return wrong("true or false"),
        ("$and", Value::Array(items)) if !items.is_empty() => And(branches(items)?),
        ("$or", Value::Array(items)) if !items.is_empty() => Or(branches(items)?),
        ("$and" | "$or", _) => return wrong("a list of at least one condition"),
        _ => return Err(FilterError::UnknownOperator(key.chars().take(80).collect())),
    })
}
