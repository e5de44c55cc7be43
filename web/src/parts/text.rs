//! These parts show times, sentences and other text that people read or copy.

use chrono::{DateTime, Utc};
use graphpg_events_admin::text::{self, relative};
use maud::{Markup, html};

/// A time, and its distance from now. The script puts it into the viewer's zone.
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

/// The same, with a button that copies it.
pub(crate) fn copyable(what: &str, text: &str) -> Markup {
    with_copy_button(what, code(text))
}

/// The script shows the button, and copies the text of the element before it.
pub(crate) fn with_copy_button(what: &str, block: Markup) -> Markup {
    html! { div.copyable { (block) button.copy type="button" hidden { "Copy " (what) } } }
}

/// The start of a payload, for a cell of a table.
pub(crate) fn excerpt(text: Option<&String>) -> Markup {
    html! { @if let Some(text) = text { code.excerpt { (text) } } }
}

/// Text as one word of a shell's command.
pub(crate) fn shell_word(text: &str) -> String {
    if !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte))
    {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
