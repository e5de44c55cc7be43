//! These functions say whether conditions hold for a value, which is `None` where a field is missing.

use std::cmp::Ordering;

use crate::condition::{Condition, Operand};
use crate::json::{Json, Value};

/// Each level of an array in an array is parsed anew, so a document must not decide how many there are.
const MAX_NESTED_ARRAYS: usize = 8;

pub(crate) fn all_hold(conditions: &[Condition], json: Option<&Json<'_>>) -> bool {
    hold_in_arrays(Vec::from_iter(conditions).as_slice(), json, MAX_NESTED_ARRAYS)
}

/// In an array, one item must meet all the conditions that are about items. If they only deny something, as
/// `{"sku": {"$neq": "a"}}` does, every item must. That keeps them the exact opposite of what they deny.
fn hold_in_arrays(conditions: &[&Condition], json: Option<&Json<'_>>, levels: usize) -> bool {
    let Some(Value::Array(items)) = json.filter(|_| levels > 0).map(Json::value) else {
        return conditions.iter().all(|condition| holds(condition, json));
    };
    let (whole, per_item): (Vec<_>, Vec<_>) =
        conditions.iter().partition(|condition| is_about_whole(condition, json));
    let matches = |item| hold_in_arrays(&per_item, Some(item), levels - 1);
    whole.iter().all(|condition| holds(condition, json))
        && if per_item.iter().all(|condition| denies(condition)) {
            per_item.is_empty() || items.iter().all(matches)
        } else {
            items.iter().any(matches)
        }
}

fn is_about_whole(condition: &Condition, array: Option<&Json<'_>>) -> bool {
    match condition {
        Condition::Exists | Condition::And(_) | Condition::Or(_) | Condition::Not(_) => true,
        Condition::In(_) => holds(condition, array),
        _ => false,
    }
}

fn denies(condition: &Condition) -> bool {
    match condition {
        Condition::Not(_) => true,
        Condition::Field(_, inner) => inner.iter().all(denies),
        _ => false,
    }
}

fn holds(condition: &Condition, json: Option<&Json<'_>>) -> bool {
    match (condition, json.map(Json::value)) {
        (Condition::Field(name, inner), Some(Value::Object(fields))) => {
            all_hold(inner, fields.get(name))
        }
        (Condition::Field(_, inner), _) => all_hold(inner, None),
        (Condition::And(branches), _) => branches.iter().all(|branch| all_hold(branch, json)),
        (Condition::Or(branches), _) => branches.iter().any(|branch| all_hold(branch, json)),
        (Condition::Not(inner), _) => !all_hold(inner, json),
        (Condition::Exists, value) => value.is_some(),
        (Condition::In(operands), Some(value)) => {
            operands.iter().any(|operand| equals(value, operand))
        }
        (Condition::Compares(is_match, operand), Some(value)) => {
            compare(value, operand).is_some_and(is_match)
        }
        (Condition::StartsWith(start), Some(Value::Text(text, _))) => text.starts_with(start),
        (Condition::EndsWith(end), Some(Value::Text(text, _))) => text.ends_with(end),
        _ => false,
    }
}

fn equals(value: &Value<Json<'_>>, operand: &Operand) -> bool {
    match (value, &operand.0) {
        (Value::Null, Value::Null) => true,
        (Value::Boolean(one), Value::Boolean(other)) => one == other,
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len()
                && items.iter().zip(wanted).all(|(item, wanted)| equals(item.value(), wanted))
        }
        (Value::Object(fields), Value::Object(wanted)) => {
            fields.keys().eq(wanted.keys())
                && fields
                    .values()
                    .zip(wanted.values())
                    .all(|(field, wanted)| equals(field.value(), wanted))
        }
        _ => compare(value, operand) == Some(Ordering::Equal),
    }
}

/// Two strings are compared by their characters, even if both hold numbers.
fn compare(value: &Value<Json<'_>>, operand: &Operand) -> Option<Ordering> {
    match (value, &operand.0) {
        (Value::Text(one, _), Value::Text(other, _)) => Some(one.cmp(other)),
        (
            Value::Number(one) | Value::Text(_, Some(one)),
            Value::Number(other) | Value::Text(_, Some(other)),
        ) => Some(one.compare(other)),
        _ => None,
    }
}
