//! These parts show times, sentences, JSON and other text that people read or copy.

use chrono::{DateTime, Utc};
use graphpg_events_admin::text::{self, number, relative, shortened};
use maud::{Markup, html};

const LONGEST_JSON: usize = 200_000;
/// Deeper levels are not indented further, so that the text grows no faster than the JSON.
const DEEPEST_INDENT: usize = 16;

/// A time both in UTC and as a distance from now.
pub(crate) fn time(at: DateTime<Utc>) -> Markup {
    html! {
        time datetime=(text::time(at)) {
            span { (at.format("%Y-%m-%d %H:%M:%S UTC")) } " " small { (relative(at, Utc::now())) }
        }
    }
}

/// Makes a sentence of the text of an error.
pub(crate) fn sentence(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().map(|first| first.to_uppercase().to_string());
    let stop = if text.ends_with(['.', '?']) { "" } else { "." };
    format!("{}{}{stop}", first.unwrap_or_default(), characters.as_str())
}

/// Text whose lines are kept.
pub(crate) fn code(text: &str) -> Markup {
    html! { pre { (text) } }
}

/// The same, with a button that copies it. The script shows the button.
pub(crate) fn copyable(what: &str, text: &str) -> Markup {
    html! { div.copyable { (code(text)) button.copy type="button" hidden { "Copy " (what) } } }
}

pub(crate) fn json(json: &str) -> Markup {
    let shown = shortened(json, LONGEST_JSON);
    html! {
        (code(&indented(&shown)))
        @if shown != json {
            p.muted { "Only the first " (number(LONGEST_JSON as u64)) " characters are shown." }
        }
    }
}

/// This works on the text, because parsing would round large numbers and refuse deep nesting.
fn indented(json: &str) -> String {
    let mut text = String::new();
    let (mut depth, mut is_in_string, mut is_escaped) = (0, false, false);
    let break_line = |text: &mut String, depth: usize| {
        text.push('\n');
        text.push_str(&"  ".repeat(depth.min(DEEPEST_INDENT)));
    };
    for character in json.chars() {
        if is_in_string {
            is_in_string = is_escaped || character != '"';
            is_escaped = !is_escaped && character == '\\';
            text.push(character);
            continue;
        }
        match character {
            '{' | '[' | ',' => {
                depth += usize::from(character != ',');
                text.push(character);
                break_line(&mut text, depth);
            }
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                text.truncate(text.trim_end().len());
                if !text.ends_with(['{', '[']) {
                    break_line(&mut text, depth);
                }
                text.push(character);
            }
            ':' => text.push_str(": "),
            _ if character.is_ascii_whitespace() => {}
            _ => {
                is_in_string = character == '"';
                text.push(character);
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_indented_with_its_strings_and_numbers_untouched() {
        assert_eq!(
            indented(r#"{"a": [12345678901234567890.10, {}],"b\\":"{\", :"}"#),
            "{\n  \"a\": [\n    12345678901234567890.10,\n    {}\n  ],\n  \"b\\\\\": \"{\\\", :\"\n}"
        );
        assert!(indented(&"[".repeat(10_000)).len() < 400_000);
    }
}
