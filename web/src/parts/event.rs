//! These parts show an event or a message: its facts, its attempts, its error and its body.

use graphpg_events_admin::text::{shortened, time};
use graphpg_events_admin::{Attempt, Detail, Fact, FactValue, Id};
use maud::{Markup, html};

use crate::parts::badge;
use crate::parts::table::table;

const LONGEST_ERROR: usize = 140;
const LONGEST_BODY: usize = 200_000;

/// The site gives `id_link`, which links an id to its page there.
pub(crate) fn facts(facts: &[Fact], id_link: fn(&Id) -> Markup) -> Markup {
    html! {
        dl.card {
            @for fact in facts {
                dt { (fact.label) }
                dd {
                    @match &fact.value {
                        FactValue::Id(id) => (id_link(id)),
                        FactValue::Status(status) => (badge::status(*status)),
                        FactValue::Text(text) => (text),
                    }
                }
            }
        }
    }
}

/// A table of an event's attempts, with the latest first.
pub(crate) fn attempts(history: &[Attempt]) -> Markup {
    let rows = history.iter().rev().map(|attempt| {
        [
            html! { (time(attempt.attempted_at)) },
            html! { @if let Some(code) = attempt.status_code { (code) } @else { "–" } },
            html! { (attempt.duration_ms.unwrap_or_default()) " ms" },
            html! { @if let Some(error) = &attempt.error { span.wrap { (error) } } },
            html! { @if let Some(response) = &attempt.response { code.wrap { (response) } } },
        ]
    });
    table(["Attempt", "Status", "Took", "Error", "Response"], rows, "No attempts yet.")
}

/// The start of an error, for a cell of a table.
pub(crate) fn short_error(error: Option<&str>) -> Markup {
    html! { @if let Some(error) = error { span.muted.wrap { (shortened(error, LONGEST_ERROR)) } } }
}

/// The body, or the reason that there is none.
pub(crate) fn body(detail: &Detail) -> Markup {
    html! {
        @if let Some(note) = &detail.body.note { p.muted { (note) } }
        @if let Some(body) = &detail.body.json {
            pre.card { (shortened(body.get(), LONGEST_BODY)) }
        } @else {
            p.card.empty { "No body: " (detail.body.error.as_deref().unwrap_or_default()) }
        }
    }
}
