//! A badge is a short coloured label for the state of something.

use graphpg_events_outbox::{SkipReason, Status};
use maud::{Markup, html};

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Good,
    Bad,
    Warning,
    Neutral,
}

impl Tone {
    pub(crate) fn of(status: Status) -> Self {
        match status {
            Status::Pending => Self::Neutral,
            Status::Delivered => Self::Good,
            Status::Dead => Self::Bad,
        }
    }
}

pub(crate) fn badge(tone: Tone, text: &str) -> Markup {
    let class = match tone {
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Warning => "warning",
        Tone::Neutral => "muted",
    };
    html! { span.badge.(class) { (text) } }
}

pub(crate) fn status(status: Status) -> Markup {
    badge(Tone::of(status), status.as_str())
}

/// Marks a message that was sent as a test.
pub(crate) fn test(is_test: bool) -> Markup {
    html! { @if is_test { " " (badge(Tone::Neutral, "test")) } }
}

/// Stands in place of the status of an event that needed no request, because that is stored as delivered.
pub(crate) fn skipped(reason: SkipReason) -> Markup {
    match reason {
        SkipReason::Filtered | SkipReason::Merged => badge(Tone::Neutral, reason.as_str()),
        SkipReason::Transform | SkipReason::Version => badge(Tone::Neutral, "skipped"),
    }
}
