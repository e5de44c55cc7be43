//! This reads the input as a form, as cookies, and as each thing that people type into a page or put in a
//! link: a time, an id, a search and a position in a list.
#![no_main]

#[path = "../../web/src/browser.rs"]
mod browser;
#[path = "../../web/src/console/cookie.rs"]
mod cookie;
#[path = "../../web/src/fields.rs"]
mod fields;
#[path = "../../web/src/list_edit.rs"]
mod list_edit;
#[path = "../../admin/src/spellings.rs"]
mod spellings;
#[path = "../../admin/src/text_search.rs"]
mod text_search;

use actix_web::http::header::{COOKIE, HeaderValue};
use actix_web::test::TestRequest;
use chrono::{Datelike, Utc};
use fields::Fields;
use graphpg_events_admin::{self as input, Id, parse_later_time, parse_time, split_position, text};
use list_edit::ListEdit;
use spellings::Spellings;
use text_search::{Key, Needle};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let fields = Fields::parse(input);
    assert!(fields.all().iter().all(|(_, value)| !value.contains('\0')));
    let edited = ListEdit::of_lines(&fields, "channels").apply(Some(&fields.lines("stored")));
    assert_ne!(edited, Some(Vec::new()));
    if let Some(typed) = fields.get("q") {
        check_typed(typed);
    }

    if let Some(cookies) = input.strip_prefix(b"cookie:")
        && let Ok(cookies) = HeaderValue::from_bytes(cookies)
    {
        let request = TestRequest::default().insert_header((COOKIE, cookies)).to_srv_request();
        assert_eq!(cookie::signed_by(request.request(), "token"), None);
    }
}

fn check_typed(typed: &str) {
    for time in [parse_time(typed), parse_later_time(typed)].into_iter().flatten() {
        assert!((1970..=9999).contains(&time.year()));
        let shown = format!("{} ({})", text::time(time), text::relative(time, Utc::now()));
        assert_eq!(parse_time(&shown).expect("a time that we show").timestamp(), time.timestamp());
    }
    if let Ok(id) = typed.parse::<Id>() {
        assert_eq!(id.to_string().parse().ok(), Some(id));
    }
    if let Ok((_, time)) = split_position(typed) {
        assert_eq!(outside_quotes(&time), "");
    }

    let spellings = Spellings::default();
    let needle = Needle::new(typed, &spellings);
    assert!(needle.is_in(&serde_json::json!({ "a": format!("<{typed}>") }).to_string()));
    let by_key = typed.parse::<Key>().map(|key| key.found_in("j", "true", &spellings));
    for sql in by_key.into_iter().chain([needle.found_in_content("j", "true")]) {
        // The statements themselves have none of these, so one that is outside quotes was typed.
        assert!(!sql.contains('\0') && !outside_quotes(&sql).contains([';', '\\', '$', '@', '!']));
    }
}

/// What is left of SQL without its string literals, each of which must end.
fn outside_quotes(sql: &str) -> String {
    let (mut outside, mut characters) = (String::new(), sql.chars());
    while let Some(character) = characters.next() {
        if character != '\'' {
            outside.push(character);
            continue;
        }
        loop {
            match characters.next().expect("a closing quote") {
                '\\' => _ = characters.next(),
                '\'' => break,
                _ => {}
            }
        }
    }
    outside
}
