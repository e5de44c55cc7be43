//! This is the portal's frame, and the page that says why a request has failed.

use graphpg_events_config::PortalSettings;
use maud::html;

use crate::parts::badge::{Tone, badge};
use crate::parts::frame::{Frame, Page};
use crate::parts::text::sentence;
use crate::public::{Error, Place};

pub(super) const ENDPOINTS: &str = "Endpoints";
pub(super) const MESSAGES: &str = "Messages";
pub(super) const CATALOGUE: &str = "Event types";

/// `root` is the session's path. With no session there is nowhere to go, and so no navigation.
pub(super) fn frame<'a>(
    settings: &'a PortalSettings,
    root: Option<&str>,
    is_read_only: bool,
) -> Frame<'a> {
    let sections = [(ENDPOINTS, ""), (MESSAGES, "/messages"), (CATALOGUE, "/event-types")];
    Frame {
        root: "/portal",
        name: &settings.title,
        logo: settings.logo.is_some().then_some("/portal/logo"),
        theme: settings.color.is_some().then_some("/portal/theme.css"),
        links: match root {
            Some(root) => sections.map(|(label, path)| (label, format!("{root}{path}"))).into(),
            None => Vec::new(),
        },
        corner: html! { @if is_read_only { (badge(Tone::Neutral, "read-only")) } },
    }
}

pub(super) fn failure(error: &Error) -> Page {
    let (title, text) = match error {
        Error::Unauthorized => (
            "This link has expired",
            "Go back to where you found it, reload that page, and open your webhooks again. \
            If this page comes back at once, allow cookies for this site."
                .into(),
        ),
        Error::NotFound => (
            "Not found",
            "There is no such page. An endpoint may have been deleted, and messages are kept only for a time.".into(),
        ),
        Error::Invalid { place: Place::Query, .. } => (
"That did not work", "This link is incomplete. Start again from the first page.".into()),
        Error::Forbidden(reason) => ("Not allowed", format!("This session {reason}.")),
        Error::Unavailable => (
            "Unavailable for the moment",
            "Your webhooks cannot be reached just now. Reload this page in a minute.".into(),
        ),
        _ => ("That did not work", sentence(&error.to_string())),
    };
    Page { status: error.status(), ..Page::new("", title, html! { p.card.narrow { (text) } }) }
}
