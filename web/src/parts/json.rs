//! This part shows JSON, indented and in colour. It works on the text, because parsing would round large numbers and
//! refuse deep nesting.

use graphpg_events_admin::text::{number, shortened};
use maud::{Markup, html};

use crate::parts::text::with_copy_button;

/// Only this many characters are shown.
pub(crate) const LONGEST_JSON: usize = 200_000;
/// Deeper levels are not indented further, so that the text grows no faster than the JSON.
const DEEPEST_INDENT: usize = 16;

pub(crate) fn json(json: &str) -> Markup {
    let shown = shortened(json, LONGEST_JSON);
    let block = html! {
        pre.json {
            @for (class, text) in pieces(&shown) {
                @if let Some(class) = class { span class=(class) { (text) } } @else { (text) }
            }
        }
    };
    html! {
        // A copy of only the start would be no JSON.
        @if shown == json && !json.ends_with('…') { (with_copy_button("JSON", block)) } @else { (block) }
        @if shown != json { p.muted { "Only the first " (number(LONGEST_JSON as u64)) " characters are shown." } }
    }
}

/// The indented text, in pieces that each have the class of their colour, or none.
fn pieces(json: &str) -> Vec<(Option<&'static str>, String)> {
    let (mut pieces, mut depth) = (Vec::new(), 0);
    let line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(DEEPEST_INDENT)));
    let (mut tokens, mut previous) = (tokens(json).peekable(), "");
    while let Some(token) = tokens.next() {
        let next = tokens.peek().copied().unwrap_or_default();
        pieces.push(match token {
            "{" | "[" if matches!(next, "}" | "]") => (None, token.into()),
            "}" | "]" if matches!(previous, "{" | "[") => (None, token.into()),
            "{" | "[" | "," => {
                depth += usize::from(token != ",");
                (None, token.to_owned() + &line(depth))
            }
            "}" | "]" => {
                depth = depth.saturating_sub(1);
                (None, line(depth) + token)
            }
            ":" => (None, ": ".into()),
            _ if next == ":" => (Some("name"), token.into()),
            _ if token.starts_with('"') => (Some("string"), token.into()),
            _ => (Some("literal"), token.into()),
        });
        previous = token;
    }
    pieces
}

/// Each mark, string and other value. The last may be cut short.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_mark = |character: char| "{}[],:".contains(character);
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match rest.chars().next()? {
            '"' => end_of_string(rest),
            first if is_mark(first) => Some(1),
            _ => rest.find(|character: char| is_mark(character) || character.is_ascii_whitespace()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}

fn end_of_string(text: &str) -> Option<usize> {
    let mut is_escaped = true;
    let closing = text.bytes().position(|byte| {
        let is_end = !is_escaped && byte == b'"';
        is_escaped = !is_escaped && byte == b'\\';
        is_end
    });
    Some(closing? + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indented(json: &str) -> String {
        pieces(json).into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn json_is_indented_with_its_strings_and_numbers_untouched() {
        assert_eq!(
            indented(r#"{"a": [12345678901234567890.10, {}],"b\\":"{\", :"}"#),
            "{\n  \"a\": [\n    12345678901234567890.10,\n    {}\n  ],\n  \"b\\\\\": \"{\\\", :\"\n}"
        );
        assert!(indented(&"[".repeat(10_000)).len() < 400_000);
    }

    #[test]
    fn names_strings_and_other_values_have_their_colours_also_where_the_text_is_cut() {
        let coloured =
            pieces(r#"{"a":"b","c":[null,"cut\"#).into_iter().filter_map(|(class, _)| class);
        assert_eq!(Vec::from_iter(coloured), ["name", "string", "name", "literal", "string"]);
    }
}
