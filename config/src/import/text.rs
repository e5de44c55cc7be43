//! These functions write values of the metadata into YAML, so that each is read back as the same text.

use crate::reader::unquoted_as_json;
use crate::yaml::{Kind, Node};

/// Text as a JSON string, which YAML reads too. All but plain characters are escaped, since YAML forbids
/// some, and a terminal obeys others.
pub(super) fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_ascii_graphic()
                || character == ' '
                || character.is_alphanumeric() =>
            {
                quoted.push(character)
            }
            '\0'..='\u{ffff}' => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// Keeps the engine from taking any part of the text for a reference to a variable.
pub(super) fn without_references(text: &str) -> String {
    text.replace("${", "$${")
}

/// A value that is text and nothing else.
pub(super) fn value(text: &str) -> String {
    quoted(&without_references(text))
}

/// Two values of this file as one.
pub(super) fn joined(first: &str, second: &str) -> String {
    [first.strip_suffix('"').unwrap_or(first), second.strip_prefix('"').unwrap_or(second)].concat()
}

pub(super) fn list(items: &[String]) -> String {
    format!("[{}]", Vec::from_iter(items.iter().map(|item| value(item))).join(", "))
}

/// A value in which each of Hasura's `{{NAME}}` becomes `${NAME}`.
pub(super) fn template(mut text: &str) -> String {
    let mut written = String::new();
    while let Some((before, after)) = text.split_once("{{")
        && let Some((name, rest)) = after.split_once("}}")
    {
        written += &without_references(before);
        // A `$` straight before the reference would turn it into text.
        if written.ends_with('$') {
            written.pop();
            written += "${GRAPHPG_DOLLAR_SIGN:-$}";
        }
        written += &format!("${{{}}}", name.trim());
        text = rest;
    }
    quoted(&(written + &without_references(text)))
}

/// Any value, on one line. A number keeps its digits.
pub(super) fn json(node: &Node) -> String {
    match &node.kind {
        _ if node.is_null() => "null".into(),
        Kind::Scalar { text, is_plain } => match unquoted_as_json(text.clone()) {
            written if *is_plain && !written.starts_with('"') => written,
            _ => value(text),
        },
        Kind::List(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|item| json(item))).join(", "))
        }
        Kind::Map(entries) => {
            let pairs = entries
                .iter()
                .map(|entry| format!("{}: {}", quoted(&entry.key), json(&entry.value)));
            format!("{{{}}}", Vec::from_iter(pairs).join(", "))
        }
    }
}
