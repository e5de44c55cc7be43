//! These parts show an event or a message: its facts, its attempts, its error and its body.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{Attempt, Body, Fact, FactValue, Recipient};
use graphpg_events_dispatcher::KEPT_BYTES;
use maud::{Markup, html};

use crate::parts::badge::{self, Tone, badge};
use crate::parts::curl::curl;
use crate::parts::endpoint::short_url;
use crate::parts::json::json;
use crate::parts::text::{code, sentence, time};

const LONGEST_ERROR: usize = 140;

/// The site gives `link`, which links a value to its page there, or shows it in a way of its own.
pub(crate) fn facts(facts: &[Fact], link: impl Fn(&FactValue) -> Option<Markup>) -> Markup {
    html! {
        dl.card {
            @for fact in facts {
                dt { (fact.label) }
                dd {
                    @match (link(&fact.value), &fact.value) {
                        (Some(link), _) => (link),
                        (None, FactValue::Status(status)) => (badge::status(*status)),
                        (None, FactValue::Time(at)) => (time(*at)),
                        (None, FactValue::TextAndTime(text, at)) => { (text) (time(*at)) },
                        (None, other) => (other),
                    }
                }
            }
        }
    }
}

/// An event's attempts, with the latest first.
pub(crate) fn attempts(history: &[Attempt]) -> Markup {
    html! {
        @if !history.is_empty() {
            ol.attempts {
                @for (index, attempt) in history.iter().enumerate().rev() {
                    li {
                        div.line {
                            strong { "Attempt " (index + 1) }
                            (answer(attempt))
                            @if let Some(duration) = attempt.duration_ms { span.muted { (duration) " ms" } }
                            (time(attempt.attempted_at))
                        }
                        @if let Some(error) = &attempt.error { p { (sentence(error)) } }
                        @if let Some(reply) = attempt.response.as_deref().filter(|reply| !reply.is_empty()) {
                            (code(reply))
                            @if reply.len() >= KEPT_BYTES { p.note { "The rest of the reply was not kept." } }
                        }
                    }
                }
            }
        }
    }
}

fn answer(attempt: &Attempt) -> Markup {
    // A queue has no status.
    let (tone, without_status) =
        if attempt.error.is_none() { (Tone::Good, "accepted") } else { (Tone::Bad, "no reply") };
    badge(tone, &attempt.status_code.map_or(without_status.into(), |code| format!("HTTP {code}")))
}

/// The start of an error, for a cell of a table.
pub(crate) fn short_error(error: Option<&str>) -> Markup {
    html! { @if let Some(error) = error { span.muted.wrap { (shortened(error, LONGEST_ERROR)) } } }
}

/// The body, or one for each group of a message's `recipients` if theirs differ.
pub(crate) fn bodies(body: &Body, recipients: &[Recipient]) -> Markup {
    let urls = |is_wanted: &dyn Fn(&Recipient) -> bool| {
        Vec::from_iter(
            recipients.iter().filter(|one| is_wanted(one)).filter_map(|one| one.url.as_deref()),
        )
    };
    html! {
        @if body.variants.is_empty() { (one_body(body, &urls(&|_| true), false)) }
        @for (endpoints, body) in &body.variants { (one_body(body, &urls(&|one| endpoints.contains(&one.id)), true)) }
    }
}

/// A body that goes to these URLs, or the reason that there is none.
pub(crate) fn one_body(body: &Body, urls: &[&str], is_variant: bool) -> Markup {
    html! {
        section.card.stack {
            h2 {
                "Body "
                @if let Some(version) = &body.version { "in version " (version) " " }
                small { "as it would be sent now" }
            }
            @if is_variant && !urls.is_empty() { p { "To " (Vec::from_iter(urls.iter().copied().map(short_url)).join(", ")) } }
            @if let Some(note) = &body.note { p.muted { (note) } }
            @if let Some(text) = &body.json {
                (json(text.get()))
                @if let Some(request) = &body.request { (curl(request, urls.first().copied().filter(|_| urls.len() == 1))) }
            } @else {
                p.muted { "There is no body: " (body.error.as_deref().unwrap_or_default()) "." }
            }
        }
    }
}
