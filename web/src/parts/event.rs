//! These parts show an event or a message: its facts, its attempts, its error and its body.

use graphpg_events_admin::text::shortened;
use graphpg_events_admin::{Attempt, Body, Fact, FactValue};
use graphpg_events_dispatcher::KEPT_BYTES;
use maud::{Markup, html};

use crate::parts::badge::{self, Tone, badge};
use crate::parts::text::{code, json, sentence, time};

const LONGEST_ERROR: usize = 140;

/// The site gives `link`, which links a value to its page there if it has one.
pub(crate) fn facts(facts: &[Fact], link: fn(&FactValue) -> Option<Markup>) -> Markup {
    html! {
        dl.card {
            @for fact in facts {
                dt { (fact.label) }
                dd {
                    @match (link(&fact.value), &fact.value) {
                        (Some(link), _) => (link),
                        (None, FactValue::Status(status)) => (badge::status(*status)),
                        (None, FactValue::Time(at)) => (time(*at)),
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
    let tone = if attempt.error.is_none() { Tone::Good } else { Tone::Bad };
    badge(tone, &attempt.status_code.map_or("no reply".into(), |code| format!("HTTP {code}")))
}

/// The start of an error, for a cell of a table.
pub(crate) fn short_error(error: Option<&str>) -> Markup {
    html! { @if let Some(error) = error { span.muted.wrap { (shortened(error, LONGEST_ERROR)) } } }
}

/// The body, or the reason that there is none.
pub(crate) fn body(body: &Body) -> Markup {
    html! {
        section.card.stack {
            h2 { "Body " small { "as it would be sent now" } }
            @if let Some(note) = &body.note { p.muted { (note) } }
            @if let Some(body) = &body.json {
                (json(body.get()))
            } @else {
                p.muted { "There is no body: " (body.error.as_deref().unwrap_or_default()) "." }
            }
        }
    }
}
