//! This is the frame around every page of the console, and the buttons and links that lead to its
//! addresses.

use graphpg_events_admin::Id;
use maud::{DOCTYPE, Markup, html};

use super::action::Action;
use super::visit::Visit;
use crate::fields::{Field, link};
use crate::parts::form::post_button;

/// A page that the navigation bar links to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Overview,
    Events,
    Messages,
    Endpoints,
}

impl Section {
    const ALL: [Self; 4] = [Self::Overview, Self::Events, Self::Messages, Self::Endpoints];

    fn title(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Events => "Events",
            Self::Messages => "Messages",
            Self::Endpoints => "Endpoints",
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::Overview => "/console",
            Self::Events => "/console/events",
            Self::Messages => "/console/messages",
            Self::Endpoints => "/console/endpoints",
        }
    }
}

/// A page, before its frame is put around it.
pub(super) struct Page {
    title: &'static str,
    /// The entry of the navigation bar that is marked as the current page.
    section: Option<Section>,
    content: Markup,
}

impl Page {
    pub(super) fn of_section(section: Section, content: Markup) -> Self {
        Self { title: section.title(), section: Some(section), content }
    }

    pub(super) fn titled(title: &'static str, content: Markup) -> Self {
        Self { title, section: None, content }
    }
}

pub(super) fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · graphpg-events" }
                link rel="stylesheet" href="/console/style.css";
                link rel="icon" href="/console/icon.svg";
            }
            body { (body) }
        }
    }
}

pub(super) fn frame(visit: &Visit<'_>, page: Page) -> Markup {
    let body = html! {
        header {
            a.brand href="/console" { img src="/console/icon.svg" alt=""; "graphpg-events" }
            nav {
                @for section in Section::ALL {
                    @let current = (page.section == Some(section)).then_some("page");
                    a href=(section.path()) aria-current=[current] { (section.title()) }
                }
            }
            (session_button(visit, "/console/sign-out", "Sign out", &[]))
        }
        main {
            h1 { (page.title) }
            @if let Some(text) = visit.confirmation() { p.notice role="status" { (text) } }
            (page.content)
        }
    };
    document(page.title, body)
}

pub(super) fn button(
    visit: &Visit<'_>,
    action: Action,
    label: &str,
    fields: &[Field<'_>],
) -> Markup {
    session_button(visit, &format!("/console/{}", action.name()), label, fields)
}

/// The button that pauses a destination, or that resumes it if it is paused.
pub(super) fn pause_button(visit: &Visit<'_>, name: &str, is_paused: bool) -> Markup {
    let fields = [Field::new("name", name)];
    if is_paused {
        button(visit, Action::Resume, "Resume", &fields)
    } else {
        button(visit, Action::Pause, "Pause", &fields)
    }
}

/// A button whose form proves that it comes from this session, and says where to return.
fn session_button(visit: &Visit<'_>, path: &str, label: &str, fields: &[Field<'_>]) -> Markup {
    let here = visit.here();
    let common = [Field::new("form_token", &visit.session.form_token), Field::new("back", &here)];
    post_button(path, label, &[&common, fields].concat())
}

/// The address of the list of events that match a filter.
pub(super) fn events_address(filter: &[Field<'_>]) -> String {
    link(Section::Events.path(), filter)
}

/// A link to the page of an event or a message.
pub(super) fn id_link(id: &Id) -> Markup {
    html! { a.id href={ (Section::Events.path()) "/" (id) } { (id) } }
}
