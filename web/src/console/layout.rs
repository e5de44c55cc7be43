//! This is the console's frame, and the buttons and links that lead to its addresses.

use graphpg_events_admin::Id;
use maud::{Markup, html};

use super::action::Action;
use super::visit::Visit;
use crate::fields::link;
use crate::parts::form::Forms;
use crate::parts::frame::Frame;

const SECTIONS: [(&str, &str); 4] = [
    ("Overview", "/console"),
    ("Events", "/console/events"),
    ("Messages", "/console/messages"),
    ("Endpoints", "/console/endpoints"),
];

/// Whoever is not signed in has no visit.
pub(super) fn frame(visit: Option<&Visit<'_>>) -> Frame<'static> {
    Frame {
        root: "/console",
        name: "graphpg-events",
        logo: Some("/console/icon.svg"),
        theme: None,
        links: if visit.is_some() {
            SECTIONS.map(|(label, path)| (label, path.into())).into()
        } else {
            Vec::new()
        },
        corner: html! { @if let Some(visit) = visit { (session_button(visit, "/console/sign-out", "Sign out", &[])) } },
    }
}

pub(super) fn button(
    visit: &Visit<'_>,
    action: Action,
    label: &str,
    fields: &[(&str, &str)],
) -> Markup {
    session_button(visit, &format!("/console/{}", action.name()), label, fields)
}

/// The button that pauses a destination, or that resumes it if it is paused.
pub(super) fn pause_button(visit: &Visit<'_>, name: &str, is_paused: bool) -> Markup {
    let (action, label) =
        if is_paused { (Action::Resume, "Resume") } else { (Action::Pause, "Pause") };
    button(visit, action, label, &[("name", name)])
}

/// A button whose form proves that it comes from this session, and says where to return.
fn session_button(visit: &Visit<'_>, path: &str, label: &str, fields: &[(&str, &str)]) -> Markup {
    let forms = Forms { token: visit.session.form_token.clone() };
    forms.button(path, label, &[&[("back", visit.here().as_str())], fields].concat())
}

/// The address of the list of events that match a filter.
pub(super) fn events_address(filter: &[(&str, &str)]) -> String {
    link("/console/events", filter)
}

/// A link to the page of an event or a message.
pub(super) fn id_link(id: &Id) -> Markup {
    html! { a.id href={ "/console/events/" (id) } { (id) } }
}
