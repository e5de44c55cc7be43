//! A badge is a short coloured label for the state of something.

use graphpg_events_admin::EndpointState;
use graphpg_events_outbox::Status;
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

pub(crate) fn endpoint_state(state: EndpointState<'_>) -> Markup {
    match state {
        EndpointState::Disabled { .. } => badge(Tone::Bad, "disabled"),
        EndpointState::Paused { .. } => badge(Tone::Warning, "paused"),
        EndpointState::Failing { .. } => badge(Tone::Warning, "failing"),
        EndpointState::Enabled => badge(Tone::Good, "enabled"),
    }
}
