//! This reads the input as the JSON body of a request to the API, as its query and as a raw payload. It also
//! writes it as bodies and pages do.
#![no_main]

#[path = "../../web/src/public/error.rs"]
mod error;
#[path = "../../web/src/fields.rs"]
mod fields;
#[path = "../../web/src/api/input.rs"]
mod input;
#[path = "../../web/src/parts/json.rs"]
mod json;
#[path = "../../web/src/api/numbers.rs"]
mod numbers;
#[path = "../../web/src/api/routes/raw_payload.rs"]
mod raw_payload;
#[path = "../../web/src/parts/text.rs"]
mod text;

mod api {
    pub(crate) use crate::{input, numbers};
}

mod parts {
    pub(crate) use crate::text;
}

use error as public;
use graphpg_events_shape::{compact, json_or_string};
use input::{LaterTime, Time, Verbatim, from_json, from_query};
use raw_payload::{RawPayloadIn, as_json};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// It has a field of each kind that the routes have.
#[derive(Deserialize)]
struct Body {
    name: Option<String>,
    payload: Option<Box<RawValue>>,
    schema: Option<Verbatim<Value>>,
    raw: Option<RawPayloadIn>,
    since: Option<Time>,
    at: Option<LaterTime>,
}

#[derive(Deserialize)]
struct Query {
    iterator: Option<String>,
    limit: Option<u32>,
    since: Option<Time>,
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    if let Ok(body) = from_json::<Body>(input) {
        assert!(!body.name.unwrap_or_default().contains('\0'));
        body.payload.inspect(|payload| assert_storable(payload.get()));
        body.schema.inspect(|schema| assert_storable(&schema.0.to_string()));
        if let Ok(Some((text, _))) = body.raw.unwrap_or_default().checked() {
            assert!(!text.contains('\0') && as_json(text).is_some());
            if serde_json::from_str::<&RawValue>(text).is_ok() {
                assert!(growth(text) <= 8 << 20);
            }
        }
    }

    let Ok(input) = str::from_utf8(input) else { return };
    if let Ok(query) = from_query::<Query>(input) {
        assert!(!query.iterator.unwrap_or_default().contains('\0'));
    }
    assert!(json::json(input).0.len() <= 200 + 40 * input.len());

    // No `RawValue` can hold this key, so the assertions below have nothing to compare with.
    if input.contains("$serde_json::private::RawValue") {
        return;
    }
    let json = json_or_string(input);
    assert!(serde_json::from_str::<&RawValue>(&json).is_ok());
    assert_eq!(numbers::check_numbers("", &json).is_ok(), growth(&json) <= 8 << 20);
    assert_eq!(tokens(&text_of_block(&json::json(&json).0)), tokens(&json));
    assert_eq!(tokens(&compact(&json)), tokens(&json));
}

/// What a browser shows in the page's `pre`.
fn text_of_block(page: &str) -> String {
    let (block, _) = page.split_once("</pre>").expect("a block");
    let text = String::from_iter(block.split('<').flat_map(|part| Some(part.split_once('>')?.1)));
    text.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn assert_storable(json: &str) {
    assert!(growth(json) <= 8 << 20, "PostgreSQL would write out {json}");
    let mut strings = tokens(json).into_iter().flat_map(serde_json::from_str::<String>);
    assert!(strings.all(|string| !string.contains('\0')), "PostgreSQL would refuse {json}");
}

/// How many digits the exponents in valid JSON stand for.
fn growth(json: &str) -> usize {
    let is_number = |token: &&str| token.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    let numbers = tokens(json).into_iter().filter(is_number);
    let exponents = numbers.filter_map(|number| Some(number.split_once(['e', 'E'])?.1));
    let sizes =
        exponents.map(|digits| digits.trim_start_matches('-').parse().unwrap_or(usize::MAX));
    sizes.fold(0, usize::saturating_add)
}

/// Splits valid JSON. Serde finds where each value ends, so this shares no mistake with our own scanners.
fn tokens(json: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), json.trim_ascii());
    while !rest.is_empty() {
        let length = if rest.starts_with(['{', '}', '[', ']', ':', ',']) {
            1
        } else {
            let mut reader = serde_json::Deserializer::from_str(rest);
            <&RawValue>::deserialize(&mut reader).expect("valid JSON").get().len()
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_ascii();
    }
    tokens
}
