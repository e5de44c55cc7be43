//! This is the portal's frame, the page that a link opens, and those that say why a request has failed.

use actix_web::http::StatusCode;
use graphpg_events_config::PortalSettings;
use maud::html;

use crate::parts::badge::{Tone, badge};
use crate::parts::frame::{Frame, Page};
use crate::parts::text::sentence;
use crate::public::{Error, Place};

pub(super) const ENDPOINTS: &str = "Endpoints";
pub(super) const MESSAGES: &str = "Messages";
pub(super) const CATALOGUE: &str = "Event types";
pub(super) const ACTIVITY: &str = "Activity";

/// `root` is the session's path. With no session there is nowhere to go, and so no navigation.
pub(super) fn frame<'a>(
    settings: &'a PortalSettings,
    root: Option<&str>,
    is_read_only: bool,
) -> Frame<'a> {
    let sections = [
        (ENDPOINTS, ""),
        (MESSAGES, "/messages"),
        (CATALOGUE, "/event-types"),
        (ACTIVITY, "/activity"),
    ];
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

/// The script posts this form at once, with the token from the link. A refusal must not be shown at the link's
/// own address, or a browser would load nothing for the next link, which differs only after the `#`.
pub(super) fn entrance() -> Page {
    let form = html! {
        form.card.stack method="post" action="/portal?opened" {
            div.field {
                label for="token" { "Your link" }
                input #token name="token" required autocomplete="off" aria-describedby="token-note";
                p.note #token-note { "Paste the whole link that you were given." }
            }
            div.actions { button.primary { "Open" } }
        }
    };
    Page::new("", "Your webhooks", form)
}

/// `lacks_https` says that the portal may be framed, but is not known to be reached over HTTPS.
pub(super) fn without_cookie(lacks_https: bool) -> Page {
    let content = html! {
        div.card.narrow.stack {
            @if lacks_https {
                p {
                    "Inside another site’s page, your webhooks need HTTPS, and this address uses plain HTTP. "
                    "Whoever runs the site must serve it over HTTPS, and set public_url to that address."
                }
            }
            p {
                "Your browser has no cookie for this session. Go back to where you found the link, and open your webhooks again. "
                "If this page comes back at once, allow cookies for this site, or open the link in a tab of its own."
            }
        }
    };
    Page {
        status: StatusCode::UNAUTHORIZED,
        ..Page::new("", "The session’s cookie is missing", content)
    }
}

pub(super) fn failure(error: &Error) -> Page {
    let (title, text) = match error {
        Error::Unauthorized => (
            "This link has expired",
            "Go back to where you found it, reload that page, and open your webhooks again."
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
