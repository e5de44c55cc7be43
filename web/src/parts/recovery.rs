//! This is the form that counts what an endpoint has missed, and then asks whether to send it.

use chrono::{DateTime, SecondsFormat, Utc};
use graphpg_events_admin::Recoverable;
use graphpg_events_admin::text::{count, number};
use maud::{Markup, html};

use crate::parts::form::{Forms, Inputs, hidden, search, submit};
use crate::parts::text::time;

/// `found` is what was counted, unless the time is mistaken.
pub(crate) fn recovery(
    forms: &Forms,
    inputs: &Inputs<'_>,
    found: Option<&Recoverable>,
    cancel: &str,
) -> Markup {
    let hint = "A time ago such as 2h, or a UTC time such as 2026-12-01 09:00.";
    html! {
        p { "Send again what has failed for good, and what this endpoint missed while it was disabled." }
        (inputs.other_mistake(&["since"]))
        (search(html! { div.wide { (inputs.text("Since", "since", "The beginning", hint)) } }, "Count"))
        @match found {
            Some(found) if found.failed + found.missed == 0 => p.card.empty { "There is nothing to recover." },
            Some(found) => (forms.post(confirmation(found, inputs.typed.get("since"), cancel))),
            None => {}
        }
    }
}

fn confirmation(found: &Recoverable, typed: Option<&str>, cancel: &str) -> Markup {
    let messages = count(found.failed + found.missed, "message");
    // The form names both ends of the time, so that what is sent is what was counted.
    let exactly = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::Micros, true);
    let (from, until) = (found.since.map(exactly).unwrap_or_default(), exactly(found.until));
    html! {
        h2 { (messages) " can be recovered" }
        p {
            (number(found.failed)) " failed and " (number(found.missed)) " missed"
            @if let Some(since) = found.since { " since " (time(since)) } "."
        }
        (hidden(&[("since", typed.unwrap_or_default()), ("from", &from), ("until", &until)]))
        (submit(&format!("Send {messages}"), false, cancel))
    }
}
