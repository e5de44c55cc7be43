//! A badge is a short coloured label for the state of something.

use graphpg_events_admin::EndpointState;
use graphpg_events_outbox::Status;
use maud::{Markup, html};

pub(crate) fn status(status: Status) -> Markup {
    html! { span.badge.(status.as_str()) { (status.as_str()) } }
}

pub(crate) fn warning(text: &str) -> Markup {
    html! { span.badge.warn { (text) } }
}

pub(crate) fn endpoint_state(state: EndpointState<'_>) -> Markup {
    // The style sheet names its red and its green after the statuses of events.
    let class = match state {
        EndpointState::Disabled { .. } => "dead",
        EndpointState::Paused | EndpointState::Failing { .. } => "warn",
        EndpointState::Enabled => "delivered",
    };
    html! { span.badge.wrap.(class) { (state) } }
}
