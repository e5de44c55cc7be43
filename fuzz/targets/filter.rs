//! This reads a filter, which is the input's first line, and matches the rest against it.
#![no_main]

use graphpg_events_filter::Filter;
use serde_json::Value;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let Some((filter, document)) = input.split_once('\n') else { return };
    check_order(filter, document);

    let result = matches(filter, document);
    if result.is_some()
        && let Some(opposite) = matches(&format!(r#"{{"$not": {filter}}}"#), document)
    {
        assert_eq!(result, Some(!opposite));
    }

    // A `Value` gives a meaning of its own to the keys that start in this way.
    if !document.contains("serde_json")
        && let Ok(value) = serde_json::from_str::<Value>(document)
    {
        assert_eq!(matches(filter, &format!("{value:#}")), result, "the spelling counts");
        // Past these limits, a value equals nothing.
        if document.matches(['[', '{']).count() <= 64 && !has_long_number(document) {
            assert_ne!(matches(&format!(r#"{{"$eq": {document}}}"#), document), Some(false));
        }
    }
}

fn matches(filter: &str, document: &str) -> Option<bool> {
    Some(filter.parse::<Filter>().ok()?.matches(document))
}

fn has_long_number(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 18)
}

/// Two numbers that differ even when they are rounded must be in that same order.
fn check_order(one: &str, other: &str) {
    let rounded = |text| serde_json::from_str::<serde_json::Number>(text).ok()?.as_f64();
    if let (Some(low), Some(high)) = (rounded(one), rounded(other))
        && low < high
        && !has_long_number(other)
    {
        assert_ne!(matches(&format!(r#"{{"$gt": {one}}}"#), other), Some(false));
        assert_ne!(matches(&format!(r#"{{"$lte": {one}}}"#), other), Some(true));
    }
}
