//! This is the console's frame, the page that signs in, and the page that says why a request has failed.

use actix_web::http::StatusCode;
use graphpg_events_admin::text::shortened;
use maud::html;

use super::addresses;
use super::error::Error;
use super::session::Session;
use crate::parts::badge::{Tone, badge};
use crate::parts::form::hidden;
use crate::parts::frame::{Frame, Page};
use crate::parts::text::sentence;

pub(super) const OVERVIEW: &str = "Overview";
pub(super) const EVENTS: &str = "Events";
pub(super) const MESSAGES: &str = "Messages";
pub(super) const ENDPOINTS: &str = "Endpoints";
pub(super) const TENANTS: &str = "Tenants";
pub(super) const AUDIT: &str = "Audit";

pub(super) fn frame(session: Option<&Session>) -> Frame<'static> {
    let sections = [
        (OVERVIEW, addresses::OVERVIEW),
        (EVENTS, addresses::EVENTS),
        (MESSAGES, addresses::MESSAGES),
        (ENDPOINTS, addresses::ENDPOINTS),
        (TENANTS, addresses::TENANTS),
        (AUDIT, addresses::AUDIT),
    ];
    Frame {
        root: "/console",
        name: "graphpg-events",
        logo: Some("/console/icon.svg"),
        theme: None,
        links: if session.is_some() {
            sections.map(|(label, path)| (label, path.into())).into()
        } else {
            Vec::new()
        },
        corner: html! {
            @if let Some(session) = session {
                div.actions #signed-in {
                    span.wrap { (shortened(&session.name, 40)) } (badge(Tone::Neutral, session.role.as_str()))
                    @if !session.is_through_proxy { (session.forms.button("/console/sign-out", "Sign out", &[])) }
                }
            }
        },
    }
}

/// `back` is where to go once signed in.
pub(super) fn sign_in(back: &str, problem: Option<&str>) -> Page {
    let form = html! {
        form.card.stack method="post" action="/console/sign-in" {
            (hidden(&[("back", back)]))
            div.field {
                label for="token" { "Console token" }
                input #token type="password" name="token" required autofocus autocomplete="current-password";
                @if let Some(problem) = problem { p.note.bad role="alert" { (problem) } }
            }
            div.actions { button.primary { "Sign in" } }
        }
    };
    let status = if back == addresses::OVERVIEW && problem.is_none() {
        StatusCode::OK
    } else {
        StatusCode::UNAUTHORIZED
    };
    Page { status, ..Page::new("", "Sign in", form) }
}

/// There is no token to sign in with, and the request has not come through the proxy.
pub(super) fn without_proxy() -> Page {
    let content = html! { p.card.narrow { "Open the console through the proxy that signs you in. This request has no user from there." } };
    Page { status: StatusCode::UNAUTHORIZED, ..Page::new("", "Sign in", content) }
}

pub(super) fn failure(error: &Error, back: &str) -> Page {
    let content = html! { div.notice.bad { p { (sentence(&error.to_string())) } a.button href=(back) { "Go back" } } };
    Page { status: error.status(), ..Page::new("", "That did not work", content) }
}

/// Says above a page's content which shards it lacks, and why.
pub(super) fn with_unreached(page: Page, unreached: &[(String, String)]) -> Page {
    let content = html! {
        @for (name, cause) in unreached {
            div.notice.bad role="alert" { p { "Shard " (name) " was not reached, so its events are left out: " (cause) } }
        }
        (page.content)
    };
    Page { content, ..page }
}
