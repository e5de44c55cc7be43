//! These parts show what a message was sent with: its tags, its ordering key and its time.

use chrono::{DateTime, Utc};
use graphpg_events_admin::MessageOptions;
use graphpg_events_admin::text::shortened;
use maud::{Markup, html};

use crate::fields::link;
use crate::parts::badge::{Tone, badge};
use crate::parts::text::time;

/// Each leads to the messages that have it, on the page at the path `search`.
pub(crate) fn tags(options: &MessageOptions, search: &str) -> Markup {
    html! { @for tag in &options.tags { a.tag href=(link(search, &[("tag", tag)])) { (tag) } " " } }
}

/// Its tags, its ordering key and its time, for a cell of a table.
pub(crate) fn labels(options: &MessageOptions, search: &str) -> Markup {
    html! {
        @if !options.tags.is_empty() || options.ordering_key.is_some() {
            small.wrap {
                (tags(options, search))
                @if let Some(key) = &options.ordering_key { "Ordering key " code { (shortened(key, 60)) } }
            }
        }
        (scheduled(options.deliver_at))
    }
}

/// Reminders of one type are often alike but for this.
pub(crate) fn scheduled(at: Option<DateTime<Utc>>) -> Markup {
    html! { @if let Some(at) = at { small.wrap.scheduled { "For " (time(at)) } } }
}

/// A badge for a message that is cancelled or scheduled. All else is a state of its events.
pub(crate) fn state(options: &MessageOptions) -> Markup {
    html! {
        @if options.is_cancelled {
            " " (badge(Tone::Neutral, "cancelled"))
        } @else if options.deliver_at.is_some_and(|at| at > Utc::now()) {
            " " (badge(Tone::Neutral, "scheduled"))
        }
    }
}
